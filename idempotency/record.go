package idempotency

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// A Report says how the sends under a claim ended. Printing, logging or encoding
// it as JSON leaves out the job ID.
type Report struct {
	// State is Done, Refused, or Pending for a send in doubt. It speaks only of the
	// sends under this claim.
	State State
	// Code is the code of the last answer. If it is empty, the stored code stays
	// unless the state changes.
	Code string
	// JobID is the handle of the job that the operation started. If it is empty,
	// the stored one stays.
	JobID string `json:"-"`
	// DropKey, with Refused, gives the next try a new key. Set it when the server
	// has definitely refused the call, because servers store failures under the
	// key and replay them. A live key that stays keeps the call from other servers.
	DropKey bool
	// Forget deletes an entry that this report settles, unless another worker is at
	// work on it or has changed its notes.
	Forget bool
}

// Format prints the report without its job ID, for every verb.
func (r Report) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "%s %q", r.State, r.Code)
}

// Record stores a report on the sends under claim, and ends the claim's lease.
// It may be called again for the same claim, as when a job ends.
//
// Done always holds, and is final. Refused holds only if no other claim can have
// run the operation. Record returns the entry as it stands afterwards, so a
// worker that was refused sees Pending or Done there if another has joined or
// finished the operation. An entry that has been forgotten has no State.
func (j *Journal) Record(ctx context.Context, claim Claim, report Report) (Entry, error) {
	if report.State != Done && report.State != Refused && report.State != Pending {
		return Entry{}, fmt.Errorf("a report's state is %q, %q or %q, not %q", Done, Refused, Pending, report.State)
	}
	claim.lease.giveUp()

	// Usually nobody has written since the claim, and guessing so saves a read.
	if next, err := report.apply(claim, claim.Entry); err == nil && next != claim.Entry {
		won, err := j.swap(ctx, claim.Entry, &next)
		if err != nil {
			return Entry{}, err
		}
		if won {
			return next, nil
		}
	}
	entry, err := j.Update(ctx, claim.Entry.ID, func(stored Entry) (Entry, error) {
		return report.apply(claim, stored)
	})
	if !claim.covers(entry) {
		entry.Key, entry.JobID = "", "" // they may be another server's
	}
	return entry, err
}

// apply returns what the report makes of the stored entry.
func (r Report) apply(claim Claim, stored Entry) (Entry, error) {
	if !claim.covers(stored) {
		return r.applyToReusedID(claim, stored)
	}
	next := claim.lease.removeFrom(stored)
	ownMark := claimMark(claim.Entry.Revision)
	isLatest := claimMark(stored.Revision) == ownMark
	concernsOthers := next.Running() || stored.Notes != claim.Entry.Notes

	switch {
	case stored.State == Done:
		// The failure of a send that lost the race says nothing of the operation.
		lostRace := r.State != Done && claim.Prior != Done && !isLatest
		if lostRace {
			return next, nil
		}
	case r.State == Done:
		next.State, next.Key = Done, claim.Entry.Key
		next.Revision = withClaimMark(next.Revision, ownMark)
		// A crashed worker's lease must not outlast the operation. One that is
		// alive takes its lease again at its next renewal.
		next.Leases, next.LeaseEnd = "", time.Time{}
	case r.State == Pending:
		// The doubt outranks a refusal that was resolved while this send was on
		// its way, and any that a later claim may yet report.
		next.State, next.Key, next.Doubted = Pending, claim.Entry.Key, now()
		if !isLatest {
			next.Revision = withClaimMark(next.Revision, newMark())
		}
	case isLatest && claim.Prior == "":
		next.State = Refused
		if r.DropKey {
			next.Key = ""
		}
	}

	isSettled := next.State == r.State && r.State != Pending
	if r.Forget && isSettled && !concernsOthers {
		return Entry{}, nil
	}
	next.JobID = cmp.Or(r.JobID, stored.JobID)
	if r.Code != "" || next.State != stored.State {
		next.Code = storable(r.Code)
	}
	return next, nil
}

// applyToReusedID is apply for when the claim's entry has been pruned, or has
// been resolved and replaced by a new try. Only a fresh success matters then.
func (r Report) applyToReusedID(claim Claim, stored Entry) (Entry, error) {
	isNewSuccess := r.State == Done && claim.Prior != Done
	switch {
	case !isNewSuccess, r.Forget, stored.State == Done:
		return stored, nil
	case stored.State == Pending && stored.Digest != claim.Entry.Digest:
		return stored, ErrConflict
	default:
		next := claim.Entry
		next.State, next.Code, next.JobID = Done, storable(r.Code), cmp.Or(r.JobID, next.JobID)
		next.Leases, next.LeaseEnd = "", time.Time{}
		return next, nil
	}
}

// covers reports whether stored is still the call that was claimed: the same
// arguments, to the same server, under the same key.
func (c Claim) covers(stored Entry) bool {
	keyWasDropped := stored.State == Refused && stored.Key == ""
	sameKey := stored.Key == c.Entry.Key || keyWasDropped
	sameServer := mayBeSame(serverTag(stored), serverTag(c.Entry)) && mayBeSame(stored.Address, c.Entry.Address)
	return stored.State != "" && stored.Digest == c.Entry.Digest && sameKey && sameServer
}
