package conn

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// The engine decides by go-sdk's types, which drop what they do not know. So over raw JSON-RPC
// each params, result and tool is only a view, and carries its own JSON in an entry of its Meta.
// That JSON is what goes on, with no change but those that the engine has made to the view.

// A Raw is a [RoundTripper] over raw JSON-RPC.
type Raw struct {
	// Send sends a request once, and returns its result.
	Send func(context.Context, Request) (rpc.JSON, error)
	// Name and Version are the server's, and the protocol's.
	Name, Version string
	// Relays means that nobody but the engine reads the views. A large success is then not
	// decoded, and a malformed one is left to whoever gets its JSON.
	Relays bool
}

// A Request is one send. It has no ID yet.
type Request struct {
	rpc.Message
	// Aside means that it is no attempt at the caller's request, but one that the engine makes by
	// itself, such as a listing ahead of a call.
	Aside bool
}

// InitializeResult returns as much of the handshake as the engine uses.
func (r *Raw) InitializeResult() *mcp.InitializeResult {
	return &mcp.InitializeResult{ProtocolVersion: r.Version, ServerInfo: &mcp.Implementation{Name: r.Name}}
}

// RoundTrip implements [RoundTripper].
func (r *Raw) RoundTrip(ctx context.Context, params mcp.Params) (mcp.Result, error) {
	request := Request{Message: rpc.Message{Method: MethodOf(params)}}
	if original := sourceOf(params.GetMeta()); original != nil {
		request.Params = withChanges(original.json, params)
	} else if request.Params, request.Aside = rpc.Encode(params), true; request.Params == "" {
		return nil, delivery.Unsent{Report: delivery.Stopped(delivery.CodeInvalidArguments, idempotency.ErrNotEncodable)}
	}
	switch result, err := r.Send(ctx, request); {
	case err != nil:
		return nil, err
	case !result.IsObject():
		return nil, &rpc.Malformed{Reason: delivery.ErrSchema, Content: result}
	case request.Method == rpc.CallTool:
		return viewToolResult(result, r.Relays)
	case request.Method == rpc.ListTools:
		return viewListing(result), nil
	case request.Method == rpc.ReadResource:
		return viewResult(new(mcp.ReadResourceResult), result), nil
	case request.Method == rpc.GetPrompt:
		return viewResult(new(mcp.GetPromptResult), result), nil
	default:
		return viewResult(new(mcp.ResultBase), result), nil
	}
}

// View returns the view of a caller's params, or nil if the engine does not know the method. It
// leaves out what decides nothing, so that no part which go-sdk does not know can make it fail.
func View(name string, raw rpc.JSON) mcp.Params {
	i := slices.IndexFunc(methods, func(m method) bool { return m.name == name })
	if i < 0 {
		return nil
	}
	view := reflect.New(methods[i].params.Elem()).Interface().(mcp.Params)
	if call, ok := view.(*mcp.CallToolParams); ok {
		call.Name, call.RequestState = raw.Get("name").Text(), raw.Get("requestState").Text()
		if arguments := raw.Get("arguments"); !arguments.IsNull() {
			call.Arguments = json.RawMessage(arguments)
		}
		if raw.Get("inputResponses").HasMembers() {
			call.InputResponses = mcp.InputResponseMap{"": nil}
		}
	} else {
		_ = raw.With("inputResponses", "").Decode(view) // a member of another type is left empty
	}
	view.SetMeta(viewMeta(raw.Get("_meta"), &source{json: raw}))
	return view
}

// withChanges returns a caller's params with what the engine has changed in their view: a tool's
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
