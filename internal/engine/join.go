package engine

import (
	"context"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/session"
)

// mayJoin reports whether a call may be the repeat of a write that is still unanswered. An
// operation's repeat is left to its entry. A call from a hook of another would wait for ever.
func (c *call) mayJoin(ctx context.Context) bool {
	isFromHook := ctx.Value(outerCallKey{}) != nil
	return c.method == rpc.CallTool && c.scope.inRun() && !c.scope.inOperation && !isFromHook && !c.isContinuation()
}

// joinOrMake returns the outcome of an equal call that is under way through the same source, or
// else makes the call. It also reports which.
func (c *call) joinOrMake(ctx context.Context, source string, makeCall func() Outcome) (_ Outcome, joined bool) {
	s := c.foresee()
	if s.ended || s.state.IsHarmless() {
		return makeCall(), false
	}
	waiting, release := session.Bind(ctx, c.lifetime)
	answer, land := c.ledger.Join(waiting, ledger.Route{Run: c.scope.run, Source: source, Digest: s.digest, FollowsJob: c.wait != nil})
	release()
	if first, ok := answer.(Outcome); ok {
		return asJoined(first), true
	}

	defer func() { land(answer) }()
	outcome := makeCall()
	// A repeat wants the server's answer, and not this caller's impatience.
	if outcome.Class == classify.Success || ctx.Err() == nil && !c.isClosed() {
		answer = outcome
	}
	return outcome, false
}

// foresee returns what can be known of a tool call without asking its server anything.
func (c *call) foresee() callState {
	s := c.snapshot(callState{tool: c.knownTool(), server: c.via.lastServer(c.opts.Name)})
	s.callIdentity = c.identify(&s)
	return c.resume(s, resend.Untouched, "")
}

func asJoined(o Outcome) Outcome {
	o.Attempts = 0
	if o.Class == classify.Success {
		more := o.more()
		more.advice = noteJoined
		o.details = &more
	}
	return o
}
