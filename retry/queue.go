package retry

import "time"

// A caller is what a gate needs to know of a call.
type caller struct {
	start    time.Time // when the call began
	place    time.Time // when its last attempt was sent, or else start
	expiry   time.Time // when its MaxElapsed runs out
	deadline time.Time // expiry, or its context's deadline if that is sooner
	attempts int       // made so far
}

// A waiter is a caller in a queue.
type waiter struct {
	caller
	arrival uint64    // orders callers with the same place
	index   int       // position in the heap; -1 once removed
	turn    chan pass // gets a pass, or is closed to turn the caller away
}

// A queue is a [container/heap] of waiters in order of place. A refused call
// thus goes before everyone who came after it was sent, but behind those who
// were already waiting, which spreads refusals over many calls.
type queue []*waiter

func (q queue) Len() int { return len(q) }

func (q queue) Less(i, j int) bool {
	if order := q[i].place.Compare(q[j].place); order != 0 {
		return order < 0
	}
	return q[i].arrival < q[j].arrival
}

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *queue) Push(x any) {
	w := x.(*waiter)
	w.index = len(*q)
	*q = append(*q, w)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	w := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	w.index = -1
	return w
}
