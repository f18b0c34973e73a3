package main

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"
)

// A herd is a crowd of callers who each make one call, all at once, to a server
// behind a token bucket.
type herd struct {
	callers int
	clients int // the callers are dealt among this many independent clients
	rate    int // calls admitted per second
	burst   int
	latency time.Duration // of every answer
	wait    time.Duration // that a refusal asks for
	// windowed makes the server admit rate calls in each whole second instead.
	windowed bool
	noise    float64 // the share of calls that are refused at random, besides
}

func standardHerd() herd {
	return herd{callers: 1000, clients: 1, rate: 50, burst: 50, latency: 50 * time.Millisecond, wait: time.Second}
}

// limit is the least time in which the server can admit the herd.
func (h herd) limit() time.Duration {
	return time.Duration(h.callers-h.burst) * time.Second / time.Duration(h.rate)
}

// admission returns the server's rate limiter, which is not safe for concurrent use.
func (h herd) admission() func() bool {
	if !h.windowed {
		return rate.NewLimiter(rate.Limit(h.rate), h.burst).Allow
	}
	used := map[int64]int{}
	return func() bool {
		second := time.Now().Unix()
		used[second]++
		return used[second] <= h.rate
	}
}

type herdResult struct {
	requests  []time.Duration // when each arrived
	early     int             // retries that came before the server's wait was over
	failed    int
	elapsed   time.Duration
	overLimit float64 // elapsed as a multiple of the herd's limit
}

// run plays the herd out in virtual time.
func (h herd) run(t *testing.T, s strategy) herdResult {
	var result herdResult
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		start := time.Now()
		admit := h.admission()
		notBefore := make([]time.Time, h.callers)
		server := stubSession(func(params *mcp.CallToolParams) *mcp.CallToolResult {
			caller := params.Arguments.(map[string]any)["caller"].(int)
			mu.Lock()
			result.requests = append(result.requests, time.Since(start))
			if time.Now().Before(notBefore[caller]) {
				result.early++
			}
			admitted := rand.Float64() >= h.noise && admit()
			mu.Unlock()

			time.Sleep(h.latency)
			if admitted {
				return success()
			}
			notBefore[caller] = time.Now().Add(h.wait)
			return rateLimited(h.wait)
		})

		clients := make([]callFunc, h.clients)
		for i := range clients {
			clients[i] = s.wrap(server)
		}
		var wg sync.WaitGroup
		for caller := range h.callers {
			wg.Go(func() {
				time.Sleep(rand.N(time.Microsecond)) // in life no two calls start together
				params := &mcp.CallToolParams{Name: toolName, Arguments: map[string]any{"caller": caller}}
				if !clients[caller%h.clients](t.Context(), params) {
					mu.Lock()
					result.failed++
					mu.Unlock()
				}
			})
		}
		wg.Wait()
		result.elapsed = time.Since(start)
	})
	result.overLimit = result.elapsed.Seconds() / h.limit().Seconds()
	return result
}

func measureHerd(r *report, plotFile string) {
	h := standardHerd()
	r.table("Herd", "strategy", "requests", "failed", "early retries", "seconds")
	run := func(s strategy) series {
		got := h.run(r.T, s)
		r.rowf("%s | %d | %d | %d | %.1f", s.name, len(got.requests), got.failed, got.early, got.elapsed.Seconds())
		return series{s.name, got}
	}
	ours, capped := run(withMCPRetry(0)), run(withMCPRetry(64))
	plain, uncapped := run(withPlainLoop(5)), run(withPlainLoop(-1))
	failsafe := run(withFailsafe(5))
	run(withBackoff())
	run(withRetryGo())

	r.atMost("herd: failed calls", float64(ours.failed+capped.failed), 0)
	r.atMost("herd: early retries", float64(ours.early+capped.early), 0)
	r.atMost("herd: time / limit", max(ours.overLimit, capped.overLimit), 1.1)
	r.atMost("herd: requests", float64(len(ours.requests)), 2100)
	r.atMost("herd: requests with MaxInFlight 64", float64(len(capped.requests)), 1250)

	if plotFile != "" {
		if err := plotHerd(plotFile, h, uncapped, plain, failsafe, ours, capped); err != nil {
			r.Fatal(err)
		}
	}
}
