package engine

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/conn"
)

// An Attempt is one send of a call, as in client.Attempt.
type Attempt struct {
	Method, Name string
	Outcome      Outcome
	Again        bool
	Wait         time.Duration
}

// A Trace follows one call, as in client.Trace.
type Trace struct {
	Context context.Context
	Meta    mcp.Meta
	End     func(Outcome)
}

func (e *core) startTrace(ctx context.Context, params mcp.Params) (context.Context, mcp.Params, func(Outcome)) {
	if e.opts.OnCall == nil {
		return ctx, params, nil
	}
	trace := e.opts.OnCall(ctx, conn.MethodOf(params), conn.NameOf(params))
	if trace.Context != nil {
		ctx = trace.Context
	}
	if len(trace.Meta) > 0 {
		params = conn.WithMeta(params, trace.Meta)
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
func (c *call) reportAttempt(ctx context.Context, s *callState, wait time.Duration, again bool) summary {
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
func (c *call) reportEnd(ctx context.Context, s *callState, outcome Outcome) {
	if c.opts.Logger != nil && s.reported != summarize(&outcome, false) {
		c.log(ctx, &outcome, outcome.Wait, false)
	}
}
