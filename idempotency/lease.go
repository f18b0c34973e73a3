package idempotency

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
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

	mu      sync.Mutex
	end     time.Time // as last written, or zero if there is nothing to end
	renewer *renewer  // nil unless the lease is being held
}

// A renewer is the goroutine of one call to Hold.
type renewer struct {
	cancel context.CancelFunc
	done   sync.WaitGroup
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
	if claim.lease == nil {
		claim.lease = newLease()
	}
	held := claim.lease
	renewalCtx, cancel := context.WithCancel(ctx)
	own := &renewer{cancel: cancel}

	held.mu.Lock()
	earlier := held.renewer
	held.renewer = own
	wait := leaseDelay
	if !held.end.IsZero() {
		wait = time.Until(held.end) - leaseTerm + renewalInterval
	}
	own.done.Go(func() { j.keepRenewing(renewalCtx, claim, wait) })
	held.mu.Unlock()
	earlier.stop()

	return sync.OnceFunc(func() {
		own.stop()
		if held.isRenewedBy(own) && held.giveUp() {
			j.endLease(context.WithoutCancel(ctx), claim)
		}
	})
}

func (j *Journal) keepRenewing(ctx context.Context, claim Claim, wait time.Duration) {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			timer.Reset(renewalInterval)
			j.renewLease(ctx, claim)
		}
	}
}

func (j *Journal) renewLease(ctx context.Context, claim Claim) {
	ctx, cancel := context.WithTimeout(ctx, leaseWriteTimeout)
	defer cancel()
	end := now().Add(leaseTerm)
	// This is noted first, because a write that fails may still have landed.
	claim.lease.mu.Lock()
	claim.lease.end = end
	claim.lease.mu.Unlock()

	_, _ = j.Update(ctx, claim.Entry.ID, func(stored Entry) (Entry, error) {
		if !claim.covers(stored) || stored.State == Refused {
			return stored, nil
		}
		return withLease(stored, claim.lease.worker, end), nil
	})
}

// endLease takes the claim's lease off its entry. If that fails, the lease runs out.
func (j *Journal) endLease(ctx context.Context, claim Claim) {
	ctx, cancel := context.WithTimeout(ctx, leaseWriteTimeout)
	defer cancel()
	_, _ = j.Update(ctx, claim.Entry.ID, func(stored Entry) (Entry, error) {
		return withoutLease(stored, claim.lease.worker), nil
	})
}

func (l *lease) isRenewedBy(r *renewer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.renewer == r
}

// giveUp stops the renewals, and reports whether the store may hold the lease.
// The caller then takes it off the entry. l may be nil.
func (l *lease) giveUp() (wasWritten bool) {
	if l == nil {
		return false
	}
	l.mu.Lock()
	current := l.renewer
	l.renewer = nil
	l.mu.Unlock()
	current.stop() // outside the lock, which a renewal takes

	l.mu.Lock()
	defer l.mu.Unlock()
	wasWritten = !l.end.IsZero()
	l.end = time.Time{}
	return wasWritten
}

// stop ends the goroutine and waits for it. r may be nil.
func (r *renewer) stop() {
	if r != nil {
		r.cancel()
		r.done.Wait()
	}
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

// withoutLease returns e without the worker's lease, or as it is if it has none.
func withoutLease(e Entry, worker string) Entry {
	if !strings.Contains(e.Leases, worker+":") {
		return e
	}
	return withLease(e, worker, time.Time{})
}
