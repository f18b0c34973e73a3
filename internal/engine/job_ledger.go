package engine

import (
	"cmp"
	"context"

	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// This file keeps a call's job in the ledger, and finds it there again.

// codeAndJobID returns what the ledger is told of a call's sends besides their state. Where
// one is empty, the stored one stays.
func (c *call) codeAndJobID(s *callState) (code, jobID string) {
	storedJob, _ := c.entry.Job()
	isReplayOfJob := c.entry.History == resend.Done && storedJob != ""
	switch outcome := c.outcome(s); {
	case isReplayOfJob:
		// A replay must neither hide how the job ended, nor put a guess in the place of its ID.
		return "", s.job.stored()
	case s.job != nil && c.wait == nil && !c.scope.inOperation:
		// The caller has the job's handle, which is all that it asked for.
		return "", s.job.stored()
	case s.job != nil:
		return CodeJobRunning, s.job.stored()
	case !c.scope.inOperation, s.last.Succeeded() && c.description() != nil:
		// A later try would take any other ID in the result for a job to wait for.
		return outcome.Code, ""
	default:
		return outcome.Code, outcome.jobIDInResult()
	}
}

// recallJob gives the call the job that an earlier try has started.
func (c *call) recallJob(ctx context.Context, s callState) callState {
	// An answer of its own says more than the ledger does.
	hasAnswer := s.job != nil || s.last.Succeeded()
	hasJob := s.state.History() == resend.Done || c.entry.IsOwn() && c.entry.HasOpenJob()
	if hasAnswer || !hasJob {
		return s
	}
	stored, code := c.entry.Job()
	handle := job.FromStored(stored)
	switch {
	case handle.Kind == job.Described && handle.ID == "":
		return s
	case handle.Kind == job.Described && c.description() == nil:
		// Any result's job_id is stored, but only a worker that can follow the job adds a code.
		// This one cannot, and must not take a job that runs or has failed for a success.
		isUnfinishedOrFailed := code != "" && code != ledger.JobSucceeded
		if c.wait != nil && isUnfinishedOrFailed {
			s.job = &startedJob{handle: handle}
		}
		return s
	case handle.ID == "" && !s.ended:
		// The task's ID is lost, but a replay under the key may still bring an answer.
		return s
	}
	isLocated := s.conn != nil && s.conn.Locate(ctx, c.opts.Rules, c.pollLimits()) == nil
	if isLocated && c.entry.IsFor(c.serverOf(s.conn)) {
		handle.Server = c.serverOf(s.conn).Fingerprint()
	}
	s.job = &startedJob{handle: c.completeHandle(handle)}
	return s
}

// awaitJob waits for the call's job. Its entry counts as running meanwhile, and the ledger is
// told how the wait ended.
func (c *call) awaitJob(ctx context.Context, s callState) callState {
	if !c.entry.IsOwn() {
		return c.followJob(ctx, s)
	}
	stop := c.entry.Follow(ctx)
	defer stop()
	after := c.followJob(ctx, s)
	outcome := c.outcome(&after)
	staysHeld := s.isHeld() && !after.job.hasEnded
	if staysHeld && outcome.Code == CodeJobLost {
		// Only a job that may still be running makes the hold start anew.
		return s
	}

	end := ledger.JobEnd{ID: after.job.stored(), Code: cmp.Or(outcome.Code, ledger.JobSucceeded), Seen: after.job.hasEnded, InDoubt: outcome.Unknown}
	if !end.Seen && end.Code != CodeJobBlocked && end.Code != CodeJobLost {
		// Whatever cut the wait short says nothing of the job.
		end.Code = CodeJobRunning
	}
	stored, err := c.entry.EndJob(ctx, end)
	if err != nil {
		c.logNotRecorded(ctx, outcome)
	}
	if staysHeld {
		return s
	}
	resumed := s.job.first == nil
	if resumed && stored == ledger.JobSucceeded && outcome.Code == CodeJobLost {
		// The server has let go of the result, but another worker saw the job succeed.
		s.state = s.state.Learn(resend.Done)
		return s
	}
	return after
}
