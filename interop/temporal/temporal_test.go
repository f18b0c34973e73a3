package temporal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// secret starts every argument, result, job ID and message in these tests.
const secret = "planted_"

var renderJob = &client.JobDescription{
	ID: "job_id", StatusTool: "status", IDArgument: "job_id",
	State: "state", Succeeded: []string{"done"}, Message: "note", PollInterval: 200 * time.Millisecond,
}

// A studio is a server of paid tools, with a Temporal server and a fleet that call it.
type studio struct {
	*clienttest.Server
	fleet
	temporal temporalclient.Client
	rendered atomic.Bool
}

func newStudio(t *testing.T) *studio {
	s := &studio{Server: clienttest.NewServer(nil)}
	receipt := func(json.RawMessage) map[string]any { return map[string]any{"receipt": secret + "result"} }
	// Neither of the first two takes a key, so only the journal stops a second charge.
	s.AddTool(clienttest.Tool{Name: "render", Run: func(json.RawMessage) map[string]any {
		return map[string]any{"job_id": secret + "job"}
	}})
	s.AddTool(clienttest.Tool{Name: "ship", Run: receipt})
	s.AddTool(clienttest.Tool{Name: "email", Run: receipt})
	s.AddTool(clienttest.Tool{Name: "print", Run: receipt})
	s.AddTool(clienttest.Tool{Name: "charge", TakesKey: true, Run: receipt})
	s.AddTool(clienttest.Tool{Name: "book", TakesKey: true, Run: receipt})
	s.AddTool(clienttest.Tool{Name: "refund", Try: func(json.RawMessage) (map[string]any, error) {
		return nil, errors.New("INSUFFICIENT_CREDITS: " + secret + "message")
	}})
	s.AddTool(clienttest.Tool{Name: "status", ReadOnly: true, Run: func(json.RawMessage) map[string]any {
		if s.rendered.Load() {
			return map[string]any{"state": "done", "film": secret + "film"}
		}
		return map[string]any{"state": "rendering", "note": secret + "progress"}
	}})
	endpoint := httptest.NewServer(s)
	t.Cleanup(endpoint.Close)
	t.Cleanup(s.Close)

	s.Endpoint, s.Dir = endpoint.URL, t.TempDir()
	s.Temporal, s.temporal = startTemporal(t)
	return s
}

func (s *studio) start(t *testing.T, operation string) temporalclient.WorkflowRun {
	t.Helper()
	run, err := s.temporal.ExecuteWorkflow(t.Context(), temporalclient.StartWorkflowOptions{ID: operation, TaskQueue: queue}, hasty, operation)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// finish waits for a workflow, and checks its ending, its one charge and its history.
func (s *studio) finish(t *testing.T, run temporalclient.WorkflowRun, want ending) []*history.HistoryEvent {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got ending
	if err := run.Get(ctx, &got); err != nil || got != want {
		t.Fatalf("the workflow ended with %+v, %v; want %+v", got, err, want)
	}
	tool, _, _ := strings.Cut(run.GetID(), "/")
	if s.Executions(tool) != 1 {
		t.Errorf("%s ran %d times", tool, s.Executions(tool))
	}

	var all history.History
	for events := s.temporal.GetWorkflowHistory(ctx, run.GetID(), run.GetRunID(), false, 0); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			t.Fatal(err)
		}
		all.Events = append(all.Events, event)
	}
	// In this encoding a payload is its own bytes, as the input shows.
	stored, err := all.Marshal()
	if err != nil || !bytes.Contains(stored, []byte(`"`+run.GetID()+`"`)) {
		t.Fatalf("the history does not show the workflow's input: %v", err)
	}
	for _, hidden := range append(s.Keys(tool), secret) {
		if bytes.Contains(stored, []byte(hidden)) {
			t.Errorf("the history holds %q", hidden)
		}
	}
	return all.Events
}

// tries returns how many times Temporal started the activity.
func tries(events []*history.HistoryEvent) (n int32) {
	for _, event := range events {
		n = max(n, event.GetActivityTaskStartedEventAttributes().GetAttempt())
	}
	return n
}

func (s *studio) wantSaved(t *testing.T, operation, part string) {
	t.Helper()
	if saved, err := os.ReadFile(fileRecords(s.Dir).path(operation)); !bytes.Contains(saved, []byte(part)) {
		t.Errorf("the records hold %s (%v), want %s", saved, err, part)
	}
}

// hasOutlivedHeartbeatTimeout reports whether one try has been beating for longer than
// Temporal would wait for a silent one.
func (s *studio) hasOutlivedHeartbeatTimeout(t *testing.T, run temporalclient.WorkflowRun) bool {
	described, err := s.temporal.DescribeWorkflow(t.Context(), run.GetID(), "")
	if err != nil || len(described.RawResponse.PendingActivities) == 0 {
		return false
	}
	try := described.RawResponse.PendingActivities[0]
	if try.LastStartedTime == nil {
		return false
	}
	return try.LastHeartbeatTime.AsTime().Sub(try.LastStartedTime.AsTime()) > heartbeatTimeout
}

func TestFleet(t *testing.T) {
	s := newStudio(t)
	done := ending{Summary: Summary{MayHaveRun: true}}

	// The first worker dies with a job running, and with two calls that have no reply yet.
	s.Script("charge", clienttest.AfterRunning(clienttest.Hang()))
	s.Script("ship", clienttest.AfterRunning(clienttest.Hang()))
	kill := s.startWorker(t)
	job, keyed, unkeyed := s.start(t, "render/order-1"), s.start(t, "charge/order-1"), s.start(t, "ship/order-1")
	eventually(t, "all three are under way", func() bool {
		return s.Executions("status") > 0 && s.Executions("charge") > 0 && s.Executions("ship") > 0
	})
	eventually(t, "heartbeats have kept the wait alive", func() bool { return s.hasOutlivedHeartbeatTimeout(t, job) })
	kill()
	s.rendered.Store(true)
	s.startWorker(t)

	var jobEvents []*history.HistoryEvent
	t.Run("another worker collects the job's result", func(t *testing.T) {
		jobEvents = s.finish(t, job, done)
		s.wantSaved(t, job.GetID(), secret+"film")
		if tries(jobEvents) < 2 || len(s.Requests("render")) != 1 {
			t.Errorf("%d tries submitted the job %d times", tries(jobEvents), len(s.Requests("render")))
		}
	})
	t.Run("a call with a key is replayed", func(t *testing.T) {
		s.finish(t, keyed, done)
		s.wantSaved(t, keyed.GetID(), secret+"result")
	})
	t.Run("a call without a key stays in doubt", func(t *testing.T) {
		s.finish(t, unkeyed, ending{Summary{client.CodeOperationInDoubt, true}, true})
	})

	t.Run("a reset workflow does not pay again", func(t *testing.T) {
		var firstTask int64
		for _, event := range jobEvents {
			if firstTask == 0 && event.EventType == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				firstTask = event.EventId
			}
		}
		reset, err := s.temporal.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
			Namespace:                 "default",
			WorkflowExecution:         &common.WorkflowExecution{WorkflowId: job.GetID(), RunId: job.GetRunID()},
			WorkflowTaskFinishEventId: firstTask,
		})
		if err != nil {
			t.Fatal(err)
		}
		s.finish(t, s.temporal.GetWorkflow(t.Context(), job.GetID(), reset.RunId), done)
	})
	t.Run("another order is another job", func(t *testing.T) {
		run, err := s.temporal.ExecuteWorkflow(t.Context(), temporalclient.StartWorkflowOptions{TaskQueue: queue}, Render, "order-2")
		if err == nil {
			err = run.Get(t.Context(), nil)
		}
		if err != nil || s.Executions("render") != 2 {
			t.Errorf("two orders made %d renders: %v", s.Executions("render"), err)
		}
		s.wantSaved(t, "render/order-2", secret+"film")
	})
	t.Run("a lost reply without a key is not retried", func(t *testing.T) {
		t.Parallel()
		s.Script("email", clienttest.LoseReply())
		if events := s.finish(t, s.start(t, "email/order-1"), ending{Summary{client.CodeConnectionLost, true}, true}); tries(events) != 1 {
			t.Errorf("there were %d tries", tries(events))
		}
	})
	t.Run("a refusal is not retried", func(t *testing.T) {
		t.Parallel()
		if events := s.finish(t, s.start(t, "refund/order-1"), ending{Summary{"INSUFFICIENT_CREDITS", false}, true}); tries(events) != 1 {
			t.Errorf("there were %d tries", tries(events))
		}
	})
	t.Run("the next try waits as long as the server asks", func(t *testing.T) {
		t.Parallel()
		const asked = 4 * time.Second // Temporal's own first delay is a second
		s.Script("book", clienttest.Status(429, asked))
		began := time.Now()
		run := s.start(t, "book/order-1")
		eventually(t, "the call is sent again", func() bool { return len(s.Requests("book")) > 1 })
		if waited := time.Since(began); waited < asked {
			t.Errorf("the second try came after %v", waited)
		}
		s.finish(t, run, done)
	})
	t.Run("a cancelled workflow learns of the doubt", func(t *testing.T) {
		t.Parallel()
		s.Script("print", clienttest.AfterRunning(clienttest.Hang()))
		run := s.start(t, "print/order-1")
		eventually(t, "the call has run", func() bool { return s.Executions("print") > 0 })
		if err := s.temporal.CancelWorkflow(t.Context(), run.GetID(), ""); err != nil {
			t.Fatal(err)
		}
		s.finish(t, run, ending{Summary{client.CodeCanceled, true}, true})
	})
}

func TestAJournalInMemoryIsRefused(t *testing.T) {
	if _, err := NewActivities(t.Context(), nil, client.Options{}, nil); err == nil || !strings.Contains(err.Error(), "journal") {
		t.Errorf("got %v", err)
	}
}
