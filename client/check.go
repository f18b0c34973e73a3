package client

import (
	"context"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// A Finding is what [Options.Check] has found out about a call in doubt.
type Finding uint8

const (
	// CannotTell leaves the call in doubt. So does any value not listed here.
	CannotTell Finding = iota
	// Ran makes the call a success, with [CodeAlreadyDone] and no data.
	Ran
	// DidNotRun takes the doubt away, so that the call may be repeated. A call that only
	// an earlier doubt held back is sent at once.
	DidNotRun
)

// askProgram lets the program settle a write that would otherwise end in doubt. It also
// reports whether the program found that the write did not run.
func (c *call) askProgram(ctx context.Context, t *ticket, s standing) (_ standing, cleared bool) {
	switch {
	case c.opts.Check == nil, !s.needsChecking():
		return s, false
	case ctx.Err() != nil, c.scope.inCheck:
		// The caller has no time left, or this is the check's own call.
		return s, false
	case c.scope.inOperation && t.entry == nil:
		// The doubt is about another call under this ID, or about a journal that is down.
		return s, false
	}

	// The check's own calls belong to neither the run nor the operation.
	checking := context.WithValue(ctx, scopeKey{}, &scope{inCheck: true})
	switch c.opts.Check(checking, c.toolParams(), c.outcome(&s)) {
	case Ran:
		s.state = s.state.Learn(resend.Done)
		if err := c.resolveOperation(ctx, t, idempotency.Done); err != nil {
			c.logNotRecorded(ctx, c.outcome(&s))
		}
	case DidNotRun:
		// If another worker is still sending the operation, it may yet run.
		if c.resolveOperation(ctx, t, idempotency.Refused) == nil {
			s.state = s.state.Clear()
			return s, true
		}
	}
	return s, false
}

func (c *call) resolveOperation(ctx context.Context, t *ticket, state idempotency.State) error {
	if t.entry == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	if state == idempotency.Done {
		// That it ran stays true whatever other workers are doing.
		return c.opts.Journal.Finish(ctx, idempotency.Claim{Entry: *t.entry, Prior: t.entry.State}, state)
	}
	return c.opts.Journal.Resolve(ctx, t.entry.ID, state)
}
