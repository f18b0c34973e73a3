package proxy

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// A session is a backend's connection to its server, as its engine drives it.
type session struct {
	conn.Raw
	backend *backend
	server  *upstream.Conn

	served atomic.Bool // it has answered a tool call
	// asksForRoots means that the server has asked for the host's roots, and hasRoots is closed
	// once it has been told them.
	asksForRoots atomic.Bool
	hasRoots     chan struct{}
	noteRoots    func()
	closing      sync.Once
	spared       chan struct{} // closed when the connection has gone to another session
}

func newSession(b *backend) *session {
	s := &session{backend: b, hasRoots: make(chan struct{}), spared: make(chan struct{})}
	s.noteRoots = sync.OnceFunc(func() { close(s.hasRoots) })
	s.Raw = conn.Raw{Send: s.send, Relays: true}
	return s
}

// send makes one attempt at a request.
func (s *session) send(ctx context.Context, out conn.Request) (rpc.JSON, error) {
	if out.Aside {
		return s.sendAside(ctx, out.Message)
	}
	r := requestOf(ctx)
	if out.Method == rpc.CallTool {
		if err := s.backend.losses.admit(r, !engine.IsSendingRead(ctx)); err != nil {
			return "", err
		}
	}
	call := upstream.Call{Message: out.Message, Header: r.header, Sent: r.place.sent}
	call.Related = func(from *upstream.Conn, m rpc.Message) { s.receive(from, m, r) }
	if r.header != nil {
		call.Covered = r.Params.Get("arguments")
	}
	if s.backend.isChild() {
		// While a child does not read, those behind are cheaper to keep in line than under way.
		release := sync.OnceFunc(s.backend.line.hold())
		defer release()
		call.Sent = func() {
			release()
			r.place.sent()
		}
	}
	r.progress.beginAttempt()
	result, err := s.server.Call(ctx, call)
	if err == nil && out.Method == rpc.CallTool {
		s.served.Store(true)
	}
	return result, err
}

// sendAside makes a request of the client's own.
func (s *session) sendAside(ctx context.Context, m rpc.Message) (rpc.JSON, error) {
	if m.Method != rpc.ListTools {
		return s.server.Call(ctx, upstream.Call{Message: m})
	}
	defer s.backend.line.hold()()
	s.backend.owesList.Store(true)
	result, err := s.server.Call(ctx, upstream.Call{Message: m})
	if _, refused := errors.AsType[*rpc.Refusal](err); err == nil || refused {
		s.backend.owesList.Store(false)
	}
	return result, err
}

// forward sends a request that the client has no method for, once, and says what became of it.
func (s *session) forward(ctx context.Context, r *request) (rpc.JSON, delivery.Report) {
	attempt := new(delivery.Attempt)
	attempt.Start(ctx, delivery.Plan{Method: r.Method, Replaceable: true, Wire: new(delivery.Wire)})
	defer attempt.End()
	result, err := s.send(attempt, conn.Request{Message: r.Message})
	report := attempt.Read(s.backend.server.Options.Rules, delivery.Return{Err: err})
	if report.Suspicion == delivery.Ended {
		s.server.Abandon()
	}
	return result, report
}

// Wait blocks until the session has ended.
func (s *session) Wait() error {
	select {
	case <-s.server.Lifetime().Done():
	case <-s.spared:
	}
	return nil
}

// Close ends the session and its connection.
func (s *session) Close() error {
	s.closing.Do(s.server.Close)
	return nil
}

// spare gives up the connection of a child that has refused server/discover, so that the
// handshake which follows need not start the child again. For any other it returns nil.
func (s *session) spare() (spare *upstream.Conn) {
	if s.backend.isChild() && s.server.Hello == "" {
		s.closing.Do(func() {
			spare = s.server
			close(s.spared)
		})
	}
	return spare
}
