package client

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/engine"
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

func (t Trace) forEngine() engine.Trace {
	trace := engine.Trace{Context: t.Context, Meta: t.Meta}
	if t.End != nil {
		trace.End = func(outcome engine.Outcome) { t.End(outcomeOf(outcome)) }
	}
	return trace
}
