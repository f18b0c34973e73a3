package engine

import (
	"context"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/retry"
)

// cancel asks the server to stop the job. Asking twice does no harm, so any failure that may
// pass is retried.
func (f *follower) cancel(ctx context.Context) delivery.Report {
	if f.handle.Kind != job.MCPTask && f.description.CancelTool == "" {
		return *delivery.Stopped(CodeJobUnsupported, errNoCancel)
	}
	if f.handle.Kind != job.MCPTask && !f.opts.allows(f.description.CancelTool) {
		return *delivery.Stopped(CodeToolNotAllowed, errNotAllowed)
	}
	ctx, release := session.Bind(ctx, f.lifetime)
	defer release()

	key := idempotency.NewKey()
	var report delivery.Report
	loop := retry.Loop{Policy: f.limits.retry}
	defer loop.Release()
	for loop.Next(ctx) {
		if report = f.withoutID(f.askToCancel(ctx, key)); report.Verdict.Class != classify.RetrySameCall {
			return report
		}
		if _, again := loop.Record(ctx, retry.Answer{Kind: retry.Busy, Wait: report.Verdict.Wait}); !again {
			break
		}
	}
	if ctx.Err() != nil {
		return *delivery.Interrupted(ctx)
	}
	report.GaveUp = loop.Err()
	return report
}

func (f *follower) askToCancel(ctx context.Context, key string) delivery.Report {
	if failure := f.reach(ctx); failure != nil {
		return *failure
	}
	if f.handle.Kind == job.MCPTask {
		return f.askTask(ctx, delivery.MethodCancelTask)
	}
	return f.askTool(ctx, f.description.CancelTool, key)
}
