package transport

import (
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lent-inference/lent/factornode"
)

// Intercept stands between NATS and a receiver, to inject faults. It may call
// deliver any number of times, at any time, from any goroutine.
type Intercept func(subject string, deliver func())

// Conn is a connection to a cluster, of a node or of a client. It is safe for concurrent use.
type Conn struct {
	nats      *nats.Conn
	intercept Intercept
}

// Dial connects a client to one of the servers. When that one fails or freezes,
// the connection moves to any other node of the cluster.
func Dial(servers []Address, credentials *Credentials) (*Conn, error) {
	var urls []string
	for _, address := range servers {
		if err := address.Check(); err != nil {
			return nil, factornode.Errorf(factornode.BadInput, "%v", err)
		}
		urls = append(urls, string(address))
	}
	list := strings.Join(urls, ",")
	conn, err := nats.Connect(list, nats.Secure(credentials.mutualTLS()), stubborn,
		nats.Timeout(2*time.Second), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(2))
	if err != nil {
		return nil, fmt.Errorf("cannot reach the cluster at %s: %w", list, err)
	}
	return &Conn{nats: conn}, nil
}

// stubborn reconnects for ever. Nothing is kept meanwhile, since an old request must not arrive after a newer one.
func stubborn(options *nats.Options) error {
	options.MaxReconnect, options.ReconnectBufSize = -1, -1
	options.ReconnectWait, options.ReconnectJitterTLS = 100*time.Millisecond, 100*time.Millisecond
	options.IgnoreAuthErrorAbort, options.NoCallbacksAfterClientClose = true, true
	// The default prints to standard error. Each such error is a loss, which senders make good.
	options.AsyncErrorCB = func(*nats.Conn, *nats.Subscription, error) {}
	return nil
}

// Close ends the connection.
func (c *Conn) Close() { c.nats.Close() }

// publish sends data once. An error is no different from the losses that NATS does not report.
func (c *Conn) publish(subject string, data []byte) { _ = c.nats.Publish(subject, data) }

// subscribe returns the function that ends the subscription.
func (c *Conn) subscribe(subject string, handle nats.MsgHandler) (cancel func(), err error) {
	receive := handle
	if c.intercept != nil {
		receive = func(m *nats.Msg) { c.intercept(m.Subject, func() { handle(m) }) }
	}
	subscription, err := c.nats.Subscribe(subject, receive)
	// Unsubscribe fails only on a closed connection, which has no subscriptions.
	return func() { _ = subscription.Unsubscribe() }, err
}
