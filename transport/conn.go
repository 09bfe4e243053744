package transport

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/release"
)

// Intercept stands between NATS and a receiver, to inject faults. It may call
// deliver any number of times, at any time, from any goroutine.
type Intercept func(subject string, deliver func())

// Conn is a connection to a cluster, of a node or of a client. It is safe for concurrent use.
type Conn struct {
	nats      *nats.Conn
	intercept Intercept
	resent    atomic.Uint64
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
	c := &Conn{nats: conn}
	if fit, versions := c.Versions(); fit == release.Incompatible {
		c.Close()
		return nil, fmt.Errorf("incompatible versions: %s; a client needs the major and minor version of its nodes", versions)
	}
	return c, nil
}

// Versions compares this program with the node that it is connected to, and says what each is.
// A server's name ends in its version, so that this needs no protocol that the two share.
func (c *Conn) Versions() (release.Fit, string) {
	_, theirs, _ := strings.Cut(c.nats.ConnectedServerName(), "@")
	return release.Compare(theirs, release.Version()), fmt.Sprintf("the node at %s is lent %s, and this client %s", c.nats.ConnectedAddr(), theirs, release.Version())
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
