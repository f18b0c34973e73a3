package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/mcpretry/mcpretry/internal/tenant"
)

const (
	defaultMaxTenants = 1000
	defaultTenantIdle = 10 * time.Minute
)

// ErrTooManyTenants means that [TenantOptions].Max clients are open, and all are in use.
var ErrTooManyTenants = tenant.ErrFull

var (
	errNoTenant     = errors.New("mcpretry: a tenant needs an ID")
	errNotForTenant = errors.New("mcpretry: a tenant's client must be connected under the context that its open function is given")
)

// TenantOptions configures [Tenants]. Nil and the zero value give the defaults.
type TenantOptions struct {
	// Max is how many tenants may have a client at once. A new one takes the place of the one that
	// has been idle longest. Zero means 1,000.
	Max int
	// IdleTimeout is how long a client that nobody uses stays open. Zero means 10 minutes.
	IdleTimeout time.Duration
}

// A TenantClient is a [*Client], a [*Group], or a type that embeds one, as package config's does.
type TenantClient interface {
	Shutdown(context.Context) error
	Close() error
	isFor(*tenant.Tenant) bool
}

func (c *Client) isFor(t *tenant.Tenant) bool { return c != nil && c.engine.Tenant() == t }

func (g *Group) isFor(t *tenant.Tenant) bool {
	return g != nil && !slices.ContainsFunc(slices.Collect(maps.Values(g.clients)), func(c *Client) bool { return !c.isFor(t) })
}

// Tenants holds a client or a group for each user of a service, with that user's credentials. It is
// safe for concurrent use. Get one from [NewTenants].
//
// Tenants share no session, list of tools, pacing, run, operation, key or doubt, even if their
// options name one journal. A tenant's doubts outlast its client. Where the journal has no Store,
// each tenant gets one of its own in memory.
type Tenants[C TenantClient] struct {
	pool *tenant.Pool[C]
}

// NewTenants returns Tenants that call open when a tenant has no client. Open must pass its context
// to [Open], [Connect] or config.Open, which is how they know whose client they make. It runs on a
// goroutine of its own, once for all the callers that wait for it. Opts may be nil.
func NewTenants[C TenantClient](open func(ctx context.Context, tenant string) (C, error), opts *TenantOptions) *Tenants[C] {
	openChecked := func(ctx context.Context, id string) (none C, _ error) {
		opened, err := open(ctx, id)
		if err == nil && !opened.isFor(tenant.From(ctx)) {
			// It is not closed, since it may be one that is in use elsewhere.
			return none, errNotForTenant
		}
		return opened, err
	}
	opts = orEmpty(opts)
	capacity, idleTime := cmp.Or(max(opts.Max, 0), defaultMaxTenants), cmp.Or(max(opts.IdleTimeout, 0), defaultTenantIdle)
	return &Tenants[C]{tenant.NewPool(openChecked, capacity, idleTime)}
}

// Get returns a tenant's client, which is opened if need be. Call release when you have finished with
// it, and do not close it. The error is open's, the context's, [ErrTooManyTenants] or [ErrClosed]. A
// failure to open is not remembered.
func (t *Tenants[C]) Get(ctx context.Context, tenant string) (client C, release func(), err error) {
	if tenant == "" {
		// Every caller who is not signed in would otherwise share one.
		return client, nil, errNoTenant
	}
	return t.pool.Get(ctx, tenant)
}

// Reconnect makes the next Get open a new client for a tenant, as after its credentials have changed.
// The old one is closed once it is released.
func (t *Tenants[C]) Reconnect(tenant string) { t.pool.Reconnect(tenant) }

// Shutdown is [Client.Shutdown] for every tenant's client, side by side. Get then fails.
func (t *Tenants[C]) Shutdown(ctx context.Context) error { return t.pool.Shutdown(ctx) }

// Close closes every tenant's client. It may be called more than once.
func (t *Tenants[C]) Close() error { return t.pool.Close() }
