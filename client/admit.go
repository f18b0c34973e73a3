package client

import (
	"context"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/runstate"
)

// A ticket is what admission has registered for a call, and what must hear how it ends.
// The zero value is that of a call outside any run or operation.
type ticket struct {
	// inRun identifies the call in its run, and began is when it was admitted there.
	inRun runstate.Call
	began runstate.Moment
	// slots are where a repeat or a continuation will look for the call's intent.
	slots   []runstate.Call
	intent  *runstate.Intent
	earlier runstate.Earlier

	claim     *idempotency.Claim // nil unless the journal has allowed the send
	stopLease func()
	// inheritsKey means that an earlier try has left its key, for want of proof that it did not run.
	inheritsKey bool
	// entry is the journal's record of this very call, if it has one.
	entry *idempotency.Entry
}

func (t *ticket) endLease() {
	if t.stopLease != nil {
		t.stopLease()
	}
}

// admit looks into a call's past: in its run, in an earlier round, and in the journal.
// It gives the call the key and the doubt that it inherits, and ends it if it must not be sent.
func (c *call) admit(ctx context.Context, s standing) (ticket, standing) {
	if !c.hasPast() {
		return ticket{}, s
	}
	t := c.findEarlier(&s)
	if t.earlier.InDoubt && !s.ended && !s.tool.Current {
		// Whether the first key still protects the call is worth a longer wait for the list.
		tool, failure := c.lookUp(ctx, s.conn, true)
		if s.tool = tool; failure != nil {
			s = s.endUnsent(failure)
		}
	}
	s = c.inherit(&t, s)
	if c.guardBlocks(&t) {
		s = s.endUnsent(delivery.Stopped(CodeRepeatedCall, errRepeatedCall))
	}
	if c.scope.inOperation && !s.state.ReadOnly() {
		return c.beginOperation(ctx, t, s)
	}
	return t, s
}

// inherit starts the state machine from the earlier call, if there is one, and asks it
// whether this one may be sent.
func (c *call) inherit(t *ticket, s standing) standing {
	earlier := t.earlier
	if earlier.Intent != nil {
		history := resend.Untouched
		if earlier.InDoubt {
			history = resend.InDoubt
		}
		s.state = resend.Resume(history, earlier.Server, earlier.KeyArgument)
		s.key = callKey{earlier.Key, earlier.KeyExpires}
	}
	if s.ended {
		// Nothing will be sent, but what the tool is decides the class and the advice.
		s.state, _ = s.state.Before(c.target(earlier.Server, &s))
		s.state = s.state.After(resend.Answer{Class: s.last.Verdict.Class, Fate: resend.NeverSent})
		return s
	}

	target := c.target(s.conn.Server(), &s)
	state, permit := s.state.Before(target)
	if permit == resend.Hold && earlier.Looked && !c.opts.HoldUntilReleased {
		state, permit = s.state.Release().Before(target)
	}
	s.state = state
	switch permit {
	case resend.Hold:
		return s.endUnsent(delivery.Stopped(CodeCallInDoubt, errCallInDoubt))
	case resend.SendUnderNewKey:
		return c.newKey(s)
	default:
		return s
	}
}
