package engine

import (
	"context"
	"errors"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/toolcache"
	"github.com/mcpretry/mcpretry/retry"
)

// A callState is how far a call has got. Each step takes one and returns the next.
type callState struct {
	// state is the only record of doubt. The outcome's class and Unknown come from it.
	state resend.State
	// last is the latest attempt's answer, or the reason why none was made.
	last     delivery.Report
	attempts int
	// ended means that the call is not to be sent, or not again.
	ended      bool
	isApproved bool

	callIdentity // set by admission

	key callKey
	// missedStore means that a key was pinned to another store than the one that the call reached.
	missedStore bool
	// unhonouredKey is sent to a seller that requires a key and makes no promise for it.
	unhonouredKey string
	arguments     *idempotency.Arguments // the snapshot, if the call has needed one
	tool          toolcache.Entry        // as the server declared it
	reading       uint64                 // the earliest of the tool cache's that can speak for the sends in doubt
	conn          *session.Conn          // of the latest attempt
	server        identity.ServerID      // to which that leads

	job      *startedJob // nil unless the call has one that can be followed
	jobID    string      // from the journal
	advice   string      // for the model, if the client itself has answered the call
	restart  string      // for the model, if a success comes from a new child
	reported summary     // of the outcome that was last logged
}

// A callIdentity is what tells a call from others.
type callIdentity struct {
	// digest is that of the call less givenKey, the key that came with it in givenIn.
	digest, givenKey, givenIn string
}

// A callKey is the idempotency key that a call's sends carry.
type callKey struct {
	value   string
	expires time.Time // when the server may have forgotten it
	sent    string    // value as the latest send carries it, or empty if pins do not concern it
}

// endUnsent ends the call for a reason found before a send. The key, the count and the
// doubt of earlier attempts stand.
func (s callState) endUnsent(reason *delivery.Report) callState {
	s.ended = true
	if s.attempts > 0 && reason.Verdict.Code == delivery.CodeCanceled {
		// The last verdict tells the caller more than that they have cancelled.
		s.last.GaveUp = reason.GaveUp
		return s
	}
	return s.notSent(reason)
}

// notSent takes in the reason why an attempt was not made.
func (s callState) notSent(reason *delivery.Report) callState {
	s.last = *reason
	s.state = s.state.After(resend.Answer{Class: reason.Verdict.Class, Fate: resend.NeverSent})
	return s
}

// stopTrying ends the attempts. Reason is the retry loop's, or nil after a final answer,
// and wait is how long the loop would have waited.
func (s callState) stopTrying(ctx context.Context, reason error, wait time.Duration) callState {
	s.ended = true
	interrupted := reason != nil || s.last.Cause != nil
	switch {
	case interrupted && ctx.Err() != nil:
		s = s.endUnsent(delivery.Interrupted(ctx))
	case reason == nil:
		return s
	case s.attempts == 0:
		s = s.endUnsent(delivery.NotYet(CodePaced))
		s.last.Verdict.Throttle, s.last.GaveUp = true, reason
	default:
		s.last.GaveUp = reason
	}
	if errors.Is(reason, retry.ErrPaced) || s.last.Verdict.Wait == 0 {
		s.last.Verdict.Wait = wait
	}
	return s
}

// needsChecking reports whether someone must find out if the call took effect.
func (s *callState) needsChecking() bool {
	return s.state.History() == resend.InDoubt && !s.state.IsHarmless()
}

// isHeld reports whether a plain call was not sent because of an earlier one's doubt.
func (s *callState) isHeld() bool { return s.last.Verdict.Code == CodeCallInDoubt }

// isRefusedByProgram reports whether Options.Approve has ended the call. A server may use its code too.
func (s *callState) isRefusedByProgram() bool {
	return s.last.Verdict.Code == CodeNotApproved && s.last.Fate == resend.NeverSent
}

// hasToolsLastWord reports whether the tool itself has found fault with the call. A server
// that is away or busy, or that turns the caller away, has not looked for an earlier try
// under the same key.
func (s *callState) hasToolsLastWord() bool {
	return s.last.Fate == resend.Refused && s.last.Verdict.Class == classify.FixAndRetry && !s.last.Begun
}
