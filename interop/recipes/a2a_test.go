package recipes

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// A salesAgent fails one task with each of its errors, and completes the rest.
type salesAgent struct {
	errors []object
	// inStatus puts an error in the status message rather than in an artifact.
	inStatus bool
	// loseReply drops the connection after the next task has run.
	loseReply atomic.Bool

	mu   sync.Mutex
	keys []any
}

func (a *salesAgent) execute(_ context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	request, _ := task.Message.Parts[0].Data().(object)
	input, _ := request["input"].(object)
	a.mu.Lock()
	turn := len(a.keys)
	a.keys = append(a.keys, input[idempotency.KeyArgument])
	a.mu.Unlock()

	state, part := a2a.TaskStateCompleted, a2a.NewDataPart(object{"media_buy_id": "buy-1"})
	if turn < len(a.errors) {
		state, part = a2a.TaskStateFailed, a2a.NewDataPart(object{"adcp_error": a.errors[turn]})
	}
	events := []a2a.Event{a2a.NewSubmittedTask(task, task.Message)}
	if a.inStatus {
		events = append(events, a2a.NewStatusUpdateEvent(task, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, task, part)))
	} else {
		events = append(events, a2a.NewArtifactEvent(task, part), a2a.NewStatusUpdateEvent(task, state, nil))
	}
	return func(yield func(a2a.Event, error) bool) {
		for _, event := range events {
			if !yield(event, nil) {
				return
			}
		}
	}
}

func (a *salesAgent) serve(t *testing.T) *a2aclient.Client {
	handler := a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(a.execute)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.loseReply.Swap(false) {
			handler.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	agent, err := a2aclient.NewFromEndpoints(t.Context(), []*a2a.AgentInterface{a2a.NewAgentInterface(server.URL, a2a.TransportProtocolJSONRPC)})
	if err != nil {
		t.Fatal(err)
	}
	return agent
}

func TestCallSkill(t *testing.T) {
	t.Parallel()
	failure := func(code, recovery string) object {
		return object{"code": code, "recovery": recovery, "message": "password=" + fakePassword}
	}
	transient := failure("SERVICE_UNAVAILABLE", "transient")
	longWait := object{"code": "RATE_LIMITED", "recovery": "transient", "retry_after": 3600}
	forgetful := new(salesAgent)
	forgetful.loseReply.Store(true)

	for _, test := range []struct {
		name     string
		agent    *salesAgent
		attempts int
		verdict  string // empty for a success
		gaveUp   error
	}{
		{"transient error in an artifact", &salesAgent{errors: []object{transient, transient}}, 3, "", nil},
		{"transient error in the status", &salesAgent{errors: []object{transient}, inStatus: true}, 2, "", nil},
		{"lost reply", forgetful, 2, "", nil},
		{"correctable error", &salesAgent{errors: []object{failure("BUDGET_TOO_LOW", "correctable")}}, 1, "fix-and-retry BUDGET_TOO_LOW", nil},
		{"terminal error", &salesAgent{errors: []object{failure("ACCOUNT_SUSPENDED", "terminal")}}, 1, "stop ACCOUNT_SUSPENDED", nil},
		{"outage", &salesAgent{errors: slices.Repeat([]object{transient}, 9)}, 3, "retry-same-call SERVICE_UNAVAILABLE", retry.ErrAttempts},
		{"wait past the deadline", &salesAgent{errors: []object{longWait}}, 1, "retry-same-call RATE_LIMITED", retry.ErrDeadline},
	} {
		t.Run(test.name, func(t *testing.T) {
			policy := retry.Policy{MaxAttempts: 3, InitialWait: time.Millisecond}
			key := idempotency.NewKey()
			task, err := CallSkill(t.Context(), test.agent.serve(t), policy, "create_media_buy", key, object{"budget": 1000})

			switch {
			case test.verdict == "":
				if err != nil || task.Status.State != a2a.TaskStateCompleted {
					t.Errorf("got %+v, %v; want a completed task", task, err)
				}
			case err == nil || !strings.Contains(err.Error(), test.verdict) || test.gaveUp != nil && !errors.Is(err, test.gaveUp):
				t.Errorf("got the error %v, want %q after giving up with %v", err, test.verdict, test.gaveUp)
			case strings.Contains(err.Error(), fakePassword):
				t.Errorf("the agent's text is in the error: %v", err)
			}
			test.agent.mu.Lock()
			defer test.agent.mu.Unlock()
			if want := slices.Repeat([]any{key}, test.attempts); !slices.Equal(test.agent.keys, want) {
				t.Errorf("the agent got the keys %q, want %q", test.agent.keys, want)
			}
		})
	}
}
