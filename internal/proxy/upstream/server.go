package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os/exec"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

const maxRedirects = 5

// A Server says how to reach a server. Set Command or URL, and do not copy it.
type Server struct {
	// Command returns a new child each time.
	Command func() *exec.Cmd
	// URL is the endpoint. If it refuses streamable HTTP, the older SSE transport is tried.
	URL string
	// SSE skips the try of streamable HTTP.
	SSE bool
	// Transport carries the requests to URL and adds the credentials. It must not retry.
	// Nil means [http.DefaultTransport].
	Transport http.RoundTripper

	mirrors sync.Map // a tool's name, to its []mirrored
	once    sync.Once
	client  *http.Client
}

func (s *Server) httpClient() *http.Client {
	s.once.Do(func() {
		s.client = &http.Client{Transport: client.HTTPTransport(s.Transport), CheckRedirect: stayOnOrigin}
	})
	return s.client
}

// stayOnOrigin keeps a redirect from taking a call, its key and its session to another server.
func stayOnOrigin(req *http.Request, via []*http.Request) error {
	first := via[0].URL
	if req.URL.Scheme != first.Scheme || req.URL.Host != first.Host || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// A Greeting is how each session with a server starts. The zero value has no handshake.
type Greeting struct {
	// Initialize is the host's own params, for a protocol version with a handshake.
	Initialize json.RawMessage
	// Meta is what the proxy's own requests say of the host, from protocol 2026-07-28.
	Meta wire.Object
}

// StatelessGreeting returns the greeting of a host that describes itself with these two,
// either of which may be nil.
func StatelessGreeting(clientInfo, capabilities json.RawMessage) Greeting {
	meta := wire.Object{}.
		With(mcp.MetaKeyProtocolVersion, wire.JSON(wire.StatelessVersion)).
		With(mcp.MetaKeyClientCapabilities, wire.ParseObject(capabilities).JSON())
	if wire.ParseObject(clientInfo) != nil {
		meta = meta.With(mcp.MetaKeyClientInfo, clientInfo)
	}
	return Greeting{Meta: meta}
}

// Dial makes a session, over spare if that is not nil and works. The messages that belong to
// no request go to unowned.
func (s *Server) Dial(ctx context.Context, greeting Greeting, spare *Conn, unowned Handler) (*Session, error) {
	if spare != nil {
		// An older child may die of what it was sent before its handshake, and a new one will not.
		if session, err := s.greet(ctx, spare, greeting); err == nil || ctx.Err() != nil {
			return session, err
		}
	}
	var conn *Conn
	var err error
	switch {
	case s.Command != nil:
		conn, err = openStream(ctx, client.StdioTransport(s.Command()), unowned)
	case s.SSE:
		conn, err = s.openSSE(ctx, unowned)
	default:
		conn = openStreamable(s, unowned)
	}
	if err != nil {
		return nil, err
	}
	session, err := s.greet(ctx, conn, greeting)
	if !s.SSE && suggestsSSE(err) {
		if conn, sseErr := s.openSSE(ctx, unowned); sseErr == nil {
			return s.greet(ctx, conn, greeting)
		}
	}
	return session, err
}

// suggestsSSE reports whether a handshake failed as the specification says that it does at
// a server of the older transport.
func suggestsSSE(err error) bool {
	if _, spokeJSONRPC := errors.AsType[Refusal](err); spokeJSONRPC {
		return false
	}
	status, _ := errors.AsType[statusError](err)
	return status.isAboutProtocol()
}

func (s statusError) isAboutProtocol() bool {
	return s == http.StatusBadRequest || s == http.StatusNotFound || s == http.StatusMethodNotAllowed
}

func (s *Server) openSSE(ctx context.Context, unowned Handler) (*Conn, error) {
	return openStream(ctx, &mcp.SSEClientTransport{Endpoint: s.URL, HTTPClient: s.httpClient()}, unowned)
}

// greet makes the handshake, and closes conn if that fails.
func (s *Server) greet(ctx context.Context, conn *Conn, greeting Greeting) (*Session, error) {
	session := &Session{server: s, conn: conn, meta: greeting.Meta, closed: make(chan struct{})}
	var err error
	switch {
	case greeting.Initialize != nil:
		err = session.initialize(ctx, greeting.Initialize)
	case greeting.Meta != nil:
		err = session.discover(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return session, nil
}

func (s *Session) initialize(ctx context.Context, params json.RawMessage) error {
	result, err := s.conn.call(ctx, &exchange{Message: wire.Message{Method: wire.Initialize, Params: params}})
	if err != nil {
		return err
	}
	hello := wire.ParseObject(result)
	s.hello, s.version, s.name = result, hello.String("protocolVersion"), hello.Object("serverInfo").String("name")

	overHTTP, isStreamable := s.conn.transport.(*streamable)
	if isStreamable {
		overHTTP.speak(wire.EncodeHeader(s.version))
	}
	if err := s.conn.Send(ctx, wire.Message{Method: wire.Initialized}); err != nil {
		return err
	}
	if isStreamable {
		overHTTP.watch()
	}
	return nil
}

// discover finds out whether the server is there. That it does not know the protocol is for
// the host to find out, from the answers to its own requests.
func (s *Session) discover(ctx context.Context) error {
	s.version = wire.StatelessVersion
	if overHTTP, ok := s.conn.transport.(*streamable); ok {
		overHTTP.speak(s.version)
	}
	result, err := s.request(ctx, nil, wire.Discover, nil)
	if err == nil {
		s.hello, s.name = result, wire.ParseObject(result).Object("_meta").Object(mcp.MetaKeyServerInfo).String("name")
		return nil
	}
	status, hasStatus := errors.AsType[statusError](err)
	_, refused := errors.AsType[Refusal](err)
	refusedPlainly := refused && !hasStatus
	if refusedPlainly || status.isAboutProtocol() {
		return nil
	}
	return err
}
