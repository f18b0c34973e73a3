package retry

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

func newBucket(perSecond float64, burst int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), burst)
}

// A herd is a crowd of callers who each make one call, all at once, to a server
// behind a token bucket.
type herd struct {
	callers, pacers, inFlight int
	rate                      float64
	burst                     int
	latency, wait             time.Duration
	closedFor                 time.Duration // the server first refuses everything for this long
	policy                    Policy
}

func standardHerd() herd {
	return herd{callers: 1000, pacers: 1, rate: 50, burst: 50, latency: 50 * ms, wait: time.Second}
}

type herdResult struct {
	perCall   float64 // requests
	overLimit float64 // the time taken, as a multiple of the least possible
	failed    int64
}

func (r herdResult) within(perCall, overLimit float64) bool {
	return r.failed == 0 && r.perCall <= perCall && r.overLimit <= overLimit
}

// run plays the herd out, and fails the test if any call is retried early.
func (h herd) run(t *testing.T) herdResult {
	server := newBucket(h.rate, h.burst)
	pacers, limit := make([]Pacer, h.pacers), NewLimit(h.inFlight)
	opens := time.Now().Add(h.closedFor)
	var requests, failed atomic.Int64
	var wg sync.WaitGroup
	for i := range h.callers {
		wg.Go(func() {
			time.Sleep(time.Duration(i)) // fixes the order of arrival
			var notBefore time.Time
			l := Loop{Policy: h.policy, Pacer: &pacers[i%h.pacers], Limit: limit}
			for l.Next(t.Context()) {
				requests.Add(1)
				if time.Now().Before(notBefore) {
					t.Error("a retry came before the server's wait was over")
				}
				answer := throttled(h.wait)
				if !time.Now().Before(opens) && server.Allow() {
					answer = succeeded
				}
				time.Sleep(h.latency)
				notBefore = time.Now().Add(h.wait)
				l.Record(t.Context(), answer)
			}
			if l.Err() != nil {
				failed.Add(1)
			}
		})
	}
	wg.Wait()
	least := float64(h.callers-h.burst) / h.rate
	return herdResult{float64(requests.Load()) / float64(h.callers), time.Since(opens).Seconds() / least, failed.Load()}
}

func TestHerd(t *testing.T) {
	for _, tt := range []struct {
		name               string
		perCall, overLimit float64
		change             func(*herd)
	}{
		{"standard", 2.1, 1.1, func(*herd) {}},
		{"64 in flight", 1.1, 1.1, func(h *herd) { h.inFlight = 64 }},
		{"64 in flight and slow", 1.15, 1.25, func(h *herd) { h.inFlight, h.latency = 64, time.Second }},
		{"one call in 5 s", 2.6, 1.25, func(h *herd) { h.callers, h.rate, h.burst, h.wait = 16, 0.2, 2, 5*time.Second }},
		{"rate 10", 2.1, 1.25, func(h *herd) { h.rate, h.burst = 10, 10 }},
		{"rate 100", 2.1, 1.25, func(h *herd) { h.rate = 100 }},
		{"rate 200", 2.1, 1.25, func(h *herd) { h.rate, h.burst = 200, 200 }},
		{"burst 5", 2.1, 1.25, func(h *herd) { h.burst = 5 }},
		{"burst 200", 2.1, 1.25, func(h *herd) { h.burst = 200 }},
		{"latency 0", 2.1, 1.25, func(h *herd) { h.latency = 0 }},
		{"latency 500 ms", 2.1, 1.25, func(h *herd) { h.latency = 500 * ms }},
		{"no wait", 2.1, 1.25, func(h *herd) { h.wait = 0 }},
		{"wait 5 s", 2.1, 1.25, func(h *herd) { h.wait = 5 * time.Second }},
		{"ten times the size", 2.1, 1.25, func(h *herd) { h.callers, h.rate, h.burst = 10000, 500, 500 }},
		{"closed for 30 s", 3.2, 1.25, func(h *herd) { h.closedFor = 30 * time.Second }},
		{"in milliseconds", 2.1, 1.25, func(h *herd) {
			h.rate, h.latency, h.wait, h.policy = 50000, ms/20, 0, Policy{InitialWait: ms}
		}},
	} {
		runVirtual(t, tt.name, func(t *testing.T) {
			h := standardHerd()
			tt.change(&h)
			if got := h.run(t); !got.within(tt.perCall, tt.overLimit) {
				t.Errorf("got %+v, want no failure and at most %v and %v", got, tt.perCall, tt.overLimit)
			}
		})
	}
}

// Which of the rivals is refused is a matter of chance, and so a few runs in a
// hundred miss the mark. The jitter cannot be seeded, hence the vote.
func TestHerdOfIndependentPacers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := standardHerd()
		h.pacers = 20
		var missed []herdResult
		for range 9 {
			if got := h.run(t); !got.within(2.15, 1.25) {
				missed = append(missed, got)
			}
		}
		if len(missed) > 4 {
			t.Errorf("most of 9 runs missed: %+v", missed)
		}
	})
}
