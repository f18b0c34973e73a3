package tenant

import (
	"context"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/ledger"
)

// sweepLength is how many journals are checked each time that one is lent.
const sweepLength = 4

// memories holds a journal in memory for each tenant, so that none can fill another's. A journal
// stays for as long as a client has it, or a later client would need it.
type memories struct {
	mu       sync.Mutex
	byTenant map[string]*memory
}

type memory struct {
	journal idempotency.Journal
	clients int
}

// lend returns a tenant's journal, for a client that calls giveBack once it has closed.
func (m *memories) lend(id string) (_ *idempotency.Journal, giveBack func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweep()
	if m.byTenant == nil {
		m.byTenant = map[string]*memory{}
	}
	lent := m.byTenant[id]
	if lent == nil {
		lent = new(memory)
		m.byTenant[id] = lent
	}
	lent.clients++
	return &lent.journal, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if lent.clients--; lent.isSpare() {
			delete(m.byTenant, id)
		}
	}
}

// sweep drops the spare journals among a few. A map's order is random, so all get their turn.
func (m *memories) sweep() {
	seen := 0
	for id, each := range m.byTenant {
		if each.isSpare() {
			delete(m.byTenant, id)
		}
		if seen++; seen == sweepLength {
			return
		}
	}
}

// isSpare reports whether nobody has the journal, and it holds nothing that a full one would keep.
func (m *memory) isSpare() bool {
	if m.clients > 0 {
		return false
	}
	for entry := range m.journal.List(context.Background()) {
		isRecent := time.Since(entry.LastActive()) < max(entry.Lifetime, ledger.LongHold)
		if isRecent || ledger.IsListed(entry) || entry.HasOpenJob() && entry.Lifetime == 0 {
			return false
		}
	}
	return true
}
