package engine

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/toolcache"
	"github.com/mcpretry/mcpretry/retry"
)

// pollTool asks after a job through the server's own tools.
func (f *follower) pollTool(ctx context.Context) news {
	report := f.askTool(ctx, f.description.StatusTool, idempotency.NewKey())
	answer := toolResultOf(&report)
	status := f.description.Read(answer)
	if !report.Succeeded() {
		// Some status tools flag a failed job as an error of their own. The refusal of a poll
		// can say "failed" too, but it does not name the job.
		hasFailed := status.Phase == job.Failed || status.Phase == job.Rejected || status.Phase == job.Canceled
		if !hasFailed || !f.description.Names(answer, f.handle.ID) {
			return news{trouble: &report}
		}
	}

	switch {
	case status.Phase == job.Unreadable:
		return news{trouble: unreadable(errNoState)}
	case status.Phase == job.Succeeded && f.description.ResultTool != "":
		result := f.askTool(ctx, f.description.ResultTool, idempotency.NewKey())
		if !result.Succeeded() {
			return news{trouble: &result}
		}
		status.Result = toolResultOf(&result)
	}
	return news{status: status, end: f.endOf(status)}
}

// askTool calls one of the description's tools about the job, under key if it takes one.
func (f *follower) askTool(ctx context.Context, tool, key string) delivery.Report {
	arguments := f.description.Arguments(tool, f.handle)
	entry := f.entryOf(ctx, tool)
	if !entry.Listed && tool == f.description.StatusTool && f.description.IsAdCP() {
		tool = f.sellersStatusTool()
		entry = f.entryOf(ctx, tool)
	}
	if argument := f.opts.Tools[tool].applyTo(entry.Facts).KeyArgument; argument != "" {
		arguments[argument] = key
	}

	// The loop serves only to keep to MaxInFlight.
	slot := retry.Loop{Limit: f.limit}
	defer slot.Release()
	if !slot.Next(ctx) {
		return *delivery.NotYet(CodePaced)
	}
	return f.send(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments}, delivery.TaskPlan{})
}

// entryOf returns what tools/list says of one of the description's tools.
func (f *follower) entryOf(ctx context.Context, tool string) toolcache.Entry {
	poll := f.newCall(ctx, f.via, &mcp.CallToolParams{Name: tool})
	entry, _ := poll.listed(ctx, f.conn, generationOf(f.conn), false) // without a listing, the poll itself will tell
	return entry
}

// sellersStatusTool returns the name that an older seller has for its status tool.
func (f *follower) sellersStatusTool() string {
	listed := f.tools.Names()
	for _, name := range job.AdCPStatusTools() {
		if slices.Contains(listed, name) {
			return name
		}
	}
	return f.description.StatusTool
}

// unreadable reports an answer to a poll that makes no sense.
func unreadable(reason error) *delivery.Report {
	report := delivery.Stopped(CodeJobLost, reason)
	report.Fate = resend.MayHaveRun
	return report
}
