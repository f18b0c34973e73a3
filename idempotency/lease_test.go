package idempotency_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

// A watchedStore counts its uses, and can be made to hang.
type watchedStore struct {
	idempotency.MemoryStore
	reads, writes atomic.Int32
	hung          atomic.Bool
}

func (s *watchedStore) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	s.reads.Add(1)
	return s.MemoryStore.Get(ctx, id)
}

func (s *watchedStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	s.writes.Add(1)
	if s.hung.Load() {
		<-ctx.Done()
	}
	return s.MemoryStore.Swap(ctx, id, revision, next)
}

// leaseTest runs a test in virtual time, which also fails it if a goroutine is left.
func leaseTest(t *testing.T, test func(*testing.T, *idempotency.Journal, *watchedStore)) {
	synctest.Test(t, func(t *testing.T) {
		store := new(watchedStore)
		test(t, &idempotency.Journal{Store: store}, store)
	})
}

// wantRunning checks the operation "op" now, and each second for the given time.
func wantRunning(t *testing.T, journal *idempotency.Journal, want bool, during time.Duration) {
	t.Helper()
	for end := time.Now().Add(during); ; time.Sleep(time.Second) {
		synctest.Wait()
		if entry, err := journal.Get(t.Context(), "op"); entry.Running() != want || err != nil {
			t.Fatalf("%v before the end, Running = %v, %v", time.Until(end), !want, err)
		}
		if !time.Now().Before(end) {
			return
		}
	}
}

func TestAShortCallCostsNoExtraWrite(t *testing.T) {
	leaseTest(t, func(t *testing.T, journal *idempotency.Journal, store *watchedStore) {
		for _, test := range []struct {
			takes  time.Duration
			writes int32
		}{{9 * time.Second, 2}, {900 * time.Millisecond, 0}} { // the call, then its replay
			claim := beginOn(t, journal, "op", "pay")
			release := journal.Hold(t.Context(), claim)
			time.Sleep(test.takes)
			_, err := journal.Record(t.Context(), claim, idempotency.Report{State: idempotency.Done})
			release()
			if writes := store.writes.Swap(0); writes != test.writes || err != nil {
				t.Errorf("%d writes, %v; want %d", writes, err, test.writes)
			}
			if claim.Prior == "" && store.reads.Load() != 1 {
				t.Errorf("%d reads; want 1", store.reads.Load())
			}
		}
	})
}

func TestALiveCallCannotBeResolved(t *testing.T) {
	leaseTest(t, func(t *testing.T, journal *idempotency.Journal, _ *watchedStore) {
		release := journal.Hold(t.Context(), beginOn(t, journal, "op", "pay"))
		wantRunning(t, journal, true, 5*time.Minute)
		if err := journal.Resolve(t.Context(), "op", idempotency.Refused); !errors.Is(err, idempotency.ErrRunning) {
			t.Errorf("Resolve = %v", err)
		}
		release()
		release()
		if err := journal.Resolve(t.Context(), "op", idempotency.Refused); err != nil {
			t.Errorf("Resolve after the release = %v", err)
		}
	})
}

func TestACrashedWorkersLeaseRunsOutAndDelaysNoResend(t *testing.T) {
	leaseTest(t, func(t *testing.T, journal *idempotency.Journal, _ *watchedStore) {
		beginOn(t, journal, "op", "pay")
		wantRunning(t, journal, true, 29*time.Second)
		time.Sleep(time.Second)
		wantRunning(t, journal, false, 0)

		beginOn(t, journal, "op", "pay")
		record(t, journal, beginOn(t, journal, "op", "pay"), done, idempotency.Done)
		wantRunning(t, journal, false, 0)
	})
}

func TestRecordEndsTheHold(t *testing.T) {
	leaseTest(t, func(t *testing.T, journal *idempotency.Journal, _ *watchedStore) {
		claim := beginOn(t, journal, "op", "pay")
		releaseFirst := journal.Hold(t.Context(), claim)
		time.Sleep(time.Minute)
		record(t, journal, claim, pending, idempotency.Pending)
		wantRunning(t, journal, false, time.Minute)

		releaseSecond := journal.Hold(t.Context(), claim)
		time.Sleep(time.Second)
		releaseFirst()
		wantRunning(t, journal, true, time.Minute)
		releaseSecond()
		wantRunning(t, journal, false, time.Minute)
	})
}

func TestRenewalsLeaveTheRuleForRefusalsAlone(t *testing.T) {
	onEachStore(t, func(t *testing.T, journal *idempotency.Journal) {
		alone, joined := beginOn(t, journal, "alone", "pay"), beginOn(t, journal, "joined", "pay")
		defer journal.Hold(t.Context(), alone)()
		defer journal.Hold(t.Context(), joined)()
		time.Sleep(time.Minute)
		begin(t, journal, "joined", "a")
		time.Sleep(time.Minute)
		record(t, journal, alone, refused, idempotency.Refused)
		record(t, journal, joined, refused, idempotency.Pending)
	})
}

func TestOneWorkersEndLeavesAnothersLease(t *testing.T) {
	for ending := range 2 {
		leaseTest(t, func(t *testing.T, journal *idempotency.Journal, _ *watchedStore) {
			var claims [2]idempotency.Claim
			for i := range claims {
				claims[i] = beginOn(t, journal, "op", "pay")
				defer journal.Hold(t.Context(), claims[i])()
				time.Sleep(43 * time.Second)
			}
			record(t, journal, claims[ending], pending, idempotency.Pending)
			wantRunning(t, journal, true, time.Minute)
			record(t, journal, claims[1-ending], pending, idempotency.Pending)
			wantRunning(t, journal, false, 0)
		})
	}
}

func TestWaitingForAJobKeepsItsEntry(t *testing.T) {
	leaseTest(t, func(t *testing.T, journal *idempotency.Journal, _ *watchedStore) {
		entry := record(t, journal, beginOn(t, journal, "op", "pay"), idempotency.Report{State: idempotency.Done, JobID: "job"}, idempotency.Done)
		claim := idempotency.Claim{Entry: entry, Prior: entry.State}
		release := journal.Hold(t.Context(), claim)
		time.Sleep(time.Hour)
		if n, err := journal.Prune(t.Context(), time.Now()); n != 0 || err != nil {
			t.Errorf("Prune while a worker waits = %d, %v", n, err)
		}
		if entry := record(t, journal, claim, idempotency.Report{State: idempotency.Done, Code: "failed"}, idempotency.Done); entry.Code+entry.JobID != "failedjob" {
			t.Errorf("the entry has code %q and job %q", entry.Code, entry.JobID)
		}
		release()
		if n, err := journal.Prune(t.Context(), time.Now()); n != 1 || err != nil {
			t.Errorf("Prune afterwards = %d, %v", n, err)
		}

		defer journal.Hold(t.Context(), claim)()
		time.Sleep(time.Minute)
		record(t, journal, claim, done, "") // neither brings a pruned entry back
	})
}

func TestHoldOutlastsAHungStoreAndReleaseDoesNot(t *testing.T) {
	leaseTest(t, func(t *testing.T, journal *idempotency.Journal, store *watchedStore) {
		release := journal.Hold(t.Context(), beginOn(t, journal, "op", "pay"))
		store.hung.Store(true)
		wantRunning(t, journal, true, 19*time.Second)
		store.hung.Store(false)
		wantRunning(t, journal, true, time.Minute)

		store.hung.Store(true)
		time.Sleep(2 * time.Second) // into a renewal
		start := time.Now()
		release()
		if took := time.Since(start); took > 5*time.Second {
			t.Errorf("release took %v", took)
		}
	})
}

func TestReleaseEndsTheLeaseOfACancelledCall(t *testing.T) {
	leaseTest(t, func(t *testing.T, journal *idempotency.Journal, _ *watchedStore) {
		ctx, cancel := context.WithCancel(t.Context())
		release := journal.Hold(ctx, beginOn(t, journal, "op", "pay"))
		cancel()
		release()
		wantRunning(t, journal, false, 0)
	})
}

func TestACallerThatAsksForNoLeaseCanResolveAtOnce(t *testing.T) {
	leaseTest(t, func(t *testing.T, journal *idempotency.Journal, store *watchedStore) {
		finish(t, journal, begin(t, journal, "op", "a"), idempotency.Pending, idempotency.Pending)
		if err := journal.Resolve(t.Context(), "op", idempotency.Done); err != nil || store.writes.Load() != 3 {
			t.Errorf("Resolve = %v, after %d writes in all", err, store.writes.Load())
		}
	})
}
