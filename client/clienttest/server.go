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
	tickets  sync.Map        // the steps on their way from HTTP to a tool
	life     context.Context // ends with Close
	end      context.CancelFunc
	workers  sync.WaitGroup // started only with mu held, and never once closed

	mu    sync.Mutex
	tools map[string]*toolState

	upAt       time.Time       // when the latest outage ends
	uptime     context.Context // ends, and is replaced, with each restart or outage
	endUptime  context.CancelFunc
	generation int            // starts each session ID; those of earlier generations are forgotten
	forgotten  Step           // the answer on a forgotten session
	posts      map[string]int // the POSTs being served, by session ID
}

// NewServer starts a server with no tools. Opts may be nil.
func NewServer(opts *Options) *Server {
	s := &Server{endpoint: "http://localhost/mcp/" + rand.Text(), tools: map[string]*toolState{}, posts: map[string]int{}}
	s.life, s.end = context.WithCancel(context.Background())
	s.uptime, s.endUptime = context.WithCancel(s.life)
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
	s.pipes = newPipeNetwork(s, s.isDown, s.life.Done())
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, errors.Join(errors.New("clienttest: the server is closed"), session.Close())
	}
	s.workers.Go(func() {
		defer context.AfterFunc(s.life, func() { _ = session.Close() })() // its server is gone
		_ = session.Wait()                                                // how it ended is for its user to hear
	})
	return session, nil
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
	s.pipes.dropConnections() // first, so that no client reads the error that ends its call
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.pipes.close()
	s.Restart()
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
