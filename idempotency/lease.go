package idempotency

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcpretry/mcpretry/internal/pause"
)

const (
	// leaseTerm is how long a worker counts as at work after it last said so.
	leaseTerm = 30 * time.Second
	// renewalInterval lets a lease outlast one failed renewal, or clocks that
	// differ by as much.
	renewalInterval = 10 * time.Second
	// leaseDelay is how long Hold waits before it takes a lease that Begin did
	// not, so that a short wait costs no write.
	leaseDelay = time.Second
	// leaseWriteTimeout bounds each renewal, and the ending of a lease.
	leaseWriteTimeout = 5 * time.Second
)

// A lease is one worker's word that it is at work on an operation.
type lease struct {
	worker string // its name in [Entry.Leases]
	// isStored means that the store may hold the lease.
	isStored atomic.Bool
	// stopRenewing is set once the lease is held.
	stopRenewing atomic.Pointer[func()]
}

func newLease() *lease {
	return &lease{worker: newMark()}
}

// Hold keeps the claim's entry running, by renewing its lease every 10 seconds
// until ctx ends or release is called. Always call release: it waits for the
// renewals to stop and ends the lease, taking 5 seconds at most.
//
// For an operation that set [Operation.Lease], [Journal.Record] ends the hold as
// well, and a call that is over before the first renewal costs no extra write.
//
// To wait for a job after Record, call Hold again. It also accepts a Claim that
// holds nothing but a stored Entry. In both cases the lease starts after a second.
//
// A lease only informs operators, so a failure to write one is not reported.
func (j *Journal) Hold(ctx context.Context, claim Claim) (release func()) {
	if claim.lease == nil || claim.lease.stopRenewing.Load() != nil {
		// Each hold has a lease of its own, so that the end of one never ends another.
		claim.lease = newLease()
	}
	held, first := claim.lease, leaseDelay
	if held.isStored.Load() {
		first = time.Until(claim.Entry.LeaseEnd) - leaseTerm + renewalInterval
	}
	stop := pause.Repeat(ctx, first, renewalInterval, func(ctx context.Context) {
		// This is noted first, because a write that fails may still have landed.
		held.isStored.Store(true)
		j.updateLease(ctx, claim.Entry.ID, claim.renew)
	})
	held.stopRenewing.Store(&stop)
	return func() {
		if held.giveUp() {
			j.updateLease(context.WithoutCancel(ctx), claim.Entry.ID, held.removeFrom)
		}
	}
}

// updateLease changes an entry's lease. If that fails, the lease is renewed later or runs out.
func (j *Journal) updateLease(ctx context.Context, id string, change func(Entry) Entry) {
	ctx, cancel := context.WithTimeout(ctx, leaseWriteTimeout)
	defer cancel()
	_, _ = j.Update(ctx, id, func(stored Entry) (Entry, error) { return change(stored), nil })
}

// renew returns stored with the claim's lease extended, if it is still the claim's entry.
func (c Claim) renew(stored Entry) Entry {
	if !c.covers(stored) || stored.State == Refused {
		return stored
	}
	return withLease(stored, c.lease.worker, now().Add(leaseTerm))
}

// giveUp stops the renewals, and reports whether the store may hold the lease.
// The caller then takes it off the entry. l may be nil.
func (l *lease) giveUp() (wasStored bool) {
	if l == nil {
		return false
	}
	if stop := l.stopRenewing.Load(); stop != nil {
		(*stop)()
	}
	return l.isStored.Swap(false)
}

// removeFrom returns e without the lease, or as it is if it does not have it. l may be nil.
func (l *lease) removeFrom(e Entry) Entry {
	if l == nil || !strings.Contains(e.Leases, l.worker+":") {
		return e
	}
	return withLease(e, l.worker, time.Time{})
}

// withLease returns e with the worker's lease set to end at the given time. It
// drops every lease that has run out.
//
// Each worker has its own item in Leases, "worker:microseconds", so that the end
// of one call never makes another look crashed.
func withLease(e Entry, worker string, end time.Time) Entry {
	var kept []string
	items := e.Leases
	e.LeaseEnd = time.Time{}
	keep := func(worker string, end time.Time) {
		if end.After(time.Now()) {
			kept, e.LeaseEnd = append(kept, fmt.Sprint(worker, ":", end.UnixMicro())), latest(e.LeaseEnd, end)
		} else if e.State == Pending {
			// The worker has crashed, and may have been sending until then.
			e.Doubted = latest(e.Doubted, end)
		}
	}
	for item := range strings.FieldsSeq(items) {
		holder, digits, _ := strings.Cut(item, ":")
		if micros, err := strconv.ParseInt(digits, 10, 64); err == nil && holder != worker {
			keep(holder, time.UnixMicro(micros))
		}
	}
	keep(worker, end)
	e.Leases = strings.Join(kept, " ")
	return e
}
