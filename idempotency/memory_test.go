package idempotency_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

const capacity = 100_000

func TestMemoryStoreListsInOrderThroughAnyChanges(t *testing.T) {
	skipIfShort(t)
	random := rand.New(rand.NewPCG(5, 6))
	var store idempotency.MemoryStore
	revisions := map[string]string{}
	// The store grows, all but empties, and grows again.
	for _, deletePercent := range []int{10, 50, 99, 100, 10} {
		for step := range 10_000 {
			id := fmt.Sprint(random.IntN(2000))
			revision := revisions[id]
			next := &idempotency.Entry{ID: id, State: idempotency.Done, Revision: fmt.Sprint(step)}
			revisions[id] = next.Revision
			if random.IntN(100) < deletePercent {
				next = nil
				delete(revisions, id)
			}
			if _, err := store.Swap(t.Context(), id, revision, next); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for after := ""; ; after = got[len(got)-1] {
			page, _ := store.List(t.Context(), after, 1+random.IntN(300))
			if len(page) == 0 {
				break
			}
			for _, entry := range page {
				got = append(got, entry.ID)
			}
		}
		if want := slices.Sorted(maps.Keys(revisions)); !slices.Equal(got, want) {
			t.Fatalf("listed %d IDs; want the %d stored, in order", len(got), len(want))
		}
	}
}

func fill(t testing.TB, store *idempotency.MemoryStore, count int, entry idempotency.Entry) {
	entry.Revision = "1"
	for i := range count {
		entry.ID = fmt.Sprintf("%x", uint32(i)*2654435761)
		if won, err := store.Swap(t.Context(), entry.ID, "", &entry); !won {
			t.Fatal(err)
		}
	}
}

func TestFullMemoryStoreDropsOnlyWhatIsOver(t *testing.T) {
	skipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		store := new(idempotency.MemoryStore)
		journal := &idempotency.Journal{Store: store}
		fill(t, store, capacity-3, idempotency.Entry{State: idempotency.Pending})
		waiting := begin(t, journal, "waiting", "a")
		finish(t, journal, waiting, idempotency.Done, idempotency.Done)
		finish(t, journal, begin(t, journal, "refused", "a"), idempotency.Refused, idempotency.Refused)
		finish(t, journal, begin(t, journal, "revived", "a"), idempotency.Refused, idempotency.Refused)
		begin(t, journal, "revived", "a")
		time.Sleep(25 * time.Hour)
		release := journal.Hold(t.Context(), waiting)
		time.Sleep(time.Minute)

		begin(t, journal, "in place of the refused", "a")
		if _, err := journal.Begin(t.Context(), operation("one more", "a")); err == nil {
			t.Error("a running or pending operation was dropped")
		}
		release()
		begin(t, journal, "one more", "a")
	})
}

// A write that is throttled leaves its key for a day, in an entry that is refused.
func TestThrottledWritesDoNotFillAMemoryStore(t *testing.T) {
	skipIfShort(t)
	store := new(idempotency.MemoryStore)
	fill(t, store, capacity+1, idempotency.Entry{State: idempotency.Refused, Started: time.Now(), Lifetime: 24 * time.Hour})
}

func BenchmarkMemoryStoreList(b *testing.B) {
	for _, size := range []int{capacity / 10, capacity} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			store := new(idempotency.MemoryStore)
			fill(b, store, size, idempotency.Entry{State: idempotency.Done})
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range (&idempotency.Journal{Store: store}).List(b.Context()) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}

// Each new operation takes the place of the one before it.
func BenchmarkFullMemoryStore(b *testing.B) {
	store := new(idempotency.MemoryStore)
	fill(b, store, capacity-1, idempotency.Entry{State: idempotency.Done, Started: time.Now()})
	for i := 0; b.Loop(); i++ {
		if won, err := store.Swap(b.Context(), fmt.Sprint("new-", i), "", &idempotency.Entry{State: idempotency.Refused, Revision: "1"}); !won {
			b.Fatal(err)
		}
	}
}
