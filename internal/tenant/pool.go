package tenant

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/workers"
)

// ErrFull means that a pool has as many clients as it may, and all are in use.
var ErrFull = errors.New("mcpretry: too many tenants are active at once")

// A Client is what a pool holds for one tenant.
type Client interface {
	Shutdown(context.Context) error
	Close() error
}

// A Pool opens a client when its tenant first needs one, and closes it when that has been idle for
// long or its room is needed. It is safe for concurrent use. Get one from [NewPool].
type Pool[C Client] struct {
	open     func(ctx context.Context, id string) (C, error)
	capacity int
	idleTime time.Duration
	memories memories

	lifetime context.Context // ends with Close
	end      context.CancelFunc
	keepers  sync.WaitGroup

	mu    sync.Mutex
	slots map[string]*slot[C] // those that new callers are given
	idle  list.List           // those of them that nobody uses, the longest idle first
	// draining ends with Shutdown or Close.
	draining context.Context
	drain    context.CancelFunc
}

// A slot is one tenant's client, from its opening to its close.
type slot[C Client] struct {
	id     string
	opened chan struct{} // closed once client and err are set
	client C
	err    error
	closed chan struct{}
	// retired ends when the client is to be shut down.
	retired context.Context
	retire  context.CancelFunc

	// The pool's lock guards these.
	users     int
	idlePlace *list.Element
	idleTimer *time.Timer
}

// closePatience is ample for a child to exit. A client that takes longer has a call that its user
// has left running, which is not to hold up another tenant.
const closePatience = 10 * time.Second

func (s *slot[C]) awaitClose() {
	select {
	case <-s.closed:
	case <-time.After(closePatience):
	}
}

// NewPool returns an empty pool.
func NewPool[C Client](open func(ctx context.Context, id string) (C, error), capacity int, idleTime time.Duration) *Pool[C] {
	p := &Pool[C]{open: open, capacity: capacity, idleTime: idleTime, slots: map[string]*slot[C]{}}
	p.lifetime, p.end = context.WithCancel(context.Background())
	p.draining, p.drain = context.WithCancel(p.lifetime)
	return p
}

// Get returns a tenant's client, which stays open until release is called.
func (p *Pool[C]) Get(ctx context.Context, id string) (client C, release func(), _ error) {
	s, err := p.take(ctx, id)
	if err != nil {
		return client, nil, err
	}
	release = sync.OnceFunc(func() { p.giveBack(s) })
	select {
	case <-s.opened:
		err = s.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		release()
		return client, nil, err
	}
	return s.client, release, nil
}

// take counts one more user of a tenant's slot, which it makes if need be.
func (p *Pool[C]) take(ctx context.Context, id string) (*slot[C], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, isFull := p.slots[id], len(p.slots) >= p.capacity
	switch {
	case p.draining.Err() != nil:
		return nil, delivery.ErrClosed
	case s != nil:
		p.wake(s)
	case isFull && p.idle.Len() == 0:
		return nil, ErrFull
	case isFull:
		oldest := p.idle.Front().Value.(*slot[C])
		p.remove(oldest)
		s = p.add(ctx, id, oldest)
	default:
		s = p.add(ctx, id, nil)
	}
	s.users++
	return s, nil
}

// add makes a slot. If it takes the place of another, it opens only once that has closed, so that
// children which are slow to exit cannot pile up.
func (p *Pool[C]) add(ctx context.Context, id string, replaced *slot[C]) *slot[C] {
	s := &slot[C]{id: id, opened: make(chan struct{}), closed: make(chan struct{})}
	s.retired, s.retire = context.WithCancel(p.draining)
	p.slots[id] = s
	p.keepers.Go(func() {
		defer close(s.closed)
		if replaced != nil {
			replaced.awaitClose()
		}
		// Others may wait for the same opening, so it must not end with the first caller.
		p.keep(context.WithoutCancel(ctx), s)
	})
	return s
}

// keep opens a slot's client, and closes it once it is retired.
func (p *Pool[C]) keep(ctx context.Context, s *slot[C]) {
	memory, giveBack := p.memories.lend(s.id)
	defer giveBack()
	// The context lasts as long as the client, since a source of tokens may hold on to it.
	ctx, cancel := context.WithCancel(context.WithValue(ctx, contextKey{}, newTenant(s.id, memory)))
	defer cancel()
	stopWatching := context.AfterFunc(s.retired, cancel)
	s.client, s.err = p.openSafely(ctx, s.id)
	stopWatching()
	if s.err != nil {
		// The next caller tries again, perhaps with better credentials.
		p.withLock(func() { p.remove(s) })
		close(s.opened)
		return
	}
	close(s.opened)

	<-s.retired.Done()
	// Nobody is there to hear of a failure, which can only be that of a session that is going anyway.
	_ = s.client.Shutdown(p.lifetime)
	_ = s.client.Close()
}

// openSafely turns a panic into an error. No caller could recover it on this goroutine, and one
// tenant's would end the service for all.
func (p *Pool[C]) openSafely(ctx context.Context, id string) (_ C, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("mcpretry: the opening of a tenant's client panicked: %v", panicked)
		}
	}()
	return p.open(ctx, id)
}

func (p *Pool[C]) giveBack(s *slot[C]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	switch {
	case s.users > 0:
	case p.slots[s.id] != s:
		s.retire()
	default:
		place := p.idle.PushBack(s)
		s.idlePlace = place
		s.idleTimer = time.AfterFunc(p.idleTime, func() { p.removeIfIdleSince(s, place) })
	}
}

// removeIfIdleSince removes a slot, unless it has been used since it took that place in the line.
func (p *Pool[C]) removeIfIdleSince(s *slot[C], place *list.Element) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.idlePlace == place {
		p.remove(s)
	}
}

// wake takes a slot out of the idle ones. The caller holds the lock.
func (p *Pool[C]) wake(s *slot[C]) {
	if s.idlePlace != nil {
		p.idle.Remove(s.idlePlace)
		s.idleTimer.Stop()
		s.idlePlace = nil
	}
}

// remove gives a slot to no further caller, and retires it when it has none. The caller holds the lock.
func (p *Pool[C]) remove(s *slot[C]) {
	if p.slots[s.id] == s {
		delete(p.slots, s.id)
	}
	if p.wake(s); s.users == 0 {
		s.retire()
	}
}

func (p *Pool[C]) withLock(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

// Reconnect makes the next Get for a tenant open a new client. The old one closes once it is released.
func (p *Pool[C]) Reconnect(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.slots[id]; s != nil {
		p.remove(s)
	}
}

// Shutdown shuts every client down, and waits for that until ctx ends.
func (p *Pool[C]) Shutdown(ctx context.Context) error {
	p.withLock(func() {
		p.drain()
		for _, s := range p.slots {
			p.remove(s)
		}
	})
	if !workers.Until(ctx, p.keepers.Wait) {
		return ctx.Err()
	}
	return nil
}

// Close closes every client, and cuts off their calls.
func (p *Pool[C]) Close() error {
	p.end()
	return p.Shutdown(context.Background())
}
