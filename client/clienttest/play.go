package clienttest

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/pause"
)

var errCutOff = errors.New("clienttest: the call was cut off")

// play takes a call that has reached its tool through the step that it meets.
func (s *Server) play(ctx context.Context, tool Tool, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	step, overHTTP := s.redeem(req.Extra)
	if !overHTTP {
		step = s.arrive(tool.Name, req.Params.Arguments)
	}
	stream := step.stream
	ctx, release := s.untilCrash(ctx)
	defer release()
	progress := reporter{req: req}

	var result *mcp.CallToolResult
	runOnce := func() {
		if result == nil {
			result = s.execute(tool, req.Params.Arguments)
		}
	}
	for ; ; step = *step.next {
		if step.runFirst {
			runOnce()
		}
		if step.next == nil {
			break
		}
		if !progress.spend(ctx, step.interval, step.duration) {
			return nil, errCutOff
		}
	}

	switch {
	case !step.answers():
		runOnce()
		return result, nil
	case step.result != nil:
		return new(*step.result), nil // go-sdk writes to the result
	case step.err != nil:
		return nil, step.err
	case stream != nil:
		stream.muted.Store(true)
		return nil, errCutOff
	case step.http != nil:
		return nil, errors.New("clienttest: this step needs HTTP")
	}
	<-ctx.Done()
	return nil, errors.New("clienttest: the call hung")
}

// A reporter sends the progress of one call.
type reporter struct {
	req     *mcp.CallToolRequest
	reports int
}

// spend lets the duration pass, with a report at the end of each whole interval.
// It returns false if ctx ends first.
func (r *reporter) spend(ctx context.Context, interval, duration time.Duration) bool {
	token := r.req.Params.GetProgressToken()
	wantsReports := token != nil && interval > 0
	for ; wantsReports && duration >= interval; duration -= interval {
		if !pause.For(ctx, interval) {
			return false
		}
		r.reports++
		// A real server works on although its client has left.
		_ = r.req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(r.reports)})
	}
	return pause.For(ctx, duration)
}
