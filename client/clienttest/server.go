// Package clienttest is a real MCP server for testing agents. It runs in the
// test's process, fails as it is scripted to, and counts executions and keys.
//
// [Server.Dial] speaks streamable HTTP over in-memory connections, so it needs no
// port and works inside testing/synctest.
package clienttest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// firstStatelessVersion is the first protocol version that has no sessions.
const firstStatelessVersion = "2026-07-28"

// Options configures a [Server]. Nil and the zero value give the defaults.
type Options struct {
	// ProtocolVersion is the version to speak. Empty means go-sdk's latest. The
	// server keeps sessions only for versions before 2026-07-28.
	ProtocolVersion string
	// JSONResponse answers in plain JSON rather than with server-sent events.
	JSONResponse bool
	// Client is the client that Dial connects, for one with handlers or
	// middleware. Nil means a plain one.
	Client *mcp.Client
	// Name is the name that the server gives itself. Empty means "clienttest".
	Name string
}

// A Server is a scripted MCP server. It is safe for concurrent use. Get one from
// [NewServer], and close it.
type Server struct {
	endpoint string // is the server's own, since a client tells servers apart by it
	opts     Options
	mcp      *mcp.Server
	handler  http.Handler
	pipes    *pipeNetwork
	closing  chan struct{}
	workers  sync.WaitGroup // started only with mu held, and never once closed

	mu      sync.Mutex
	closed  bool
	tools   map[string]*toolState
	tickets map[string]Step             // steps on their way from HTTP to a tool
	dialled map[*mcp.ClientSession]bool // the open sessions that Dial made

	upAt       time.Time      // when the latest outage ends
	crashed    chan struct{}  // closed and replaced by each restart or outage
	generation int            // starts each session ID; those of earlier generations are forgotten
	forgotten  Step           // the answer on a forgotten session
	posts      map[string]int // the POSTs being served, by session ID
}

// NewServer starts a server with no tools. Opts may be nil.
func NewServer(opts *Options) *Server {
	s := &Server{
		closing: make(chan struct{}),
		tools:   map[string]*toolState{},
		tickets: map[string]Step{},
		dialled: map[*mcp.ClientSession]bool{},
		crashed: make(chan struct{}),
		posts:   map[string]int{},
	}
	s.endpoint = "http://localhost/mcp/" + rand.Text()
	if opts != nil {
		s.opts = *opts
	}
	if s.opts.Client == nil {
		s.opts.Client = mcp.NewClient(&mcp.Implementation{Name: "clienttest", Version: "1"}, nil)
	}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: cmp.Or(s.opts.Name, "clienttest"), Version: "1"}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		GetSessionID: s.newSessionID,
	})
	s.handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, &mcp.StreamableHTTPOptions{
		Stateless:    s.opts.ProtocolVersion == "" || s.opts.ProtocolVersion >= firstStatelessVersion,
		JSONResponse: s.opts.JSONResponse,
	})
	s.pipes = newPipeNetwork(s, s.isDown)
	return s
}

// MCP returns the go-sdk server, for adding resources, prompts or unscripted
// tools, or for serving another transport. There, a step that needs HTTP is an
// internal error.
func (s *Server) MCP() *mcp.Server {
	return s.mcp
}

// Dial connects a new session through [client.HTTPTransport]. It suits
// [client.Connect].
func (s *Server) Dial(ctx context.Context) (*mcp.ClientSession, error) {
	session, err := s.opts.Client.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint:             s.endpoint,
		HTTPClient:           &http.Client{Transport: client.HTTPTransport(s.pipes)},
		DisableStandaloneSSE: true,
	}, &mcp.ClientSessionOptions{ProtocolVersion: s.opts.ProtocolVersion})
	if err != nil {
		return nil, err
	}
	if !s.track(session) {
		return nil, errors.Join(errors.New("clienttest: the server is closed"), session.Close())
	}
	return session, nil
}

// track keeps a session for Close to find, until it ends. It reports false if the
// server is already closed.
func (s *Server) track(session *mcp.ClientSession) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	s.dialled[session] = true
	s.workers.Go(func() {
		_ = session.Wait() // how it ended is for its user to hear
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.dialled, session)
	})
	return true
}

// Script adds to the steps that the next calls to a tool meet, one each. When
// the steps run out, calls succeed.
func (s *Server) Script(tool string, steps ...Step) {
	s.with(tool, func(t *toolState) { t.script = append(t.script, steps...) })
}

// Executions returns how many times a tool has run, even if it then failed. A
// refusal and a replay under a known key do not count.
func (s *Server) Executions(tool string) (n int) {
	s.with(tool, func(t *toolState) { n = t.executions })
	return n
}

// Requests returns the arguments of each call to a tool, in order of arrival.
func (s *Server) Requests(tool string) (requests []json.RawMessage) {
	s.with(tool, func(t *toolState) { requests = slices.Clone(t.requests) })
	return requests
}

// Keys returns the distinct idempotency keys that calls to a tool have carried,
// in order of arrival.
func (s *Server) Keys(tool string) []string {
	var keys []string
	seen := map[string]bool{"": true}
	for _, arguments := range s.Requests(tool) {
		if key := keyOf(arguments); !seen[key] {
			seen[key] = true
			keys = append(keys, key)
		}
	}
	return keys
}

// ClearHistory drops the requests and keys that the server has kept, which are all
// that grows with use. Counts and scripts stay. A long test calls it between
// calls, since a key that is sent again afterwards runs again.
func (s *Server) ClearHistory() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tools {
		t.requests, t.byKey = nil, map[string]*execution{}
	}
}

// Close stops the server and closes the sessions that Dial made.
func (s *Server) Close() {
	s.mu.Lock()
	alreadyClosed, dialled := s.closed, slices.Collect(maps.Keys(s.dialled))
	s.closed = true
	s.mu.Unlock()
	if alreadyClosed {
		return
	}
	close(s.closing)
	s.pipes.close()
	s.Restart()
	for _, session := range dialled {
		_ = session.Close() // its server is gone
	}
	s.workers.Wait()
}

func (s *Server) with(tool string, use func(*toolState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tools[tool] == nil {
		s.tools[tool] = &toolState{byKey: map[string]*execution{}}
	}
	use(s.tools[tool])
}

// arrive records a call and returns the step that it meets.
func (s *Server) arrive(tool string, arguments json.RawMessage) (step Step) {
	s.with(tool, func(t *toolState) {
		t.requests = append(t.requests, arguments)
		if len(t.script) > 0 {
			step, t.script = t.script[0], t.script[1:]
		}
	})
	return step
}
