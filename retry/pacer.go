package retry

import (
	"context"
	"hash/maphash"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// maxLanes bounds a Pacer's memory.
const maxLanes = 1024

// A Pacer holds the calls that share it to the rate that a throttling server
// admits. A [Throttled] answer paces the call's lane, an [Overloaded] one every
// lane.
//
// The first refusal pauses all callers for the server's wait, up to an hour.
// They then leave in turn, at a rate that rises until the server refuses again
// and falls to what the server was seen to admit. They pause again if it admits
// nothing, or asks for more than twice as long a wait. Queuing spends no
// attempts. A caller whose deadline or [Policy.MaxElapsed] falls within a pause
// fails at once with [ErrPaced]. Between pauses the Pacer does the backing off,
// so a refused call's own waits grow to only about four times the first.
//
// Pacing ends by itself when the refusals do. Before and after, a Pacer costs a
// call one atomic load. It paces at most 1024 lanes at a time; calls in further
// lanes keep to their own schedules.
//
// The zero value is ready to use and needs no closing. A Pacer is safe for
// concurrent use, may be shared by all clients of one server, and must not be
// copied after first use.
type Pacer struct {
	gates atomic.Pointer[gateSet] // nil while nothing is paced
	mu    sync.Mutex              // serializes the writers of gates
}

// A gateSet is never changed once published, so healthy lanes read it without
// a lock while another lane is paced.
type gateSet struct {
	seed  maphash.Seed
	byKey map[gateKey]*gate
}

// A gateKey is serverKey or the hash of a lane's name, which may be of any length.
type gateKey uint64

const serverKey gateKey = 0

// A scope is the reach of a gate. A call meets the gates in this order.
type scope int

const (
	laneScope scope = iota
	serverScope
	scopes
)

// passes holds a call's pass for the gate of each scope.
type passes [scopes]pass

func (s *gateSet) key(sc scope, lane string) gateKey {
	if sc == serverScope {
		return serverKey
	}
	return gateKey(maphash.String(s.seed, lane) | 1)
}

func (p *Pacer) active() bool { return p != nil && p.gates.Load() != nil }

// find returns the gate of the given scope that a call in lane meets, or nil.
func (p *Pacer) find(sc scope, lane string) *gate {
	if p == nil {
		return nil
	}
	set := p.gates.Load()
	if set == nil {
		return nil
	}
	return set.byKey[set.key(sc, lane)]
}

// await queues at each gate for which held has no valid pass. With an error it
// returns how long the caller should stay away.
func (p *Pacer) await(ctx context.Context, lane string, c caller, held *passes) (time.Duration, error) {
	for sc := range scopes {
		g := p.find(sc, lane)
		if g.honours(held[sc]) {
			continue
		}
		var err error
		if held[sc], err = g.await(ctx, c); err != nil {
			return g.stayAway(), err
		}
	}
	return 0, nil
}

// depart reports whether the passes are still valid, and if so counts the
// attempt as sent.
func (p *Pacer) depart(lane string, held *passes) bool {
	for sc := range scopes {
		if !p.find(sc, lane).honours(held[sc]) {
			return false
		}
	}
	for sc := range held {
		if g := held[sc].gate; g != nil {
			held[sc].number = g.depart()
		}
	}
	return true
}

// succeeded tells the gates that an attempt passed of its success.
func (held *passes) succeeded() {
	for _, p := range held {
		if p.gate != nil {
			p.gate.succeeded(p.number)
		}
	}
}

// refused reports a Throttled or Overloaded answer to the gate that it concerns,
// and returns whether that gate is still letting calls through.
func (p *Pacer) refused(lane string, kind Kind, held passes, r refusal) (flowing bool) {
	if p == nil {
		return false
	}
	sc := laneScope
	if kind == Overloaded {
		sc = serverScope
	}
	for {
		g := p.findOrAdd(sc, lane)
		if g == nil {
			return false
		}
		if g.refused(held[sc], r) {
			return !g.paused()
		}
		// The gate retired just now, so the refusal belongs to a new one.
	}
}

// findOrAdd is like find but adds a missing gate, if there is room.
func (p *Pacer) findOrAdd(sc scope, lane string) *gate {
	if g := p.find(sc, lane); g != nil {
		return g
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	set := p.gates.Load()
	if set == nil {
		set = &gateSet{seed: maphash.MakeSeed(), byKey: map[gateKey]*gate{}}
	}
	key := set.key(sc, lane)
	if g := set.byKey[key]; g != nil {
		return g
	}
	if sc == laneScope && len(set.byKey) >= maxLanes {
		return nil
	}
	g := &gate{remove: func() { p.remove(key) }}
	set = set.clone()
	set.byKey[key] = g
	p.gates.Store(set)
	return g
}

func (p *Pacer) remove(key gateKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	set := p.gates.Load().clone()
	delete(set.byKey, key)
	if len(set.byKey) == 0 {
		set = nil
	}
	p.gates.Store(set)
}

func (s *gateSet) clone() *gateSet {
	return &gateSet{seed: s.seed, byKey: maps.Clone(s.byKey)}
}
