package main

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The stub's tools are one read, and two writes that take no key.
const (
	toolName       = "lookup"
	writeName      = "send_mail"
	otherWriteName = "send_text"
)

// A stubSession stands for a server with no transport in between.
type stubSession func(*mcp.CallToolParams) *mcp.CallToolResult

func (s stubSession) CallTool(_ context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	return s(params), nil
}

func (stubSession) ListTools(context.Context, *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	schema := map[string]any{"type": "object"}
	return &mcp.ListToolsResult{Tools: []*mcp.Tool{
		{Name: toolName, InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		{Name: writeName, InputSchema: schema},
		{Name: otherWriteName, InputSchema: schema},
	}}, nil
}

func (stubSession) ReadResource(context.Context, *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error) {
	return nil, errors.ErrUnsupported
}

func (stubSession) GetPrompt(context.Context, *mcp.GetPromptParams) (*mcp.GetPromptResult, error) {
	return nil, errors.ErrUnsupported
}

// noOpSession returns a session on which every call succeeds at once.
func noOpSession() stubSession {
	result := success()
	return func(*mcp.CallToolParams) *mcp.CallToolResult { return result }
}

func success() *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ok"}}}
}

// rateLimited returns a throttle, which names no wait if wait is zero.
func rateLimited(wait time.Duration) *mcp.CallToolResult {
	content := map[string]any{"code": "rate_limited"}
	if wait > 0 {
		content["retry_after"] = wait.Seconds()
	}
	return &mcp.CallToolResult{IsError: true, StructuredContent: content}
}

func unavailable() *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, StructuredContent: map[string]any{"code": "service_unavailable"}}
}
