package retry

import "sync/atomic"

// A budget is counted in successes, which keeps it in whole numbers.
const (
	retryCost = 5
	reserve   = 100 * retryCost
)

// A Budget bounds the retries that faults can cause, so that an outage costs
// the server about one request per call. It holds a reserve of 100 retries:
// each retry after a [Fault] spends one, and every five successes put one back.
//
// The zero value is a full reserve. A Budget is safe for concurrent use and
// must not be copied after first use.
type Budget struct {
	spent atomic.Int32
}

// spend takes one retry from the reserve, and reports whether there was one.
func (b *Budget) spend() bool {
	if b == nil {
		return true
	}
	for {
		spent := b.spent.Load()
		if spent+retryCost > reserve {
			return false
		}
		if b.spent.CompareAndSwap(spent, spent+retryCost) {
			return true
		}
	}
}

// refill credits one success. With a full reserve it only reads, so healthy
// callers do not contend for the cache line.
func (b *Budget) refill() {
	if b == nil {
		return
	}
	for {
		spent := b.spent.Load()
		if spent == 0 || b.spent.CompareAndSwap(spent, spent-1) {
			return
		}
	}
}
