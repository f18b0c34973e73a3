package session

import (
	"context"
	"maps"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
)

// This file holds all that differs between the Go types of MCP's methods.

// The methods that callers treat specially.
const (
	MethodCallTool     = "tools/call"
	MethodListTools    = "tools/list"
	MethodReadResource = "resources/read"
	MethodGetPrompt    = "prompts/get"
)

// A Caller is the least that a session can do. It may also have go-sdk's other
// methods, under the same names.
type Caller interface {
	CallTool(context.Context, *mcp.CallToolParams) (*mcp.CallToolResult, error)
	ListTools(context.Context, *mcp.ListToolsParams) (*mcp.ListToolsResult, error)
	ReadResource(context.Context, *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error)
	GetPrompt(context.Context, *mcp.GetPromptParams) (*mcp.GetPromptResult, error)
}

// A Live is a session that has an end, as [*mcp.ClientSession] does.
type Live interface {
	Caller
	greeter
	// Wait blocks until the session has ended.
	Wait() error
	// Close ends the session.
	Close() error
}

// The methods that a Caller may have besides.
type (
	greeter interface {
		InitializeResult() *mcp.InitializeResult
	}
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

// MethodOf returns the method that takes params, or "" if it is none that a
// session is asked for here.
func MethodOf(params mcp.Params) string {
	switch params.(type) {
	case *mcp.CallToolParams:
		return MethodCallTool
	case *mcp.ListToolsParams:
		return MethodListTools
	case *mcp.ReadResourceParams:
		return MethodReadResource
	case *mcp.GetPromptParams:
		return MethodGetPrompt
	case *mcp.ListPromptsParams:
		return "prompts/list"
	case *mcp.ListResourcesParams:
		return "resources/list"
	case *mcp.ListResourceTemplatesParams:
		return "resources/templates/list"
	case *mcp.SubscribeParams:
		return "resources/subscribe"
	case *mcp.UnsubscribeParams:
		return "resources/unsubscribe"
	case *mcp.SetLoggingLevelParams:
		return "logging/setLevel"
	case *mcp.PingParams:
		return "ping"
	case *mcp.DiscoverParams:
		return "server/discover"
	default:
		return ""
	}
}

// NameOf returns the tool's or prompt's name. A resource's URI is payload.
func NameOf(params mcp.Params) string {
	switch params := params.(type) {
	case *mcp.CallToolParams:
		return params.Name
	case *mcp.GetPromptParams:
		return params.Name
	default:
		return ""
	}
}

// WithMeta returns a copy of params whose _meta also has the extra entries. The
// caller's own entries win.
func WithMeta(params mcp.Params, extra mcp.Meta) mcp.Params {
	meta := maps.Clone(extra)
	maps.Copy(meta, params.GetMeta())
	copied := reflect.New(reflect.TypeOf(params).Elem())
	copied.Elem().Set(reflect.ValueOf(params).Elem())
	params = copied.Interface().(mcp.Params)
	params.SetMeta(meta)
	return params
}

// request makes one request. It returns a result or an error, never both; a method
// that has no result gives neither.
func request(ctx context.Context, caller Caller, params mcp.Params) (mcp.Result, error) {
	switch params := params.(type) {
	case *mcp.CallToolParams:
		return oneOf(caller.CallTool(ctx, params))
	case *mcp.ListToolsParams:
		return oneOf(caller.ListTools(ctx, params))
	case *mcp.ReadResourceParams:
		return oneOf(caller.ReadResource(ctx, params))
	case *mcp.GetPromptParams:
		return oneOf(caller.GetPrompt(ctx, params))
	case *mcp.ListPromptsParams:
		if s, ok := caller.(lister); ok {
			return oneOf(s.ListPrompts(ctx, params))
		}
	case *mcp.ListResourcesParams:
		if s, ok := caller.(lister); ok {
			return oneOf(s.ListResources(ctx, params))
		}
	case *mcp.ListResourceTemplatesParams:
		if s, ok := caller.(lister); ok {
			return oneOf(s.ListResourceTemplates(ctx, params))
		}
	case *mcp.SubscribeParams:
		if s, ok := caller.(subscriber); ok {
			return nil, s.Subscribe(ctx, params)
		}
	case *mcp.UnsubscribeParams:
		if s, ok := caller.(subscriber); ok {
			return nil, s.Unsubscribe(ctx, params)
		}
	case *mcp.SetLoggingLevelParams:
		if s, ok := caller.(levelSetter); ok {
			return nil, s.SetLoggingLevel(ctx, params)
		}
	case *mcp.PingParams:
		if s, ok := caller.(pinger); ok {
			return nil, s.Ping(ctx, params)
		}
	case *mcp.DiscoverParams:
		if s, ok := caller.(discoverer); ok {
			return oneOf(s.Discover(ctx, params))
		}
	}
	return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the wrapped value has no method for " + MethodOf(params)}
}

func oneOf[R interface {
	comparable
	mcp.Result
}](result R, err error) (mcp.Result, error) {
	var none R
	if err != nil {
		return nil, err
	}
	if result == none {
		return nil, delivery.ErrNoResult
	}
	return result, nil
}
