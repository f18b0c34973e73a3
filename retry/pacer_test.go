package retry

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Programs may compare these types, so none may gain a slice, map or func field.
var _ map[struct {
	Pacer
	Budget
	Loop
}]bool

// call runs l to its end against a server that always gives the same answer.
func call(ctx context.Context, l *Loop, latency time.Duration, answer Answer) {
	for l.Next(ctx) {
		time.Sleep(latency)
		l.Record(ctx, answer)
	}
}

// spendQuota has overlapping calls refused until the lane is held.
func spendQuota(t *testing.T, p *Pacer, lane string, answer Answer) {
	var wg sync.WaitGroup
	for range 60 {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			call(ctx, &Loop{Pacer: p, Lane: lane}, 50*ms, answer)
		})
		time.Sleep(20 * ms)
	}
	wg.Wait()
}

func wantStraightOut(t *testing.T, p *Pacer, lane string) {
	t.Helper()
	if sent := play(t.Context(), &Loop{Pacer: p, Lane: lane}, succeeded); !slices.Equal(sent, []time.Duration{0}) {
		t.Errorf("a healthy call in lane %q was sent at %v, want at once", lane, sent)
	}
}

func TestHotJobHoldsNobody(t *testing.T) {
	for _, tt := range []struct {
		name        string
		callers     int
		rest        time.Duration // between one caller's calls
		answer      Answer
		healthyLane string
	}{
		{"retried", 8, time.Second, throttled(time.Second), "hot"},
		{"told to wait an hour", 4, time.Second, throttled(time.Hour), "hot"},
		{"called without a rest", 1, 0, throttled(time.Hour), "hot"},
		{"by 429", 1, 0, Answer{Overloaded, time.Hour}, "hot"},
		{"a whole tool", 50, time.Second, throttled(time.Minute), "other"},
		{"a whole tool, by 429", 50, time.Second, Answer{Overloaded, time.Hour}, "other"},
	} {
		runVirtual(t, tt.name, func(t *testing.T) {
			var p Pacer
			ctx, cancel := context.WithCancel(t.Context())
			var wg sync.WaitGroup
			for range tt.callers {
				wg.Go(func() {
					for ctx.Err() == nil {
						call(ctx, &Loop{Pacer: &p, Lane: "hot"}, 50*ms, tt.answer)
						time.Sleep(max(tt.rest, ms))
					}
				})
			}
			for _, quiet := range []time.Duration{70 * time.Second, ms, 3 * time.Second, 20 * time.Second} {
				time.Sleep(quiet)
				wantStraightOut(t, &p, tt.healthyLane)
			}
			cancel()
			wg.Wait()
		})
	}
}

func TestLoneRefusalSkipsAnotherToolsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		overloaded := Answer{Overloaded, time.Second}
		var wg sync.WaitGroup
		for range 200 {
			wg.Go(func() { play(t.Context(), &Loop{Pacer: &p, Lane: "hot"}, overloaded) })
		}
		time.Sleep(5 * time.Second)
		wantSchedule(t, play(t.Context(), &Loop{Pacer: &p, Lane: "other"}, overloaded, succeeded), time.Second)
		wg.Wait()
	})
}

func TestBurstOfRefusalsHoldsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() { play(t.Context(), &Loop{Pacer: &p}, throttled(time.Minute), succeeded) })
		}
		time.Sleep(500 * ms)
		for range 3 {
			wantBetween(t, "attempt", play(t.Context(), &Loop{Pacer: &p, Policy: Policy{MaxAttempts: 1}}, throttled(time.Minute))[0], 0, 0)
		}
		wg.Wait()
	})
}

func TestThrottledLanesHaveQueuesOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		var wg sync.WaitGroup
		for range 200 {
			wg.Go(func() { play(t.Context(), &Loop{Pacer: &p, Lane: "hot"}, throttled(0)) })
		}
		time.Sleep(5 * time.Second)
		sent := play(t.Context(), &Loop{Pacer: &p, Lane: "other"}, throttled(0), throttled(0), succeeded)
		wantSchedule(t, sent, time.Second, 2*time.Second)
		wg.Wait()
	})
}

func TestRecoveredLaneIsNotHeldForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		play(t.Context(), &Loop{Pacer: &p, Lane: "other"}, Answer{Kind: Overloaded}, succeeded)
		spendQuota(t, &p, "hot", Answer{Overloaded, time.Hour})
		wantStraightOut(t, &p, "other")
	})
}

func TestHold(t *testing.T) {
	runVirtual(t, "fails a call that cannot outlast it", func(t *testing.T) {
		var p Pacer
		spendQuota(t, &p, "", throttled(time.Hour))
		start := time.Now()
		l := Loop{Pacer: &p}
		l.Next(t.Context())
		wantEnd(t, &l, 0, ErrPaced)
		wantBetween(t, "elapsed", time.Since(start), 0, 0)
		wantBetween(t, "Wait", l.Wait(), time.Hour-time.Second, time.Hour)
	})
	runVirtual(t, "lasts for the server's wait", func(t *testing.T) {
		var p Pacer
		spendQuota(t, &p, "", throttled(time.Minute))
		l := Loop{Pacer: &p}
		wantBetween(t, "attempt", play(t.Context(), &l, succeeded)[0], 59*time.Second, time.Minute)
		wantEnd(t, &l, 1, nil)
	})
	runVirtual(t, "ends with its context", func(t *testing.T) {
		var p Pacer
		spendQuota(t, &p, "", throttled(time.Minute))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms, cancel)
		l := Loop{Pacer: &p}
		l.Next(ctx)
		wantEnd(t, &l, 0, context.Canceled)
	})
	for name, answer := range map[string]Answer{"succeeds": succeeded, "fails": {Kind: Failed}} {
		runVirtual(t, "is lifted by a probe that "+name, func(t *testing.T) {
			var p Pacer
			spendQuota(t, &p, "", throttled(time.Minute))
			var wg sync.WaitGroup
			wg.Go(func() {
				wantBetween(t, "held attempt", play(t.Context(), &Loop{Pacer: &p}, succeeded)[0], time.Second, time.Second)
			})
			time.Sleep(time.Second)
			wantBetween(t, "probe", play(t.Context(), &Loop{Pacer: &p}, answer)[0], 0, 0)
			wantStraightOut(t, &p, "")
			wg.Wait()
		})
	}
	runVirtual(t, "is probed however long it has lasted", func(t *testing.T) {
		var p Pacer
		spendQuota(t, &p, "", throttled(math.MaxInt64))
		time.Sleep(time.Hour)
		refuse(t, &p, "", throttled(math.MaxInt64))
		l := Loop{Pacer: &p}
		l.Next(t.Context())
		wantEnd(t, &l, 0, ErrPaced)
		time.Sleep(patience)
		wantStraightOut(t, &p, "")
	})
	runVirtual(t, "does not follow from faults or busy answers", func(t *testing.T) {
		var p Pacer
		spendQuota(t, &p, "", Answer{Fault, time.Hour})
		spendQuota(t, &p, "", Answer{Busy, time.Hour})
		wantStraightOut(t, &p, "")
	})
}

func TestQueueIsFirstComeFirstServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gate
		start := time.Now()
		left := make([]time.Duration, 20)
		var wg sync.WaitGroup
		for i := range left {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			wg.Go(func() {
				if g.await(ctx, &waiter{wait: time.Second, deadline: start.Add(time.Minute)}) == nil {
					left[i] = time.Since(start)
				}
			})
			synctest.Wait()
			if i%3 == 1 {
				cancel()
			}
		}
		wg.Wait()
		left = slices.DeleteFunc(left[1:], func(d time.Duration) bool { return d == 0 })
		if len(left) != 12 || !slices.IsSorted(left) {
			t.Errorf("left at %v, want the 12 that were not cancelled, one after another", left)
		}
	})
}

func TestSchedule(t *testing.T) {
	const s = time.Second
	for _, first := range []time.Duration{ms, s} {
		runVirtual(t, "of a lone caller doubles from "+first.String(), func(t *testing.T) {
			l := Loop{Pacer: new(Pacer), Policy: Policy{InitialWait: first}}
			wantSchedule(t, play(t.Context(), &l, throttled(0)), first, 2*first, 4*first, 8*first)
		})
	}
	runVirtual(t, "stays flat while others are admitted, but for the last try", func(t *testing.T) {
		var p Pacer
		time.AfterFunc(ms, func() { wantStraightOut(t, &p, "") })
		sent := play(t.Context(), &Loop{Pacer: &p, Policy: Policy{MaxAttempts: 7}}, throttled(s))
		wantSchedule(t, sent, s, s, s, s, s, 2750*ms)
	})
	runVirtual(t, "doubles without a Pacer", func(t *testing.T) {
		wantSchedule(t, play(t.Context(), &Loop{}, Answer{Overloaded, s}), s, 2*s, 4*s, 8*s)
	})
}

func TestRetryLeavesTimeForAnAnswer(t *testing.T) {
	const s = time.Second
	for name, tt := range map[string]struct {
		successes []time.Duration // how long earlier calls took
		latency   time.Duration
		answer    Answer
		attempts  int
	}{
		"after slow successes":           {[]time.Duration{3 * s}, 0, throttled(s), 1},
		"after a fault":                  {[]time.Duration{3 * s}, 0, fault, 1},
		"after a slow refusal":           {nil, 2 * s, throttled(s), 1},
		"but not after one slow success": {[]time.Duration{ms, 4 * s}, 0, throttled(2 * s), 2},
	} {
		runVirtual(t, name, func(t *testing.T) {
			var p Pacer
			for _, took := range tt.successes {
				call(t.Context(), &Loop{Pacer: &p}, took, succeeded)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 4500*ms)
			defer cancel()
			l := Loop{Pacer: &p}
			call(ctx, &l, tt.latency, tt.answer)
			wantEnd(t, &l, tt.attempts, ErrDeadline)
			wantBetween(t, "Wait", l.Wait(), 800*ms, 3*s)
		})
	}
}

func TestFirstAttemptNearItsDeadline(t *testing.T) {
	const s = time.Second
	runVirtual(t, "goes straight out", func(t *testing.T) {
		var p Pacer
		call(t.Context(), &Loop{Pacer: &p}, time.Minute, succeeded)
		ctx, cancel := context.WithTimeout(t.Context(), s)
		defer cancel()
		l := Loop{Pacer: &p, Limit: NewLimit(1)}
		play(ctx, &l, succeeded)
		wantEnd(t, &l, 1, nil)
	})
	for name, tt := range map[string]struct{ earlier, holder, ends time.Duration }{
		"stops waiting for a slot":       {2 * s, time.Minute, 2 * s},
		"heeds the answer that freed it": {0, 4 * s, 4 * s},
	} {
		runVirtual(t, name, func(t *testing.T) {
			var p Pacer
			limit := NewLimit(1)
			call(t.Context(), &Loop{Pacer: &p}, tt.earlier, succeeded)
			var wg sync.WaitGroup
			wg.Go(func() { call(t.Context(), &Loop{Pacer: &p, Limit: limit}, tt.holder, succeeded) })
			synctest.Wait()

			ctx, cancel := context.WithTimeout(t.Context(), 5*s)
			defer cancel()
			start := time.Now()
			l := Loop{Pacer: &p, Limit: limit}
			play(ctx, &l, succeeded)
			wantEnd(t, &l, 0, ErrDeadline)
			wantBetween(t, "elapsed", time.Since(start), tt.ends, tt.ends)
			wantBetween(t, "Wait", l.Wait(), s, 6*s)
			wg.Wait()
		})
	}
}

func TestLanesAreBounded(t *testing.T) {
	var p Pacer
	server := p.lane("").server
	for i := range 3 * maxLanes {
		play(t.Context(), &Loop{Pacer: &p, Lane: strconv.Itoa(i)}, succeeded)
	}
	if p.lane("").server != server {
		t.Error("the queue that all lanes share was forgotten with them")
	}
	kept := 0
	for range p.lanes.Load().byHash.Range {
		kept++
	}
	if kept > maxLanes+1 {
		t.Errorf("%d lanes are kept, want about %d at most", kept, maxLanes)
	}
}

// Every kind of answer, on several lanes, with callers that give up at any point.
func TestMixedTrafficLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		limit := NewLimit(8)
		var wg sync.WaitGroup
		for seed := range uint64(32) {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
				for range 50 {
					ctx, cancel := context.WithTimeout(t.Context(), upTo(100*ms))
					l := Loop{Policy: Policy{InitialWait: ms}, Pacer: &p, Lane: strconv.Itoa(random.IntN(3)), Limit: limit}
					for l.Next(ctx) {
						time.Sleep(upTo(2 * ms))
						l.Record(ctx, Answer{Kind(random.IntN(6)), upTo(5 * ms)})
					}
					cancel()
				}
			})
		}
		wg.Wait()
		time.Sleep(time.Minute)
		for lane := range 3 {
			wantStraightOut(t, &p, strconv.Itoa(lane))
			if l := p.lane(strconv.Itoa(lane)); l.own.active.Load() || l.server.active.Load() {
				t.Error("healthy calls still take a gate's lock")
			}
		}
		if len(limit.slots) > 0 {
			t.Errorf("%d slots are still held", len(limit.slots))
		}
	})
}
