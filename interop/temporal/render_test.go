package temporal

import "go.temporal.io/sdk/workflow"

// Render is the workflow that the manual shows.
func Render(ctx workflow.Context, order string) error {
	ctx = workflow.WithActivityOptions(ctx, ActivityOptions())
	summary, err := Call(ctx, "render/"+order)
	if err != nil && summary.MayHaveRun {
		workflow.GetLogger(ctx).Error("someone must look for this render", "order", order, "code", summary.Code)
	}
	return err
}
