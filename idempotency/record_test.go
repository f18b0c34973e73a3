package idempotency_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/mcpretry/mcpretry/idempotency"
)

// A sevenFieldStore keeps what a database at schema version 1 does, as during a rollout,
// in a column for the revision that is just wide enough for the first release's.
type sevenFieldStore struct{ idempotency.MemoryStore }

func (s *sevenFieldStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if next != nil {
		if len(next.Revision) > 26 {
			return false, errors.New("the revision is too long")
		}
		next = &idempotency.Entry{ID: next.ID, Tool: next.Tool, Digest: next.Digest, Key: next.Key, State: next.State, Started: next.Started, Revision: next.Revision}
	}
	return s.MemoryStore.Swap(ctx, id, revision, next)
}

// onEachStore runs a test in virtual time, on a full store and on a seven-field one.
func onEachStore(t *testing.T, test func(*testing.T, *idempotency.Journal)) {
	for name, store := range map[string]idempotency.Store{"full": new(idempotency.MemoryStore), "seven fields": new(sevenFieldStore)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, &idempotency.Journal{Store: store}) })
		})
	}
}

func onServer(id, server string) idempotency.Operation {
	op := operation(id, "a")
	op.Server, op.Lease = server, true
	return op
}

func beginOn(t *testing.T, journal *idempotency.Journal, id, server string) idempotency.Claim {
	t.Helper()
	claim, err := journal.Begin(t.Context(), onServer(id, server))
	if err != nil {
		t.Fatal(err)
	}
	return claim
}

func record(t *testing.T, journal *idempotency.Journal, claim idempotency.Claim, report idempotency.Report, want idempotency.State) idempotency.Entry {
	t.Helper()
	entry, err := journal.Record(t.Context(), claim, report)
	if stored, _ := journal.Get(t.Context(), claim.Entry.ID); err != nil || entry.State != want || stored.Revision != entry.Revision {
		t.Fatalf("Record(%v) = %v, %v with %v stored; want %s", report, entry, err, stored, want)
	}
	return entry
}

var (
	done    = idempotency.Report{State: idempotency.Done}
	pending = idempotency.Report{State: idempotency.Pending}
	refused = idempotency.Report{State: idempotency.Refused}
)

func TestAKeyBelongsToOneServer(t *testing.T) {
	onEachStore(t, func(t *testing.T, journal *idempotency.Journal) {
		for report, want := range map[idempotency.Report]error{pending: idempotency.ErrInDoubt, done: idempotency.ErrDone, refused: idempotency.ErrInDoubt} {
			id := string(report.State)
			first := beginOn(t, journal, id, "first")
			record(t, journal, first, report, report.State)
			if unnamed := begin(t, journal, id, "a"); unnamed.Entry.Key != first.Entry.Key {
				t.Errorf("%s: a claim that names no server got a new key", id)
			} else {
				finish(t, journal, unnamed, report.State, report.State)
			}
			if second, err := journal.Begin(t.Context(), onServer(id, "second")); !errors.Is(err, want) || second.Entry.Key == first.Entry.Key {
				t.Errorf("%s: another server got the key, or %v; want %v", id, err, want)
			}
		}
		certain := beginOn(t, journal, "certain", "first")
		record(t, journal, certain, idempotency.Report{State: idempotency.Refused, DropKey: true}, idempotency.Refused)
		if beginOn(t, journal, "certain", "second").Entry.Key == certain.Entry.Key {
			t.Error("another server got the key of a call that was certainly refused")
		}
		otherCall := onServer("done", "second")
		otherCall.Digest = "b"
		if _, err := journal.Begin(t.Context(), otherCall); !errors.Is(err, idempotency.ErrConflict) {
			t.Errorf("other arguments gave %v", err)
		}
	})
}

func TestTheNextClaimBindsAnEntryThatNamesNoServer(t *testing.T) {
	onEachStore(t, func(t *testing.T, journal *idempotency.Journal) {
		for state, want := range map[idempotency.State]error{idempotency.Pending: idempotency.ErrInDoubt, idempotency.Done: idempotency.ErrDone} {
			unnamed := begin(t, journal, string(state), "a")
			finish(t, journal, unnamed, state, state)
			if beginOn(t, journal, string(state), "first").Entry.Key != unnamed.Entry.Key {
				t.Errorf("%s: the key changed", state)
			}
			record(t, journal, unnamed, idempotency.Report{State: state, Code: "late"}, state)
			if _, err := journal.Begin(t.Context(), onServer(string(state), "second")); !errors.Is(err, want) {
				t.Errorf("%s: another server got %v", state, err)
			}
		}
	})
}

func TestAnyTwoServerNamesStayApart(t *testing.T) {
	onEachStore(t, func(t *testing.T, journal *idempotency.Journal) {
		long := strings.Repeat("\U000e0001", 1<<14)
		names := []string{"a", "A", "a ", "a\x00", "a\x00b", "\xff", "\xfe", "\ufffd", long, long + "x"}
		names = append(names, beginOn(t, journal, "stored form", "\xff").Entry.Server)
		for i, name := range names {
			stored := beginOn(t, journal, fmt.Sprint(i), name).Entry.Server
			if len(stored) > 512 || !utf8.ValidString(stored) || strings.Contains(stored, "\x00") {
				t.Errorf("%.20q is stored as %.600q", name, stored)
			}
			for _, other := range names {
				if _, err := journal.Begin(t.Context(), onServer(fmt.Sprint(i), other)); (err == nil) != (other == name) {
					t.Errorf("%.20q after %.20q: %v", other, name, err)
				}
			}
		}
	})
}

func TestReplayWindow(t *testing.T) {
	for _, test := range []struct{ journal, server, want time.Duration }{
		{0, 0, 24}, {0, -1, 24}, {0, 1, 1}, {0, 168, 168}, {48, 0, 48}, {48, 168, 48}, {48, 2, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			journal := &idempotency.Journal{ReplayWindow: test.journal * time.Hour}
			op := operation("op", "a")
			op.ReplayWindow = test.server * time.Hour
			_, _ = journal.Begin(t.Context(), op)
			time.Sleep(test.want*time.Hour - time.Second)
			_, within := journal.Begin(t.Context(), op)
			time.Sleep(time.Second)
			_, past := journal.Begin(t.Context(), op)
			if within != nil || !errors.Is(past, idempotency.ErrInDoubt) {
				t.Errorf("%v: got %v within the window and %v past it", test, within, past)
			}
		})
	}
}

func TestOnlyADefiniteRefusalDropsTheKey(t *testing.T) {
	onEachStore(t, func(t *testing.T, journal *idempotency.Journal) {
		definite := idempotency.Report{State: idempotency.Refused, DropKey: true}
		first := beginOn(t, journal, "op", "pay")
		record(t, journal, first, refused, idempotency.Refused)
		second := beginOn(t, journal, "op", "pay")
		record(t, journal, second, definite, idempotency.Refused)
		third, fourth := beginOn(t, journal, "op", "pay"), beginOn(t, journal, "op", "pay")
		record(t, journal, third, definite, idempotency.Pending)
		record(t, journal, fourth, definite, idempotency.Pending)
		if second.Entry.Key != first.Entry.Key || third.Entry.Key == first.Entry.Key || beginOn(t, journal, "op", "pay").Entry.Key != third.Entry.Key {
			t.Error("the key must change after the definite refusal that held, and only then")
		}
	})
}

func TestRecordKeepsTheJobAndTheLastCode(t *testing.T) {
	journal := new(idempotency.Journal)
	claim := beginOn(t, journal, "op", "pay")
	for _, step := range []struct {
		report idempotency.Report
		replay bool
		want   string
	}{
		{idempotency.Report{State: idempotency.Pending, Code: "timeout", JobID: "job"}, false, "pending timeout job"},
		{pending, false, "pending timeout job"},
		{done, false, "done  job"},
		{idempotency.Report{State: idempotency.Refused, Code: "rejected", DropKey: true}, false, "done rejected job"},
		{idempotency.Report{State: idempotency.Done, Code: "failed"}, true, "done failed job"},
		{idempotency.Report{State: idempotency.Pending, JobID: "next"}, true, "done failed next"},
	} {
		if step.replay {
			claim = beginOn(t, journal, "op", "pay")
		}
		entry, err := journal.Record(t.Context(), claim, step.report)
		if got := fmt.Sprint(entry.State, " ", entry.Code, " ", entry.JobID); got != step.want || entry.Key != claim.Entry.Key || entry.Running() {
			t.Errorf("after %v the entry is %q, %v; want %q", step.report, got, err, step.want)
		}
	}
	if _, err := journal.Record(t.Context(), claim, idempotency.Report{}); err == nil {
		t.Error("a report with no state was accepted")
	}
}

func TestALostRaceShowsInTheEntry(t *testing.T) {
	journal := new(idempotency.Journal)
	first, second := beginOn(t, journal, "op", "pay"), beginOn(t, journal, "op", "pay")
	record(t, journal, first, idempotency.Report{State: idempotency.Done, JobID: "job"}, idempotency.Done)
	entry := record(t, journal, second, idempotency.Report{State: idempotency.Refused, Code: "busy"}, idempotency.Done)
	if entry.JobID != "job" || entry.Code != "" {
		t.Errorf("the entry has job %q and code %q", entry.JobID, entry.Code)
	}
}

func TestLateReportsAfterAnOperatorsMistake(t *testing.T) {
	onEachStore(t, func(t *testing.T, journal *idempotency.Journal) {
		resolved := func(id string) idempotency.Claim {
			slow := beginOn(t, journal, id, "first")
			time.Sleep(time.Minute)
			if err := journal.Resolve(t.Context(), id, idempotency.Refused); err != nil {
				t.Fatal(err)
			}
			return slow
		}
		record(t, journal, resolved("reopened"), pending, idempotency.Pending)

		slow, next := resolved("retried"), beginOn(t, journal, "retried", "first")
		record(t, journal, slow, pending, idempotency.Pending)
		record(t, journal, next, refused, idempotency.Pending)

		slow, next = resolved("moved"), beginOn(t, journal, "moved", "second")
		if entry := record(t, journal, slow, pending, idempotency.Pending); entry.Key == next.Entry.Key {
			t.Error("Record handed out another server's key")
		}
		if entry := record(t, journal, slow, done, idempotency.Done); !entry.BelongsTo("first") || entry.BelongsTo("second") {
			t.Error("the success went to the wrong server")
		}
	})
}

func TestAnEarlierTryLeavesNothingOnTheNext(t *testing.T) {
	rejected := idempotency.Report{State: idempotency.Refused, Code: "rejected", JobID: "first job"}
	for name, test := range map[string]struct{ firstKey, nextKey, nextServer string }{
		"another key":    {"first", "next", "pay"},
		"another server": {"", "", "other"},
	} {
		var journal idempotency.Journal
		first, _ := journal.Begin(t.Context(), idempotency.Operation{ID: "op", Tool: "charge", Key: test.firstKey, Server: "pay"})
		record(t, &journal, first, rejected, idempotency.Refused)
		next, _ := journal.Begin(t.Context(), idempotency.Operation{ID: "op", Tool: "charge", Key: test.nextKey, KeyIsFixed: true, Server: test.nextServer})
		record(t, &journal, first, idempotency.Report{State: idempotency.Pending, JobID: "first job"}, idempotency.Pending)
		if stored, _ := journal.Get(t.Context(), "op"); stored != next.Entry || stored.JobID != "" {
			t.Errorf("%s: the entry changed, and has job %q", name, stored.JobID)
		}
	}

	var journal idempotency.Journal
	record(t, &journal, beginOn(t, &journal, "op", "pay"), rejected, idempotency.Refused)
	if again := beginOn(t, &journal, "op", "pay").Entry; again.JobID+again.Code != "" {
		t.Errorf("a try under the same key has job %q and code %q", again.JobID, again.Code)
	}
}

// Workers on two servers claim one operation, take their time, run it or are
// refused, and report or crash, in every order.
func TestNoOrderOfWorkersRunsAnOperationTwice(t *testing.T) {
	skipIfShort(t)
	type worker struct {
		claim   idempotency.Claim
		server  string
		release func()
	}
	onEachStore(t, func(t *testing.T, journal *idempotency.Journal) {
		random := rand.New(rand.NewPCG(7, 8))
		for round := range 1000 {
			id := fmt.Sprint(round)
			var workers []worker
			ranUnder := map[string]bool{} // by server and key
			serverOf := map[string]string{}
			for range 16 {
				time.Sleep(time.Duration(random.IntN(12)) * time.Second)
				if len(workers) == 0 || random.IntN(3) == 0 {
					server := fmt.Sprint(random.IntN(2))
					claim, err := journal.Begin(t.Context(), onServer(id, server))
					if err != nil {
						continue
					}
					if known := serverOf[claim.Entry.Key]; known != "" && known != server {
						t.Fatalf("round %d: a key went to two servers", round)
					}
					serverOf[claim.Entry.Key] = server
					workers = append(workers, worker{claim, server, journal.Hold(t.Context(), claim)})
					continue
				}
				i := random.IntN(len(workers))
				w := workers[i]
				workers = append(workers[:i], workers[i+1:]...)
				report := []idempotency.Report{refused, refused, refused, pending, done, {}}[random.IntN(6)]
				if report != refused {
					ranUnder[w.server+w.claim.Entry.Key] = true
				}
				report.DropKey, report.Code = random.IntN(2) == 0, fmt.Sprint(i)
				_, _ = journal.Record(t.Context(), w.claim, report) // the empty report fails, as a crash
				w.release()
				if entry, _ := journal.Get(t.Context(), id); len(ranUnder) > 1 || entry.State == idempotency.Refused && len(ranUnder)+len(workers) > 0 {
					t.Fatalf("round %d: %s after %d runs, with %d workers left", round, entry.State, len(ranUnder), len(workers))
				}
			}
			for _, w := range workers {
				w.release()
			}
		}
	})
}

func TestJobIDsAreNeverPrinted(t *testing.T) {
	report := idempotency.Report{State: idempotency.Done, JobID: "bearer-secret"}
	journal := new(idempotency.Journal)
	entry := record(t, journal, beginOn(t, journal, "op", "pay"), report, idempotency.Done)
	var printed strings.Builder
	for _, value := range []any{report, entry, &entry, beginOn(t, journal, "op", "pay")} {
		fmt.Fprintf(&printed, "%v %+[1]v %#[1]v %[1]s", value)
		_ = json.NewEncoder(&printed).Encode(value)
		slog.New(slog.NewTextHandler(&printed, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&printed, nil)).Info("", "value", value)
	}
	if strings.Contains(printed.String(), report.JobID) {
		t.Errorf("the job ID is in %s", &printed)
	}
}
