package mcpgo_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/mcpgo"
)

// These wires are in memory, so that the tests run inside testing/synctest.

// A site is an HTTP server whose handler can be replaced, as by a restart.
type site struct {
	conns  chan net.Conn
	closed chan struct{}
	base   *http.Transport

	mu      sync.Mutex
	handler http.Handler // nil while the server is down
}

func newSite(t *testing.T, handler http.Handler) *site {
	s := &site{conns: make(chan net.Conn), closed: make(chan struct{}), handler: handler}
	s.base = &http.Transport{DialContext: s.dial}
	httpServer := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.current().ServeHTTP(w, r) })}
	go httpServer.Serve(s) //nolint:errcheck // It ends with Close.
	t.Cleanup(func() {
		_ = httpServer.Close()
		s.base.CloseIdleConnections()
		time.Sleep(2 * time.Hour) // for the tools that hang
	})
	return s
}

func (s *site) current() http.Handler {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.handler
}

func (s *site) replace(handler http.Handler) {
	s.base.CloseIdleConnections()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = handler
}

// intercept lets answer meet the next request, in the server's place.
func (s *site) intercept(answer http.HandlerFunc) {
	handler := s.current()
	s.replace(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.replace(handler)
		_, _ = io.Copy(io.Discard, r.Body)
		answer(w, r)
	}))
}

func (s *site) dial(context.Context, string, string) (net.Conn, error) {
	refused := &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	if s.current() == nil {
		return nil, refused
	}
	near, far := net.Pipe()
	select {
	case s.conns <- lossyConn{far}:
		return near, nil
	case <-s.closed:
		return nil, refused
	}
}

func (s *site) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *site) Close() error   { close(s.closed); return nil }
func (s *site) Addr() net.Addr { return &net.UnixAddr{Name: "memory"} }

// transport returns a new transport to the site. A bare one lacks mcpgo.HTTPClient.
func (s *site) transport(t *testing.T, bare bool, options ...transport.StreamableHTTPCOption) transport.Interface {
	httpClient := mcpgo.HTTPClient(s.base)
	if bare {
		httpClient = &http.Client{Transport: s.base}
	}
	inner, err := transport.NewStreamableHTTP("http://127.0.0.1/mcp", append(options, transport.WithHTTPBasicClient(httpClient))...)
	if err != nil {
		t.Fatal(err)
	}
	return inner
}

// A lossyConn breaks in the place of a marked reply.
type lossyConn struct{ net.Conn }

func (c lossyConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(lostMark)) {
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	return c.Conn.Write(p)
}

// A lossyPipe swallows a marked reply, and carries on.
type lossyPipe struct{ io.WriteCloser }

func (w lossyPipe) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(lostMark)) {
		return len(p), nil
	}
	return w.WriteCloser.Write(p)
}

// overPipes returns mcp-go's stdio transport to a server that runs until the test ends.
func overPipes(t *testing.T, serve func(ctx context.Context, stdin io.ReadCloser, stdout io.WriteCloser)) transport.Interface {
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	go serve(t.Context(), stdin, lossyPipe{stdout})
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = stdout.Close()
		time.Sleep(2 * time.Hour) // for the tools that hang
	})
	return transport.NewIO(fromServer, toServer, io.NopCloser(bytes.NewReader(nil)))
}

// A peer is an SDK's server behind one of mcp-go's transports.
type peer struct {
	goSDK  bool
	http   bool
	bare   bool // without mcpgo.HTTPClient
	modern bool // on protocol 2026-07-28, which has no sessions
}

func (p peer) handler(t *testing.T, s *shop) http.Handler {
	if !p.goSDK {
		return server.NewStreamableHTTPServer(s.onMCPGo(), server.WithStateful(true))
	}
	return p.goSDKHandler(t, s.onGoSDK())
}

func (p peer) goSDKHandler(t *testing.T, srv *sdk.Server) http.Handler {
	t.Cleanup(func() {
		for session := range srv.Sessions() {
			_ = session.Close()
		}
	})
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return srv }, &sdk.StreamableHTTPOptions{Stateless: p.modern})
}

// open starts the server, and returns a transport to it. The site is nil for stdio.
func (p peer) open(t *testing.T, s *shop) (transport.Interface, *site) {
	if p.http {
		site := newSite(t, p.handler(t, s))
		return site.transport(t, p.bare), site
	}
	return overPipes(t, func(ctx context.Context, stdin io.ReadCloser, stdout io.WriteCloser) {
		if p.goSDK {
			_ = s.onGoSDK().Run(ctx, &sdk.IOTransport{Reader: stdin, Writer: stdout})
			return
		}
		pump(ctx, s.onMCPGo(), stdin, stdout)
	}), nil
}

// pump serves an mcp-go server on pipes. Its own StdioServer keeps a channel in a global,
// which stops synctest's clock, so that one is tested as a child process.
func pump(ctx context.Context, srv *server.MCPServer, stdin io.Reader, stdout io.Writer) {
	send := func(message any) { _ = json.NewEncoder(stdout).Encode(message) }
	session := make(pipeSession, 100)
	_ = srv.RegisterSession(ctx, session)
	ctx = srv.WithContext(ctx, session)
	go func() {
		for ctx.Err() == nil {
			select {
			case notification := <-session:
				send(notification)
			case <-ctx.Done():
			}
		}
	}()
	for decoder := json.NewDecoder(stdin); ; {
		var message json.RawMessage
		if decoder.Decode(&message) != nil {
			return
		}
		go func() {
			if response := srv.HandleMessage(ctx, message); response != nil {
				send(response)
			}
		}()
	}
}

type pipeSession chan mcp.JSONRPCNotification

func (pipeSession) Initialize()                                           {}
func (pipeSession) Initialized() bool                                     { return true }
func (pipeSession) SessionID() string                                     { return "pipe" }
func (s pipeSession) NotificationChannel() chan<- mcp.JSONRPCNotification { return s }
