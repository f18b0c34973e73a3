package runstate

import "context"

type storeKey struct{}

// With returns a context under which a new client takes store as its own. It lets a client
// that replaces another know of the calls that the other has left in doubt.
func With(ctx context.Context, store *Store) context.Context {
	return context.WithValue(ctx, storeKey{}, store)
}

// For returns the store that [With] has put in ctx, or else a new one.
func For(ctx context.Context) *Store {
	if store, ok := ctx.Value(storeKey{}).(*Store); ok {
		return store
	}
	return New()
}
