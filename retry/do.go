package retry

import (
	"context"
	"fmt"
)

// Do calls attempt until its answer is final or the policy is exhausted.
//
// It returns nil after [Succeeded], and the attempt's own error after [Failed].
// If it gives up, the error wraps both the reason (see [Loop.Err]) and the last
// attempt's error.
func Do(ctx context.Context, policy Policy, attempt func(context.Context) (Answer, error)) error {
	var last error
	loop := Loop{Policy: policy}
	for loop.Next(ctx) {
		var answer Answer
		answer, last = attempt(ctx)
		if answer.Kind == Succeeded {
			return nil
		}
		loop.Record(ctx, answer)
	}

	switch reason := loop.Err(); {
	case reason == nil:
		return last
	case last == nil:
		return reason
	default:
		return fmt.Errorf("%w: %w", reason, last)
	}
}
