package retry

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestDefaultSchedule(t *testing.T) {
	for name, policy := range map[string]Policy{"zero": {}, "negative": {-1, -1, -1, -1}} {
		runVirtual(t, name, func(t *testing.T) {
			l := Loop{Policy: policy}
			wantSchedule(t, play(t.Context(), &l, busy), time.Second, 2*time.Second, 4*time.Second, 8*time.Second)
			wantEnd(t, &l, 5, ErrAttempts)
			wantBetween(t, "Wait", l.Wait(), 12*time.Second, 20*time.Second)
		})
	}
}

func TestMaxWaitCapsTheScheduleWithItsJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := Loop{Policy: Policy{MaxAttempts: 100, InitialWait: time.Hour, MaxWait: time.Second}}
		sent := play(t.Context(), &l, busy)
		wantEnd(t, &l, 100, ErrAttempts)
		for i := range sent[1:] {
			wantBetween(t, "wait", sent[i+1]-sent[i], 800*ms, time.Second)
		}
	})
}

func TestServerWaitIsAFloor(t *testing.T) {
	runVirtual(t, "jittered upward past MaxWait", func(t *testing.T) {
		distinct := map[time.Duration]bool{}
		for range 100 {
			sent := play(t.Context(), &Loop{Policy: Policy{MaxWait: ms}}, throttled(10*time.Second), succeeded)
			wantBetween(t, "wait", sent[1], 10*time.Second, 12*time.Second)
			distinct[sent[1]] = true
		}
		if len(distinct) < 90 {
			t.Errorf("%d distinct waits in 100", len(distinct))
		}
	})
	runVirtual(t, "never shortens the schedule", func(t *testing.T) {
		wantSchedule(t, play(t.Context(), &Loop{}, throttled(ms), throttled(-time.Hour), succeeded), time.Second, 2*time.Second)
	})
	runVirtual(t, "jitter never costs the retry", func(t *testing.T) {
		for range 100 {
			var l Loop
			play(t.Context(), &l, throttled(119*time.Second), succeeded)
			wantEnd(t, &l, 2, nil)
		}
	})
}

func TestFinalAnswers(t *testing.T) {
	for name, kind := range map[string]Kind{"succeeded": Succeeded, "failed": Failed, "unknown": 200} {
		runVirtual(t, name, func(t *testing.T) {
			var l Loop
			play(t.Context(), &l, busy, Answer{Kind: kind, Wait: time.Second})
			wantEnd(t, &l, 2, nil)
			wantBetween(t, "Wait", l.Wait(), 0, 0)
		})
	}
}

func TestWaitPastTheDeadlineEndsTheCallAtOnce(t *testing.T) {
	for name, tt := range map[string]struct{ timeout, maxElapsed time.Duration }{
		"context":    {time.Minute, time.Hour},
		"MaxElapsed": {time.Hour, time.Minute},
	} {
		runVirtual(t, name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), tt.timeout)
			defer cancel()
			start := time.Now()
			l := Loop{Policy: Policy{MaxElapsed: tt.maxElapsed}}
			l.Next(ctx)
			if wait, again := l.Record(ctx, throttled(time.Minute)); wait != time.Minute || again || l.Next(ctx) {
				t.Errorf("Record = %v, %t; want 1m and no next attempt", wait, again)
			}
			wantEnd(t, &l, 1, ErrDeadline)
			wantBetween(t, "elapsed", time.Since(start), 0, 0)
		})
	}
	runVirtual(t, "context given to a later Next", func(t *testing.T) {
		var l Loop
		l.Next(t.Context())
		l.Record(t.Context(), busy)
		ctx, cancel := context.WithTimeout(t.Context(), ms)
		defer cancel()
		l.Next(ctx)
		wantEnd(t, &l, 1, ErrDeadline)
	})
}

func TestCancellation(t *testing.T) {
	runVirtual(t, "before the call", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		var l Loop
		play(ctx, &l, succeeded)
		wantEnd(t, &l, 0, context.Canceled)
	})
	runVirtual(t, "during a wait", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms, cancel)
		start := time.Now()
		var l Loop
		play(ctx, &l, busy)
		wantEnd(t, &l, 1, context.Canceled)
		wantBetween(t, "elapsed", time.Since(start), ms, ms)
	})
	runVirtual(t, "during an attempt", func(t *testing.T) {
		for answer, want := range map[Answer]error{busy: context.Canceled, succeeded: nil} {
			ctx, cancel := context.WithCancel(t.Context())
			var l Loop
			l.Next(ctx)
			cancel()
			l.Record(ctx, answer)
			wantEnd(t, &l, 1, want)
		}
	})
}

func TestAbsurdValuesDoNotOverflow(t *testing.T) {
	const huge = math.MaxInt64
	runVirtual(t, "policy", func(t *testing.T) {
		l := Loop{Policy: Policy{math.MaxInt, huge, huge, huge}, Limit: NewLimit(math.MaxInt)}
		l.Next(t.Context())
		wait, _ := l.Record(t.Context(), busy)
		wantBetween(t, "wait", wait, forever/2, forever)
	})
	runVirtual(t, "server's wait", func(t *testing.T) {
		l := Loop{Policy: Policy{MaxElapsed: huge}, Pacer: new(Pacer)}
		play(t.Context(), &l, throttled(huge))
		wantEnd(t, &l, 1, ErrDeadline)
		wantBetween(t, "Wait", l.Wait(), huge, huge)
	})
}

func TestStepsOutOfOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := Loop{Limit: NewLimit(1)}
		l.Release()
		if _, again := l.Record(t.Context(), busy); again {
			t.Error("Record before Next asked for a retry")
		}
		for l.Next(t.Context()) {
			continue // never recorded
		}
		wantEnd(t, &l, 5, ErrAttempts)
	})
}

func TestSuccessAllocatesNothing(t *testing.T) {
	ctx := t.Context()
	var pacer Pacer
	var budget Budget
	limit := NewLimit(1)
	allocs := testing.AllocsPerRun(100, func() {
		l := Loop{Pacer: &pacer, Lane: "tool", Budget: &budget, Limit: limit}
		defer l.Release()
		for l.Next(ctx) {
			l.Record(ctx, succeeded)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want 0", allocs)
	}
}

func BenchmarkSuccess(b *testing.B) {
	ctx := context.Background()
	var pacer Pacer
	var budget Budget
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			l := Loop{Pacer: &pacer, Lane: "tool", Budget: &budget}
			for l.Next(ctx) {
				l.Record(ctx, succeeded)
			}
		}
	})
}
