// Package tenant keeps the users of one service apart. A [Pool] holds a client for each, and a
// [Tenant] gives that client its own part of the journal.
package tenant

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/mcpretry/mcpretry/idempotency"
)

// A Tenant is the user that a client is connected for.
type Tenant struct {
	// prefix starts the IDs of the tenant's entries. Journals store it, so it never changes.
	prefix string
	// memory takes the place of a journal with no store, which would be lost with an idle client.
	memory  *idempotency.Journal
	clients atomic.Int32 // counts the calls of NextClient
}

func newTenant(id string, memory *idempotency.Journal) *Tenant {
	// The ID may name a customer, and a digest also keeps one from being the start of another.
	digest := sha256.Sum256([]byte(id))
	return &Tenant{prefix: fmt.Sprintf("tenant_%x/", digest[:12]), memory: memory}
}

type contextKey struct{}

// From returns the tenant for which a pool is opening a client under ctx, or nil.
func From(ctx context.Context) *Tenant {
	t, _ := ctx.Value(contextKey{}).(*Tenant)
	return t
}

// NextClient names a client that is being opened for the tenant, as its counterpart was named the
// last time. It thus has that one's doubts, even if a new token has changed its URL or command.
func (t *Tenant) NextClient() string { return fmt.Sprint(t.prefix, t.clients.Add(1)) }

// PartOf returns a journal that has only the tenant's entries. If t is nil, that is the whole.
func (t *Tenant) PartOf(whole *idempotency.Journal) *idempotency.Journal {
	switch {
	case t == nil:
		return whole
	case whole.Store == nil:
		return t.memory
	default:
		return &idempotency.Journal{Store: part{whole.Store, t.prefix}, ReplayWindow: whole.ReplayWindow}
	}
}

// A part is the entries of a store whose IDs start with a prefix, which it hides.
type part struct {
	whole  idempotency.Store
	prefix string
}

func (p part) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	entry, err := p.whole.Get(ctx, p.prefix+id)
	entry.ID = strings.TrimPrefix(entry.ID, p.prefix)
	return entry, err
}

func (p part) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if next != nil {
		next = new(*next)
		next.ID = p.prefix + id
	}
	return p.whole.Swap(ctx, p.prefix+id, revision, next)
}

func (p part) List(ctx context.Context, after string, limit int) ([]idempotency.Entry, error) {
	page, err := p.whole.List(ctx, p.prefix+after, limit)
	for i := range page {
		var isOurs bool
		if page[i].ID, isOurs = strings.CutPrefix(page[i].ID, p.prefix); !isOurs {
			return page[:i], err
		}
	}
	return page, err
}
