package client

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/session"
)

// An Attempt is one send of a call, as [Options.OnAttempt] sees it.
type Attempt struct {
	// Method is the MCP method, such as "tools/call".
	Method string
	// Name is the tool's or prompt's name as the caller gave it.
	Name string
	// Outcome is the call's outcome so far. Its Attempts is this attempt's number.
	Outcome Outcome
	// Again reports whether the client means to send the call again.
	Again bool
	// Wait is how long it waits before that, pacing aside.
	Wait time.Duration
}

// A Trace is how [Options.OnCall] follows one call. Any field may be nil.
type Trace struct {
	// Context replaces the call's context, and must derive from it.
	Context context.Context
	// Meta is added to the call's _meta, where the caller's own entries win.
	Meta mcp.Meta
	// End is given the outcome.
	End func(Outcome)
}

func (e *engine) startTrace(ctx context.Context, params mcp.Params) (context.Context, mcp.Params, func(Outcome)) {
	if e.opts.OnCall == nil {
		return ctx, params, nil
	}
	trace := e.opts.OnCall(ctx, session.MethodOf(params), session.NameOf(params))
	if trace.Context != nil {
		ctx = trace.Context
	}
	if len(trace.Meta) > 0 {
		params = session.WithMeta(params, trace.Meta)
	}
	return ctx, params, trace.End
}

// A summary is as much of an outcome as tells whether it is news.
type summary struct {
	class   classify.Class
	code    string
	unknown bool
	again   bool
}

func summarize(o *Outcome, again bool) summary { return summary{o.Class, o.Code, o.Unknown, again} }

// reportAttempt tells the logger and the hook of an attempt, and returns what it told them.
func (c *call) reportAttempt(ctx context.Context, s *standing, wait time.Duration, again bool) summary {
	if c.opts.Logger == nil && c.opts.OnAttempt == nil {
		return summary{}
	}
	outcome := c.outcome(s)
	c.log(ctx, &outcome, wait, again)
	if c.opts.OnAttempt != nil {
		if !again {
			wait = 0
		}
		c.opts.OnAttempt(ctx, Attempt{Method: c.method, Name: c.name, Outcome: outcome, Again: again, Wait: wait})
	}
	return summarize(&outcome, again)
}

// reportEnd logs how the call ended, unless its last attempt's record has said so.
func (c *call) reportEnd(ctx context.Context, s *standing, outcome Outcome) {
	if c.opts.Logger != nil && s.reported != summarize(&outcome, false) {
		c.log(ctx, &outcome, outcome.Wait, false)
	}
}
