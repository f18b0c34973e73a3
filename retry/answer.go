package retry

import "time"

// A Kind says what an attempt's response means for the next attempt.
type Kind uint8

const (
	// Failed is final: the server admitted the call, which is not retried. So is
	// any value not listed here.
	Failed Kind = iota
	// Succeeded is final, and refills the [Budget].
	Succeeded
	// Busy is a refusal for a reason about this one call. The call is retried;
	// it slows nobody else and spends no budget.
	Busy
	// Fault means that something broke. The call is retried if the [Budget] allows.
	Fault
	// Throttled means that the call's lane is over capacity. The call is
	// retried through the [Pacer]'s queue for that lane.
	Throttled
	// Overloaded means that the whole server is over capacity, as with HTTP 429.
	// The call is retried through a queue that all lanes share.
	Overloaded
	// Underway means that the server is still at work on an earlier attempt. Asking
	// again is then only waiting, so it is like Busy but uses up no attempt.
	Underway
)

func (k Kind) retryable() bool { return Busy <= k && k <= Underway }

// An Answer is what one attempt came to. It is a plain value, safe to copy and
// to read concurrently.
type Answer struct {
	Kind Kind
	// Wait is how long the server asked the caller to stay away; zero if it did
	// not say. It is a floor: jitter only adds to it, and [Policy.MaxWait] does
	// not cap it.
	Wait time.Duration
}
