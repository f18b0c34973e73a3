package client

import (
	"context"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const keyPrefixLength = 8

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

// report tells the logger and the hook of an attempt.
func (c *call) report(ctx context.Context, wait time.Duration, again bool) {
	c.log(ctx, wait, again)
	if hook := c.engine.opts.OnAttempt; hook != nil && !c.private && !c.single && c.outcome.Attempts > c.reported {
		c.reported = c.outcome.Attempts
		if !again {
			wait = 0
		}
		hook(ctx, Attempt{Method: c.method, Name: c.name, Outcome: c.outcome, Again: again, Wait: wait})
	}
}

func (c *call) log(ctx context.Context, wait time.Duration, again bool) {
	opts, o := c.engine.opts, &c.outcome
	if opts.Logger == nil || c.private || c.single {
		return
	}
	level, message := slog.LevelWarn, "mcp call stopped"
	switch {
	case o.Class == classify.Success:
		level, message = slog.LevelDebug, "mcp call succeeded"
	case again:
		level, message = slog.LevelInfo, "mcp call will be retried"
	case o.Class == classify.FixAndRetry:
		level, message = slog.LevelInfo, "mcp call needs a fix"
	case o.Class == classify.RetrySameCall:
		message = "mcp call gave up"
	}
	if !opts.Logger.Enabled(ctx, level) {
		return
	}
	attrs := verdictAttrs(o.Verdict)
	if opts.Audit {
		attrs = append(attrs, c.auditAttrs(wait)...)
	}
	opts.Logger.LogAttrs(ctx, level, message, attrs...)
}

func verdictAttrs(v classify.Verdict) []slog.Attr {
	attrs := []slog.Attr{slog.String("class", v.Class.String()), slog.String("code", v.Code)}
	if v.RPCCode != 0 {
		attrs = append(attrs, slog.Int64("rpc_code", v.RPCCode))
	}
	return attrs
}

func (c *call) auditAttrs(wait time.Duration) []slog.Attr {
	o := &c.outcome
	attrs := []slog.Attr{slog.String("method", c.method), slog.Int("attempt", o.Attempts)}
	// A model can put anything in a tool's name.
	if c.method == methodCallTool && untrusted.IsIdentifier(c.name) {
		attrs[0] = slog.String("tool", c.name)
	}
	if wait > 0 {
		attrs = append(attrs, slog.Duration("wait", wait))
	}
	if id := o.JobID(); id != "" {
		attrs = append(attrs, slog.String("job_id", id))
	}
	if o.Key != "" {
		// A caller's own key may be short enough for 8 characters to give it away.
		attrs = append(attrs, slog.String("key_prefix", o.Key[:min(keyPrefixLength, len(o.Key)/2)]))
	}
	return attrs
}
