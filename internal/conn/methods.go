package conn

import (
	"context"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

// methods are the requests that the engine can make. All but a tool call are safe to repeat.
var methods = []method{
	withResult(rpc.CallTool, Caller.CallTool),
	withResult(rpc.ListTools, Caller.ListTools),
	withResult(rpc.ReadResource, Caller.ReadResource),
	withResult(rpc.GetPrompt, Caller.GetPrompt),
	withResult("prompts/list", lister.ListPrompts),
	withResult("resources/list", lister.ListResources),
	withResult("resources/templates/list", lister.ListResourceTemplates),
	withResult(rpc.Discover, discoverer.Discover),
	withoutResult(rpc.Ping, pinger.Ping),
	withoutResult("resources/subscribe", subscriber.Subscribe),
	withoutResult("resources/unsubscribe", subscriber.Unsubscribe),
	withoutResult("logging/setLevel", levelSetter.SetLoggingLevel),
}

// A Caller is the least that a user's session can do.
type Caller interface {
	CallTool(context.Context, *mcp.CallToolParams) (*mcp.CallToolResult, error)
	ListTools(context.Context, *mcp.ListToolsParams) (*mcp.ListToolsResult, error)
	ReadResource(context.Context, *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error)
	GetPrompt(context.Context, *mcp.GetPromptParams) (*mcp.GetPromptResult, error)
}

// These are go-sdk's other methods, which a Caller may have besides.
type (
	pinger interface {
		Ping(context.Context, *mcp.PingParams) error
	}
	discoverer interface {
		Discover(context.Context, *mcp.DiscoverParams) (*mcp.DiscoverResult, error)
	}
	lister interface {
		ListPrompts(context.Context, *mcp.ListPromptsParams) (*mcp.ListPromptsResult, error)
		ListResources(context.Context, *mcp.ListResourcesParams) (*mcp.ListResourcesResult, error)
		ListResourceTemplates(context.Context, *mcp.ListResourceTemplatesParams) (*mcp.ListResourceTemplatesResult, error)
	}
	subscriber interface {
		Subscribe(context.Context, *mcp.SubscribeParams) error
		Unsubscribe(context.Context, *mcp.UnsubscribeParams) error
	}
	levelSetter interface {
		SetLoggingLevel(context.Context, *mcp.SetLoggingLevelParams) error
	}
)

// A method joins one of MCP's to its Go type and to go-sdk's method for it.
type method struct {
	name   string
	params reflect.Type
	call   func(Caller, context.Context, mcp.Params) (mcp.Result, error)
}

func withResult[S any, P mcp.Params, R mcp.Result](name string, call func(S, context.Context, P) (R, error)) method {
	return method{name, reflect.TypeFor[P](), func(caller Caller, ctx context.Context, params mcp.Params) (mcp.Result, error) {
		session, ok := caller.(S)
		if !ok {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the wrapped value has no method for " + name}
		}
		return OneOf(call(session, ctx, params.(P)))
	}}
}

func withoutResult[S any, P mcp.Params](name string, call func(S, context.Context, P) error) method {
	return withResult(name, func(session S, ctx context.Context, params P) (*mcp.ResultBase, error) {
		return new(mcp.ResultBase), call(session, ctx, params)
	})
}

func methodFor(params mcp.Params) method {
	wanted := reflect.TypeOf(params)
	for _, m := range methods {
		if m.params == wanted {
			return m
		}
	}
	return method{}
}

// MethodOf returns the method that takes params, or "" if it is none that the engine can make.
func MethodOf(params mcp.Params) string { return methodFor(params).name }
