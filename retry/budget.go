package retry

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultBudgetSize = 100
	// successesPerRetry lets retries add a fifth to the load of a server that
	// mostly works. It is also the unit in which a Budget counts.
	successesPerRetry = 5
	// refillTime is how long an empty reserve takes to fill with no traffic.
	refillTime = time.Hour
)

// A Budget bounds the retries that faults can cause, so that an outage costs
// the server about one request per call. It holds a reserve of retries, and
// each retry after a [Fault] spends one.
//
// Every five successes put one retry back. So does time in which no call asks
// for one, at a rate that fills the whole reserve in an hour: with the default
// size, one retry for every 36 quiet seconds.
//
// The zero value is a full reserve. A Budget is safe for concurrent use and
// must not be copied after first use.
type Budget struct {
	// Size is the reserve, in retries. Zero or negative means 100. Set it
	// before first use.
	Size int

	mu    sync.Mutex
	asked time.Time    // when a call last asked for a retry
	owed  atomic.Int64 // the successes that would fill the reserve; changed only under mu
}

func (b *Budget) size() int64 {
	if b.Size <= 0 {
		return defaultBudgetSize
	}
	// The cap keeps the arithmetic in range for a Size that means "no limit".
	return int64(min(b.Size, math.MaxInt32))
}

// spend takes one retry from the reserve, and reports whether there was one.
func (b *Budget) spend() bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()

	// Only quiet time counts, so that a long outage earns no retries.
	now := time.Now()
	earned := int64(now.Sub(b.asked) / (refillTime / time.Duration(b.size())))
	b.asked = now
	b.repay(min(earned, b.size()) * successesPerRetry)

	if b.owed.Load()+successesPerRetry > b.size()*successesPerRetry {
		return false
	}
	b.owed.Add(successesPerRetry)
	return true
}

// succeeded credits one success. It takes no lock while the reserve is full.
func (b *Budget) succeeded() {
	if b == nil || b.owed.Load() == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.repay(1)
}

func (b *Budget) repay(successes int64) {
	b.owed.Store(max(0, b.owed.Load()-successes))
}
