package client

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/engine"
)

// A Session is the part of an MCP session that a [Client] wraps. Both
// [*mcp.ClientSession] and [*Client] satisfy it. A tool call uses ListTools as well as
// CallTool. The client's other methods need go-sdk's method of the same name.
type Session interface {
	CallTool(context.Context, *mcp.CallToolParams) (*mcp.CallToolResult, error)
	ListTools(context.Context, *mcp.ListToolsParams) (*mcp.ListToolsResult, error)
	ReadResource(context.Context, *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error)
	GetPrompt(context.Context, *mcp.GetPromptParams) (*mcp.GetPromptResult, error)
}

// A Client classifies and retries the calls to one MCP server. It is safe for concurrent
// use. Get one from [Open], [Connect] or [Wrap]. What is said of a client from Connect holds for
// one from Open too.
//
// When clients or [Middleware] are nested, the outermost does the work, under its own
// options, and the others pass each attempt through. Wrap of a *Client inherits those of
// its options that keep calls safe, unless they are set anew.
type Client struct {
	engine *engine.Engine
}

// Wrap returns a client that calls through session. The session stays yours to close. Close
// the client first, since go-sdk waits for any listing that it has under way. Opts may be nil.
func Wrap(session Session, opts *Options) *Client {
	switch typed := session.(type) {
	case *Client:
		if typed != nil {
			return &Client{typed.engine.Wrap(opts.forEngine())}
		}
		session = nil
	case *mcp.ClientSession:
		if typed == nil {
			session = nil
		}
	}
	return &Client{engine.Borrow(conn.Of(session), opts.forEngine())}
}

// Do calls a tool, retrying as needed, and reports how the call ended. It does not change
// params.
func (c *Client) Do(ctx context.Context, params *mcp.CallToolParams) Outcome {
	return outcomeOf(c.engine.Do(ctx, orEmpty(params), nil))
}

// CallTool is [Client.Do] under go-sdk's contract. A tool's failure is a result with
// IsError set. So are a protocol error that a model can fix and a repeat that is held,
// because a Go error ends the run in most frameworks. If such a failure may have run, the
// result says so in its last text item. Any other failure is an [*Error].
func (c *Client) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	return serve[*mcp.CallToolResult](ctx, c, orEmpty(params))
}

// Session returns the current go-sdk session, for the methods that Client does not have.
// A client from [Connect] first dials again if it must, so ask each time rather than
// keeping the result. It is an error if the client wraps something else.
func (c *Client) Session(ctx context.Context) (*mcp.ClientSession, error) {
	current, err := c.engine.Session(ctx)
	session := conn.SessionOf(current)
	if err == nil && session == nil {
		err = errorOf(delivery.Stopped(CodeNoSession, errNotSDKSession))
	}
	return session, err
}

var errNotSDKSession = errors.New("the client does not wrap an *mcp.ClientSession")

// Health returns nil if the server is up as far as the client knows, and otherwise an
// [*Error] that says why it has no session. It sends nothing and does not block.
func (c *Client) Health() error { return c.engine.Health() }

// Ready waits until the server answers, which it shows by listing its tools. It outlasts any outage,
// so give ctx a deadline; with a short one it is a readiness check. A failure that waiting cannot
// mend, such as a bad token, ends it at once. A failure is an [*Error].
func (c *Client) Ready(ctx context.Context) error { return c.engine.Ready(ctx) }

// CodesWithoutRule returns the codes that no rule explains, with the number of calls that have ended
// with each, so that you can add rules for them. Failures that had no code count under "". It holds at
// most 256 codes, which are as safe to log as [Outcome].Code.
func (c *Client) CodesWithoutRule() map[string]int { return c.engine.CodesWithoutRule() }

// Shutdown ends the client without putting any call in doubt. New calls are turned away unsent, with
// [CodeClientClosed]. Those under way finish, with their resends and their jobs, and the client is then
// closed. If ctx ends first, Shutdown returns its error and they go on; [Client.Close] cuts them off.
func (c *Client) Shutdown(ctx context.Context) error { return c.engine.Shutdown(ctx) }

// Close ends the waits between attempts, and no further attempt is sent. A client from
// [Connect] also cancels the calls that are queued or in flight, and closes its session.
// Close may be called more than once.
func (c *Client) Close() error { return c.engine.Close() }

func serve[R mcp.Result](ctx context.Context, c *Client, params mcp.Params) (R, error) {
	result, err := c.engine.Request(ctx, params)
	typed, _ := result.(R)
	return typed, err
}

func orEmpty[P any](params *P) *P {
	if params == nil {
		return new(P)
	}
	return params
}
