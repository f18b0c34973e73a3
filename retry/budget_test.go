package retry

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// retriesInOutage returns how many retries b allows a thousand concurrent calls.
func retriesInOutage(t *testing.T, b *Budget) int64 {
	var retries atomic.Int64
	var wg sync.WaitGroup
	for range 1000 {
		wg.Go(func() { retries.Add(int64(len(play(t.Context(), &Loop{Budget: b}, fault)) - 1)) })
	}
	wg.Wait()
	return retries.Load()
}

func TestBudgetIsRefilledBySuccessUpToItsReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Budget
		for _, step := range []struct{ successes, retries int64 }{{0, 100}, {4, 0}, {1, 1}, {50, 10}, {1000, 100}} {
			for range step.successes {
				play(t.Context(), &Loop{Budget: &b}, succeeded)
			}
			if got := retriesInOutage(t, &b); got != step.retries {
				t.Errorf("%d retries after %d more successes, want %d", got, step.successes, step.retries)
			}
		}
	})
}

func TestSpentBudgetStopsOnlyFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Budget
		retriesInOutage(t, &b)
		l := Loop{Budget: &b}
		play(t.Context(), &l, busy, throttled(0), Answer{Kind: Overloaded}, fault)
		wantEnd(t, &l, 4, ErrBudget)
	})
}

func TestBudgetPaysOnlyForRetriesThatHappen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Budget
		play(t.Context(), &Loop{Budget: &b, Policy: Policy{MaxAttempts: 1}}, fault)
		play(t.Context(), &Loop{Budget: &b, Policy: Policy{MaxElapsed: ms}}, fault)
		if got := retriesInOutage(t, &b); got != 100 {
			t.Errorf("%d retries were left, want 100", got)
		}
	})
}

func TestBudgetSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for size, want := range map[int]int64{-1: 100, 0: 100, 1: 1, 250: 250, math.MaxInt: 4000} {
			if got := retriesInOutage(t, &Budget{Size: size}); got != want {
				t.Errorf("Size %d allowed %d retries, want %d", size, got, want)
			}
		}
	})
}

func TestBudgetIsRefilledByQuietTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Budget
		retriesInOutage(t, &b)
		for quiet, want := range map[time.Duration]int64{10 * time.Second: 0, 40 * time.Second: 1, 30 * time.Minute: 50, 1000 * time.Hour: 100} {
			time.Sleep(quiet)
			if got := retriesInOutage(t, &b); got != want {
				t.Errorf("%d retries after %v, want %d", got, quiet, want)
			}
		}
	})
}

func TestLongOutageEarnsNoRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Budget
		retriesInOutage(t, &b)
		for range 1000 {
			time.Sleep(10 * time.Second)
			l := Loop{Budget: &b}
			play(t.Context(), &l, fault)
			wantEnd(t, &l, 1, ErrBudget)
		}
	})
}
