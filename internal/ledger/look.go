package ledger

import (
	"time"

	"github.com/mcpretry/mcpretry/internal/identity"
)

// A model's word that a write did not run counts only after it has looked. Reads are never
// stored, so a model that has looked through another process is asked to look again.

// maxServersLookedAt bounds the servers that one run is remembered to have read from.
const maxServersLookedAt = 64

// looks is what is known of one run's reads.
type looks struct {
	began map[identity.ServerID]time.Time // by server, when the latest read that succeeded began
	// wantedUntil is the end of the time in which the model is expected to look for a doubt.
	wantedUntil time.Time
}

// looksOf returns a run's record. The caller holds l.mu.
func (l *Ledger) looksOf(run string) *looks {
	record, ok := l.looks.Get(run)
	if !ok {
		record = &looks{began: map[identity.ServerID]time.Time{}}
		l.looks.Add(run, record)
	}
	return record
}

// NoteLook records that a read, which began at the given time, has succeeded.
func (l *Ledger) NoteLook(run string, server identity.ServerID, began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record := l.looksOf(run)
	if len(record.began) >= maxServersLookedAt {
		clear(record.began)
	}
	if began.After(record.began[server]) {
		record.began[server] = began
	}
}

// WasLookedFor reports whether the doubt's run has read from its server since the given time. If
// not, the run is expected to; see [Ledger.WantsLook].
func (d Doubt) WasLookedFor(since time.Time) bool {
	l := d.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	record := l.looksOf(d.run)
	for server, began := range record.began {
		if isFor(d.Entry, server) && !began.Before(since) {
			record.wantedUntil = time.Time{}
			return true
		}
	}
	record.wantedUntil = time.Now().Add(ShortHold)
	return false
}

// WantsLook reports whether a run has lately been told to look again. A caller with a choice of
// servers must then send its reads to this ledger's.
func (l *Ledger) WantsLook(run string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	record, ok := l.looks.Peek(run)
	return ok && time.Now().Before(record.wantedUntil)
}
