package group

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/ledger"
)

// Doubts returns the entries of the open doubts with all the servers, oldest first.
func (g *Group) Doubts(ctx context.Context) ([]idempotency.Entry, error) {
	var all []idempotency.Entry
	for _, e := range g.engines {
		doubts, err := e.Doubts(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, doubts...)
	}
	slices.SortStableFunc(all, func(a, b idempotency.Entry) int {
		return cmp.Or(a.LastActive().Compare(b.LastActive()), cmp.Compare(a.ID, b.ID))
	})
	// An entry that names no server is listed by each.
	return slices.CompactFunc(all, func(a, b idempotency.Entry) bool { return a.ID == b.ID && a.Server == b.Server }), nil
}

// Resolve settles a doubt with any of the servers.
func (g *Group) Resolve(ctx context.Context, id string, finding engine.Finding) error {
	err := ledger.ErrNoDoubt
	for _, e := range g.engines {
		if err = e.Resolve(ctx, id, finding); !errors.Is(err, ledger.ErrNoDoubt) {
			break
		}
	}
	return err
}

// judgeOf returns the engine that judges a model's finding about a doubt: the one whose server the
// write went to, since it has seen the model's reads there. The group has an engine.
func (g *Group) judgeOf(ctx context.Context, id string) *engine.Engine {
	for _, e := range g.engines {
		if e.HasDoubt(ctx, id) {
			return e
		}
	}
	// A server that is a proxy has doubts of its own.
	isProxy := func(e *engine.Engine) bool { return slices.Contains(e.ToolNames(), engine.ResolveToolName) }
	return g.engines[max(0, slices.IndexFunc(g.engines, isProxy))]
}
