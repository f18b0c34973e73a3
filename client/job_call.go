package client

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// This file holds the steps that a job adds to a call: finding its handle, in the answer or in
// the journal, and making its end the call's. The wait itself is in follow.go.

// codeJobSucceeded is for the journal, where an empty code would leave the last one standing.
const codeJobSucceeded = "job_succeeded"

// A startedJob is a job that a call has started, now or in an earlier try.
type startedJob struct {
	// handle lacks its Server if it is from the journal and there has been no session to check
	// it against, and its ID if the server's answer had none that can be used.
	handle job.Handle
	// first is what the answer to the call said of it. It is nil for a job from the journal.
	first *job.Status
	// mayHaveTwin means that an earlier send may have started another job, which nobody follows.
	mayHaveTwin bool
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
	return (*job.Description)(cmp.Or(c.opts.Tools[c.name].Job, c.opts.AllTools.Job))
}

// fingerprint identifies the server to which a session leads.
func (c *call) fingerprint(conn *session.Conn) string {
	if c.opts.Name != "" {
		return job.Fingerprint(c.opts.Name, "")
	}
	return job.Fingerprint(conn.Name(), conn.Endpoint())
}

// taskPlan offers the server to run the call as an MCP task, if the caller will wait for one.
func (c *call) taskPlan(conn *session.Conn) delivery.TaskPlan {
	if c.wait == nil {
		return delivery.TaskPlan{}
	}
	return delivery.TaskPlan{Offer: true, ToolAllows: conn.AllowsTask(c.name)}
}

// jobInAnswer returns the job that a successful answer names, or nil. Earlier is what was
// known of the call before that answer.
func (c *call) jobInAnswer(s *standing, earlier resend.History) *startedJob {
	result := toolResultOf(&s.last)
	if result == nil {
		return nil
	}
	var handle job.Handle
	var status job.Status
	// Only in the answer to one of AdCP's own writes is a bare status known to be the call's.
	// Do and CallTool pass it on, since the protocol counts it as a result and not as an error.
	awaitsSeller := c.wait != nil && s.tool.Seller && toolcache.SellerRequiresKey(c.name)
	switch described := c.description(); {
	case s.last.Task != nil:
		handle.Kind, status = job.MCPTask, job.ReadTask(s.last.Task.Body)
	case c.wait != nil && isDroppedHandle(result):
		handle.Kind = job.MCPTask
	case described != nil && !described.IsAdCP():
		if status = described.Read(result); status.ID == "" {
			return nil
		}
	case described != nil, awaitsSeller, job.MentionsTask(result):
		handle.Kind, status = job.AdCPTask, cmp.Or(described, job.AdCP()).Read(result)
		speaksAdCP := described != nil || s.tool.Seller || toolcache.SellerRequiresKey(c.name)
		isAboutCall := status.ID != "" || awaitsSeller
		if !isAboutCall || !job.IsAdCPTask(status, speaksAdCP) {
			return nil
		}
	default:
		return nil
	}
	handle.ID, handle.Server = status.ID, c.fingerprint(s.conn)
	sharesKey := s.key.value != "" && s.state.KeyArgument() != "" && !s.state.Target().KeyMayFail
	return &startedJob{handle: c.completeHandle(handle), first: new(status), mayHaveTwin: earlier == resend.InDoubt && !sharesKey}
}

// isDroppedHandle reports whether a result is all that go-sdk has left of a task's handle.
func isDroppedHandle(result *mcp.CallToolResult) bool {
	if len(result.Content) > 0 || result.StructuredContent != nil {
		return false
	}
	// Only its encoding shows a result's type.
	var wire struct{ ResultType string }
	text, err := json.Marshal(result)
	return err == nil && json.Unmarshal(text, &wire) == nil && wire.ResultType == "task"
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

// withJob adds the call's job to what the journal is told of its sends.
func (c *call) withJob(report idempotency.Report, claim *idempotency.Claim, s *standing) idempotency.Report {
	switch {
	case s.job != nil:
		report.JobID = s.job.stored()
	case s.last.Succeeded() && c.description() != nil:
		// A later try would take any other ID in the result for a job to wait for.
		report.JobID = ""
	}
	switch {
	case claim.Prior == idempotency.Done && claim.Entry.JobID != "":
		report.Code = "" // a replay must not hide how the job ended
	case s.job != nil:
		report.Code = CodeJobRunning
	}
	return report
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

	outcome := c.outcome(&after)
	resumed := s.job.first == nil
	switch {
	case resumed && t.entry.Code == codeJobSucceeded && outcome.Code == CodeJobLost:
		// The server has let go of the result, but an earlier worker saw the job succeed.
		return s
	case resumed && !addsToJournal(&outcome, t.entry.Code):
		return after
	}
	// The ID is given again in case the first write failed.
	report := idempotency.Report{State: idempotency.Done, Code: cmp.Or(outcome.Code, codeJobSucceeded), JobID: after.job.stored()}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	if _, err := c.opts.Journal.Record(ctx, claim, report); err != nil {
		c.logNotRecorded(ctx, outcome)
	}
	return after
}

// addsToJournal reports whether the end of a resumed wait says more than the stored code.
func addsToJournal(o *Outcome, stored string) bool {
	switch {
	case o.Code == CodeJobRunning, o.Code == CodeServerChanged:
		// The wait has learnt nothing of the job.
		return false
	case o.Unknown:
		// An earlier worker may have seen how the job ended.
		return stored == "" || stored == CodeJobRunning || stored == CodeJobBlocked
	default:
		return true
	}
}

// followJob waits for the job, and lets its end take the place of the answer that started it.
// Entry is the operation's, or nil.
func (c *call) followJob(ctx context.Context, entry *idempotency.Entry, s standing) standing {
	f := c.newFollower(s.job.handle)
	f.entry = entry
	end := f.follow(ctx, s.job.first)
	if s.job.isSellersBareAnswer() {
		// There is no task to ask, so the answer is all that the caller will have of its reasons.
		end.Result = s.last.Result
	}
	s.job = new(*s.job)
	s.job.handle = f.handle
	s.conn = cmp.Or(f.conn, s.conn)
	if s.conn != nil {
		s.server = c.serverName(s.conn)
	}

	// Such a call, made again, finds the same job rather than starting another.
	resumes := entry != nil || s.attempts == 0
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

// sendAside makes a request that is no attempt of a call: it is not paced, counted or reported.
func sendAside(ctx context.Context, source session.Source, conn *session.Conn, rules *classify.Rules, params mcp.Params, limits session.Limits, tasks delivery.TaskPlan) delivery.Report {
	sent := time.Now()
	report := conn.SendWithTasks(ctx, rules, params, limits, tasks)
	if report.Succeeded() {
		return report
	}
	return source.Review(ctx, conn, report, time.Since(sent))
}
