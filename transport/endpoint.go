package transport

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lent-inference/lent/factornode"
)

var (
	// ErrUnavailable reports a request that may succeed if it is asked again.
	ErrUnavailable = errors.New("no answer")
	// ErrNobody is the ErrUnavailable of a subject on which no server knows a listener.
	ErrNobody = fmt.Errorf("%w: nobody is listening", ErrUnavailable)
)

// Endpoint is the subject of requests of type Q with answers of type A. Both
// must fit one NATS message, and a request must be safe to repeat.
type Endpoint[Q, A any] string

type answer[A any] struct {
	Value A
	Fault *factornode.Error
	Again bool
}

func (a *answer[A]) attachment() *[]byte { return attachmentOf(&a.Value) }

// Call asks once. The error is ErrUnavailable, the handler's as a *factornode.Error, or the cause of ctx.
func (e Endpoint[Q, A]) Call(ctx context.Context, conn *Conn, timeout time.Duration, request Q) (value A, err error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := conn.nats.RequestWithContext(limited, string(e), wrap(request))
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return value, context.Cause(ctx)
	case errors.Is(err, nats.ErrNoResponders):
		return value, ErrNobody
	case errors.Is(err, nats.ErrMaxPayload):
		return value, conn.tooLarge("request")
	case errors.Is(err, nats.ErrConnectionClosed):
		return value, err
	default:
		return value, ErrUnavailable
	}
	a, err := unwrap[answer[A]](reply.Data)
	switch {
	case err != nil:
		return value, err
	case a.Again:
		return value, ErrUnavailable
	case a.Fault != nil:
		return value, a.Fault
	}
	return a.Value, nil
}

func (c *Conn) tooLarge(what string) *factornode.Error {
	return factornode.Errorf(factornode.BadInput, "the %s has over the %d bytes of one message: ask for less at a time", what, c.nats.MaxPayload())
}

// Insist calls until the error is other than ErrUnavailable, or ctx ends.
func (e Endpoint[Q, A]) Insist(ctx context.Context, conn *Conn, timeout time.Duration, request Q) (A, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		value, err := e.Call(ctx, conn, timeout, request)
		if !errors.Is(err, ErrUnavailable) {
			return value, err
		}
		if err := Sleep(ctx, pause); err != nil {
			return value, err
		}
	}
}

// Sleep waits that long, or returns the cause if ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

// Serve answers each request on a goroutine of its own. A handler returns ErrUnavailable to be asked again.
func (e Endpoint[Q, A]) Serve(s *Service, handle func(context.Context, Q) (A, error)) {
	s.subscribe(string(e), func(m *nats.Msg) {
		// Else a client could have a node publish where the client may not.
		if !strings.HasPrefix(m.Reply, clientInbox+".") && !strings.HasPrefix(m.Reply, nodeInbox+".") {
			return
		}
		s.Go(func() {
			value, err := func() (value A, err error) {
				defer factornode.Recover(&err)
				request, err := unwrap[Q](m.Data)
				if err != nil {
					return value, err
				}
				return handle(s.ctx, request)
			}()
			again := errors.Is(err, ErrUnavailable) || err != nil && s.ctx.Err() != nil
			reply := wrap(answer[A]{Value: value, Fault: Fault(err), Again: again})
			if int64(len(reply)) > s.conn.nats.MaxPayload() {
				reply = wrap(answer[A]{Fault: s.conn.tooLarge("answer")})
			}
			s.conn.publish(m.Reply, reply)
		})
	})
}

// Fault returns err in the form that can be sent, or nil.
func Fault(err error) *factornode.Error {
	if fault, ok := errors.AsType[*factornode.Error](err); ok || err == nil {
		return fault
	}
	return factornode.Errorf(factornode.Failed, "%v", err)
}

// Topic is the subject of announcements of type T, which may be lost.
type Topic[T any] string

// Announce sends a value to whoever listens.
func (t Topic[T]) Announce(conn *Conn, value T) { conn.publish(string(t), wrap(value)) }

// Listen has hear called with each announcement that can be read, in order.
func (t Topic[T]) Listen(s *Service, hear func(T)) {
	s.subscribe(string(t), func(m *nats.Msg) {
		if value, err := unwrap[T](m.Data); err == nil {
			hear(value)
		}
	})
}

// Service is subscriptions and goroutines that end together.
type Service struct {
	conn   *Conn
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	running sync.WaitGroup
}

// NewService returns a service that ends with ctx, or when it is closed.
func NewService(ctx context.Context, conn *Conn) *Service {
	s := &Service{conn: conn}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

// Context ends when the service does.
func (s *Service) Context() context.Context { return s.ctx }

// Go runs work on a goroutine that Close waits for, unless the service has ended.
func (s *Service) Go(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		s.running.Go(work)
	}
}

func (s *Service) subscribe(subject string, handle nats.MsgHandler) {
	unsubscribe, err := s.conn.subscribe(subject, handle)
	if err != nil {
		s.cancel(err)
		return
	}
	context.AfterFunc(s.ctx, unsubscribe)
}

// Close ends the service and waits for its goroutines.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancel(nil)
	s.mu.Unlock()
	s.running.Wait()
}
