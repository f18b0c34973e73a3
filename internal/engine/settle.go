package engine

import (
	"context"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/keypin"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// settle tells the ledger how a write's sends ended, and learns what other workers have done
// meanwhile.
func (c *call) settle(ctx context.Context, s callState) callState {
	if !c.entry.IsClaimed() {
		if s.attempts == 0 || s.state.IsHarmless() || !c.resultOf(&s).LeavesSomething() {
			return s
		}
		if s = c.addToLedger(ctx, s); !c.entry.IsClaimed() {
			return s
		}
	}
	result := c.resultOf(&s)
	result.Code, result.JobID = c.codeAndJobID(&s)
	if err := c.entry.Settle(ctx, result); err != nil {
		c.logNotRecorded(ctx, c.outcome(&s))
		return s
	}
	s.state = s.state.Learn(c.entry.History)
	s.jobID, _ = c.entry.Job()
	return s
}

// addToLedger gives an entry to a write that has been sent without one.
func (c *call) addToLedger(ctx context.Context, s callState) callState {
	frozen := c.snapshot(s)
	frozen.callIdentity = c.identify(&frozen)
	var err error
	if c.entry, err = c.ledger.Add(ctx, c.write(&frozen)); err != nil {
		c.logNotRecorded(ctx, c.outcome(&s))
	}
	return s
}

func (c *call) resultOf(s *callState) ledger.Result {
	result := ledger.Result{
		History:    s.state.History(),
		AddsDoubt:  s.state.AddedDoubt(),
		KeepKey:    c.keepsKey(s),
		FollowsJob: c.wait != nil && s.job != nil,
		Wait:       s.last.Verdict.Wait,
		KeyIsSpent: s.state.History() == resend.InDoubt && (isReplay(&s.last) || s.last.Verdict.Code == keypin.CodeInDoubt),
	}
	if delivery.AsksForInput(s.last.Result) {
		// With go-sdk's multi round-trip handling off, the caller continues with a second call.
		result.Round = &toolResultOf(&s.last).RequestState
	}
	return result
}

// keepsKey reports whether the next try of a write that is not in doubt should have the same key.
// Servers store a failure under its key, and would only replay it. But without proof of a
// refusal, the key is all that stands between the next try and a duplicate.
func (c *call) keepsKey(s *callState) bool {
	invitesRepeat := s.last.Verdict.Class == classify.RetrySameCall || s.last.GaveUp != nil
	switch {
	case s.key.value == "", s.last.Succeeded():
		return false
	case delivery.AsksForInput(s.last.Result):
		return true
	case isReplay(&s.last), s.hasToolsLastWord():
		return false
	case s.state.History() == resend.Untouched:
		// A gateway can pass a timeout off as a refusal, and the model has been told to repeat the call.
		return invitesRepeat && c.scope.inRun() && !c.scope.inOperation
	default:
		// With no run, an equal call is taken for a repeat only if the caller was invited to make one.
		return invitesRepeat || c.scope.isSet() || c.entry != nil && c.entry.InheritsKey
	}
}

// isReplayOfEarlierFailure reports whether an earlier call's key has only brought back that call's failure.
func (c *call) isReplayOfEarlierFailure(s *callState) bool {
	return c.entry.IsClaimed() && c.entry.InheritsKey && !c.isContinuation() && !s.last.Succeeded() && isReplay(&s.last)
}

// countsAsLook reports whether the call's success would show a model something of the server's state.
// That takes less evidence than a resend does, since some SDKs mark every tool as a write by default.
func (c *call) countsAsLook(s *callState) bool {
	return c.tellsOfOtherThings(s) || c.opts.offersResolve(c.scope) && c.opts.mayRead(c.name)
}

// tellsOfOtherThings reports whether the call's result is about the server's state, and not about
// what became of the call. An error is then its data.
func (c *call) tellsOfOtherThings(s *callState) bool {
	if s.state.IsHarmless() {
		return true
	}
	// An operation is a write on the program's word, whatever the tool is called.
	mayGoByName := !c.scope.inOperation && s.tool.NamedAsReport
	// The options may still say that the tool writes.
	return mayGoByName && c.facts(s.tool.Facts).NamedAsReport
}

// noteLook tells the ledger of a read that has succeeded, by which a model may have checked on a write.
func (c *call) noteLook(s *callState) {
	if !c.scope.inCheck {
		c.ledger.NoteLook(c.scope.run, s.server, c.began)
	}
}
