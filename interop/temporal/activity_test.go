package temporal

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// forgetfulRecords keeps no result.
type forgetfulRecords struct{ fileRecords }

func (forgetfulRecords) Save(context.Context, string, *mcp.CallToolResult) error { return nil }

// runAlone runs an operation in Temporal's test environment, which needs no server and skips
// the waits. It returns how many times the activity was started.
func runAlone(t *testing.T, dial func(context.Context) (*mcp.ClientSession, error), attempts int, operation string) (tries int, err error) {
	activities, err := NewActivities(t.Context(), dial, client.Options{
		Name:          "studio",
		Journal:       &idempotency.Journal{Store: new(idempotency.MemoryStore)},
		Retry:         retry.Policy{MaxAttempts: attempts, InitialWait: time.Millisecond},
		DisablePacing: true,
	}, forgetfulRecords{})
	if err != nil {
		t.Fatal(err)
	}
	defer activities.Close()

	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(slog.New(slog.DiscardHandler))
	env := suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
	env.RegisterActivity(activities.CallTool)
	env.SetOnActivityStartedListener(func(*activity.Info, context.Context, converter.EncodedValues) { tries++ })
	env.ExecuteWorkflow(func(ctx workflow.Context) (Summary, error) {
		options := ActivityOptions()
		options.RetryPolicy = &temporal.RetryPolicy{MaximumAttempts: 5}
		return Call(workflow.WithActivityOptions(ctx, options), operation)
	})
	return tries, env.GetWorkflowError()
}

func TestTemporalRetriesOnlyWhatTheClientWould(t *testing.T) {
	seemsBusy := clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "Request failed with status code 429"}}})
	for name, test := range map[string]struct {
		tool     string
		step     clienttest.Step
		isResent bool
	}{
		"a write that only seems refused":       {"email", clienttest.AfterRunning(seemsBusy), false},
		"a keyed write that only seems refused": {"charge", seemsBusy, true},
		"a read that only seems refused":        {"status", seemsBusy, true},
		"a write that was refused":              {"email", clienttest.Fail("rate_limited"), true},
		"a write whose reply was lost":          {"email", clienttest.LoseReply(), false},
		"a keyed write whose reply was lost":    {"charge", clienttest.LoseReply(), true},
	} {
		t.Run(name, func(t *testing.T) {
			for _, attempts := range []int{1, 2} {
				server := clienttest.NewServer(nil)
				defer server.Close()
				server.AddTool(clienttest.Tool{Name: test.tool, TakesKey: test.tool == "charge", ReadOnly: test.tool == "status"})
				server.Script(test.tool, slices.Repeat([]clienttest.Step{test.step}, 2)...)

				tries, err := runAlone(t, server.Dial, attempts, test.tool+"/order-1")
				if wasRetried := tries > 1; wasRetried != test.isResent || (err == nil) != test.isResent || server.Executions(test.tool) != 1 {
					t.Errorf("with %d attempts in each, %d tries ran the tool %d times and ended with %v", attempts, tries, server.Executions(test.tool), err)
				}
			}
		})
	}
}

func TestTemporalWaitsForAServerThatIsDown(t *testing.T) {
	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "email"})
	server.Outage(time.Hour)
	tries, err := runAlone(t, server.Dial, 1, "email/order-1")
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); !ok || failure.NonRetryable() || tries != 5 {
		t.Errorf("%d tries ended with %v", tries, err)
	}
}

func TestAServersWaitNeverShortensTheBackoff(t *testing.T) {
	steady := &temporal.RetryPolicy{InitialInterval: 10 * time.Second, BackoffCoefficient: 1}
	for _, test := range []struct {
		try        activity.Info
		wait, want time.Duration
	}{
		{activity.Info{Attempt: 1}, 4 * time.Second, 4 * time.Second},
		{activity.Info{Attempt: 4}, 4 * time.Second, 0},
		{activity.Info{Attempt: 5000}, time.Second, 0},
		{activity.Info{Attempt: 5000}, 2 * time.Minute, 2 * time.Minute},
		{activity.Info{Attempt: 1, RetryPolicy: steady}, 4 * time.Second, 0},
		{activity.Info{Attempt: 9, RetryPolicy: steady}, 11 * time.Second, 11 * time.Second},
	} {
		if got := nextDelay(test.try, test.wait); got != test.want {
			t.Errorf("after try %d, a wait of %v gives the delay %v; want %v", test.try.Attempt, test.wait, got, test.want)
		}
	}
}
