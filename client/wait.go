package client

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/engine"
)

// The codes that the client gives to a job's end, or to the end of the wait for it.
const (
	// CodeJobRunning means that the context ended, or the client was closed, before the job did.
	CodeJobRunning = engine.CodeJobRunning
	// CodeJobBlocked means that the job waits for a person, or for input that the client
	// cannot give. It can be waited for again.
	CodeJobBlocked = engine.CodeJobBlocked
	// CodeJobLost means that the server does not know the job, or does not say what became of it.
	CodeJobLost = engine.CodeJobLost
	// CodeJobFailed means that the job failed, and that its error has no code.
	CodeJobFailed = engine.CodeJobFailed
	// CodeJobCanceled means that the job was canceled, perhaps after part of its work.
	CodeJobCanceled = engine.CodeJobCanceled
	// CodeJobUnsupported means that the client has no way to do what was asked for this job:
	// the handle is zero, [Tool.Job] is missing or invalid, nothing can cancel it, or it is an
	// MCP task and the session uses neither [HTTPTransport] nor [StdioTransport].
	CodeJobUnsupported = engine.CodeJobUnsupported
)

// WaitOptions configures the wait for a job. Nil and the zero value give the defaults.
type WaitOptions struct {
	// OnProgress, if set, is called once the job is known and after each poll that does not end
	// the wait, on the caller's goroutine.
	OnProgress func(Progress)
}

func (o *WaitOptions) forEngine() *engine.Wait {
	if o == nil || o.OnProgress == nil {
		return new(engine.Wait)
	}
	return &engine.Wait{OnProgress: func(p engine.Progress) {
		o.OnProgress(Progress{Job: Job{p.Job}, State: p.State, Message: p.Message, Percent: p.Percent, Trouble: p.Trouble, Next: p.Next})
	}}
}

// Progress is what is known of a job that has not ended. Printing or logging it shows none of
// the server's words.
type Progress struct {
	// Job is the handle, for a caller who stores it.
	Job Job `json:"-"`
	// State and Message are the server's latest words, which are untrusted. They may be empty.
	State, Message string `json:"-"`
	// Percent is how much of the work is done, from 0 to 100. It is 0 if the server does not say.
	Percent float64
	// Trouble is why the latest poll brought no news. Its Class is 0 if it did bring some.
	Trouble classify.Verdict
	// Next is the time until the next poll.
	Next time.Duration
}

// String returns one line, such as "40% done; next poll in 2s".
func (p Progress) String() string {
	if p.Trouble.Class != 0 {
		return fmt.Sprintf("%v; next poll in %v", p.Trouble, p.Next)
	}
	return fmt.Sprintf("%.0f%% done; next poll in %v", p.Percent, p.Next)
}

// Format prints [Progress.String] for every verb, so that none shows the fields.
func (p Progress) Format(f fmt.State, _ rune) { fmt.Fprint(f, p.String()) }

// LogValue implements [slog.LogValuer].
func (p Progress) LogValue() slog.Value { return slog.StringValue(p.String()) }

// DoAndWait is [Client.Do], but if the call starts a job it waits for that to end, and the
// outcome is the job's. It follows MCP's tasks, AdCP's tasks, and the jobs that [Tool.Job]
// describes. Opts may be nil.
//
// Only ctx and Close bound the wait, which outlasts busy answers and outages. The call is
// never sent again once it has a job. If the wait is cut short, the outcome has
// [CodeJobRunning], Unknown and a [Job] to resume from. Under [WithOperation] the same call
// resumes it too, on any worker. Otherwise the same call is held while the job runs, and gets its
// result afterwards.
//
// A poll uses up no attempt, and is not logged. Three in a row that fail for no passing reason,
// such as "not found", end the wait. [Options.Check] is not asked about a job.
//
// MCP's tasks need [HTTPTransport] with streamable HTTP, or [StdioTransport]. Over any other
// transport the call goes out as an ordinary one. go-sdk sends no method that it does not know,
// so your sending middleware sees a request about a task as one for the prompt
// "mcpretry/task-request", which the transport then rewrites.
func (c *Client) DoAndWait(ctx context.Context, params *mcp.CallToolParams, opts *WaitOptions) Outcome {
	return outcomeOf(c.engine.Do(ctx, orEmpty(params), opts.forEngine()))
}

// Wait waits for a job as [Client.DoAndWait] does, and never calls the tool that started it.
// In the run or the operation of the call that started it, the job's end settles that call. Opts
// may be nil.
func (c *Client) Wait(ctx context.Context, job Job, opts *WaitOptions) Outcome {
	return outcomeOf(c.engine.Wait(ctx, job.handle, opts.forEngine()))
}

// CancelJob asks the server to stop a job. Nil means only that the server has heard: the work
// may still finish, and [Client.Wait] tells. A failure is an [*Error].
func (c *Client) CancelJob(ctx context.Context, job Job) error {
	return c.engine.CancelJob(ctx, job.handle)
}
