package engine

import (
	"context"
	"sync"
)

// A gate counts the calls under way, and lets no new one in once it is shut.
type gate struct {
	mu    sync.Mutex
	calls int
	// emptied is nil until the gate is shut, and is closed when the last call has left.
	emptied chan struct{}
}

// enter reports whether a call may begin. One that is part of another may, while that lasts.
func (g *gate) enter(isPart bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	mayEnter := g.emptied == nil || isPart && g.calls > 0
	if mayEnter {
		g.calls++
	}
	return mayEnter
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calls--; g.calls == 0 && g.emptied != nil {
		close(g.emptied)
	}
}

// shut returns a channel that is closed once no call is under way.
func (g *gate) shut() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.emptied == nil {
		if g.emptied = make(chan struct{}); g.calls == 0 {
			close(g.emptied)
		}
	}
	return g.emptied
}

func (g *gate) isShut() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.emptied != nil
}

// enter counts a call as under way here and in the engines that this one wraps, unless any of them
// is shutting down. If it reports true, the caller must call leave.
func (e *core) enter(ctx context.Context) bool {
	// A hook's own calls, such as those of Options.Check, help the call that runs it to finish.
	outer, _ := ctx.Value(outerCallKey{}).(*outerCall)
	if !e.gate.enter(outer != nil && outer.core.passesThrough(e)) {
		return false
	}
	if e.inner != nil && !e.inner.enter(ctx) {
		e.gate.leave()
		return false
	}
	return true
}

func (e *core) leave() {
	for ; e != nil; e = e.inner {
		e.gate.leave()
	}
}

// passesThrough reports whether e's calls count as the other engine's too.
func (e *core) passesThrough(other *core) bool {
	return e == other || e.inner != nil && e.inner.passesThrough(other)
}

func (e *core) isShuttingDown() bool {
	return e.gate.isShut() || e.inner != nil && e.inner.isShuttingDown()
}

// Shutdown turns new calls away, waits for those under way, and closes the engine. If ctx ends
// first, it returns that error and leaves them running.
func (e *Engine) Shutdown(ctx context.Context) error {
	emptied := e.gate.shut()
	select {
	case <-emptied:
	case <-ctx.Done():
	}
	// With nothing to wait for, it does not matter that the time is up.
	select {
	case <-emptied:
		return e.Close()
	default:
		return ctx.Err()
	}
}
