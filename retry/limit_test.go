package retry

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestLimitAdmitsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := NewLimit(2)
		start := time.Now()
		var wg sync.WaitGroup
		for i := range 10 {
			wg.Go(func() {
				l := Loop{Limit: limit}
				defer l.Release()
				l.Next(t.Context())
				want := time.Duration(i/2) * time.Second
				wantBetween(t, "admission", time.Since(start), want, want)
				time.Sleep(time.Second)
			})
			synctest.Wait()
		}
		wg.Wait()
	})
}

func TestNoLimit(t *testing.T) {
	for name, limit := range map[string]*Limit{"0": NewLimit(0), "negative": NewLimit(-1), "zero value": {}} {
		runVirtual(t, name, func(t *testing.T) {
			for range 3 {
				if l := (Loop{Limit: limit}); !l.Next(t.Context()) {
					t.Errorf("not admitted: %v", l.Err())
				}
			}
		})
	}
}

func TestLimitWaitIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := NewLimit(1)
		stale := Loop{Limit: limit}
		play(t.Context(), &stale, succeeded)
		holder := Loop{Limit: limit}
		holder.Next(t.Context())
		stale.Release() // must not free the holder's slot

		patient := Loop{Limit: limit}
		patient.Next(t.Context())
		wantEnd(t, &patient, 0, ErrDeadline)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		hurried := Loop{Limit: limit}
		hurried.Next(ctx)
		wantEnd(t, &hurried, 0, context.DeadlineExceeded)
	})
}

func TestHeldCallsHoldNoSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pacer Pacer
		limit := NewLimit(1)
		var sent atomic.Int64
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				l := Loop{Pacer: &pacer, Lane: "slow", Limit: limit, Policy: Policy{MaxAttempts: 2}}
				for l.Next(t.Context()) {
					sent.Add(1)
					time.Sleep(ms)
					l.Record(t.Context(), throttled(10*time.Second))
				}
			})
		}
		time.Sleep(time.Second)
		if sent.Load() != crowd {
			t.Errorf("%d calls were sent, want the rest held after %d", sent.Load(), crowd)
		}
		other := play(t.Context(), &Loop{Pacer: &pacer, Lane: "other", Limit: limit}, succeeded)
		wantBetween(t, "other lane's attempt", other[0], 0, 0)
		wg.Wait()
	})
}
