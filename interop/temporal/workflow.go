package temporal

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// ActivityOptions returns the options for [Call].
func ActivityOptions() workflow.ActivityOptions {
	return workflow.ActivityOptions{
		// Temporal would otherwise retry for ever. This covers the job and every try.
		ScheduleToCloseTimeout: 12 * time.Hour,
		// This is how soon another worker takes over from one that has died.
		HeartbeatTimeout: 30 * time.Second,
		// A cancelled workflow still learns whether its call may have run.
		WaitForCancellation: true,
	}
}

// Call runs an operation from a workflow. The ID must come from your business, as
// "render/order-1042" does. A run's or an activity's ID changes when a workflow is reset.
func Call(ctx workflow.Context, operation string) (Summary, error) {
	var activities *Activities // Temporal needs only the method's name
	var summary Summary
	err := workflow.ExecuteActivity(ctx, activities.CallTool, operation).Get(ctx, &summary)
	if err != nil {
		return summaryOf(err), err
	}
	return summary, nil
}

func summaryOf(err error) Summary {
	summary := Summary{MayHaveRun: true}
	// A timeout holds the failure of an earlier try, which says nothing of the last.
	if temporal.IsTimeoutError(err) {
		return summary
	}
	if detailed, ok := errors.AsType[interface {
		error
		Details(...any) error
	}](err); ok {
		_ = detailed.Details(&summary) // without them the doubt stands
	}
	return summary
}
