package client

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Session is the part of an MCP session that a [Client] wraps. Both
// [*mcp.ClientSession] and [*Client] satisfy it. A tool call uses ListTools as
// well as CallTool.
type Session interface {
	CallTool(context.Context, *mcp.CallToolParams) (*mcp.CallToolResult, error)
	ListTools(context.Context, *mcp.ListToolsParams) (*mcp.ListToolsResult, error)
	ReadResource(context.Context, *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error)
	GetPrompt(context.Context, *mcp.GetPromptParams) (*mcp.GetPromptResult, error)
}

// A Client classifies and retries the calls of one MCP session. It is safe for
// concurrent use. Get one from [Wrap] or [Connect].
//
// When clients or [Middleware] are nested, the outermost does the work, under
// its own options, and the others pass each attempt through. Wrap of a *Client
// inherits its rules, journal and facts about tools, unless they are set anew.
type Client struct {
	engine *engine
	link   link
}

// Wrap returns a client that calls through session. The session stays yours to
// close. Opts may be nil.
func Wrap(session Session, opts *Options) *Client {
	if inner, ok := session.(*Client); ok && inner != nil {
		opts = new(*orEmpty(opts))
		opts.inherit(inner.engine.opts)
	}
	return &Client{newEngine(opts.settled()), borrow(session)}
}

// Do calls a tool, retrying as needed, and reports how the call ended. It does
// not change params.
func (c *Client) Do(ctx context.Context, params *mcp.CallToolParams) Outcome {
	var call call
	call.begin(c.engine, c.link, orEmpty(params))
	call.single = isNested(ctx, call.params, nil)
	call.run(ctx)
	return call.outcome
}

// CallTool is [Client.Do] under go-sdk's contract. A tool's failure is a result
// with IsError set, and so is a protocol error that a model can fix, because a
// Go error ends the run in most frameworks. If such a failure may have run, the
// result gains a last text item that says so. Any other failure is an [*Error].
func (c *Client) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	return serve[*mcp.CallToolResult](ctx, c, orEmpty(params))
}

// ListTools lists a page of tools, retrying as needed. The client learns from
// the page, so call it when the server says that its list has changed.
func (c *Client) ListTools(ctx context.Context, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	return serve[*mcp.ListToolsResult](ctx, c, orEmpty(params))
}

// ReadResource reads a resource, retrying as needed. A failure is an [*Error].
func (c *Client) ReadResource(ctx context.Context, params *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error) {
	return serve[*mcp.ReadResourceResult](ctx, c, orEmpty(params))
}

// GetPrompt gets a prompt, retrying as needed. A failure is an [*Error].
func (c *Client) GetPrompt(ctx context.Context, params *mcp.GetPromptParams) (*mcp.GetPromptResult, error) {
	return serve[*mcp.GetPromptResult](ctx, c, orEmpty(params))
}

// Session returns the current go-sdk session, for the methods that Client does
// not have. A client from [Connect] first dials again if it must, so ask each
// time rather than keeping the result. It is an error if the client wraps
// something else.
func (c *Client) Session(ctx context.Context) (*mcp.ClientSession, error) {
	conn, failure := c.link.acquire(ctx)
	if failure != nil {
		return nil, failure
	}
	if inner, ok := conn.session.(*Client); ok {
		return inner.Session(ctx)
	}
	if conn.sdk == nil {
		return nil, ownError(codeNoSession, errNotSDKSession)
	}
	return conn.sdk, nil
}

// Close ends the waits between attempts, and no further attempt is sent. A client
// from [Connect] also cancels the calls that are queued or in flight, and closes
// its session. Close may be called more than once.
func (c *Client) Close() error {
	return c.link.close()
}

func serve[R mcp.Result](ctx context.Context, c *Client, params mcp.Params) (R, error) {
	result, err := c.engine.serve(ctx, c.link, params)
	typed, _ := result.(R)
	return typed, err
}

func orEmpty[P any](params *P) *P {
	if params == nil {
		return new(P)
	}
	return params
}
