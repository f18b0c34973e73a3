package idempotency

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	defaultReplayWindow = 24 * time.Hour
	maxNameBytes        = 512
)

// The reasons why [Journal.Begin] forbids a send.
var (
	// ErrDone means that the operation has succeeded and cannot be replayed.
	ErrDone = errors.New("the operation has already finished")
	// ErrInDoubt means that the operation may have run and that a resend is not
	// safe: it has no key, or its key is past the replay window.
	ErrInDoubt = errors.New("the operation may have run and has no live key")
	// ErrConflict means that the ID belongs to a different call, which ran or
	// may have run.
	ErrConflict = errors.New("the operation ID is in use with another tool, other arguments or another key")
	// ErrInvalidName means that an ID or a tool's name cannot be stored.
	ErrInvalidName = errors.New("an operation's ID and tool name must each be 1 to 512 bytes of UTF-8 without NUL")
)

// A Journal records operations so that none runs twice. It is safe for
// concurrent use, and any number of journals may share one store. The zero
// value keeps its entries in memory. Set the fields before the first use.
type Journal struct {
	// Store holds the entries. Nil means a [MemoryStore] of the journal's own.
	Store Store
	// ReplayWindow is how long the server remembers a key. An operation older
	// than this is never resent. Zero means 24 hours.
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
	// Expires is when the server may forget the key.
	Expires time.Time
}

// Begin durably records that op is about to be sent. If it returns an error,
// whether the store's or one of this package's, op must not be sent. Otherwise
// send it, and pass what happened to [Journal.Finish].
func (j *Journal) Begin(ctx context.Context, op Operation) (Claim, error) {
	if !isStorable(op.Tool) {
		return Claim{}, ErrInvalidName
	}
	for {
		stored, err := j.Get(ctx, op.ID)
		if err != nil {
			return Claim{}, err
		}
		claim, err := j.claim(op, stored)
		if err != nil || claim.Prior == Done {
			return claim, err
		}
		// A claim that joins a pending operation writes too. The new revision
		// keeps the earlier claimant from recording a refusal for both.
		if won, err := j.swap(ctx, stored, &claim.Entry); err != nil {
			return Claim{}, err
		} else if won {
			return claim, nil
		}
	}
}

// claim decides whether op may be sent, given what is stored under its ID.
func (j *Journal) claim(op Operation, stored Entry) (Claim, error) {
	now := time.Now().Truncate(time.Microsecond)
	sameCall := stored.Digest == op.Digest && (!op.KeyIsFixed || stored.Key == op.Key)
	replayable := stored.Key != "" && op.Key != "" && now.Before(stored.Started.Add(j.window()))

	claim := Claim{Entry: stored}
	if stored.State != Refused {
		claim.Prior = stored.State
	}
	switch {
	case stored.Revision == "" || stored.State == Refused && (!sameCall || !replayable):
		claim.Entry = Entry{ID: op.ID, Tool: op.Tool, Digest: op.Digest, Key: op.Key, Started: now}
	case !sameCall:
		return Claim{}, ErrConflict
	case !replayable && stored.State == Done:
		return Claim{}, ErrDone
	case !replayable:
		return Claim{}, ErrInDoubt
	}
	if claim.Prior != Done {
		claim.Entry.State = Pending
	}
	claim.Expires = claim.Entry.Started.Add(j.window())
	return claim, nil
}

// Finish records how the sends under claim ended. Done always holds. Refused
// holds only if no other claim can have run the operation. Pending, for a send
// in doubt, changes nothing.
func (j *Journal) Finish(ctx context.Context, claim Claim, state State) error {
	next := claim.Entry
	next.State = state
	if state == Refused && claim.Prior == "" {
		_, err := j.swap(ctx, claim.Entry, &next)
		return err
	}
	if state != Done {
		return nil
	}
	for stored := claim.Entry; stored.State != Done; {
		won, err := j.swap(ctx, stored, &next)
		if won || err != nil {
			return err
		}
		if stored, err = j.Get(ctx, next.ID); err != nil {
			return err
		}
		if stored.State == Pending && stored.Digest != next.Digest {
			return ErrConflict // an operator freed the ID meanwhile
		}
	}
	return nil
}

// swap replaces stored with next, which it gives a new revision. Revisions are
// random so that an entry pruned and made again never matches an old one.
func (j *Journal) swap(ctx context.Context, stored Entry, next *Entry) (bool, error) {
	if next != nil {
		next.Revision = rand.Text()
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

func (j *Journal) store() Store {
	if j.Store == nil {
		return &j.memory
	}
	return j.Store
}

func (j *Journal) window() time.Duration {
	if j.ReplayWindow <= 0 {
		return defaultReplayWindow
	}
	return j.ReplayWindow
}

func isStorable(name string) bool {
	return name != "" && len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.ContainsRune(name, 0)
}
