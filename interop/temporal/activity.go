package temporal

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

// Records is your own database, which holds what must stay out of Temporal's history.
type Records interface {
	// Call returns the operation's tool call, which must be the same every time.
	Call(ctx context.Context, operation string) (*mcp.CallToolParams, error)
	// Save stores the operation's result. It may be called more than once.
	Save(ctx context.Context, operation string, result *mcp.CallToolResult) error
}

// A Summary is all that the history learns of a call. It is the activity's result, and
// the details of its errors.
type Summary struct {
	Code       string
	MayHaveRun bool
}

// codeRecordsFailed is the code of an activity that could not use its Records.
const codeRecordsFailed = "records_failed"

// Activities is what a worker registers. Get one from [NewActivities].
type Activities struct {
	tools   *client.Client
	records Records
}

// NewActivities returns the activities that call one server. Every worker must be given
// the same store for its journal, since nothing else stops a second charge.
func NewActivities(ctx context.Context, dial func(context.Context) (*mcp.ClientSession, error), opts client.Options, records Records) (*Activities, error) {
	if opts.Journal == nil || opts.Journal.Store == nil {
		return nil, errors.New("the journal needs a store that outlives the worker")
	}
	opts.Lazy = true // a worker starts although the server is down
	tools, err := client.Connect(ctx, dial, &opts)
	if err != nil {
		return nil, err
	}
	return &Activities{tools, records}, nil
}

// Close closes the session. Call it once the worker has stopped.
func (a *Activities) Close() error { return a.tools.Close() }

// CallTool makes an operation's call, waits for any job that it starts, and saves the result.
func (a *Activities) CallTool(ctx context.Context, operation string) (Summary, error) {
	defer heartbeat(ctx)()

	params, err := a.records.Call(ctx, operation)
	if err != nil {
		return Summary{}, recordsFailed(ctx, err)
	}
	outcome := a.tools.DoAndWait(client.WithOperation(ctx, operation), params, nil)
	if outcome.Class != classify.Success {
		return Summary{}, failureOf(ctx, outcome)
	}
	// An earlier try has had the result, and the journal keeps none.
	if outcome.Code != client.CodeAlreadyDone {
		if err := a.records.Save(ctx, operation, outcome.Result); err != nil {
			return Summary{}, recordsFailed(ctx, err)
		}
	}
	return Summary{Code: outcome.Code, MayHaveRun: true}, nil
}

// failureOf tells Temporal whether to try again, and when. The error has no cause,
// because the history would get its text.
func failureOf(ctx context.Context, outcome client.Outcome) error {
	summary := Summary{Code: outcome.Code, MayHaveRun: outcome.Unknown}
	if temporal.IsCanceledError(context.Cause(ctx)) {
		return temporal.NewCanceledError(summary)
	}
	return temporal.NewApplicationErrorWithOptions(outcome.String(), outcome.Class.String(), temporal.ApplicationErrorOptions{
		NonRetryable:   !mayRetry(outcome),
		NextRetryDelay: nextDelay(activity.GetInfo(ctx), outcome.Wait),
		Details:        []any{summary},
	})
}

// mayRetry reports whether the client itself would have gone on, given more time or attempts.
// The class alone does not say so. A write with no key is retry-same-call when a message only
// reads like a throttle, but it may have done part of its work, and so is not sent again.
func mayRetry(outcome client.Outcome) bool {
	switch {
	case outcome.GaveUp != nil:
		// The attempts ran out, or this worker is stopping. The journal tells the next try
		// whether it may send the call.
		return true
	case outcome.Class == classify.RetrySameCall:
		// Without a send there is nothing to repeat, and a job is only waited for again.
		return outcome.Attempts == 0 || !outcome.Job().IsZero()
	default:
		// Nothing is sent while the journal is out of reach.
		return outcome.Code == client.CodeJournalFailed
	}
}

// nextDelay returns the server's wait if that is longer than Temporal's backoff, and otherwise
// zero. A delay replaces the backoff, so a short one would keep the tries from ever slowing down.
func nextDelay(try activity.Info, wait time.Duration) time.Duration {
	// A field that is zero takes Temporal's default.
	policy := cmp.Or(try.RetryPolicy, new(temporal.RetryPolicy))
	first := cmp.Or(policy.InitialInterval, time.Second)
	longest := cmp.Or(policy.MaximumInterval, 100*first)
	backoff := first.Seconds() * math.Pow(cmp.Or(policy.BackoffCoefficient, 2), float64(try.Attempt-1))
	if wait.Seconds() <= min(backoff, longest.Seconds()) {
		return 0
	}
	return wait
}

// recordsFailed leaves a database's error, which can quote a row, in the worker's log.
func recordsFailed(ctx context.Context, err error) error {
	activity.GetLogger(ctx).Error("the records failed", "error", err)
	// An earlier try may have made the call.
	return temporal.NewApplicationError("the records failed", codeRecordsFailed, Summary{Code: codeRecordsFailed, MayHaveRun: true})
}

// heartbeat tells Temporal that the worker is alive, until stop is called. It goes by the
// clock, because a call or the pause between two polls can outlast the heartbeat's timeout.
func heartbeat(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		// Without a timeout there are no ticks.
		ticks := time.Tick(activity.GetInfo(ctx).HeartbeatTimeout / 4)
		for {
			select {
			case <-ticks:
				activity.RecordHeartbeat(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}
