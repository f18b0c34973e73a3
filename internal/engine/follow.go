package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/session"
)

// This file is the wait for a job. Its polls go straight to the session, past the retry
// loop and the ledger, and nothing in it can call the tool that started the job.

const (
	// pollPatience is how long a poll waits for a session, and for a silent server.
	pollPatience = time.Minute
	// maxStrikes is how many polls in a row may fail in a way that is neither known to pass
	// nor known to last. A status tool may lag behind the tool that started the job.
	maxStrikes = 3
)

// These reasons are in this module's own words, and so are safe to print.
var (
	errNoJob       = errors.New("there is no job")
	errNoID        = errors.New("the server started a task, and the client could not read its ID")
	errNoTransport = errors.New("a task needs HTTPTransport or StdioTransport")
	errUndescribed = errors.New("the options do not describe this tool's jobs")
	errNoCancel    = errors.New("no tool is known to cancel this job")
	errNoState     = errors.New("the server's answer does not say what state the job is in")
	errNoResult    = errors.New("the job has ended, and its result cannot be read")
	errOtherServer = errors.New("the job belongs to another server")
)

// A follower asks after one job.
type follower struct {
	call
	handle      job.Handle
	description *job.Description // nil for an MCP task
	conn        *session.Conn    // of the latest poll
	pollsOnce   bool
	sawEnd      bool // the job itself has ended, and not only the wait

	answered    map[string]bool            // the keys of a task's questions that the user has answered
	undelivered map[string]json.RawMessage // those answers that the server may not have
}

func (c *call) newFollower(handle job.Handle) *follower {
	return &follower{call: *c, handle: handle, description: c.descriptionFor(handle.Kind)}
}

// News is what comes of one poll.
type news struct {
	status  job.Status       // counts if neither of the others is set
	trouble *delivery.Report // why the poll failed
	end     *delivery.Report // how the wait ends
}

// follow polls until the wait ends, and says how. First is what the call's answer said of
// the job, or nil.
func (f *follower) follow(ctx context.Context, first *job.Status) delivery.Report {
	ctx, release := session.Bind(ctx, f.lifetime)
	defer release()
	schedule := job.Schedule{Retry: f.limits.retry}
	if f.description != nil {
		schedule.Interval = f.description.PollInterval
	}

	if failure := f.checkHandle(f.handle); failure != nil {
		return *cannotFollow(*failure)
	}

	if end := f.endAtOnce(first); end != nil {
		return f.withoutID(*end)
	}

	var progress Progress
	if first != nil {
		progress = progressOf(*first, schedule.AfterStatus(*first))
		if first.Phase != job.Running && first.Phase != job.Unreadable {
			progress.Next = 0
		}
	}
	for strikes := 0; f.pause(ctx, progress); {
		latest := f.poll(ctx)
		switch {
		case latest.end != nil:
			return f.withoutID(*latest.end)
		case f.pollsOnce:
			return stillRunning(nil)
		case latest.trouble == nil:
			strikes, progress = 0, progressOf(latest.status, schedule.AfterStatus(latest.status))
			continue
		case ctx.Err() != nil:
			return stillRunning(delivery.EndReason(ctx))
		case errors.Is(latest.trouble.GaveUp, delivery.ErrClosed):
			return stillRunning(delivery.ErrClosed)
		}

		trouble := f.withoutID(*latest.trouble)
		if !willPass(&trouble) {
			if strikes++; strikes == maxStrikes || willLast(&trouble) {
				return *cannotFollow(trouble)
			}
		}
		progress.Trouble, progress.Next = trouble.Verdict, schedule.AfterFailure(trouble.Verdict.Wait)
	}
	return stillRunning(delivery.EndReason(ctx))
}

// endAtOnce returns the end of a job that there is no point in asking after, or nil.
func (f *follower) endAtOnce(first *job.Status) *delivery.Report {
	if first != nil && f.handle.Kind == job.AdCPTask {
		// A seller need not keep a task that has ended within its call.
		if end := f.endOf(*first); end != nil {
			return end
		}
	}
	if f.handle.ID == "" {
		return cannotFollow(*delivery.Stopped(CodeJobLost, errNoID))
	}
	return nil
}

func progressOf(status job.Status, next time.Duration) Progress {
	return Progress{State: status.State, Message: status.Message, Percent: status.Percent, Next: next}
}

// pause reports progress and waits for the next poll. It returns false if ctx ends first.
func (f *follower) pause(ctx context.Context, progress Progress) bool {
	timer := time.NewTimer(progress.Next)
	defer timer.Stop()
	if f.wait.OnProgress != nil {
		if f.handle.Server != "" {
			progress.Job = f.handle
		}
		f.wait.OnProgress(progress)
	}
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// poll asks the server once what has become of the job.
func (f *follower) poll(ctx context.Context) news {
	if failure := f.reach(ctx); failure != nil {
		return news{trouble: failure}
	}
	if f.handle.Kind == job.MCPTask {
		return f.pollTask(ctx)
	}
	return f.pollTool(ctx)
}

// reach sets f.conn to a session with the job's own server, or says why there is none.
func (f *follower) reach(ctx context.Context) *delivery.Report {
	if f.isClosed() {
		return delivery.Closed()
	}
	conn, failure := f.via.Acquire(ctx, time.Now().Add(pollPatience))
	if failure == nil {
		failure = conn.Locate(ctx, f.opts.Rules, f.pollLimits())
	}
	if failure != nil {
		return failure
	}
	server := f.serverOf(conn)
	// The ledger says whose job it is, for as long as the handle does not.
	if f.handle.Server == "" && f.entry.IsFor(server) {
		f.handle.Server = server.Fingerprint()
	}
	if !server.HasFingerprint(f.handle.Server) {
		return delivery.Stopped(CodeServerChanged, errOtherServer)
	}
	f.conn = conn
	return nil
}

// pollLimits bounds a poll by the server's silence and not by its length, since a person may
// take long over a question.
func (c *call) pollLimits() session.Limits {
	return session.Limits{Idle: cmp.Or(max(c.opts.IdleTimeout, 0), max(c.opts.AttemptTimeout, 0), pollPatience)}
}

func (f *follower) send(ctx context.Context, params mcp.Params, tasks delivery.TaskPlan) delivery.Report {
	return sendAside(ctx, f.via, f.conn, f.opts.Rules, params, f.pollLimits(), tasks)
}

// endOf returns the end that a status stands for, or nil if the job goes on.
func (f *follower) endOf(status job.Status) *delivery.Report {
	switch status.Phase {
	case job.Succeeded:
		return f.judge(status)
	case job.Failed, job.Rejected:
		return f.judgeFailure(status)
	case job.Canceled:
		return f.stopFor(CodeJobCanceled, status)
	case job.Blocked:
		return f.stopFor(CodeJobBlocked, status)
	default:
		return nil
	}
}

// judge classifies a job's result or error as if the call itself had been answered with it.
func (f *follower) judge(status job.Status) *delivery.Report {
	f.sawEnd = true
	end := delivery.Judge(f.opts.Rules, classify.Response{Tool: f.name, Arguments: f.toolParams().Arguments, Result: status.Result, Error: status.Error})
	if !end.Succeeded() {
		end.Begun = status.Phase != job.Rejected
		end.Verdict.Code = cmp.Or(end.Verdict.Code, CodeJobFailed)
	}
	return &end
}

func (f *follower) judgeFailure(status job.Status) *delivery.Report {
	switch {
	case status.Error != nil:
	case status.Result != nil:
		status.Result = new(*status.Result)
		status.Result.IsError = true // the state has said so, whether or not the result does
	default:
		return f.stopFor(CodeJobFailed, status)
	}
	return f.judge(status)
}

// stopFor ends the wait for a job that has brought neither a result nor an error.
func (f *follower) stopFor(code string, status job.Status) *delivery.Report {
	f.sawEnd = code != CodeJobBlocked
	var end delivery.Report
	if status.Message != "" {
		// This is how the server's words get into a verdict.
		end = delivery.Judge(f.opts.Rules, classify.Response{Result: job.TextResult(status.Message, true)})
	}
	verdict := &end.Verdict
	verdict.Class, verdict.Code, verdict.Wait = classify.Stop, code, 0
	verdict.Throttle, verdict.InFlight, verdict.Inferred = false, false, false
	end.Fate = resend.MayHaveRun
	if status.Phase == job.Rejected {
		end.Fate = resend.Refused
	}
	return &end
}

// willPass reports whether a poll's failure is one that time mends.
func willPass(trouble *delivery.Report) bool {
	verdict := &trouble.Verdict
	serverAnswered := verdict.RPCCode != 0 || verdict.Status != 0 || trouble.Result != nil
	isCrash := serverAnswered && verdict.Class == classify.Stop && trouble.Fate == resend.MayHaveRun
	isErrorUnder500 := verdict.RPCCode != 0 && verdict.Status == http.StatusInternalServerError
	switch {
	case isCrash, isErrorUnder500:
		// A crash stops a call, but is also all that a server says while its database is away.
		// Some servers throw, though, when they do not know a job.
		return !saysUnknown.MatchString(verdict.Message())
	case verdict.Class == classify.RetrySameCall:
		return true
	case trouble.FromEndpoint && verdict.Status == http.StatusNotFound:
		// A router says this while it has no server to route to.
		return true
	default:
		return false
	}
}

var saysUnknown = regexp.MustCompile(`(?i)not[ _]found|no rows|no (?:task|job) (?:with|for|found)|` +
	`(?:no such|unknown|invalid|expired) (?:task|job)|(?:task|job) (?:[^:]* )?(?:expired|does not exist|doesn't exist)`)

// willLast reports whether a poll's failure is one that another poll would meet again.
func willLast(trouble *delivery.Report) bool {
	isPlainRefusal := trouble.Verdict.Class == classify.Stop && trouble.Fate != resend.MayHaveRun
	return isPlainRefusal || trouble.Verdict.Code == delivery.CodeResultTooLarge
}

// cannotFollow turns a poll's failure into the end of the wait. It says nothing of the job,
// which may have done its work.
func cannotFollow(trouble delivery.Report) *delivery.Report {
	namesAStop := trouble.Verdict.Class == classify.Stop && trouble.Verdict.Code != ""
	if !namesAStop && trouble.Verdict.Code != delivery.CodeResultTooLarge {
		// What the server finds wrong with the request is the job that it names.
		trouble.Verdict.Code = CodeJobLost
	}
	trouble.Verdict.Class, trouble.Fate, trouble.GaveUp = classify.Stop, resend.MayHaveRun, nil
	return &trouble
}

func stillRunning(reason error) delivery.Report {
	verdict := classify.Verdict{Class: classify.RetrySameCall, Code: CodeJobRunning, InFlight: true}
	return delivery.Report{Verdict: verdict, Fate: resend.MayHaveRun, GaveUp: reason}
}

// withoutID keeps a task's ID out of the code, which is logged. A text that starts with the ID
// would otherwise pass it off as one.
func (f *follower) withoutID(report delivery.Report) delivery.Report {
	const shortestSecret = 8 // a shorter ID is in many codes by chance
	isSecret := f.handle.Kind == job.MCPTask && len(f.handle.ID) >= shortestSecret
	if isSecret && strings.Contains(report.Verdict.Code, f.handle.ID) {
		report.Verdict.Code = CodeJobFailed
	}
	return report
}
