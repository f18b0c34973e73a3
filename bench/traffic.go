package main

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A traffic is a steady load on a limited server, whose answers take about 50 ms.
type traffic struct {
	name     string
	limiter  func() limiter
	span     time.Duration
	workers  int // each calls again as soon as it has an answer
	arrivals int // per second, at random
	busyJobs int // further workers, whose calls are always refused and are not measured
}

type trafficResult struct {
	perSecond float64 // successes
	failed    float64 // percent
	typical   float64 // the median of the seconds to a success
	slow      float64 // the 99th percentile of the seconds to a success
	perCall   float64 // requests
}

func measureTraffic(r *report) {
	const runs = 5
	r.table("Steady traffic, mcpretry / plain loop, median of 5 runs",
		"server and load", "successes a second", "failed, %", "p50 seconds", "p99 seconds", "requests per call")
	var lost, slowest float64
	for _, tr := range []traffic{
		{name: "10% refused at random, 64 workers", limiter: atRandom(0.1), workers: 64, span: time.Minute},
		{name: "20% refused at random, 50 arrivals a second", limiter: atRandom(0.2), arrivals: 50, span: time.Minute},
		{name: "4 jobs always refused, 8 healthy workers", limiter: atRandom(0), workers: 8, busyJobs: 4, span: time.Minute},
		{name: "50 a second, 200 workers", limiter: tokenBucket(50), workers: 200, span: time.Minute},
		{name: "50% refused at random, 8 workers", limiter: atRandom(0.5), workers: 8, span: 5 * time.Minute},
		{name: "80% refused at random, 64 workers", limiter: atRandom(0.8), workers: 64, span: 5 * time.Minute},
		{name: "50 a second, 100 arrivals a second", limiter: tokenBucket(50), arrivals: 100, span: 5 * time.Minute},
		{name: "20 in each second, 24 workers", limiter: fixedWindows(20, time.Second), workers: 24, span: 5 * time.Minute},
		{name: "600 in any minute, 11 arrivals a second", limiter: slidingWindow(600, time.Minute), arrivals: 11, span: 10 * time.Minute},
	} {
		ours, plain := tr.medianOfRuns(r.T, withMCPRetry(0), runs), tr.medianOfRuns(r.T, withPlainLoop(5), runs)
		r.rowf("%s | %.1f / %.1f | %.1f / %.1f | %.1f / %.1f | %.1f / %.1f | %.2f / %.2f", tr.name,
			ours.perSecond, plain.perSecond, ours.failed, plain.failed,
			ours.typical, plain.typical, ours.slow, plain.slow, ours.perCall, plain.perCall)
		lost, slowest = max(lost, 1-ours.perSecond/plain.perSecond), max(slowest, ours.slow)
	}
	r.atMost("traffic: share of the plain loop's successes that is lost", lost, 0.1)
	r.atMost("traffic: p99 seconds", slowest, 30)
}

func (tr traffic) medianOfRuns(t *testing.T, s strategy, runs int) trafficResult {
	var perSecond, failed, typical, slow, perCall []float64
	for range runs {
		synctest.Test(t, func(t *testing.T) {
			got := tr.run(t, s)
			perSecond, failed = append(perSecond, got.perSecond), append(failed, got.failed)
			typical = append(typical, got.typical)
			slow, perCall = append(slow, got.slow), append(perCall, got.perCall)
		})
	}
	return trafficResult{median(perSecond), median(failed), median(typical), median(slow), median(perCall)}
}

func (tr traffic) run(t *testing.T, s strategy) trafficResult {
	var (
		mu                      sync.Mutex
		took                    []float64
		requests, calls, inSpan float64
	)
	start, admit := time.Now(), tr.limiter()
	running := func() bool { return time.Since(start) < tr.span }
	call := s.wrap(stubSession(func(params *mcp.CallToolParams) *mcp.CallToolResult {
		ok, wait := false, time.Second
		if params.Arguments == nil {
			mu.Lock()
			requests++
			ok, wait = admit(time.Since(start))
			mu.Unlock()
		}
		time.Sleep(40*time.Millisecond + rand.N(20*time.Millisecond))
		if ok {
			return success()
		}
		return rateLimited(wait)
	}))
	measured := func() {
		began := time.Now()
		ok := call(t.Context(), &mcp.CallToolParams{Name: toolName})
		mu.Lock()
		defer mu.Unlock()
		calls++
		if ok {
			took = append(took, time.Since(began).Seconds())
		}
		if ok && running() {
			inSpan++
		}
	}

	var wg sync.WaitGroup
	repeat := func(workers int, f func()) {
		for range workers {
			wg.Go(func() {
				for running() {
					f()
				}
			})
		}
	}
	repeat(tr.workers, measured)
	repeat(tr.busyJobs, func() {
		call(t.Context(), &mcp.CallToolParams{Name: toolName, Arguments: map[string]any{"job": "busy"}})
	})
	for tr.arrivals > 0 && running() {
		wg.Go(measured)
		time.Sleep(time.Duration(rand.ExpFloat64() * float64(time.Second) / float64(tr.arrivals)))
	}
	wg.Wait()

	slices.Sort(took)
	return trafficResult{
		perSecond: inSpan / tr.span.Seconds(),
		failed:    100 * (1 - float64(len(took))/calls),
		typical:   took[len(took)/2],
		slow:      took[len(took)*99/100],
		perCall:   requests / calls,
	}
}
