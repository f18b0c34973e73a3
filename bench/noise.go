package main

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// measureNoise shows the price of pacing where it cannot help: on a server that
// throttles at random, however few calls it gets.
func measureNoise(r *report) {
	const runs = 5
	ours, theirs := withMCPRetry(0), withFailsafe(5)
	r.table("Random throttles, successes per second", "share refused", ours.name, theirs.name)
	for _, percent := range []int{1, 3, 10} {
		var a, b []float64
		for range runs {
			a, b = append(a, noisyThroughput(r.T, ours, percent)), append(b, noisyThroughput(r.T, theirs, percent))
		}
		r.rowf("%d%% | %.0f | %.0f", percent, median(a), median(b))
	}
}

// noisyThroughput returns the successes per virtual second of 64 busy workers.
func noisyThroughput(t *testing.T, s strategy, percentRefused int) float64 {
	const workers, span, latency = 64, time.Minute, 50 * time.Millisecond
	var succeeded atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		call := s.wrap(stubSession(func(*mcp.CallToolParams) *mcp.CallToolResult {
			time.Sleep(latency/2 + rand.N(latency))
			if rand.N(100) < percentRefused {
				return rateLimited(time.Second)
			}
			return success()
		}))
		end := time.Now().Add(span)
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() {
				for time.Now().Before(end) {
					if call(t.Context(), &mcp.CallToolParams{Name: toolName}) && time.Now().Before(end) {
						succeeded.Add(1)
					}
				}
			})
		}
		wg.Wait()
	})
	return float64(succeeded.Load()) / span.Seconds()
}
