package retry

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

// A limiter decides, at a time since the start, whether a server admits a call.
// If not, it gives the wait to ask for.
type limiter func(now time.Duration) (ok bool, wait time.Duration)

func bucket(perSecond float64, burst int, wait time.Duration) limiter {
	tokens := rate.NewLimiter(rate.Limit(perSecond), burst)
	return func(now time.Duration) (bool, time.Duration) {
		return tokens.AllowN(time.Unix(0, int64(now)), 1), wait
	}
}

func windows(calls int, length time.Duration) limiter {
	used := map[time.Duration]int{}
	return func(now time.Duration) (bool, time.Duration) {
		used[now/length]++
		return used[now/length] <= calls, length - now.Truncate(time.Second)%length
	}
}

func closedUntil(opens, wait time.Duration, then limiter) limiter {
	return func(now time.Duration) (bool, time.Duration) {
		if now < opens {
			return false, wait
		}
		return then(now)
	}
}

func refusing(share float64, wait time.Duration) limiter {
	random := rand.New(rand.NewPCG(1, 2))
	return func(time.Duration) (bool, time.Duration) { return random.Float64() >= share, wait }
}

// A herd is a crowd of callers who each make one call to a limited server.
type herd struct {
	callers int
	apart   time.Duration // between their arrivals
	admit   limiter
	latency time.Duration // 50 ms if zero
	work    time.Duration // that a success takes besides
	timeout time.Duration // of each call's context, if any
	kind    Kind          // of a refusal; Throttled if zero

	pacers, lanes int // among which the callers are dealt; one if zero
	inFlight      int
	policy        Policy
}

type herdResult struct {
	perCall float64 // requests
	failed  int
	cutOff  int             // attempts that outlasted their context
	took    []time.Duration // by each call, in rising order
	paced   int             // calls that ended with ErrPaced
	elapsed time.Duration
}

// run plays the herd out, and fails the test if any call is retried early.
func (h herd) run(t *testing.T) (got herdResult) {
	t.Helper()
	if h.latency == 0 {
		h.latency = 50 * ms
	}
	synctest.Test(t, func(t *testing.T) {
		pacers, limit := make([]Pacer, max(h.pacers, 1)), NewLimit(h.inFlight)
		start := time.Now()
		var mu sync.Mutex
		var wg sync.WaitGroup
		for i := range h.callers {
			wg.Go(func() {
				time.Sleep(time.Duration(i) * max(h.apart, 1))
				ctx, cancel := context.WithTimeout(t.Context(), durationOr(h.timeout, forever))
				defer cancel()
				began := time.Now()
				var notBefore time.Time
				l := Loop{Policy: h.policy, Pacer: &pacers[i%len(pacers)], Lane: strconv.Itoa(i % max(h.lanes, 1)), Limit: limit}
				for l.Next(ctx) {
					if time.Now().Before(notBefore) {
						t.Error("a retry came before the server's wait was over")
					}
					mu.Lock()
					got.perCall += 1 / float64(h.callers)
					ok, wait := h.admit(time.Since(start))
					mu.Unlock()
					time.Sleep(h.latency)
					notBefore = time.Now().Add(wait)
					answer := Answer{max(h.kind, Throttled), wait}
					if ok {
						time.Sleep(h.work)
						answer = succeeded
					}
					l.Record(ctx, answer)
				}

				mu.Lock()
				defer mu.Unlock()
				got.took = append(got.took, time.Since(began))
				if l.Err() != nil {
					got.failed++
				}
				if errors.Is(l.Err(), ErrPaced) {
					got.paced++
				}
				if ctx.Err() != nil {
					got.cutOff++
				}
			})
		}
		wg.Wait()
		got.elapsed = time.Since(start)
	})
	slices.Sort(got.took)
	return got
}

func TestHerd(t *testing.T) {
	const s = time.Second
	for _, tt := range []struct {
		name    string
		herd    func() herd
		perCall float64
		within  time.Duration
	}{
		{"standard", func() herd { return herd{callers: 1000, admit: bucket(50, 50, s)} }, 2.05, 20 * s},
		{"64 in flight", func() herd { return herd{callers: 1000, admit: bucket(50, 50, s), inFlight: 64} }, 1.25, 21 * s},
		{"429 on ten tools", func() herd {
			return herd{callers: 1000, admit: bucket(50, 50, s), kind: Overloaded, lanes: 10}
		}, 2.05, 20 * s},
		{"a low rate", func() herd { return herd{callers: 400, admit: bucket(5, 5, s)} }, 2.15, 90 * s},
		{"a dozen calls", func() herd { return herd{callers: 12, admit: bucket(1, 1, s)} }, 3.5, 25 * s},
		{"a small burst", func() herd { return herd{callers: 500, admit: bucket(50, 5, s)} }, 2.1, 13 * s},
		{"slow answers", func() herd { return herd{callers: 1000, admit: bucket(50, 50, s), latency: s} }, 2.15, 24 * s},
		{"very slow answers", func() herd { return herd{callers: 150, admit: bucket(50, 50, s), latency: 10 * s} }, 1.7, 24 * s},
		{"no wait given", func() herd { return herd{callers: 500, admit: bucket(50, 50, 0)} }, 2.1, 11 * s},
		{"a long wait", func() herd { return herd{callers: 1000, admit: bucket(50, 50, 5*s)} }, 2.1, 24 * s},
		{"short windows", func() herd { return herd{callers: 1000, admit: windows(50, s)} }, 2.1, 22 * s},
		{"long windows", func() herd { return herd{callers: 1200, admit: windows(300, 10*s)} }, 2.5, 38 * s},
		{"very long windows", func() herd { return herd{callers: 400, admit: windows(100, 30*s)} }, 2.5, 110 * s},
		{"closed at first", func() herd {
			return herd{callers: 1000, admit: closedUntil(8*s, s, bucket(50, 50, s))}
		}, 2.15, 33 * s},
		{"closed for longer", func() herd {
			return herd{callers: 1000, admit: closedUntil(11*s, s, bucket(200, 200, s))}
		}, 2.2, 24 * s},
		{"closed for a minute", func() herd {
			return herd{callers: 1000, admit: closedUntil(60*s, 60*s, refusing(0, 0))}
		}, 2.01, 73 * s},
		{"closed midway", func() herd {
			open := bucket(20, 20, s)
			return herd{callers: 1000, admit: func(now time.Duration) (bool, time.Duration) {
				if 14*s < now && now < 18*s {
					return false, s
				}
				return open(now)
			}}
		}, 2.15, 60 * s},
		{"slow work", func() herd { return herd{callers: 600, admit: bucket(200, 200, s), work: s / 2} }, 2, 4500 * ms},
		{"a limit that rises", func() herd {
			slow, fast := bucket(10, 10, s), bucket(200, 200, s)
			return herd{callers: 1000, admit: func(now time.Duration) (bool, time.Duration) {
				if now < 5*s {
					return slow(now)
				}
				return fast(now)
			}}
		}, 2.2, 18 * s},
		{"20 independent clients", func() herd { return herd{callers: 1000, admit: bucket(50, 50, s), pacers: 20} }, 2.3, 25 * s},
	} {
		t.Run(tt.name, func(t *testing.T) {
			// The jitter cannot be seeded, and now and then leaves one call unlucky.
			var got herdResult
			for range 5 {
				got = tt.herd().run(t)
				if got.failed == 0 && got.perCall <= tt.perCall && got.elapsed <= tt.within {
					return
				}
			}
			t.Errorf("%d failed, with %.2f requests a call in %v; want none, and at most %v in %v",
				got.failed, got.perCall, got.elapsed, tt.perCall, tt.within)
		})
	}
}

// Slowing down cannot help here, so no call should spend long in the queue.
func TestRandomRefusalsBuildNoQueue(t *testing.T) {
	for _, inFlight := range []int{0, 12} {
		got := herd{callers: 2000, apart: 20 * ms, admit: refusing(0.6, time.Second), inFlight: inFlight}.run(t)
		wantBetween(t, "the median call", got.took[1000], time.Second, 1500*ms)
		wantBetween(t, "the 95th percentile", got.took[1900], 0, 6500*ms)
	}
}

func TestPacerStepsAsideWhenTheLimitIsNoRate(t *testing.T) {
	for name, h := range map[string]herd{
		"a burst":         {callers: 500},
		"steady arrivals": {callers: 2000, apart: 30 * ms},
		"slow successes":  {callers: 2000, apart: 30 * ms, work: time.Second},
		"by 429":          {callers: 2000, apart: 30 * ms, kind: Overloaded, lanes: 3},
	} {
		t.Run(name, func(t *testing.T) {
			// Five attempts leave a third of the calls refused, and take under five seconds.
			h.admit = refusing(0.8, time.Second)
			got := h.run(t)
			if got.failed > h.callers*2/5 {
				t.Errorf("%d of %d calls failed, want about a third", got.failed, h.callers)
			}
			wantBetween(t, "the 75th percentile", got.took[h.callers*3/4], 0, 12*time.Second)
		})
	}
}

func TestPacerComesBackForARateBehindRandomRefusals(t *testing.T) {
	noise, tokens := refusing(0.1, time.Second), bucket(50, 50, time.Second)
	got := herd{callers: 1000, admit: func(now time.Duration) (bool, time.Duration) {
		if ok, wait := noise(now); !ok {
			return false, wait
		}
		return tokens(now)
	}}.run(t)
	if got.failed > 20 || got.perCall > 2.6 {
		t.Errorf("%d calls failed, with %.2f requests a call", got.failed, got.perCall)
	}
	wantBetween(t, "the 95th percentile", got.took[950], 0, 35*time.Second)
}

func TestLastingOverloadShedsTheNewestCalls(t *testing.T) {
	// Four times what the server admits, for 90 seconds.
	got := herd{callers: 3600, apart: 25 * ms, admit: bucket(10, 10, time.Second)}.run(t)
	if succeeded := 3600 - got.failed; succeeded < 890 || got.paced < 1800 || got.perCall > 2.2 {
		t.Errorf("%d calls succeeded and %d were shed, with %.2f requests a call", succeeded, got.paced, got.perCall)
	}
	wantBetween(t, "the median call", got.took[1800], 0, 1500*ms)
	wantBetween(t, "the slowest call", got.took[3599], 0, 30*time.Second)
}

func TestPassingOverloadShedsNothing(t *testing.T) {
	if got := (herd{callers: 400, apart: 25 * ms, admit: bucket(10, 10, time.Second)}).run(t); got.paced > 0 {
		t.Errorf("%d calls were shed, of a burst that lasted ten seconds", got.paced)
	}
}

func TestOverloadShedsNoCallThatMayHaveRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		g := &p.lane("").own
		g.need(time.Now())
		g.trend = trend{at: time.Now(), growth: 2 * lastingGrowth}
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() {
				l := Loop{Pacer: &p}
				play(t.Context(), &l, fault, throttled(0), succeeded)
				wantEnd(t, &l, 3, nil)
			})
		}
		wg.Wait()
	})
}

func TestRandomRefusalsDoNotHoldCallsThatWaitForASlot(t *testing.T) {
	got := herd{callers: 2000, admit: refusing(0.2, time.Second), inFlight: 64}.run(t)
	wantBetween(t, "the median call", got.took[1000], 0, 1500*ms)
}

func TestOutageCostsOneRequestACall(t *testing.T) {
	for name, h := range map[string]herd{
		"at once":           {},
		"at once, by 429":   {kind: Overloaded, lanes: 10},
		"in milliseconds":   {policy: Policy{InitialWait: ms}},
		"100 a second":      {apart: 10 * ms},
		"20 a second, slow": {apart: 50 * ms, latency: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			h.callers, h.admit = 3000, refusing(1, 0)
			got := h.run(t)
			if got.perCall > 1.02 {
				t.Errorf("%.3f requests a call, want at most 1.02", got.perCall)
			}
			wantBetween(t, "the median call", got.took[1500], 0, 21*time.Second)
		})
	}
}

func TestSpentQuotaKeepsNewCallsAway(t *testing.T) {
	for _, wait := range []time.Duration{time.Minute, time.Hour} {
		for _, kind := range []Kind{Throttled, Overloaded} {
			reached := 0
			quota := func(now time.Duration) (bool, time.Duration) {
				if now < wait {
					reached++
				}
				return now >= wait, wait - now
			}
			got := herd{callers: 3000, apart: 20 * ms, admit: quota, kind: kind}.run(t)
			if reached > 100 {
				t.Errorf("%d of 3000 calls reached the server during a wait of %v", reached, wait)
			}
			if wait == time.Minute && got.failed > 0 {
				t.Errorf("%d calls failed, though they could outlast the wait", got.failed)
			}
		}
	}
}

func TestCallsThatCannotBeReachedFailEarly(t *testing.T) {
	got := herd{callers: 2000, admit: bucket(5, 5, time.Second)}.run(t)
	if succeeded := 2000 - got.failed; succeeded < 550 {
		t.Errorf("%d calls succeeded, of the 600 that two minutes allow", succeeded)
	}
	wantBetween(t, "the median call", got.took[1000], 0, 35*time.Second)
}

func TestOverloadCutsNoAttemptOff(t *testing.T) {
	for _, inFlight := range []int{0, 4} {
		h := herd{callers: 900, apart: 60 * ms, admit: bucket(10, 10, time.Second), latency: 500 * ms, timeout: 10 * time.Second, inFlight: inFlight}
		if got := h.run(t); got.cutOff > 0 || got.failed > 500 {
			t.Errorf("with a limit of %d, %d calls were cut off and %d failed", inFlight, got.cutOff, got.failed)
		}
	}
}
