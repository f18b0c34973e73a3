package retry

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// maxLanes bounds a Pacer's memory. It is far more than a server has tools.
const maxLanes = 1024

// A Pacer spaces the retries of calls that a server has throttled, and leaves
// healthy calls alone.
//
// A first attempt goes straight out. A refused call sits out its own wait and
// then joins a queue: its lane's after [Throttled], the server's after
// [Overloaded]. Queuing spends no attempts. A lone refusal skips the queue.
//
// A queue drains in order, at about the rate that the server was last seen to
// admit. The rate rises quickly until a queued call is refused. It then falls,
// and rises again, slowly at first. While the server is admitting calls the
// queue does the backing off, so a call's own waits do not double.
//
// Not every limit is a rate. If a slower queue has the same share of its calls
// admitted, as when a server refuses at random, the Pacer steps aside, and
// retries go out as they fall due. It comes back when that share falls.
//
// A queue that keeps growing for 15 seconds while the server admits calls shows
// an overload that no rate can serve. It then keeps only the calls that it can
// reach within one more wait, and sheds the newest with [ErrPaced]. Overload
// sheds no call that has had any answer but a refusal.
//
// First attempts are held in two cases. Both need twenty refused calls at once,
// and concern only lanes whose latest answer was a refusal:
//
//   - Nothing has been admitted for a second, as with a spent quota. Now and
//     then a call goes out as a probe, and any final answer ends the hold.
//   - The call had to wait for a [Limit], and most answers are refusals.
//
// A held call is treated as if it had been refused too, but spends no attempt.
//
// A call also ends with [ErrPaced] if its hold would outlast its time, or if the
// queue proves too slow to reach it. A call that has waited for any reason is not
// sent unless its context leaves time for a typical answer in its lane, so that
// it is not cut off and left in doubt.
//
// A Pacer does not see arguments. One busy job holds up nobody, but twenty callers
// waiting on it, with nothing else in its lane admitted, look like a spent quota.
//
// A queue is forgotten after 15 idle seconds, and every lane once there are
// more than 1024.
//
// The zero value is ready to use and needs no closing. A Pacer is safe for
// concurrent use, may be shared by all clients of one server, and must not be
// copied after first use.
type Pacer struct {
	lanes atomic.Pointer[laneTable]
}

// A laneTable finds a lane by the hash of its name, which may be of any length.
type laneTable struct {
	seed   maphash.Seed
	byHash sync.Map
	size   atomic.Int64
	server *gate // shared by the lanes, and handed on to the next table
}

// lane returns the lane of the given name, or nil if p is nil.
func (p *Pacer) lane(name string) *lane {
	if p == nil {
		return nil
	}
	table := p.lanes.Load()
	if table == nil || table.size.Load() > maxLanes {
		// Starting afresh is safe: a call under way keeps the lane that it has.
		fresh := &laneTable{seed: maphash.MakeSeed(), server: new(gate)}
		if table != nil {
			fresh.server = table.server
		}
		p.lanes.CompareAndSwap(table, fresh)
		table = p.lanes.Load()
	}
	hash := maphash.String(table.seed, name)
	found, ok := table.byHash.Load(hash)
	if !ok {
		found, ok = table.byHash.LoadOrStore(hash, &lane{server: table.server})
	}
	if !ok {
		table.size.Add(1)
	}
	return found.(*lane)
}
