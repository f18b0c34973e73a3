// Package conn lets package client drive a connection that carries raw JSON-RPC, as those of the
// proxy and of mcp-go do.
//
// The client decides by go-sdk's types, which drop what they do not know. So here each params,
// result and tool is only a view, and carries its own JSON in an entry of its Meta. That JSON is
// what goes on, with no change but those that the client has made to the view.
package conn

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/session"
)

// A RoundTripper sends a request once, and returns its result. What it sees on the way it notes
// in the [delivery.Attempt] that ctx is, or in its error.
type RoundTripper interface {
	RoundTrip(context.Context, Request) (rpc.JSON, error)
}

// A Request is one send. It has no ID yet.
type Request struct {
	rpc.Message
	// Aside means that it is no attempt at the caller's request, but one that the client makes by
	// itself, such as a listing ahead of a call.
	Aside bool
}

// A Session is a client.Session on a RoundTripper.
type Session struct {
	Transport RoundTripper
	// Name and Version are the server's, and the protocol's.
	Name, Version string
	// Relays means that nobody but the client reads the views. A large success is then not
	// decoded, and a malformed one is left to whoever gets its JSON.
	Relays bool
}

// InitializeResult returns as much of the handshake as the client uses.
func (s *Session) InitializeResult() *mcp.InitializeResult {
	return &mcp.InitializeResult{ProtocolVersion: s.Version, ServerInfo: &mcp.Implementation{Name: s.Name}}
}

// CallTool is go-sdk's method of that name.
func (s *Session) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	raw, err := s.Send(ctx, params)
	if err != nil {
		return nil, err
	}
	return viewToolResult(raw, s.Relays)
}

// ListTools is go-sdk's method of that name.
func (s *Session) ListTools(ctx context.Context, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	raw, err := s.Send(ctx, params)
	if err != nil {
		return nil, err
	}
	return viewListing(raw), nil
}

// ReadResource is go-sdk's method of that name.
func (s *Session) ReadResource(ctx context.Context, params *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error) {
	return ViewResult[mcp.ReadResourceResult](s.Send(ctx, params))
}

// GetPrompt is go-sdk's method of that name.
func (s *Session) GetPrompt(ctx context.Context, params *mcp.GetPromptParams) (*mcp.GetPromptResult, error) {
	return ViewResult[mcp.GetPromptResult](s.Send(ctx, params))
}

// Send makes one request, whose result must be an object.
func (s *Session) Send(ctx context.Context, params mcp.Params) (rpc.JSON, error) {
	request := Request{Message: rpc.Message{Method: session.MethodOf(params)}}
	if original := sourceOf(params.GetMeta()); original != nil {
		request.Params = withChanges(original.json, params)
	} else if request.Params, request.Aside = rpc.Encode(params), true; request.Params == "" {
		return "", delivery.Unsent{Report: delivery.Stopped(delivery.CodeInvalidArguments, idempotency.ErrNotEncodable)}
	}
	result, err := s.Transport.RoundTrip(ctx, request)
	if err == nil && !result.IsObject() {
		return "", &rpc.Malformed{Reason: delivery.ErrSchema, Content: result}
	}
	return result, err
}

// View returns the view of a caller's params. It leaves out what decides nothing, so that no
// part which go-sdk does not know can make it fail.
func View[P any](raw rpc.JSON) *P {
	view := new(P)
	switch view := any(view).(type) {
	case *mcp.CallToolParams:
		view.Name, view.RequestState = raw.Get("name").Text(), raw.Get("requestState").Text()
		if arguments := raw.Get("arguments"); !arguments.IsNull() {
			view.Arguments = json.RawMessage(arguments)
		}
		if raw.Get("inputResponses").HasMembers() {
			view.InputResponses = mcp.InputResponseMap{"": nil}
		}
	default:
		_ = raw.With("inputResponses", "").Decode(view) // a member of another type is left empty
	}
	any(view).(mcp.Params).SetMeta(viewMeta(raw.Get("_meta"), &source{json: raw}))
	return view
}

// withChanges returns a caller's params with what the client has changed in their view: a tool's
// name and arguments, and further entries of _meta.
func withChanges(raw rpc.JSON, view mcp.Params) rpc.JSON {
	if call, ok := view.(*mcp.CallToolParams); ok {
		if raw.Get("name").Text() != call.Name {
			raw = raw.With("name", rpc.Encode(call.Name))
		}
		arguments, isRaw := call.Arguments.(json.RawMessage)
		if !isRaw {
			arguments = json.RawMessage(rpc.Encode(call.Arguments))
		}
		given, changed := raw.Get("arguments"), rpc.JSON(arguments)
		staysAbsent := given.IsNull() && !changed.HasMembers()
		if changed != given && !staysAbsent {
			raw = raw.With("arguments", changed)
		}
	}
	for name, value := range view.GetMeta() {
		if name != sourceEntry && raw.Get("_meta", name) == "" {
			raw = raw.WithMeta(name, rpc.Encode(value))
		}
	}
	return raw
}
