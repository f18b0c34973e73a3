package idempotency_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

func operation(id, digest string) idempotency.Operation {
	return idempotency.Operation{ID: id, Tool: "charge", Digest: digest, Key: idempotency.NewKey()}
}

func begin(t *testing.T, journal *idempotency.Journal, id, digest string) idempotency.Claim {
	t.Helper()
	claim, err := journal.Begin(t.Context(), operation(id, digest))
	if err != nil {
		t.Fatal(err)
	}
	return claim
}

func finish(t *testing.T, journal *idempotency.Journal, claim idempotency.Claim, state, want idempotency.State) {
	t.Helper()
	_, err := journal.Record(t.Context(), claim, idempotency.Report{State: state})
	if entry, _ := journal.Get(t.Context(), claim.Entry.ID); err != nil || entry.State != want {
		t.Fatalf("after %s the entry is %q, %v; want %s", state, entry.State, err, want)
	}
}

func TestOneWorkersRefusalDoesNotSpeakForAnother(t *testing.T) {
	var journal idempotency.Journal
	first, second := begin(t, &journal, "op", "a"), begin(t, &journal, "op", "a")
	if second.Entry.Key != first.Entry.Key || second.Prior != idempotency.Pending {
		t.Fatalf("the second claim is %v", second)
	}
	finish(t, &journal, first, idempotency.Refused, idempotency.Pending)
	finish(t, &journal, second, idempotency.Refused, idempotency.Pending)
	finish(t, &journal, first, idempotency.Done, idempotency.Done)
	finish(t, &journal, second, idempotency.Refused, idempotency.Done)
}

func TestLateSuccessLeavesAReusedIDAlone(t *testing.T) {
	var journal idempotency.Journal
	slow := begin(t, &journal, "op", "a")
	if err := journal.Resolve(t.Context(), "op", idempotency.Refused); err != nil {
		t.Fatal(err)
	}
	begin(t, &journal, "op", "b")
	if _, err := journal.Record(t.Context(), slow, idempotency.Report{State: idempotency.Done}); !errors.Is(err, idempotency.ErrConflict) {
		t.Errorf("Record = %v; want a conflict", err)
	}
}

func TestOperatorsTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var journal idempotency.Journal
		const old = 2500 // more than a page
		for i := range old {
			finish(t, &journal, begin(t, &journal, fmt.Sprint("old-", i), "a"), idempotency.Done, idempotency.Done)
		}
		begin(t, &journal, "stuck", "a")
		time.Sleep(48 * time.Hour)
		finish(t, &journal, begin(t, &journal, "new", "a"), idempotency.Done, idempotency.Done)

		if n, err := journal.Prune(t.Context(), time.Now().Add(-time.Hour)); n != old || err != nil {
			t.Errorf("Prune = %d, %v; want %d", n, err, old)
		}
		var left []string
		for entry, err := range journal.List(t.Context()) {
			if err != nil {
				t.Fatal(err)
			}
			left = append(left, entry.ID)
		}
		if got := strings.Join(left, " "); got != "new stuck" {
			t.Errorf("left %q", got)
		}

		if _, err := journal.Begin(t.Context(), operation("stuck", "a")); !errors.Is(err, idempotency.ErrInDoubt) {
			t.Errorf("Begin past the window = %v", err)
		}
		for id, state := range map[string]idempotency.State{"absent": idempotency.Done, "new": idempotency.Refused, "stuck": idempotency.Pending} {
			if journal.Resolve(t.Context(), id, state) == nil {
				t.Errorf("resolved %s as %s", id, state)
			}
		}
		if err := journal.Resolve(t.Context(), "stuck", idempotency.Refused); err != nil {
			t.Fatal(err)
		}
		if claim := begin(t, &journal, "stuck", "a"); !claim.Entry.Started.Equal(time.Now()) {
			t.Errorf("the resolved operation has a key from %v", claim.Entry.Started)
		}
	})
}

func TestFullMemoryStoreForgetsNothingThatMatters(t *testing.T) {
	skipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		var journal idempotency.Journal
		finish(t, &journal, begin(t, &journal, "done", "a"), idempotency.Done, idempotency.Done)
		for i := range 99_999 {
			begin(t, &journal, fmt.Sprint(i), "a")
		}
		if _, err := journal.Begin(t.Context(), operation("one more", "a")); err == nil || !strings.Contains(err.Error(), "full") {
			t.Errorf("Begin on a full store = %v", err)
		}
		time.Sleep(25 * time.Hour)
		begin(t, &journal, "one more", "a")
		if entry, _ := journal.Get(t.Context(), "0"); entry.State != idempotency.Pending {
			t.Error("a pending operation was forgotten")
		}
	})
}

func TestClaimsPrintNoKey(t *testing.T) {
	claim := begin(t, new(idempotency.Journal), "op", "a")
	both := []any{claim, idempotency.Operation{Key: claim.Entry.Key}}
	encoded, _ := json.Marshal(both)
	if printed := fmt.Sprintf("%v %+v %#v %s %v", both, both, both, encoded, claim.Entry.LogValue()); strings.Contains(printed, claim.Entry.Key) {
		t.Errorf("the key is in %s", printed)
	}
}

// skipIfShort is for a long test on one goroutine, in which the race detector can find nothing.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("a long test")
	}
}
