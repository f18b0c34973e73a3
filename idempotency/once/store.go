package once

import (
	"context"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

// A store is where a keeper has its entries.
type store interface {
	// Get and Swap are as in [idempotency.Store].
	Get(ctx context.Context, id string) (idempotency.Entry, error)
	Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error)
	// name returns what clients are to pin their keys to, or "" if the store outlasts the process.
	name() string
	// hasAllOf reports whether the store has every key that has run under a pin to that name.
	hasAllOf(name string) bool
	// sweep deletes the entries that have expired, and reports whether any others are left.
	sweep(ctx context.Context, hasExpired func(idempotency.Entry) bool) (anyLeft bool, err error)
}

const (
	// storeTimeout bounds each use of a user's store that a call waits for.
	storeTimeout = 5 * time.Second
	// sweepPage is small, because each entry comes with its answer.
	sweepPage = 64
)

// A givenStore is the user's.
type givenStore struct {
	idempotency.Store
	ownName string
}

func (s givenStore) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.Get(ctx, id)
}

func (s givenStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.Swap(ctx, id, revision, next)
}

func (s givenStore) name() string { return s.ownName }

func (s givenStore) hasAllOf(name string) bool { return name == s.ownName }

func (s givenStore) sweep(ctx context.Context, hasExpired func(idempotency.Entry) bool) (anyLeft bool, _ error) {
	for after := idPrefix; strings.HasPrefix(after, idPrefix); {
		page, err := s.List(ctx, after, sweepPage)
		if err != nil || len(page) == 0 {
			return anyLeft, err
		}
		for _, entry := range page {
			switch after = entry.ID; {
			case entry.Server != owner:
			case !hasExpired(entry):
				anyLeft = true
			default:
				if _, err := s.Swap(ctx, entry.ID, entry.Revision, nil); err != nil {
					return anyLeft, err
				}
			}
		}
	}
	return anyLeft, nil
}
