// Package workers ties goroutines to the life of their owner.
package workers

import (
	"context"
	"sync"
	"time"
)

// A Group is a lifetime, and the work that its owner must wait for at the end.
type Group struct {
	// Context ends with Stop.
	context.Context
	end     context.CancelFunc
	mu      sync.Mutex // orders the start of work and Stop
	working sync.WaitGroup
}

// New returns a group whose lifetime also ends with parent.
func New(parent context.Context) *Group {
	g := new(Group)
	g.Context, g.end = context.WithCancel(parent)
	return g
}

// Add makes Wait wait until done is called. It reports false if the lifetime is over.
func (g *Group) Add() (done func(), ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Err() != nil {
		return nil, false
	}
	g.working.Add(1)
	return g.working.Done, true
}

// Go runs work in a goroutine that Wait waits for. It reports false if the lifetime is over.
func (g *Group) Go(work func()) bool {
	done, ok := g.Add()
	if ok {
		go func() {
			defer done()
			work()
		}()
	}
	return ok
}

// Stop ends the lifetime.
func (g *Group) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.end()
}

// Wait waits for the work. Call Stop first.
func (g *Group) Wait() { g.working.Wait() }

// Within runs work, but waits for it only so long. It reports whether the work has ended.
func Within(limit time.Duration, work func()) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return Until(ctx, work)
}

// Until runs work, but waits for it only until ctx ends. It reports whether the work has ended.
func Until(ctx context.Context, work func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}
