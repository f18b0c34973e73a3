package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Doubts is [Client.Doubts] for all the group's servers, fallbacks too.
func (g *Group) Doubts(ctx context.Context) ([]Doubt, error) {
	var all []Doubt
	for _, c := range g.clients {
		doubts, err := c.Doubts(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, doubts...)
	}
	slices.SortStableFunc(all, func(a, b Doubt) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	// An entry that names no server is listed by each.
	return slices.Compact(all), nil
}

// Resolve is [Client.Resolve] for a doubt with any of the group's servers.
func (g *Group) Resolve(ctx context.Context, id string, finding Finding) error {
	err := ErrNoDoubt
	for _, c := range g.clients {
		if err = c.Resolve(ctx, id, finding); !errors.Is(err, ErrNoDoubt) {
			break
		}
	}
	return err
}

// clientOfDoubt returns the client that judges a model's finding about a doubt: the one whose server
// the write went to, since it has seen the model's reads there. The group has a client.
func (g *Group) clientOfDoubt(ctx context.Context, id string) *Client {
	for _, c := range g.clients {
		if doubt, err := c.engine.ledger.DoubtIn(ctx, scopeOf(ctx).run, id); err == nil && doubt.BelongsTo(c.name()) {
			return c
		}
	}
	// A server that is a proxy has doubts of its own.
	isProxy := func(c *Client) bool { return slices.Contains(c.engine.tools.Names(), resolveToolName) }
	return g.clients[max(0, slices.IndexFunc(g.clients, isProxy))]
}
