package ledger

import (
	"time"

	"github.com/mcpretry/mcpretry/internal/identity"
)

// A model's word that a write did not run counts only after it has looked. Reads are never
// stored, so a model that has looked through another process is asked to look again.

// maxServersLookedAt bounds the servers that one run is remembered to have read from.
const maxServersLookedAt = 64

// looks has, by server, when one run's latest read that succeeded began.
type looks map[identity.ServerID]time.Time

// NoteLook records that a read, which began at the given time, has succeeded.
func (l *Ledger) NoteLook(run string, server identity.ServerID, began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record, ok := l.looks.Get(run)
	if !ok || len(record) >= maxServersLookedAt {
		record = looks{}
		l.looks.Add(run, record)
	}
	if began.After(record[server]) {
		record[server] = began
	}
}

// WasLookedFor reports whether the doubt's run has read from its server since the given time. If
// not, the run is expected to; see [Ledger.WantsLook].
func (d Doubt) WasLookedFor(since time.Time) bool {
	l := d.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	record, _ := l.looks.Get(d.run)
	for server, began := range record {
		if isFor(d.Entry, server) && !began.Before(since) {
			return true
		}
	}
	l.askedToLook.Add(runPrefixOf(d.ID), time.Now())
	return false
}

// WantsLook reports whether a run has lately been told to look again, and has settled no doubt
// since. A caller with a choice of servers must then send its reads to this ledger's.
func (l *Ledger) WantsLook(run string) bool {
	asked, ok := l.askedToLook.Peek(runPrefix(run))
	return ok && time.Since(asked) < ShortHold
}
