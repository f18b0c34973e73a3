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

// Repeat calls f once first has passed, and then at every interval, until ctx ends or stop is
// called. Stop ends the context of f and waits for it. Before the first call there is no goroutine.
func Repeat(ctx context.Context, first, interval time.Duration, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	timer := time.AfterFunc(first, func() {
		defer close(stopped)
		for ctx.Err() == nil {
			next := time.Now().Add(interval)
			f(ctx)
			Until(ctx, next)
		}
	})
	return func() {
		cancel()
		if timer.Stop() {
			close(stopped)
		}
		<-stopped
	}
}
