package once

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/pause"
)

const (
	// A repeat looks at a running key after firstPoll, and then ever less often.
	firstPoll = 2 * time.Millisecond
	maxPoll   = 250 * time.Millisecond

	// The first sweep comes soon, since many a server does not live for an hour.
	firstSweep    = time.Minute
	sweepInterval = time.Hour
)

// A keeper decides what becomes of keyed calls. A key's entry in the store is one of these:
//
//	running    pending, with a lease that its handler's process renews
//	in doubt   pending, with no lease or one that has run out
//	done       done, with its fate in Code and its answer in Notes, which nothing prints
//	free       absent, or refused by an operator
//
// It writes entries itself, because a journal would read each one first.
type keeper struct {
	opts  Options
	store store
	// sweepIsDue means that a timer is set for the next sweep.
	sweepIsDue atomic.Bool
}

func newKeeper(opts Options) *keeper {
	switch opts.Store.(type) {
	case nil:
		return &keeper{opts: opts, store: newMemory(keysPerGeneration, maxAnswerBytes)}
	case *idempotency.MemoryStore:
		return &keeper{opts: opts, store: givenStore{opts.Store, newName()}}
	default:
		return &keeper{opts: opts, store: givenStore{Store: opts.Store}}
	}
}

// admit returns leave to run a call, or else the call's answer. It waits while the key is running.
func (k *keeper) admit(ctx context.Context, c *call) (*claim, answer) {
	// Most keys are new, and guessing so saves a read.
	claim, err := k.claim(ctx, c, idempotency.Entry{})
	giveUp := time.Now().Add(k.opts.Timeout + leaseTerm)
	for poll := firstPoll; claim == nil && err == nil; poll = min(2*poll, maxPoll) {
		var stored idempotency.Entry
		if stored, err = k.store.Get(ctx, c.id); err != nil {
			break
		}
		mayRun := stored.State == "" || stored.State == idempotency.Refused || c.continues(stored)
		switch {
		case mayRun && k.isPinnedElsewhere(c):
			return nil, misdirected(c).answer()
		case mayRun:
			claim, err = k.claim(ctx, c, stored)
		case stored.Digest != c.digest:
			return nil, conflict.answer()
		case stored.State == idempotency.Done:
			return nil, replay(stored)
		case !stored.Running():
			return nil, replayOfDoubt(c.id)
		case time.Now().After(giveUp) || !pause.For(ctx, poll):
			return nil, stillRunning.answer()
		}
	}
	if err == nil {
		return claim, answer{}
	}
	if ctx.Err() == nil {
		k.opts.Logger.ErrorContext(ctx, "once: the store failed, so a call was not run", "id", c.id, "error", err)
	}
	return nil, storeFailed.answer()
}

// isPinnedElsewhere reports whether the call may have run without this store's knowing.
func (k *keeper) isPinnedElsewhere(c *call) bool { return c.pin != "" && !k.store.hasAllOf(c.pin) }

// sweepAfter sees to it that expired keys are deleted. It uses a timer and no goroutine, since
// a middleware is never closed. The sweeps end when the store is empty or closed, until the next call.
func (k *keeper) sweepAfter(wait time.Duration) {
	if k.sweepIsDue.Swap(true) {
		return
	}
	time.AfterFunc(wait, func() {
		ctx, cancel := context.WithTimeout(context.Background(), sweepInterval)
		defer cancel()
		anyLeft, err := k.store.sweep(ctx, k.hasExpired)
		k.sweepIsDue.Store(false)
		if err != nil {
			k.opts.Logger.WarnContext(ctx, "once: expired keys could not be deleted", "error", err)
		} else if anyLeft {
			k.sweepAfter(sweepInterval)
		}
	})
}

// hasExpired reports whether an entry may be deleted. One in doubt waits for an operator.
func (k *keeper) hasExpired(e idempotency.Entry) bool {
	return e.State != idempotency.Pending && time.Since(e.LastActive()) >= k.opts.Retention
}

// newName returns random text for a store's name or a revision. It need only be unique.
func newName() string { return strconv.FormatUint(rand.Uint64(), 36) }
