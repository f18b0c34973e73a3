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
	const calls, apart = 10000, 10 * time.Millisecond
	r.table("Total outage, requests per call", "strategy",
		"faults, at once", "faults, 100 a second", "throttles, at once", "throttles, 100 a second")
	for i, s := range []strategy{withMCPRetry(0), withPlainLoop(5)} {
		cost := func(apart time.Duration, answer *mcp.CallToolResult) float64 {
			return outage{calls, apart, time.Hour, answer}.cost(r.T, s)
		}
		a, b := cost(0, unavailable()), cost(apart, unavailable())
		c, d := cost(0, rateLimited(time.Second)), cost(apart, rateLimited(time.Second))
		r.rowf("%s | %.2f | %.2f | %.2f | %.2f", s.name, a, b, c, d)
		if i == 0 {
			r.atMost("outage: requests per call", max(a, b, c, d), 1.02)
		}
	}

	quota := outage{3000, 20 * time.Millisecond, time.Minute, rateLimited(time.Minute)}
	ours, plain := quota.cost(r.T, withMCPRetry(0)), quota.cost(r.T, withPlainLoop(5))
	r.table("A quota spent for 60 s, 50 arrivals a second", "strategy", "calls that reach the server meanwhile")
	r.rowf("mcpretry | %.1f%%", 100*ours)
	r.rowf("plain loop | %.1f%%", 100*plain)
	r.atMost("spent quota: share of calls that reach the server", ours, 0.05)
}

// An outage is a time in which the server fails every call.
type outage struct {
	calls  int
	apart  time.Duration // between their arrivals
	length time.Duration
	answer *mcp.CallToolResult
}

// cost returns the requests per call that the server gets during the outage.
func (o outage) cost(t *testing.T, s strategy) float64 {
	var requests atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		call := s.wrap(stubSession(func(*mcp.CallToolParams) *mcp.CallToolResult {
			defer time.Sleep(50 * time.Millisecond)
			if time.Since(start) >= o.length {
				return success()
			}
			requests.Add(1)
			return o.answer
		}))
		var wg sync.WaitGroup
		for range o.calls {
			wg.Go(func() { call(t.Context(), &mcp.CallToolParams{Name: toolName}) })
			time.Sleep(o.apart)
		}
		wg.Wait()
	})
	return float64(requests.Load()) / float64(o.calls)
}
