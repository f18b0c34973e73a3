package engine

import (
	"context"
	"maps"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/job"
)

// pollTask asks after an MCP task, and answers its questions.
func (f *follower) pollTask(ctx context.Context) news {
	if f.undelivered != nil {
		// Any other failure may only mean that the first delivery arrived, and the status will tell.
		switch report := f.askTask(ctx, delivery.MethodUpdateTask); {
		case report.Verdict.Class == classify.RetrySameCall:
			return news{trouble: &report}
		case !willPass(&report):
			f.undelivered = nil
		}
	}

	report := f.askTask(ctx, delivery.MethodGetTask)
	reply := report.Task
	if reply == nil || reply.Body == nil {
		return taskTrouble(report)
	}
	status := job.ReadTask(reply.Body)
	switch {
	case reply.Responses != nil:
		return f.noteAnswers(status, report)
	case status.Phase == job.Blocked && reply.Extension:
		lacksAnswer := reply.Unanswerable || isUnanswered(&report)
		if lacksAnswer && ctx.Err() == nil {
			return news{end: f.endOf(status)}
		}
		// The server has yet to act on the answers that it has.
		return news{status: status}
	case status.Phase == job.Unreadable:
		return news{trouble: unreadable(errNoState)}
	case status.Phase == job.Running:
		return news{status: status}
	case status.Phase == job.Canceled, status.Result != nil, status.Error != nil:
		return news{end: f.endOf(status)}
	case !reply.Extension:
		return f.fetchTaskResult(ctx, status)
	case status.Phase == job.Failed:
		return news{end: f.endOf(status)}
	default:
		return news{trouble: unreadable(errNoResult)}
	}
}

// isUnanswered reports whether go-sdk had no handler for a question, or was told to use none.
func isUnanswered(report *delivery.Report) bool {
	return report.Verdict.Code == delivery.CodeInputUnavailable || report.Verdict.Code == delivery.CodeInputRequired
}

// noteAnswers makes sure that a person is asked each question once, even if the answers
// have not reached the server.
func (f *follower) noteAnswers(status job.Status, update delivery.Report) news {
	// A poll that has been given up on may still read the old map.
	answered := map[string]bool{}
	maps.Copy(answered, f.answered)
	for key := range update.Task.Responses {
		answered[key] = true
	}
	f.answered = answered

	switch {
	case update.Succeeded():
		return news{status: status}
	case willPass(&update):
		undelivered := maps.Clone(update.Task.Responses)
		maps.Copy(undelivered, f.undelivered)
		f.undelivered = undelivered
		return news{trouble: &update}
	default:
		// The server will not take the answers, so the task would wait for ever.
		return news{end: f.endOf(status)}
	}
}

// fetchTaskResult gets the result of a task of protocol 2025-11-25. For a task that wants
// input, the same request brings the questions, and is answered when the task has ended.
func (f *follower) fetchTaskResult(ctx context.Context, status job.Status) news {
	report := f.askTask(ctx, delivery.MethodTaskResult)
	failure := delivery.WireError(report.Cause)
	switch {
	case report.Succeeded():
		if status.Result = job.ReadResult(report.Task.Body); status.Result == nil {
			return news{trouble: unreadable(errNoResult)}
		}
		if status.Phase == job.Blocked {
			status.Phase = job.Succeeded // as far as the result does not say otherwise
		}
		return news{end: f.endOf(status)}
	case failure == nil, !isFromServer(&report):
		return news{trouble: &report}
	case status.Phase == job.Succeeded:
		return taskTrouble(report)
	}

	// The error is the task's own only if the task has failed and is still known.
	again := f.askTask(ctx, delivery.MethodGetTask)
	if !again.Succeeded() {
		return taskTrouble(again)
	}
	if status = job.ReadTask(again.Task.Body); status.Phase == job.Failed {
		status.Result, status.Error = nil, failure
		return news{end: f.endOf(status)}
	}
	if status.Phase == job.Blocked {
		return news{trouble: &report}
	}
	return news{status: status}
}

// isFromServer reports whether a JSON-RPC error answers the request, rather than coming from
// something in front of the server. Some servers send every error with a status of 500.
func isFromServer(report *delivery.Report) bool {
	if report.SessionLost {
		return false
	}
	return !report.FromEndpoint || report.Verdict.Status == http.StatusInternalServerError
}

// taskTrouble reads the failure of a request about a task.
func taskTrouble(report delivery.Report) news {
	if report.Verdict.RPCCode == jsonrpc.CodeInvalidParams {
		// This is how both revisions say that they know no such task, whatever the words.
		end := cannotFollow(report)
		end.Verdict.Code = CodeJobLost
		return news{end: end}
	}
	return news{trouble: &report}
}

// askTask makes a request about the task. If that succeeds, the report has a reply with a body.
func (f *follower) askTask(ctx context.Context, method string) delivery.Report {
	request := &delivery.TaskRequest{Method: method, ID: f.handle.ID, Answered: f.answered, Responses: f.undelivered}
	report := f.send(ctx, delivery.Carrier(), delivery.TaskPlan{Request: request})
	wasAnswered := report.Succeeded() || report.Verdict.RPCCode != 0
	switch {
	case report.Task == nil && wasAnswered:
		return *delivery.Stopped(CodeJobUnsupported, errNoTransport)
	case report.Succeeded() && report.Task.Body == nil:
		return *unreadable(errNoState)
	default:
		return report
	}
}
