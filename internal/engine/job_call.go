package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// This file holds what a call knows of its job, and makes the job's end the call's. The handle
// comes from job_answer.go or job_ledger.go, and the wait itself is in follow.go.

// A startedJob is a job that a call has started, now or in an earlier try.
type startedJob struct {
	// handle lacks its Server if it is from the journal and there has been no session to check
	// it against, and its ID if the server's answer had none that can be used.
	handle job.Handle
	// first is what the answer to the call said of it. It is nil for a job from the journal.
	first *job.Status
	// mayHaveTwin means that an earlier send may have started another job, which nobody follows.
	mayHaveTwin bool
	hasEnded    bool // as the wait for it has seen
}

// stored returns what a journal keeps of the job. Of a task without an ID that is its kind,
// so that a later try does not take the operation for one that has succeeded. J may be nil.
func (j *startedJob) stored() string {
	if j == nil {
		return ""
	}
	return j.handle.Stored()
}

// isSellersBareAnswer reports whether all that there is of the job is a status with no task ID.
func (j *startedJob) isSellersBareAnswer() bool {
	return j.handle.Kind == job.AdCPTask && j.handle.ID == "" && j.first != nil
}

// handleOrZero returns the handle if it is whole. J may be nil.
func (j *startedJob) handleOrZero() job.Handle {
	if j == nil || j.handle.ID == "" || j.handle.Server == "" {
		return job.Handle{}
	}
	return j.handle
}

// description returns what the user has said of the tool's jobs, or nil.
func (c *call) description() *job.Description {
	return cmp.Or(c.opts.Tools[c.name].Job, c.opts.AllTools.Job)
}

// completeHandle adds to a handle what it needs of the call.
func (c *call) completeHandle(handle job.Handle) job.Handle {
	handle.Tool = c.name
	if description := c.descriptionFor(handle.Kind); description != nil {
		handle.Carried = description.Carried(c.toolParams().Arguments)
	}
	return handle
}

// descriptionFor returns the description by which a kind of job is followed, or nil.
func (c *call) descriptionFor(kind job.Kind) *job.Description {
	described := c.description()
	switch {
	case kind == job.Described:
		return described
	case kind == job.MCPTask:
		return nil
	case described != nil && described.IsAdCP():
		return described
	default:
		return job.AdCP()
	}
}

// followJob waits for the job, and lets its end take the place of the answer that started it.
func (c *call) followJob(ctx context.Context, s callState) callState {
	f := c.newFollower(s.job.handle)
	// The repeat of a plain call is held while the job runs, but gets its result once there is one.
	f.pollsOnce = s.isHeld()
	end := f.follow(ctx, s.job.first)
	if s.job.isSellersBareAnswer() {
		// There is no task to ask, so the answer is all that the caller will have of its reasons.
		end.Result = s.last.Result
	}
	s.job = new(*s.job)
	s.job.handle, s.job.hasEnded = f.handle, f.sawEnd
	s.conn = cmp.Or(f.conn, s.conn)
	if s.conn != nil {
		s.server = c.serverOf(s.conn)
	}

	// Such a call, made again, finds the same job rather than starting another.
	resumes := c.scope.inOperation && c.entry.IsOwn() || s.attempts == 0
	target := s.state.Target()
	if s.key.value != "" && !time.Now().Before(s.key.expires) {
		// The wait has outlasted the key, so a repeat under it would start another job.
		target.KeyMayFail = true
	}
	if end.Verdict.Code == CodeJobRunning {
		target.Idempotent = target.Idempotent || resumes
	} else {
		end.Replayed = resumes || s.key.value != ""
	}
	// That the server took the job says nothing of its effect, so the history starts anew.
	state, _ := resend.Resume(resend.Untouched, target.Server, s.state.KeyArgument()).Before(target)
	s.state = state.After(resend.Answer{
		Class:    end.Verdict.Class,
		Fate:     end.Fate,
		Begun:    end.Begun,
		Paid:     c.limits.paid,
		Replayed: end.Replayed,
	})
	if s.job.mayHaveTwin {
		s.state = s.state.Learn(resend.InDoubt)
	}
	s.last, s.ended, s.reported = end, true, summary{}
	return s
}

// checkDescription holds back a call whose job could not be followed.
func (c *call) checkDescription() *delivery.Report {
	if c.wait == nil || c.description() == nil {
		return nil
	}
	if err := c.description().Validate(); err != nil {
		return delivery.Stopped(CodeJobUnsupported, err)
	}
	return nil
}

// checkHandle says why the options do not let the call follow a job that has been started.
func (c *call) checkHandle(handle job.Handle) *delivery.Report {
	if handle.Kind == job.Described && c.description() == nil {
		return delivery.Stopped(CodeJobUnsupported, errUndescribed)
	}
	return c.checkDescription()
}
