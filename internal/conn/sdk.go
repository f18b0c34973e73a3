package conn

import (
	"context"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
)

// Of returns the connection that a user's session is, or nil if that is nil.
func Of(caller Caller) RoundTripper {
	switch caller := caller.(type) {
	case nil:
		return nil
	case *mcp.ClientSession:
		return SDK{caller}
	default:
		return lookalike{caller}
	}
}

// SDK is go-sdk's session as a [Live] connection.
type SDK struct{ *mcp.ClientSession }

// RoundTrip implements [RoundTripper].
func (s SDK) RoundTrip(ctx context.Context, params mcp.Params) (mcp.Result, error) {
	return methodFor(params).call(s.ClientSession, ctx, params)
}

func (s SDK) session() *mcp.ClientSession { return s.ClientSession }

// SessionOf returns go-sdk's session if the connection is one, or embeds an [SDK]. Otherwise it
// returns nil.
func SessionOf(c RoundTripper) *mcp.ClientSession {
	if sdk, ok := c.(interface{ session() *mcp.ClientSession }); ok {
		return sdk.session()
	}
	return nil
}

// A lookalike is any other value with go-sdk's methods, such as a user's decorator.
type lookalike struct{ caller Caller }

func (l lookalike) RoundTrip(ctx context.Context, params mcp.Params) (mcp.Result, error) {
	return methodFor(params).call(l.caller, ctx, params)
}

func (l lookalike) InitializeResult() *mcp.InitializeResult {
	if greeted, ok := l.caller.(interface{ InitializeResult() *mcp.InitializeResult }); ok {
		return greeted.InitializeResult()
	}
	return nil
}

// OneOf returns a result or else an error, given what a user's code has returned, which may be
// both or neither.
func OneOf(result mcp.Result, err error) (mcp.Result, error) {
	switch {
	case err != nil:
		return nil, err
	case result == nil, reflect.ValueOf(result).IsZero():
		return nil, delivery.ErrNoResult
	default:
		return result, nil
	}
}
