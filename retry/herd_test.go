package retry

import (
	"math/rand/v2"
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

// run fails the test if a call fails or is retried early. It returns the
// requests per call, and the time taken as a multiple of the least possible.
func (h herd) run(t *testing.T) (perCall, overLimit float64) {
	server := newBucket(h.rate, h.burst)
	pacers, limit := make([]Pacer, h.pacers), NewLimit(h.inFlight)
	opens := time.Now().Add(h.closedFor)
	var requests atomic.Int64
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
				t.Errorf("a call gave up: %v", l.Err())
			}
		})
	}
	wg.Wait()
	least := float64(h.callers-h.burst) / h.rate
	return float64(requests.Load()) / float64(h.callers), time.Since(opens).Seconds() / least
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
		{"20 pacers", 2.2, 1.25, func(h *herd) { h.pacers = 20 }},
		{"closed for 30 s", 3.2, 1.25, func(h *herd) { h.closedFor = 30 * time.Second }},
		{"in milliseconds", 2.1, 1.25, func(h *herd) {
			h.rate, h.latency, h.wait, h.policy = 50000, ms/20, 0, Policy{InitialWait: ms}
		}},
	} {
		runVirtual(t, tt.name, func(t *testing.T) {
			h := herd{callers: 1000, pacers: 1, rate: 50, burst: 50, latency: 50 * ms, wait: time.Second}
			tt.change(&h)
			if perCall, overLimit := h.run(t); perCall > tt.perCall || overLimit > tt.overLimit {
				t.Errorf("%.3f requests per call in %.3f times the limit, want at most %v and %v",
					perCall, overLimit, tt.perCall, tt.overLimit)
			}
		})
	}
}

// Slowing down cannot prevent refusals that come at random, so it must not last.
func TestRandomThrottlesDoNotCollapseThroughput(t *testing.T) {
	for _, tt := range []struct{ latency, wait time.Duration }{{ms, ms}, {20 * ms, ms}, {50 * ms, time.Second}} {
		t.Run(tt.latency.String()+" and "+tt.wait.String(), func(t *testing.T) {
			finish := func(p *Pacer) (elapsed time.Duration) {
				synctest.Test(t, func(t *testing.T) {
					start := time.Now()
					var wg sync.WaitGroup
					for seed := range uint64(64) {
						wg.Go(func() { workAmidNoise(t, p, rand.New(rand.NewPCG(seed, 0)), tt.latency, tt.wait) })
					}
					wg.Wait()
					elapsed = time.Since(start)
				})
				return elapsed
			}
			wantBetween(t, "time with a pacer", finish(new(Pacer)), 0, 2*finish(nil))
		})
	}
}

// workAmidNoise makes calls of which the server refuses 3%.
func workAmidNoise(t *testing.T, p *Pacer, random *rand.Rand, latency, wait time.Duration) {
	for range 300 {
		l := Loop{Policy: Policy{InitialWait: wait}, Pacer: p}
		for l.Next(t.Context()) {
			time.Sleep(latency/2 + time.Duration(random.Int64N(int64(latency))))
			answer := succeeded
			if random.IntN(100) < 3 {
				answer = Answer{Overloaded, wait}
			}
			l.Record(t.Context(), answer)
		}
	}
}
