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

func TestWhomAnAnswerSlows(t *testing.T) {
	const wait = 5 * time.Second
	for name, tt := range map[string]struct {
		kind        Kind
		same, other time.Duration
	}{
		"busy":       {Busy, 0, 0},
		"fault":      {Fault, 0, 0},
		"throttled":  {Throttled, wait, 0},
		"overloaded": {Overloaded, wait, wait},
	} {
		runVirtual(t, name, func(t *testing.T) {
			for lane, want := range map[string]time.Duration{"same": tt.same, "other": tt.other} {
				var p Pacer
				refuse(t, &p, "same", Answer{tt.kind, wait})
				l := Loop{Pacer: &p, Lane: lane}
				wantBetween(t, lane+" lane's attempt", play(t.Context(), &l, succeeded)[0], want, want)
				wantEnd(t, &l, 1, nil)
			}
		})
	}
}

func TestLongWaitFailsOthersFast(t *testing.T) {
	runVirtual(t, "on arrival", func(t *testing.T) {
		var p Pacer
		refuse(t, &p, "", throttled(10*time.Minute))
		time.Sleep(time.Minute)
		l := Loop{Pacer: &p}
		l.Next(t.Context())
		wantEnd(t, &l, 0, ErrPaced)
		wantBetween(t, "Wait", l.Wait(), 9*time.Minute, 9*time.Minute)
	})
	runVirtual(t, "past a context's deadline", func(t *testing.T) {
		var p Pacer
		refuse(t, &p, "", throttled(10*time.Second))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		l := Loop{Pacer: &p}
		l.Next(ctx)
		wantEnd(t, &l, 0, ErrPaced)
		wantBetween(t, "Wait", l.Wait(), 10*time.Second, 10*time.Second)
	})
	runVirtual(t, "already in the queue", func(t *testing.T) {
		var p Pacer
		inFlight := Loop{Pacer: &p}
		inFlight.Next(t.Context())
		refuse(t, &p, "", throttled(10*time.Second))
		time.AfterFunc(time.Second, func() { inFlight.Record(t.Context(), throttled(10*time.Minute)) })

		start := time.Now()
		l := Loop{Pacer: &p}
		l.Next(t.Context())
		wantEnd(t, &l, 0, ErrPaced)
		wantBetween(t, "elapsed", time.Since(start), time.Second, time.Second)
		wantBetween(t, "Wait", l.Wait(), 10*time.Minute, 10*time.Minute)
	})
	runVirtual(t, "but not for ever", func(t *testing.T) {
		var p Pacer
		refuse(t, &p, "", throttled(math.MaxInt64))
		time.Sleep(maxPause)
		l := Loop{Pacer: &p}
		play(t.Context(), &l, succeeded)
		wantEnd(t, &l, 1, nil)
	})
}

func TestQueueIsFirstComeFirstServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		refuse(t, &p, "", throttled(time.Second))
		admitted := make([]time.Duration, 20)
		var wg sync.WaitGroup
		for i := range admitted {
			wg.Go(func() { admitted[i] = play(t.Context(), &Loop{Pacer: &p}, succeeded)[0] })
			synctest.Wait()
		}
		wg.Wait()
		if !slices.IsSorted(admitted) || admitted[0] == admitted[19] {
			t.Errorf("admitted at %v, want one after another", admitted)
		}
	})
}

func TestRefusedCallGoesBeforeLaterArrivals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		refused := Loop{Pacer: &p, Policy: Policy{InitialWait: ms}}
		refused.Next(t.Context())
		refused.Record(t.Context(), throttled(0))
		time.Sleep(ms)
		refuse(t, &p, "", throttled(time.Minute))

		var wg sync.WaitGroup
		for range 5 {
			wg.Go(func() { play(t.Context(), &Loop{Pacer: &p}, succeeded) })
		}
		synctest.Wait()
		wantBetween(t, "retry", play(t.Context(), &refused, succeeded)[0], time.Minute, time.Minute)
		wg.Wait()
	})
}

func TestQueuingIsBounded(t *testing.T) {
	runVirtual(t, "by the context", func(t *testing.T) {
		var p Pacer
		refuse(t, &p, "", throttled(time.Minute))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		l := Loop{Pacer: &p}
		l.Next(ctx)
		wantEnd(t, &l, 0, context.Canceled)
		// The caller who left takes no turn from the next.
		wantBetween(t, "next attempt", play(t.Context(), &Loop{Pacer: &p}, succeeded)[0], 59*time.Second, 59*time.Second)
	})
	runVirtual(t, "by MaxElapsed", func(t *testing.T) {
		var p Pacer
		refuse(t, &p, "", throttled(time.Second))
		start := time.Now()
		var wg sync.WaitGroup
		for i := range 3 {
			wg.Go(func() {
				l := Loop{Pacer: &p, Policy: Policy{MaxElapsed: time.Second + ms}}
				play(t.Context(), &l, succeeded)
				if i > 0 {
					wantEnd(t, &l, 0, ErrPaced)
					wantBetween(t, "Wait", l.Wait(), 1, time.Second)
				}
			})
			synctest.Wait()
		}
		wg.Wait()
		wantBetween(t, "elapsed", time.Since(start), time.Second, time.Second+ms)
	})
}

func TestLoneCallerKeepsThePlainSchedule(t *testing.T) {
	for _, first := range []time.Duration{ms, time.Second} {
		for _, wait := range []time.Duration{0, first} {
			runVirtual(t, first.String()+", server's wait "+wait.String(), func(t *testing.T) {
				var p Pacer
				l := Loop{Pacer: &p, Policy: Policy{InitialWait: first}}
				sent := play(t.Context(), &l, throttled(wait), throttled(wait), throttled(wait), succeeded)
				wantSchedule(t, sent, first, 2*first, 4*first)
				if p.active() {
					t.Error("still pacing after the caller's success")
				}
			})
		}
	}
}

func TestPacingEndsWhenTheServerRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		recovery := time.Now().Add(20 * time.Second)
		end := recovery.Add(30 * time.Second)
		server := newBucket(10, 10)
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for time.Now().Before(end) {
					l := Loop{Pacer: &p}
					for l.Next(t.Context()) {
						answer := succeeded
						if time.Now().Before(recovery) && !server.Allow() {
							answer = throttled(time.Second)
						}
						time.Sleep(50 * ms)
						l.Record(t.Context(), answer)
					}
					if l.Err() != nil {
						t.Errorf("a call gave up: %v", l.Err())
					}
				}
			})
		}
		time.Sleep(time.Until(recovery))
		if !p.active() {
			t.Error("not pacing while the server throttles")
		}
		wg.Wait()
		if p.active() {
			t.Error("still pacing 30 s after the server recovered")
		}
	})
}

func TestLanesAreBoundedAndForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		for i := range maxLanes + 10 {
			refuse(t, &p, strconv.Itoa(i), throttled(time.Minute))
		}
		if got := len(p.gates.Load().byKey); got != maxLanes {
			t.Errorf("%d gates, want %d", got, maxLanes)
		}
		refuse(t, &p, "new", Answer{Overloaded, time.Second})
		wantBetween(t, "attempt", play(t.Context(), &Loop{Pacer: &p}, succeeded)[0], time.Second, time.Second)

		time.Sleep(2 * time.Minute)
		if p.active() {
			t.Error("lanes that nobody uses are still paced")
		}
	})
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
		if p.active() || len(limit.slots) > 0 {
			t.Errorf("pacing = %t with %d slots held, want neither", p.active(), len(limit.slots))
		}
	})
}

func TestFlowingCallsWaitLess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		refuse(t, &p, "", throttled(time.Second))
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for ctx.Err() == nil {
					play(ctx, &Loop{Pacer: &p}, succeeded)
					time.Sleep(100 * ms)
				}
			})
		}
		time.Sleep(3 * time.Second)

		l := Loop{Pacer: &p}
		for _, want := range []time.Duration{time.Second, time.Second, 4 * time.Second, 4 * time.Second} {
			l.Next(ctx)
			wait, _ := l.Record(ctx, throttled(0))
			wantBetween(t, "wait", wait, want*8/10, want*12/10+1)
		}
		cancel()
		wg.Wait()
	})
}

func TestOneSlowRefusalDoesNotHoldALaneDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		slow := Loop{Pacer: &p}
		slow.Next(t.Context())
		time.Sleep(30 * time.Second)
		slow.Record(t.Context(), throttled(time.Second))

		var wg sync.WaitGroup
		for range 50 * 90 {
			time.Sleep(20 * ms)
			wg.Go(func() {
				l, start := Loop{Pacer: &p}, time.Now()
				play(t.Context(), &l, succeeded)
				wantBetween(t, "time in the queue", time.Since(start), 0, 20*time.Second)
			})
		}
		wg.Wait()
	})
}

func TestNewGateHoldsNobodyBeforeItsRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		g := p.findOrAdd(laneScope, "")
		play(t.Context(), &Loop{Pacer: &p}, Answer{Kind: Failed})
		if g.pace.search.started() {
			t.Error("the search for a rate began with nothing known of the server")
		}
	})
}
