package client

import (
	"context"
	"errors"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/toolcache"
	"github.com/mcpretry/mcpretry/retry"
)

// A standing is how far a call has got. Each step takes one and returns the next.
type standing struct {
	// state is the only record of doubt. The outcome's class and Unknown come from it.
	state resend.State
	// last is the latest attempt's answer, or the reason why none was made.
	last     delivery.Report
	attempts int
	// ended means that the call is not to be sent, or not again.
	ended bool

	key callKey
	// unhonouredKey is sent to a seller that requires a key and makes no promise for it.
	unhonouredKey string
	arguments     *idempotency.Arguments // the snapshot, if the call has needed one
	tool          toolcache.Entry        // as the server declared it
	conn          *session.Conn          // of the latest attempt
	server        string                 // its name

	job      *startedJob // nil unless the call has one that can be followed
	jobID    string      // from the journal
	release  func()      // see Outcome.Release
	reported summary     // of the outcome that was last logged
}

// A callKey is the idempotency key that a call's sends carry.
type callKey struct {
	value   string
	expires time.Time // when the server may have forgotten it
}

// endUnsent ends the call for a reason found before a send. The key, the count and the
// doubt of earlier attempts stand.
func (s standing) endUnsent(reason *delivery.Report) standing {
	s.ended = true
	if s.attempts > 0 && reason.Verdict.Code == CodeCanceled {
		// The last verdict tells the caller more than that they have cancelled.
		s.last.GaveUp = reason.GaveUp
		return s
	}
	s.last = *reason
	s.state = s.state.After(resend.Answer{Class: reason.Verdict.Class, Fate: resend.NeverSent})
	return s
}

// stopTrying ends the attempts. Reason is the retry loop's, or nil after a final answer,
// and wait is how long the loop would have waited.
func (s standing) stopTrying(ctx context.Context, reason error, wait time.Duration) standing {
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
func (s *standing) needsChecking() bool {
	return s.state.History() == resend.InDoubt && !s.state.ReadOnly()
}

// hasToolsLastWord reports whether the tool itself has found fault with the call. A server
// that is away or busy, or that turns the caller away, has not looked for an earlier try
// under the same key.
func (s *standing) hasToolsLastWord() bool {
	return s.last.Fate == resend.Refused && s.last.Verdict.Class == classify.FixAndRetry
}

// outcome is the one place where an Outcome is made.
func (c *call) outcome(s *standing) Outcome {
	o := Outcome{Verdict: s.last.Verdict, Key: s.key.value, Attempts: s.attempts, GaveUp: s.last.GaveUp, server: s.server, keyArgument: s.state.KeyArgument()}
	o.Result = toolResultOf(&s.last)
	o.Class, o.Unknown = s.state.Outcome()
	o.MayHaveRun = o.Unknown

	switch {
	case s.last.Succeeded() && s.job == nil && s.jobID == "":
		return o
	case s.last.Succeeded():
		o.details = &details{secrets: &secrets{jobID: s.jobID, job: s.job.handleOrZero()}}
		return o
	case o.Class == classify.Success:
		// This try failed or was never made, but an earlier one is known to have succeeded.
		return c.alreadyDone(o, s)
	}
	if o.showsKey(o.Code) {
		o.Code = ""
	}
	o.details = &details{
		secrets:   &secrets{cause: s.last.Cause, jobID: s.jobID, job: s.job.handleOrZero()},
		printable: s.last.Printable,
		harmless:  s.state.ReadOnly(),
		unproven:  s.state.History() == resend.Unproven && c.couldHaveChangedSomething(s),
		untouched: s.state.History() == resend.Untouched,
		nearest:   c.nearestTools(s),
		release:   s.release,
	}
	return o
}

// couldHaveChangedSomething reports whether a failure that raises no doubt still deserves
// a caution. A failure that names a mistake in the call does not.
func (c *call) couldHaveChangedSomething(s *standing) bool {
	if s.state.ReadOnly() {
		return false
	}
	unkeyedThrottle := s.last.Verdict.Class == classify.RetrySameCall && s.key.value == ""
	return unkeyedThrottle || s.last.Begun || s.last.Fate == resend.Unexplained
}
