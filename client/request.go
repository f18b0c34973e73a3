package client

import (
	"context"
	"errors"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// This file holds all that differs between the four methods' Go types.

const (
	methodCallTool     = "tools/call"
	methodListTools    = "tools/list"
	methodReadResource = "resources/read"
	methodGetPrompt    = "prompts/get"
)

var errNoResult = errors.New("the session returned neither a result nor an error")

// send makes one request. It returns a result or an error, never both.
func send(ctx context.Context, session Session, params mcp.Params) (mcp.Result, error) {
	switch params := params.(type) {
	case *mcp.CallToolParams:
		return oneOf(session.CallTool(ctx, params))
	case *mcp.ReadResourceParams:
		return oneOf(session.ReadResource(ctx, params))
	case *mcp.GetPromptParams:
		return oneOf(session.GetPrompt(ctx, params))
	default:
		return oneOf(session.ListTools(ctx, params.(*mcp.ListToolsParams)))
	}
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
		return nil, errNoResult
	}
	return result, nil
}

// methodOf returns the method that takes params, or "" if it is none of the four.
func methodOf(params mcp.Params) string {
	switch params.(type) {
	case *mcp.CallToolParams:
		return methodCallTool
	case *mcp.ListToolsParams:
		return methodListTools
	case *mcp.ReadResourceParams:
		return methodReadResource
	case *mcp.GetPromptParams:
		return methodGetPrompt
	default:
		return ""
	}
}

// nameOf returns the tool's or prompt's name. A resource's URI is payload.
func nameOf(params mcp.Params) string {
	switch params := params.(type) {
	case *mcp.CallToolParams:
		return params.Name
	case *mcp.GetPromptParams:
		return params.Name
	default:
		return ""
	}
}

// withMeta returns a copy of params whose _meta also has the extra entries. The
// caller's own entries win.
func withMeta(params mcp.Params, extra mcp.Meta) mcp.Params {
	meta := maps.Clone(extra)
	maps.Copy(meta, params.GetMeta())
	switch original := params.(type) {
	case *mcp.CallToolParams:
		params = new(*original)
	case *mcp.ReadResourceParams:
		params = new(*original)
	case *mcp.GetPromptParams:
		params = new(*original)
	case *mcp.ListToolsParams:
		params = new(*original)
	}
	params.SetMeta(meta)
	return params
}

// inputState reports whether result is an input_required, and if so whether it
// asks for anything. One that asks for nothing is the server shedding load.
func inputState(result mcp.Result) (required, asks bool) {
	switch result := result.(type) {
	case *mcp.CallToolResult:
		return result != nil && result.NeedsInput(), result != nil && (len(result.InputRequests) > 0 || result.RequestState != "")
	case *mcp.ReadResourceResult:
		return result.NeedsInput(), len(result.InputRequests) > 0 || result.RequestState != ""
	case *mcp.GetPromptResult:
		return result.NeedsInput(), len(result.InputRequests) > 0 || result.RequestState != ""
	default:
		return false, false
	}
}

// awaitsInput reports whether result asks the caller to continue the call.
func awaitsInput(result mcp.Result) bool {
	required, asks := inputState(result)
	return required && asks
}
