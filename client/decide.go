package client

import (
	"context"
	"errors"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/retry"
)

// decide applies the resend table to the reading of a failed attempt.
func (c *call) decide(ctx context.Context, r reading) retry.Answer {
	o := &c.outcome
	o.Verdict = r.Verdict
	if o.showsKey(o.Code) {
		o.Code = ""
	}
	o.Unknown = o.Unknown || r.MayHaveRun || r.InFlight
	o.MayHaveRun, o.harmless = o.Unknown, c.harmless()

	switch {
	case r.Class == classify.FixAndRetry && o.needsChecking() && !c.needsInput():
		o.Class = classify.Stop // the repaired call would carry a new key
	case r.Class != classify.RetrySameCall:
	case r.MayHaveRun && !c.resendable(), c.conn.isDead() && !c.link.ownsSession():
		o.Class = classify.Stop
	case r.final || c.single, c.private && !r.Throttle && o.Attempts >= c.maxFaults:
	case r.Code == codeConnectionLost && c.conn.isDead() && c.conn.charged.Swap(true):
		return retry.Answer{Kind: retry.Busy} // a session's death is one fault, however many calls it cuts off
	default:
		return retry.Answer{Kind: r.kind(o.Unknown), Wait: r.Wait}
	}
	if ctx.Err() != nil && o.cause != nil {
		o.GaveUp = endReason(ctx)
	}
	return retry.Answer{Kind: retry.Failed}
}

// harmless reports whether the call changes nothing, however often it runs.
func (c *call) harmless() bool {
	return c.method != methodCallTool || c.tool.facts.readOnly
}

// resendable reports whether the call may be sent again after it may have run.
func (c *call) resendable() bool {
	return c.method != methodCallTool || c.tool.resendable
}

func (c *call) needsInput() bool {
	return awaitsInput(c.result)
}

// endUnsent ends the call for a reason found before a send. The key, the count
// and the doubt of earlier attempts stand.
func (c *call) endUnsent(reason *Outcome) {
	o := &c.outcome
	o.GaveUp, o.harmless = reason.GaveUp, c.harmless()
	o.Unknown = (o.Unknown || reason.Unknown) && reason.Class != classify.Success
	if o.Attempts > 0 && reason.Code == codeCanceled {
		return // cancellation keeps the last verdict
	}
	o.Verdict, o.Result, o.cause = reason.Verdict, reason.Result, reason.cause
	o.MayHaveRun = o.Unknown
	if o.Class == classify.FixAndRetry && o.needsChecking() {
		o.Class = classify.Stop
	}
}

// giveUp records why the loop ended while the call still wanted a send.
func (c *call) giveUp(ctx context.Context, reason error, wait time.Duration) {
	o := &c.outcome
	if ctx.Err() != nil {
		c.endUnsent(&canceled(ctx).Outcome)
	} else {
		if o.Attempts == 0 {
			o.Verdict = classify.Verdict{Class: classify.RetrySameCall, Code: codePaced, Throttle: true, MayHaveRun: o.Unknown}
		}
		o.GaveUp, o.harmless = reason, c.harmless()
	}
	if errors.Is(reason, retry.ErrPaced) || o.Wait == 0 {
		o.Wait = wait
	}
}
