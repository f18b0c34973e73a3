// Package storetest checks that an [idempotency.Store] keeps its contract.
package storetest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

// Run runs the conformance suite as subtests of t. Each subtest calls open for
// an empty store. A store that passes is safe to use.
func Run(t *testing.T, open func(*testing.T) idempotency.Store) {
	run := func(name string, test func(suite)) {
		t.Run(name, func(t *testing.T) { test(suite{t, open(t)}) })
	}
	run("KeepsEveryID", suite.keepsEveryID)
	run("KeepsEveryField", suite.keepsEveryField)
	run("SwapsOnlyOnTheStoredRevision", suite.swapsOnlyOnTheStoredRevision)
	run("ListsPagesInByteOrder", suite.listsPagesInByteOrder)
	run("RaceHasOneWinner", suite.raceHasOneWinner)
	run("HonoursCancellation", suite.honoursCancellation)
}

type suite struct {
	*testing.T
	store idempotency.Store
}

func newEntry(id, revision string) *idempotency.Entry {
	return &idempotency.Entry{
		ID: id, Tool: "charge", Digest: "digest-" + revision, Key: "key-" + revision,
		State: idempotency.Pending, Started: time.UnixMicro(1_800_000_000_123_456), Revision: revision,
	}
}

func (s suite) wantSwap(id, revision string, next *idempotency.Entry, want bool) {
	s.Helper()
	if got, err := s.store.Swap(s.Context(), id, revision, next); got != want || err != nil {
		s.Fatalf("Swap(%q, %q) = %v, %v; want %v", id, revision, got, err, want)
	}
}

func (s suite) wantEntry(id string, want idempotency.Entry) {
	s.Helper()
	got, err := s.store.Get(s.Context(), id)
	got.Started, want.Started = got.Started.UTC(), want.Started.UTC()
	got.LeaseEnd, want.LeaseEnd = got.LeaseEnd.UTC(), want.LeaseEnd.UTC()
	got.Doubted, want.Doubted = got.Doubted.UTC(), want.Doubted.UTC()
	if got != want || err != nil {
		type everyField idempotency.Entry
		s.Fatalf("Get(%q) = %+v, %v; want %+v", id, everyField(got), err, everyField(want))
	}
}

func (s suite) keepsEveryID() {
	for _, id := range []string{"a", "A", "a ", "007", "7", `'; DROP TABLE x; -- $1 ? % \`, "заказ-🧾", strings.Repeat("x", 512)} {
		s.wantEntry(id, idempotency.Entry{})
		s.wantSwap(id, "", newEntry(id, "1"), true)
		s.wantEntry(id, *newEntry(id, "1"))
	}
}

func (s suite) keepsEveryField() {
	revision, states := "", []idempotency.State{idempotency.Pending, idempotency.Refused, idempotency.Done}
	// A server chooses the job ID, so it need not be text. The empty one stands for
	// an entry with no details, which must replace those that were there.
	for i, jobID := range []string{"job-1", "", `\x41 ' \`, "\x00\xff", strings.Repeat("j", 4096)} {
		next := newEntry("op", fmt.Sprint(i))
		next.Tool, next.State, next.Started = fmt.Sprint("tool", i), states[i%len(states)], next.Started.Add(time.Duration(i)*time.Hour)
		if next.JobID = jobID; jobID == "" {
			next.Key = ""
		} else {
			next.Server, next.Code = fmt.Sprint("сервер ", i), strings.Repeat("c", 512-i)
			next.LeaseEnd, next.Leases = next.Started.Add(time.Minute), strings.Repeat("worker:1 ", 100+i)
			// Package once keeps a result of up to a megabyte in the notes.
			next.Address, next.Notes = fmt.Sprint("address-", i), strings.Repeat(`{"n":1}`, 40_000*i+1)
			next.Doubted, next.Lifetime = next.Started.Add(time.Second), 90*24*time.Hour+time.Microsecond
		}
		s.wantSwap("op", revision, next, true)
		s.wantEntry("op", *next)
		s.wantPage("", []string{"op"})
		revision = next.Revision
	}
}

// wantPage checks the IDs in a page of up to three entries, and that each is as Get has it.
func (s suite) wantPage(after string, want []string) {
	s.Helper()
	page, err := s.store.List(s.Context(), after, 3)
	var got []string
	for _, entry := range page {
		s.wantEntry(entry.ID, entry)
		got = append(got, entry.ID)
	}
	if !slices.Equal(got, want) || err != nil {
		s.Fatalf("List(%q, 3) = %q, %v; want %q", after, got, err, want)
	}
}

func (s suite) swapsOnlyOnTheStoredRevision() {
	first, second := newEntry("op", "1"), newEntry("op", "2")
	s.wantSwap("op", "1", second, false)
	s.wantSwap("op", "", nil, false)
	s.wantSwap("op", "", first, true)
	s.wantSwap("op", "", second, false)
	s.wantSwap("op", "other", second, false)
	s.wantSwap("op", "other", nil, false)
	s.wantSwap("op", "", nil, false)
	s.wantEntry("op", *first)
	s.wantSwap("op", "1", nil, true)
	s.wantEntry("op", idempotency.Entry{})
}

func (s suite) listsPagesInByteOrder() {
	want := []string{"b", "a", "B", "a-1", "a1", "_", "é"}
	for _, id := range want {
		s.wantSwap(id, "", newEntry(id, "1"), true)
	}
	slices.Sort(want)
	after := ""
	for page := range slices.Chunk(want, 3) {
		s.wantPage(after, page)
		after = page[len(page)-1]
	}
	s.wantPage(after, nil)
}

func (s suite) raceHasOneWinner() {
	revision := ""
	for round := range 5 {
		var winners atomic.Int32
		var racers sync.WaitGroup
		for racer := range 8 {
			racers.Go(func() {
				won, err := s.store.Swap(s.Context(), "op", revision, newEntry("op", fmt.Sprint(round, "-", racer)))
				if err != nil {
					s.Errorf("Swap: %v", err)
				} else if won {
					winners.Add(1)
				}
			})
		}
		racers.Wait()
		stored, err := s.store.Get(s.Context(), "op")
		if winners.Load() != 1 || err != nil {
			s.Fatalf("round %d had %d winners (%v); want 1", round, winners.Load(), err)
		}
		revision = stored.Revision
	}
}

func (s suite) honoursCancellation() {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	if won, err := s.store.Swap(ctx, "op", "", newEntry("op", "1")); won || err == nil {
		s.Errorf("Swap after cancellation = %v, %v; want an error", won, err)
	}
	s.wantEntry("op", idempotency.Entry{})
}
