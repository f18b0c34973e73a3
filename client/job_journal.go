package client

import (
	"cmp"
	"context"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// This file keeps an operation's job in the journal, and finds it there again.

// codeJobSucceeded is for the journal, where an empty code would leave the last one standing.
const codeJobSucceeded = "job_succeeded"

// codeAndJobID returns what the journal is told of a call's sends besides their state. Where
// one is empty, the stored one stays.
func (c *call) codeAndJobID(claim *idempotency.Claim, s *standing, outcome *Outcome) (code, jobID string) {
	isReplayOfJob := claim.Prior == idempotency.Done && claim.Entry.JobID != ""
	switch {
	case isReplayOfJob:
		// A replay must neither hide how the job ended, nor put a guess in the place of its ID.
		return "", s.job.stored()
	case s.job != nil:
		return CodeJobRunning, s.job.stored()
	case s.last.Succeeded() && c.description() != nil:
		// A later try would take any other ID in the result for a job to wait for.
		return outcome.Code, ""
	default:
		return outcome.Code, outcome.jobIDInResult()
	}
}

// recallJob gives the call the job that an earlier try of its operation has started.
func (c *call) recallJob(ctx context.Context, t *ticket, s standing) standing {
	// An answer of its own says more than the journal does.
	if s.last.Succeeded() || s.state.History() != resend.Done {
		return s
	}
	if t.entry == nil {
		return c.doubtUnreadOperation(s)
	}
	handle := job.FromStored(cmp.Or(s.jobID, t.entry.JobID))
	switch {
	case handle.Kind == job.Described && handle.ID == "":
		return s
	case handle.Kind == job.Described && c.description() == nil:
		// Any result's job_id is stored, but only a worker that can follow the job adds a code.
		// This one cannot, and must not take a job that runs or has failed for a success.
		isUnfinishedOrFailed := t.entry.Code != "" && t.entry.Code != codeJobSucceeded
		if c.wait != nil && isUnfinishedOrFailed {
			s.job = &startedJob{handle: handle}
		}
		return s
	case handle.ID == "" && !s.ended:
		// The task's ID is lost, but a replay under the key may still bring an answer.
		return s
	}
	isItsServer := s.conn != nil && t.entry.BelongsTo(c.serverName(s.conn))
	if isItsServer && s.conn.Locate(ctx, c.opts.Rules, c.pollLimits()) == nil {
		handle.Server = c.fingerprint(s.conn)
	}
	s.job = &startedJob{handle: c.completeHandle(handle)}
	return s
}

// doubtUnreadOperation handles an operation that is done, and whose entry could not be read.
// Done means only that the server took the call, so its job may be running or have failed.
func (c *call) doubtUnreadOperation(s standing) standing {
	if c.wait == nil || !c.scope.inOperation {
		return s
	}
	s.state, _ = resend.Resume(resend.InDoubt, s.state.Server(), "").Before(s.state.Target())
	return s.endUnsent(delivery.Stopped(CodeJournalFailed, errUnreadEntry))
}

// awaitJob waits for the call's job. An operation counts as running meanwhile, and the
// journal is told how the wait ended.
func (c *call) awaitJob(ctx context.Context, t *ticket, s standing) standing {
	if t.entry == nil {
		return c.followJob(ctx, nil, s)
	}
	claim := idempotency.Claim{Entry: *t.entry, Prior: t.entry.State}
	if t.claim != nil {
		claim = *t.claim
	}
	release := c.opts.Journal.Hold(ctx, claim)
	defer release()
	after := c.followJob(ctx, t.entry, s)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	// Another worker may have seen the job end while this one waited.
	stored, err := c.opts.Journal.Get(ctx, t.entry.ID)
	if err != nil {
		stored = *t.entry
	}
	outcome := c.outcome(&after)
	resumed := s.job.first == nil
	hasJob := stored.State == idempotency.Done && stored.JobID != ""
	switch {
	case resumed && stored.Code == codeJobSucceeded && outcome.Code == CodeJobLost:
		// The server has let go of the result, but another worker saw the job succeed.
		return s
	case hasJob && !addsToJournal(&outcome, stored.Code):
		return after
	}
	// The ID is given again in case the first write failed.
	report := idempotency.Report{State: idempotency.Done, Code: cmp.Or(outcome.Code, codeJobSucceeded), JobID: after.job.stored()}
	if _, err := c.opts.Journal.Record(ctx, claim, report); err != nil {
		c.logNotRecorded(ctx, outcome)
	}
	return after
}

// addsToJournal reports whether the end of a wait says more than the stored code.
func addsToJournal(o *Outcome, stored string) bool {
	switch {
	case o.Code == CodeJobRunning, o.Code == CodeJobUnsupported, o.Code == CodeServerChanged:
		// The wait has learnt nothing of the job.
		return false
	case o.Unknown:
		// Another worker may have seen how the job ended.
		return stored == "" || stored == CodeJobRunning || stored == CodeJobBlocked
	default:
		return true
	}
}
