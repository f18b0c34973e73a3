package proxy

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	// A host's open requests may take maxOpenBytes, and number maxOpen. So may the answers that it
	// has yet to read.
	maxOpenBytes = 64 << 20
	maxOpen      = 10_000
	// roomPatience is how long a request waits for room before it is refused. The host's
	// cancellations and answers wait behind it.
	roomPatience = 5 * time.Second
)

// A Room bounds messages both in count and in bytes.
type Room struct {
	space        *semaphore.Weighted
	bytes, least int64
	// stuck means that a message has waited in vain, and that none has left since.
	stuck atomic.Bool
}

// NewRoom returns room for so many messages, of so many bytes in all.
func NewRoom(count, bytes int64) *Room {
	return &Room{space: semaphore.NewWeighted(bytes), bytes: bytes, least: bytes / count}
}

// weigh counts a small message as more than it is, and lets one of any size in by itself.
func (r *Room) weigh(m rpc.Message) int64 { return min(max(int64(m.Size()), r.least), r.bytes) }

// Enter takes room for a message, and reports whether it could. It waits at most patience, and
// not at all if the last one did so in vain.
func (r *Room) Enter(m rpc.Message, patience time.Duration) bool {
	if r.space.TryAcquire(r.weigh(m)) {
		return true
	}
	if r.stuck.Load() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	entered := r.space.Acquire(ctx, r.weigh(m)) == nil
	r.stuck.Store(!entered)
	return entered
}

// Leave frees a message's room.
func (r *Room) Leave(m rpc.Message) {
	r.space.Release(r.weigh(m))
	r.stuck.Store(false)
}

// occupy is Enter, work and Leave, with no patience but that of ctx. The work is done either way.
func (r *Room) occupy(ctx context.Context, m rpc.Message, work func()) {
	if r.space.Acquire(ctx, r.weigh(m)) == nil {
		defer r.Leave(m)
	}
	work()
}

// MaxBacklog bounds the number of messages that wait for a way to a host.
const MaxBacklog = 256

// WithBacklog adds a message to those that wait for a way to a host, and drops the oldest if they
// are too many or too large.
func WithBacklog(backlog []rpc.Message, m rpc.Message) []rpc.Message {
	size := m.Size()
	for i, earlier := range slices.Backward(backlog) {
		if size += earlier.Size(); size > rpc.MaxMessage || len(backlog)-i >= MaxBacklog {
			return append(slices.Delete(backlog, 0, i+1), m)
		}
	}
	return append(backlog, m)
}
