package engine

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// Wait says that a call ends only with its job.
type Wait struct {
	OnProgress func(Progress) // may be nil
}

// Progress is what is known of a job that has not ended, as in client.Progress.
type Progress struct {
	Job            job.Handle
	State, Message string
	Percent        float64
	Trouble        classify.Verdict
	Next           time.Duration
}

// Wait waits for a job, and never calls the tool that started it.
func (e *Engine) Wait(ctx context.Context, handle job.Handle, wait *Wait) Outcome {
	// A wait sends nothing that could run, so one that comes late may go on until the close.
	if e.enter(ctx) {
		defer e.leave()
	}
	call, s := e.resume(ctx, handle, wait)
	if !s.ended {
		call.entry = call.ledger.FindJob(ctx, call.write(&s), handle.Stored())
		s = call.awaitJob(ctx, s)
	}
	outcome := call.outcome(&s)
	call.reportEnd(ctx, &s, outcome)
	return outcome
}

// CancelJob asks the server to stop a job.
func (e *Engine) CancelJob(ctx context.Context, handle job.Handle) error {
	if !e.enter(ctx) {
		return e.errorOf(delivery.Closed())
	}
	defer e.leave()
	call, s := e.resume(ctx, handle, new(Wait))
	if s.ended {
		return e.errorOf(&s.last)
	}
	if report := call.newFollower(handle).cancel(ctx); !report.Succeeded() {
		return e.errorOf(&report)
	}
	return nil
}

// OwnerOf returns the engine whose server has started a job, or else why there is none. They all
// have names.
func OwnerOf(handle job.Handle, engines []*Engine) (*Engine, *delivery.Report) {
	if handle == (job.Handle{}) {
		return nil, delivery.Stopped(CodeJobUnsupported, errNoJob)
	}
	for _, e := range engines {
		if (identity.ServerID{Given: e.Name()}).HasFingerprint(handle.Server) {
			return e, nil
		}
	}
	return nil, delivery.Stopped(CodeServerChanged, errOtherServer)
}

// resume stands in for the call that started a job. It ends that call if the job cannot be
// followed.
func (e *Engine) resume(ctx context.Context, handle job.Handle, wait *Wait) (*call, callState) {
	call := e.newCall(ctx, e.via, &mcp.CallToolParams{Name: handle.Tool})
	call.wait = wait
	s := callState{server: call.via.lastServer(call.opts.Name)}
	if handle == (job.Handle{}) {
		return &call, s.endUnsent(delivery.Stopped(CodeJobUnsupported, errNoJob))
	}

	s.job = &startedJob{handle: handle}
	s.state, _ = s.state.Before(resend.Target{ReadOnly: call.opts.override(call.name, call.knownTool().Facts).ReadOnly})
	if failure := call.checkHandle(handle); failure != nil {
		s.state = s.state.Learn(resend.InDoubt)
		return &call, s.endUnsent(failure)
	}
	return &call, s
}
