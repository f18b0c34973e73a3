package retry

import (
	"container/heap"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A gate queues the callers of one throttled lane or server, and lets them go
// when its pace allows. It is made by a refusal and retires once it is no
// longer needed. One timer drives it, so it keeps no goroutine.
type gate struct {
	remove func()        // takes the gate out of its Pacer
	epoch  atomic.Uint64 // changes when the gate slows, which voids unused passes

	mu       sync.Mutex
	pace     pace
	queue    queue
	arrivals uint64
	timer    *time.Timer
	needed   time.Time // when the gate last saw a refusal or held a caller
	crowded  bool      // whether it has dealt with several callers at once
	retired  bool
}

// A pass is a gate's leave to send one attempt.
type pass struct {
	gate   *gate
	epoch  uint64
	number int64 // counts the gate's attempts from 1; zero until sent
}

// honours reports whether p lets a caller through g. A nil gate is open to all.
func (g *gate) honours(p pass) bool {
	return g == nil || p.gate == g && p.epoch == g.epoch.Load()
}

func (g *gate) newPass() pass { return pass{gate: g, epoch: g.epoch.Load()} }

// await blocks until it is c's turn.
func (g *gate) await(ctx context.Context, c caller) (pass, error) {
	w, p, err := g.join(c)
	if w == nil {
		return p, err
	}
	expired := time.NewTimer(time.Until(c.expiry))
	defer expired.Stop()
	select {
	case p, ok := <-w.turn:
		if !ok {
			return pass{}, ErrPaced
		}
		return p, nil
	case <-expired.C:
		err = ErrPaced
	case <-ctx.Done():
		err = ctx.Err()
	}
	g.leave(w)
	return pass{}, err
}

// join queues c. It returns no waiter if c can be answered at once.
func (g *gate) join(c caller) (*waiter, pass, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	g.pace.newest = later(g.pace.newest, c.start)
	// A new gate can be found just before it hears of the refusal that made it.
	if g.retired || g.pace.resume.IsZero() || len(g.queue) == 0 && g.pace.take(now, c, 0) {
		return nil, g.newPass(), nil
	}
	if !g.pace.next.Before(c.deadline) {
		return nil, pass{}, ErrPaced
	}
	g.arrivals++
	w := &waiter{caller: c, arrival: g.arrivals, turn: make(chan pass, 1)}
	heap.Push(&g.queue, w)
	g.crowded = g.crowded || len(g.queue) > 1
	g.advance(now)
	return w, pass{}, nil
}

func (g *gate) leave(w *waiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.index >= 0 {
		heap.Remove(&g.queue, w.index)
	}
}

// stayAway returns how long a caller that was not admitted should stay away.
func (g *gate) stayAway() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if left := time.Until(g.pace.resume); left > 0 {
		return left
	}
	return max(g.pace.wait, time.Until(g.pace.next))
}

func (g *gate) paused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !time.Now().After(g.pace.resume)
}

// depart counts an attempt as sent and returns its number.
func (g *gate) depart() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.pace.send()
}

// succeeded retires the gate if it has served only one caller at a time: such
// a caller's own schedule is all the pacing that it needs.
func (g *gate) succeeded(number int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.crowded && !g.retired && len(g.queue) == 0 && !g.pace.stale(number) {
		g.retire()
	}
}

// refused takes the refusal of an attempt that held p, which may be no pass or
// another gate's. It returns false if the gate has retired.
func (g *gate) refused(p pass, r refusal) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.retired {
		return false
	}
	if p.gate == g {
		r.number = p.number
	}
	now, resume := time.Now(), g.pace.resume
	g.needed = now
	if first := resume.IsZero(); !first && g.pace.stale(r.number) {
		g.crowded = true // two attempts were in flight together
	}
	if g.pace.refused(now, r) {
		g.epoch.Add(1)
	}
	if g.pace.resume.After(resume) {
		g.turnAwayLate()
	}
	g.advance(now)
	return true
}

// turnAwayLate fails the waiters that cannot outlast the pause.
func (g *gate) turnAwayLate() {
	var late []*waiter
	for _, w := range g.queue {
		if !g.pace.resume.Before(w.deadline) {
			late = append(late, w)
		}
	}
	for _, w := range late {
		heap.Remove(&g.queue, w.index)
		close(w.turn)
	}
}

// advance lets go the waiters that are due, and then either sets the timer for
// the next thing to do or retires the gate.
func (g *gate) advance(now time.Time) {
	for len(g.queue) > 0 && g.pace.take(now, g.queue[0].caller, len(g.queue)) {
		heap.Pop(&g.queue).(*waiter).turn <- g.newPass()
		g.needed = now
	}

	var wake time.Time
	if len(g.queue) > 0 {
		wake = g.pace.due(g.queue[0].attempts)
	} else {
		wake = later(g.needed, g.pace.resume).Add(g.pace.linger())
		if !wake.After(now) {
			g.retire()
			return
		}
	}
	if g.timer == nil {
		g.timer = time.AfterFunc(wake.Sub(now), g.tick)
	} else {
		g.timer.Reset(wake.Sub(now))
	}
}

func (g *gate) tick() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.retired {
		g.advance(time.Now())
	}
}

func (g *gate) retire() {
	g.retired = true
	if g.timer != nil {
		g.timer.Stop()
	}
	g.remove()
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
