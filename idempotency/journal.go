package idempotency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	defaultReplayWindow = 24 * time.Hour
	// claimGrace is how long the write of a claim may outlast its context.
	claimGrace = time.Second
)

// The reasons why [Journal.Begin] forbids a send.
var (
	// ErrDone means that the operation has succeeded and cannot be replayed.
	ErrDone = errors.New("the operation has already finished")
	// ErrInDoubt means that the operation may have run and that a resend is not
	// safe: it has no key, or its key is past the replay window or belongs to
	// another server.
	ErrInDoubt = errors.New("the operation may have run and has no live key")
	// ErrConflict means that the ID belongs to a different call, which ran or
	// may have run.
	ErrConflict = errors.New("the operation ID is in use with another tool, other arguments or another key")
	// ErrInvalidName means that an ID cannot be stored.
	ErrInvalidName = errors.New("an operation's ID must be 1 to 512 bytes of UTF-8 without NUL")
)

// A Journal records operations so that none runs twice. It is safe for
// concurrent use, and any number of journals may share one store. The zero
// value keeps its entries in memory. Set the fields before the first use.
type Journal struct {
	// Store holds the entries. Nil means a [MemoryStore] of the journal's own.
	Store Store
	// ReplayWindow is how long the server remembers a key. An operation older
	// than this is never resent. Zero means [Operation.ReplayWindow], or else 24
	// hours.
	ReplayWindow time.Duration

	memory MemoryStore
}

// An Operation is one durable intent to call a tool.
type Operation struct {
	ID     string // the same on every worker and after every restart
	Tool   string // the tool that it calls
	Digest string // see [Arguments.Digest]
	// Key is stored unless the operation has a key already. It is empty if the
	// tool takes none.
	Key string `json:"-"`
	// KeyIsFixed forbids a send under any other key.
	KeyIsFixed bool
	// Server names the server that the operation goes to, in any bytes. A key that
	// was stored for one server is never handed out for another. Empty matches
	// every server.
	Server string
	// Address tells apart servers of one name. Empty matches every address.
	Address string
	// ReplayWindow, if positive, is how long this server says that it remembers a
	// key. If [Journal.ReplayWindow] is set too, the shorter one holds.
	ReplayWindow time.Duration
	// Lease marks the entry as running from the moment that it is stored, for 30
	// seconds or until [Journal.Record]. [Journal.Hold] extends that.
	Lease bool
	// Idempotent says that a second send to the same server changes nothing more,
	// and so needs no key.
	Idempotent bool
	// Lifetime and Notes are stored as in [Entry].
	Lifetime time.Duration
	Notes    string
}

// Format prints the operation without its key, for every verb.
func (op Operation) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "%q %q", op.ID, op.Tool)
}

// A Claim is permission to send an operation.
type Claim struct {
	// Entry is the operation as stored. Send under Entry.Key.
	Entry Entry
	// Prior is what was known before this claim. It is empty for an operation that
	// is new, or that certainly has not run.
	Prior State

	lease *lease // nil unless the operation asked for one
}

// Begin durably records that op is about to be sent. If it returns an error,
// whether the store's or one of this package's, op must not be sent. Otherwise
// send it, and pass what happened to [Journal.Record].
//
// Another worker's lease never delays Begin, because the key is what makes a
// second send safe.
func (j *Journal) Begin(ctx context.Context, op Operation) (Claim, error) {
	for {
		stored, err := j.Get(ctx, op.ID)
		if err != nil {
			return Claim{}, err
		}
		claim, err := j.claim(op, stored)
		if err != nil {
			return Claim{}, err
		}
		// A replay has nothing to store, unless it is the first to name a server.
		namesServer := serverTag(claim.Entry) != serverTag(stored) || claim.Entry.Address != stored.Address
		if claim.Prior == Done && !namesServer {
			return claim, nil
		}
		won, err := j.storeClaim(ctx, stored, &claim)
		if err != nil {
			return Claim{}, err
		}
		if won {
			return claim, nil
		}
	}
}

// storeClaim replaces stored with the claim's entry. A write that is cut short or
// fails may land all the same, and would leave in doubt a call that was never sent.
// So it gets time to finish, and is taken back if it fails.
func (j *Journal) storeClaim(ctx context.Context, stored Entry, claim *Claim) (bool, error) {
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(claimGrace, cancel) })()

	won, err := j.swap(patient, stored, &claim.Entry)
	if err != nil {
		undoing, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimGrace)
		defer cancel()
		keyIsNew := claim.Entry.Key != stored.Key
		_, _ = j.Record(undoing, *claim, Report{State: Refused, DropKey: keyIsNew}) // the first error is the one to report
	}
	if err != nil && ctx.Err() != nil {
		return false, fmt.Errorf("writing the journal: %w", ctx.Err())
	}
	return won, err
}

// claim decides whether op may be sent, given what is stored under its ID, and
// returns the entry to store if so.
func (j *Journal) claim(op Operation, stored Entry) (Claim, error) {
	now := now()
	mayHaveRun := stored.Revision != "" && stored.State != Refused
	otherKey := op.KeyIsFixed && stored.Key != op.Key
	sameCall := stored.Digest == op.Digest && !otherKey
	keyIsLive := stored.Key != "" && now.Before(stored.Started.Add(j.window(op)))
	sameServer := stored.BelongsTo(op.Server) && mayBeSame(stored.Address, storable(op.Address))
	replayable := keyIsLive && op.Key != "" && sameServer
	// A refused try leaves its key behind if the refusal was not certain.
	restsOnOtherServersKey := keyIsLive && !sameServer && claimMark(stored.Revision) != resolvedMark

	claim := Claim{Entry: stored}
	switch {
	case !mayHaveRun && sameCall && replayable:
		// The key is kept, but what was reported of the refused try is over.
		claim.Entry.JobID, claim.Entry.Code = "", ""
	case !mayHaveRun && stored.Digest == op.Digest && restsOnOtherServersKey:
		return Claim{}, ErrInDoubt
	case !mayHaveRun:
		claim.Entry = Entry{ID: op.ID, Tool: storable(op.Tool), Digest: op.Digest, Key: op.Key, Started: now}
	case !sameCall:
		return Claim{}, ErrConflict
	case replayable, op.Idempotent && sameServer:
		claim.Prior = stored.State
	case stored.State == Done:
		return Claim{}, ErrDone
	default:
		return Claim{}, ErrInDoubt
	}
	claim.Entry.Server = cmp.Or(storable(op.Server), claim.Entry.Server)
	claim.Entry.Address = cmp.Or(storable(op.Address), claim.Entry.Address)
	if op.Lease {
		claim.lease = newLease()
	}
	if claim.Prior == Done {
		return claim, nil
	}

	// A claim that joins a pending operation leaves its mark too, which keeps the
	// earlier claimant from recording a refusal for both.
	claim.Entry.State, claim.Entry.Lifetime, claim.Entry.Notes = Pending, op.Lifetime, op.Notes
	claim.Entry.Revision = withClaimMark(claim.Entry.Revision, newMark())
	if op.Lease {
		claim.lease.isStored.Store(true)
		claim.Entry = withLease(claim.Entry, claim.lease.worker, now.Add(leaseTerm))
	}
	return claim, nil
}

// swap replaces stored with next, which it gives a new revision. A next with no
// state deletes.
func (j *Journal) swap(ctx context.Context, stored Entry, next *Entry) (bool, error) {
	if next.State == "" {
		next = nil
	} else {
		next.Revision = nextRevision(*next)
	}
	won, err := j.store().Swap(ctx, stored.ID, stored.Revision, next)
	if err != nil {
		return false, fmt.Errorf("writing the journal: %w", err)
	}
	if !won {
		return false, ctx.Err()
	}
	return true, nil
}

// Update stores what change makes of the entry for id, and returns the entry as
// it then stands. An entry with no State stands for none, both ways. Change is
// called again whenever another writer comes first.
func (j *Journal) Update(ctx context.Context, id string, change func(stored Entry) (Entry, error)) (Entry, error) {
	for {
		stored, err := j.Get(ctx, id)
		if err != nil {
			return Entry{}, err
		}
		next, err := change(stored)
		staysAbsent := next.State == "" && stored.State == ""
		if err != nil || next == stored || staysAbsent {
			return stored, err
		}
		won, err := j.swap(ctx, stored, &next)
		if err != nil {
			return Entry{}, err
		}
		if won {
			return next, nil
		}
	}
}

func (j *Journal) store() Store {
	if j.Store == nil {
		return &j.memory
	}
	return j.Store
}

// window returns how long op's server can be trusted to remember a key.
func (j *Journal) window(op Operation) time.Duration {
	own, declared := max(j.ReplayWindow, 0), max(op.ReplayWindow, 0)
	// The shorter is zero unless both are set.
	return cmp.Or(min(own, declared), own, declared, defaultReplayWindow)
}
