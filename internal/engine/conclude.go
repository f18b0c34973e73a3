package engine

import (
	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// This file turns the state of a call into its outcome.

// outcome is the one place where an Outcome is made.
func (c *call) outcome(s *callState) Outcome {
	o := Outcome{Verdict: s.last.Verdict, Key: s.key.value, Attempts: s.attempts, GaveUp: s.last.GaveUp}
	o.server, o.keyArgument = s.server.Name(), s.state.KeyArgument()
	o.Result = toolResultOf(&s.last)
	o.Class, o.Unknown = s.state.Outcome()
	o.MayHaveRun = o.Unknown

	if o.Class == classify.Success && !s.last.Succeeded() {
		// This try failed or was never made, but an earlier one is known to have succeeded.
		return c.alreadyDone(o, s)
	}
	if s.last.Succeeded() {
		if note := c.noteOnSuccess(); note != "" || s.restart != "" || s.job != nil || s.jobID != "" {
			o.details = &details{secrets: &secrets{jobID: s.jobID, job: s.job.handleOrZero()}, advice: note, restart: s.restart}
		}
		return o
	}

	showsSecret := c.opts.Redact != nil && c.opts.Redact(o.Code) != o.Code
	if o.showsKey(o.Code) || showsSecret {
		o.Code = ""
	}
	o.details = &details{
		secrets:   &secrets{cause: s.last.Cause, jobID: s.jobID, job: s.job.handleOrZero()},
		printable: s.last.Printable,
		isRefusal: s.isRefusedByProgram(),
		harmless:  s.state.IsHarmless(),
		unproven:  s.state.History() == resend.Unproven && c.couldHaveChangedSomething(s),
		untouched: s.state.History() == resend.Untouched,
		nearest:   c.nearestTools(s),
		advice:    s.advice,
		redact:    c.opts.Redact,
	}
	switch {
	case s.needsChecking():
		o.details.advice = c.adviceOnDoubt(s, &o)
		o.details.secrets.doubt = c.entry
	case c.isReplayOfEarlierFailure(s) && !c.scope.inOperation:
		o.details.advice = noteEarlierFailure
	}
	return o
}

// alreadyDone turns a failed or unsent try into the success of an earlier one.
func (c *call) alreadyDone(o Outcome, s *callState) Outcome {
	text := "This call succeeded earlier and was not run again. Its result was not kept."
	mayBeJob := s.job != nil || s.jobID != "" || c.description() != nil
	if mayBeJob {
		text = "The server took this call earlier, and it was not run again. Its result was not kept. " +
			"A job that it started may still be running, or may have failed."
	}
	if !c.scope.inOperation {
		text += " " + ifMeantAgain
	}
	o.Verdict, o.Result, o.GaveUp = classify.Verdict{Class: classify.Success, Code: CodeAlreadyDone}, textResult(text), nil
	// A host would show its model only that the result breaks the schema, and the model would call again.
	o.Result.IsError = c.opts.ForHost && s.tool.HasOutputSchema
	o.details = &details{secrets: &secrets{jobID: s.jobID, job: s.job.handleOrZero()}}
	return o
}

// couldHaveChangedSomething reports whether a failure that raises no doubt still deserves
// a caution. A failure that names a mistake in the call does not.
func (c *call) couldHaveChangedSomething(s *callState) bool {
	if s.state.IsHarmless() {
		return false
	}
	unkeyedThrottle := s.last.Verdict.Class == classify.RetrySameCall && s.key.value == ""
	return unkeyedThrottle || s.last.Begun || s.last.Fate == resend.Unexplained
}
