// Package pause sleeps in a way that a context can end.
package pause

import (
	"context"
	"time"
)

// For reports whether d passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Until reports whether the time came before ctx ended.
func Until(ctx context.Context, at time.Time) bool { return For(ctx, time.Until(at)) }
