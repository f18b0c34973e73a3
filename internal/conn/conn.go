// Package conn is the one interface between the engine and whatever carries its requests.
//
// Beneath it are go-sdk's session (sdk.go), and raw JSON-RPC (raw.go), which the proxy and mcp-go
// carry. Above it, package session keeps a connection healthy and dials another when it must.
package conn

import (
	"context"
	"maps"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A RoundTripper is one session with a server.
type RoundTripper interface {
	// RoundTrip sends a request once, and returns either a result or an error. The evidence of how
	// far the request got is left in the delivery.Attempt that ctx is, or in the error.
	RoundTrip(ctx context.Context, params mcp.Params) (mcp.Result, error)
	// InitializeResult returns what the server has said of itself, or nil.
	InitializeResult() *mcp.InitializeResult
}

// A Live is a session whose end can be seen. Only then does a failure prove it dead, since any
// other may reconnect by itself.
type Live interface {
	RoundTripper
	// Wait blocks until the session has ended.
	Wait() error
	// Close ends the session.
	Close() error
}

// OwnToken starts the progress tokens that this module makes up.
const OwnToken = "mcpretry-"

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

// WithMeta returns a copy of params whose _meta also has the extra entries. The caller's own
// entries win.
func WithMeta(params mcp.Params, extra mcp.Meta) mcp.Params {
	meta := maps.Clone(extra)
	maps.Copy(meta, params.GetMeta())
	copied := reflect.New(reflect.TypeOf(params).Elem())
	copied.Elem().Set(reflect.ValueOf(params).Elem())
	params = copied.Interface().(mcp.Params)
	params.SetMeta(meta)
	return params
}
