package upstream

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

// A Session is a connection that has been greeted. It is a [client.LiveSession].
type Session struct {
	server *Server
	conn   *Conn
	meta   wire.Object // see Greeting.Meta

	hello         json.RawMessage
	version, name string

	closing sync.Once
	closed  chan struct{}
}

// Hello returns the result of the handshake or of server/discover, or nil if there was none.
func (s *Session) Hello() json.RawMessage { return s.hello }

// Conn returns the session's connection.
func (s *Session) Conn() *Conn { return s.conn }

// InitializeResult returns as much of the handshake as the client uses.
func (s *Session) InitializeResult() *mcp.InitializeResult {
	return &mcp.InitializeResult{ProtocolVersion: s.version, ServerInfo: &mcp.Implementation{Name: s.name}}
}

// HasEnded reports whether the session's connection is lost or closed.
func (s *Session) HasEnded() bool { return s.conn.lifetime.Err() != nil }

// Wait blocks until the session has ended.
func (s *Session) Wait() error {
	select {
	case <-s.closed:
	case <-s.conn.lifetime.Done():
	}
	return nil
}

// Close ends the session and its connection.
func (s *Session) Close() error {
	s.closing.Do(func() {
		close(s.closed)
		s.conn.Close()
	})
	return nil
}

// Spare gives up the connection of a child that has refused server/discover, so that the
// handshake which follows need not start the child again. For any other it returns nil.
func (s *Session) Spare() (spare *Conn) {
	if s.server.Command == nil || s.hello != nil {
		return nil
	}
	s.closing.Do(func() { spare = s.conn })
	return spare
}

// Forward sends a request that the client has no method for, once, and says what became
// of it. The result is in r.
func (s *Session) Forward(ctx context.Context, rules *classify.Rules, r *Request) delivery.Report {
	attempt := new(delivery.Attempt)
	attempt.Start(ctx, delivery.Plan{Method: r.Method, Replaceable: true})
	defer attempt.End()
	_, err := s.request(attempt, r, r.Method, r.Params)
	report := attempt.Read(rules, delivery.Return{Err: err})
	if report.Suspicion == delivery.Ended {
		s.conn.end()
	}
	return report
}

// request makes a request for the host, or for the proxy itself if r is nil.
func (s *Session) request(ctx context.Context, r *Request, method string, params json.RawMessage) (json.RawMessage, error) {
	x := &exchange{Message: wire.Message{Method: method, Params: params}, params: wire.ParseObject(params)}
	if s.meta != nil && x.params.Object("_meta").Get(mcp.MetaKeyProtocolVersion) == nil {
		for _, entry := range s.meta {
			x.params = x.params.WithMeta(entry.Name, entry.Value)
		}
		x.Params = x.params.JSON()
	}
	if r == nil {
		return s.conn.call(ctx, x)
	}

	x.header, x.related = r.Header, r.Related
	if r.OnAttempt != nil {
		r.OnAttempt()
	}
	result, err := s.conn.call(ctx, x)
	if err == nil {
		r.result.Store(&result)
	}
	return result, err
}

// send makes a request of the client's: the host's as it was written, or else params.
func (s *Session) send(ctx context.Context, method string, params mcp.Params) (wire.Object, error) {
	r := requestIn(ctx, method)
	if r == nil {
		return split(s.request(ctx, nil, method, wire.JSON(params)))
	}
	return split(s.request(ctx, r, method, r.Params))
}

func split(result json.RawMessage, err error) (wire.Object, error) {
	if err != nil {
		return nil, err
	}
	object := wire.ParseObject(result)
	if object == nil {
		return nil, delivery.ErrNoResult
	}
	return object, nil
}

// CallTool sends the host's call with the name and the arguments that the client has given it,
// and any _meta that the client adds.
func (s *Session) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	r := requestIn(ctx, wire.CallTool)
	if r == nil {
		return toolResultView(s.send(ctx, wire.CallTool, params))
	}
	call := wire.ParseObject(r.Params)
	if call.String("name") != params.Name {
		call = call.With("name", wire.JSON(params.Name))
	}
	arguments, _ := params.Arguments.(json.RawMessage)
	staysAbsent := wire.IsNull(call.Get("arguments")) && len(wire.ParseObject(arguments)) == 0
	if !staysAbsent {
		call = call.With("arguments", arguments)
	}
	for name, value := range params.Meta {
		if call.Object("_meta").Get(name) == nil {
			call = call.WithMeta(name, wire.JSON(value))
		}
	}
	return toolResultView(split(s.request(ctx, r, wire.CallTool, call.JSON())))
}

// ListTools returns as much of each tool as decides whether it is safe to send again.
func (s *Session) ListTools(ctx context.Context, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	page, err := s.send(ctx, wire.ListTools, params)
	if err != nil {
		return nil, err
	}
	view := &mcp.ListToolsResult{NextCursor: page.String("nextCursor")}
	_ = json.Unmarshal(page.Get("ttlMs"), &view.TTLMs) // without one the client's own lifetime applies
	for _, text := range wire.Elements(page.Get("tools")) {
		tool := wire.ParseObject(text)
		view.Tools = append(view.Tools, toolView(tool))
		if s.meta != nil && s.server.URL != "" {
			s.server.learnMirrors(tool.String("name"), tool.Object("inputSchema"))
		}
	}
	return view, nil
}

// The client needs nothing of the other results but whether they came.

func view[R any](_ wire.Object, err error) (*R, error) {
	if err != nil {
		return nil, err
	}
	return new(R), nil
}

func only(_ wire.Object, err error) error { return err }

// ReadResource implements [client.Session].
func (s *Session) ReadResource(ctx context.Context, params *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error) {
	return view[mcp.ReadResourceResult](s.send(ctx, "resources/read", params))
}

// GetPrompt implements [client.Session].
func (s *Session) GetPrompt(ctx context.Context, params *mcp.GetPromptParams) (*mcp.GetPromptResult, error) {
	return view[mcp.GetPromptResult](s.send(ctx, "prompts/get", params))
}

// ListPrompts is go-sdk's method of that name.
func (s *Session) ListPrompts(ctx context.Context, params *mcp.ListPromptsParams) (*mcp.ListPromptsResult, error) {
	return view[mcp.ListPromptsResult](s.send(ctx, "prompts/list", params))
}

// ListResources is go-sdk's method of that name.
func (s *Session) ListResources(ctx context.Context, params *mcp.ListResourcesParams) (*mcp.ListResourcesResult, error) {
	return view[mcp.ListResourcesResult](s.send(ctx, "resources/list", params))
}

// ListResourceTemplates is go-sdk's method of that name.
func (s *Session) ListResourceTemplates(ctx context.Context, params *mcp.ListResourceTemplatesParams) (*mcp.ListResourceTemplatesResult, error) {
	return view[mcp.ListResourceTemplatesResult](s.send(ctx, "resources/templates/list", params))
}

// Discover is go-sdk's method of that name.
func (s *Session) Discover(ctx context.Context, params *mcp.DiscoverParams) (*mcp.DiscoverResult, error) {
	return view[mcp.DiscoverResult](s.send(ctx, wire.Discover, params))
}

// Ping is go-sdk's method of that name.
func (s *Session) Ping(ctx context.Context, params *mcp.PingParams) error {
	return only(s.send(ctx, wire.Ping, params))
}

// Subscribe is go-sdk's method of that name.
func (s *Session) Subscribe(ctx context.Context, params *mcp.SubscribeParams) error {
	return only(s.send(ctx, "resources/subscribe", params))
}

// Unsubscribe is go-sdk's method of that name.
func (s *Session) Unsubscribe(ctx context.Context, params *mcp.UnsubscribeParams) error {
	return only(s.send(ctx, "resources/unsubscribe", params))
}

// SetLoggingLevel is go-sdk's method of that name.
func (s *Session) SetLoggingLevel(ctx context.Context, params *mcp.SetLoggingLevelParams) error {
	return only(s.send(ctx, "logging/setLevel", params))
}
