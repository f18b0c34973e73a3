package main

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func measureOutage(r *report) {
	r.table("Total outage", "strategy", "requests per call")
	for i, s := range []strategy{withMCPRetry(0), withBackoff(), withFailsafe(5), withRetryGo()} {
		perCall := outageCost(r.T, s)
		r.rowf("%s | %.2f", s.name, perCall)
		if i == 0 {
			r.atMost("outage: requests per call", perCall, 1.02)
		}
	}
}

// outageCost returns the requests per call that a server gets when it fails
// 10,000 calls, which start 10 ms apart in virtual time.
func outageCost(t *testing.T, s strategy) float64 {
	const calls = 10000
	var requests atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		call := s.wrap(stubSession(func(*mcp.CallToolParams) *mcp.CallToolResult {
			requests.Add(1)
			time.Sleep(50 * time.Millisecond)
			return unavailable()
		}))
		var wg sync.WaitGroup
		for range calls {
			wg.Go(func() { call(t.Context(), &mcp.CallToolParams{Name: toolName}) })
			time.Sleep(10 * time.Millisecond)
		}
		wg.Wait()
	})
	return float64(requests.Load()) / calls
}
