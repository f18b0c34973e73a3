package proxy

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// A session is a backend's connection to its server, as its client drives it.
type session struct {
	conn.Session
	backend *backend
	server  *upstream.Conn

	reads  sync.Map    // says by a tool's name whether its listing shows that it only reads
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
	s.Session = conn.Session{Transport: s, Relays: true}
	return s
}

// RoundTrip implements [conn.RoundTripper].
func (s *session) RoundTrip(ctx context.Context, out conn.Request) (rpc.JSON, error) {
	if out.Aside {
		return s.sendAside(ctx, out.Message)
	}
	r := requestOf(ctx)
	if out.Method == rpc.CallTool {
		if err := s.backend.losses.admit(r, s.mayWrite(out.Params.Get("name").Text())); err != nil {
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

// ListTools notes which tools only read.
func (s *session) ListTools(ctx context.Context, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	page, err := s.Session.ListTools(ctx, params)
	if err == nil {
		for _, tool := range page.Tools {
			facts := toolcache.Declared(tool)
			s.reads.Store(tool.Name, facts.ReadOnly || facts.NamedAsRead)
		}
	}
	return page, err
}

func (s *session) mayWrite(tool string) bool {
	opts := &s.backend.server.Options
	if given := cmp.Or(opts.Tools[tool].ReadOnly, opts.AllTools.ReadOnly); given != nil {
		return !*given
	}
	reads, _ := s.reads.Load(tool)
	return reads != true || opts.IgnoreAnnotations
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
	attempt.Start(ctx, delivery.Plan{Method: r.Method, Replaceable: true})
	defer attempt.End()
	result, err := s.RoundTrip(attempt, conn.Request{Message: r.Message})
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

// The rest are go-sdk's methods of the same names, beyond those that every session has.

func (s *session) ListPrompts(ctx context.Context, params *mcp.ListPromptsParams) (*mcp.ListPromptsResult, error) {
	return conn.ViewResult[mcp.ListPromptsResult](s.Send(ctx, params))
}

func (s *session) ListResources(ctx context.Context, params *mcp.ListResourcesParams) (*mcp.ListResourcesResult, error) {
	return conn.ViewResult[mcp.ListResourcesResult](s.Send(ctx, params))
}

func (s *session) ListResourceTemplates(ctx context.Context, params *mcp.ListResourceTemplatesParams) (*mcp.ListResourceTemplatesResult, error) {
	return conn.ViewResult[mcp.ListResourceTemplatesResult](s.Send(ctx, params))
}

func (s *session) Discover(ctx context.Context, params *mcp.DiscoverParams) (*mcp.DiscoverResult, error) {
	return conn.ViewResult[mcp.DiscoverResult](s.Send(ctx, params))
}

func (s *session) Ping(ctx context.Context, params *mcp.PingParams) error {
	return errorOf(s.Send(ctx, params))
}

func (s *session) Subscribe(ctx context.Context, params *mcp.SubscribeParams) error {
	return errorOf(s.Send(ctx, params))
}

func (s *session) Unsubscribe(ctx context.Context, params *mcp.UnsubscribeParams) error {
	return errorOf(s.Send(ctx, params))
}

func (s *session) SetLoggingLevel(ctx context.Context, params *mcp.SetLoggingLevelParams) error {
	return errorOf(s.Send(ctx, params))
}

func errorOf(_ rpc.JSON, err error) error { return err }
