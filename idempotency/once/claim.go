package once

import (
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/pause"
)

const (
	// leaseTerm is how long after a crash its keys still count as running. A lease that runs out
	// too soon only makes a repeat hear of a doubt, and never lets it run.
	leaseTerm       = 10 * time.Second
	renewalInterval = 3 * time.Second

	// An answer that cannot be stored is tried every settlePause, for as long as a lease lasts.
	settlePause = 250 * time.Millisecond

	maxToolName = 128
)

// A claim is leave to run a call. Its entry is known by the random text in Leases.
type claim struct {
	*keeper
	// before is the entry that the claim has replaced, if any.
	before idempotency.Entry
	entry  idempotency.Entry // as last seen
}

// claim stores the call as running in place of stored. It returns nil if another call came first,
// or if this one may not run here.
func (k *keeper) claim(ctx context.Context, c *call, stored idempotency.Entry) (*claim, error) {
	if ctx.Err() != nil || k.isPinnedElsewhere(c) {
		return nil, ctx.Err()
	}
	now := time.Now()
	own := &claim{keeper: k, before: stored, entry: idempotency.Entry{
		ID: c.id, Server: owner, Tool: storable(c.req.Params.Name), Digest: c.digest, State: idempotency.Pending,
		Started: now, LeaseEnd: now.Add(leaseTerm), Leases: newName(), Revision: newName(),
	}}
	k.sweepAfter(firstSweep)

	// A write that is cut short or fails may land all the same, and would leave in doubt a call
	// that never ran. So it gets time to finish, and is taken back if it fails.
	ctx = context.WithoutCancel(ctx)
	won, err := k.store.Swap(ctx, c.id, stored.Revision, &own.entry)
	switch {
	case err != nil, won && k.isPinnedElsewhere(c):
		// In the second case the store has just dropped its oldest keys, and perhaps this one.
		_ = own.write(ctx, own.undo) // the first error is the one to report
		return nil, err
	case !won:
		return nil, nil
	default:
		return own, nil
	}
}

// storable returns a name that a client has chosen in a form that any database can hold.
func storable(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, name[:min(len(name), maxToolName)])
}

// hold renews the claim's lease until release is called. The claim is not to be used meanwhile.
func (c *claim) hold(ctx context.Context) (release func()) {
	return pause.Repeat(ctx, renewalInterval, renewalInterval, func(ctx context.Context) {
		_ = c.write(ctx, renewed) // the next renewal may succeed
	})
}

func renewed(e idempotency.Entry) *idempotency.Entry {
	// The handler is alive, whatever an operator has concluded from a lease that ran out.
	e.State, e.LeaseEnd = idempotency.Pending, time.Now().Add(leaseTerm)
	return &e
}

// settle stores how the handler has ended. If it cannot, the lease runs out and the key is in doubt.
func (c *claim) settle(ctx context.Context, a answer) {
	change := c.undo
	if a.fate != notRun {
		change = func(e idempotency.Entry) *idempotency.Entry { return c.ended(e, a) }
	}
	err := c.write(ctx, change)
	for giveUp := time.Now().Add(leaseTerm); err != nil && time.Now().Before(giveUp); {
		pause.For(ctx, settlePause)
		err = c.write(ctx, change)
	}
	if err != nil || a.fate == unknown {
		c.opts.Logger.ErrorContext(ctx, "once: a key is in doubt", "id", c.entry.ID, "tool", c.entry.Tool, "handler", a.fate, "error", err)
	}
}

// ended returns the entry of a call whose handler has given that answer.
func (c *claim) ended(e idempotency.Entry, a answer) *idempotency.Entry {
	e.Code, e.LeaseEnd, e.Leases = string(a.fate), time.Time{}, ""
	if a.fate == unknown {
		e.State, e.Doubted = idempotency.Pending, time.Now()
		return &e
	}
	e.State, e.Notes, e.Lifetime = idempotency.Done, a.encode(c.opts.MaxResultBytes), c.opts.Retention
	return &e
}

// undo returns what the key's entry was before the claim, or nil if there was none.
func (c *claim) undo(idempotency.Entry) *idempotency.Entry {
	if c.before.State == "" {
		return nil
	}
	return new(c.before)
}

// write replaces the claim's entry with what change makes of it, unless it is no longer the claim's.
func (c *claim) write(ctx context.Context, change func(idempotency.Entry) *idempotency.Entry) error {
	for {
		next := change(c.entry)
		if next != nil {
			next.Revision = newName()
		}
		won, err := c.store.Swap(ctx, c.entry.ID, c.entry.Revision, next)
		if won && next != nil {
			c.entry = *next
		}
		if won || err != nil {
			return err
		}
		// An earlier write has landed though it failed, or an operator has taken the call for crashed.
		stored, err := c.store.Get(ctx, c.entry.ID)
		if err != nil || stored.Leases != c.entry.Leases {
			return err
		}
		c.entry = stored
	}
}
