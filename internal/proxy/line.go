package proxy

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A message that is held up, as by a rate limit or by an equal call that it has joined, lets
	// those behind it pass once nothing has been sent for linePatience. Each still has minTurn.
	linePatience = time.Second
	minTurn      = 50 * time.Millisecond
)

// A line keeps a host's messages to one server in the host's order. Each is started only when the
// one before it has been written, and not when that is answered. The zero value is an empty line.
type line struct {
	holds atomic.Int32

	mu      sync.Mutex
	places  list.List // of *place
	movedAt time.Time // when a message was last sent, or came to an empty line
	timer   *time.Timer
}

// A place is one message's. Nil is that of a message which waits for no other.
type place struct {
	line    *line
	element *list.Element // nil once it has left
	turn    chan struct{} // closed when it is first
}

func (l *line) join() *place {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := &place{line: l, turn: make(chan struct{})}
	if p.element = l.places.PushBack(p); l.places.Len() == 1 {
		l.movedAt = time.Now()
		p.beginTurn()
	}
	return p
}

// hold keeps everyone's place until release is called. It is for work that all must wait for,
// such as a dial, after which they would otherwise go in any order.
func (l *line) hold() (release func()) {
	l.holds.Add(1)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.movedAt = time.Now()
		l.holds.Add(-1)
	}
}

// beginTurn needs the line's lock to be held.
func (p *place) beginTurn() {
	close(p.turn)
	p.line.timer = time.AfterFunc(minTurn, p.checkTurn)
}

func (p *place) checkTurn() {
	l := p.line
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case p.element == nil:
	case l.holds.Load() > 0, time.Since(l.movedAt) < linePatience:
		l.timer.Reset(minTurn)
	default:
		p.remove()
	}
}

// await blocks until it is the message's turn, or ctx has ended.
func (p *place) await(ctx context.Context) {
	if p != nil {
		select {
		case <-p.turn:
		case <-ctx.Done():
		}
	}
}

// sent makes way for the next message, once this one has been written or needs no writing.
func (p *place) sent() {
	if p == nil {
		return
	}
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	if p.element != nil {
		p.line.movedAt = time.Now()
		p.remove()
	}
}

func (p *place) remove() {
	l := p.line
	wasFirst := l.places.Front() == p.element
	l.places.Remove(p.element)
	if p.element = nil; wasFirst {
		l.timer.Stop()
		if next := l.places.Front(); next != nil {
			next.Value.(*place).beginTurn()
		}
	}
}
