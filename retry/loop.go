package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// A Loop is the state of one call. Like a [bufio.Scanner] it drives a for
// statement: [Loop.Next] waits until an attempt may start, and [Loop.Record]
// takes that attempt's answer.
//
// The zero value retries on the default schedule. Set the fields before the
// first call to Next. A Loop is not safe for concurrent use, and must not be
// copied or used for a second call.
type Loop struct {
	// Policy bounds the call and sets its schedule.
	Policy Policy
	// Pacer spaces attempts while the server is throttling. Nil means no pacing.
	Pacer *Pacer
	// Lane names the part of the server that the call uses, such as a tool. A
	// [Throttled] answer slows the calls with the same Pacer and Lane.
	Lane string
	// Budget pays for retries after a [Fault]. Nil means that they are free.
	Budget *Budget
	// Limit caps the attempts in flight. Nil means no cap.
	Limit *Limit

	began    stamp                       // when Next was first called
	sent     time.Duration               // when the latest attempt began, after began
	due      time.Duration               // when the next attempt may begin, after began
	wait     time.Duration               // see Wait
	schedule *backoff.ExponentialBackOff // nil until an attempt is to be retried
	passes   passes                      // the Pacer's record of the latest attempt
	attempts int
	err      error
	inFlight bool // between Next and Record or Release
	over     bool
}

// Next blocks until the next attempt may start: it sleeps out the pending wait,
// then queues for the Pacer and the Limit. It returns false when the call is
// over, and at once if ctx is done; [Loop.Err] then says why.
//
// After true, call [Loop.Record] or [Loop.Release].
func (l *Loop) Next(ctx context.Context) bool {
	l.Release()
	if l.over {
		return false
	}
	if err := l.begin(ctx); err != nil {
		l.end(err)
		return false
	}
	l.attempts++
	l.inFlight = true
	return true
}

func (l *Loop) begin(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	switch {
	case l.attempts == 0:
		l.began = stampNow()
		if !l.Pacer.active() && l.Limit.tryAcquire() {
			return nil
		}
	case l.attempts >= l.Policy.maxAttempts():
		return ErrAttempts
	default:
		if err := l.sleep(ctx); err != nil {
			return err
		}
	}
	return l.admit(ctx)
}

// sleep waits until the next attempt is due.
func (l *Loop) sleep(ctx context.Context) error {
	due := l.began.time().Add(l.due)
	// Record checked this too, but perhaps against a more patient context.
	if deadline := l.deadline(ctx); !due.Before(deadline) || time.Now().After(deadline) {
		return ErrDeadline
	}
	timer := time.NewTimer(time.Until(due))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// admit queues for the Pacer and then for the Limit, so that a paced call holds
// no slot. If the server throttled in the meantime, it hands the slot back and
// queues again.
func (l *Loop) admit(ctx context.Context) error {
	start := l.began.time()
	c := caller{
		start:    start,
		place:    start.Add(l.sent),
		expiry:   l.expiry(),
		deadline: l.deadline(ctx),
		attempts: l.attempts,
	}
	l.passes = passes{}
	for {
		if wait, err := l.Pacer.await(ctx, l.Lane, c, &l.passes); err != nil {
			l.wait = wait
			return err
		}
		if err := l.Limit.acquire(ctx, c.expiry); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			l.Limit.release()
			return err
		}
		if l.Pacer.depart(l.Lane, &l.passes) {
			l.sent = time.Since(start)
			return nil
		}
		l.Limit.release()
	}
}

// Record takes the answer to the attempt that [Loop.Next] began, tells the
// Pacer and the Budget, frees the Limit's slot, and decides. It does not wait.
//
// It returns the wait before the next attempt and whether there will be one.
// There is none when the answer is final, when attempts or budget have run out,
// when ctx is done, or when the wait would pass ctx's deadline or
// [Policy.MaxElapsed]; unless the answer is final, wait is then the wait that
// would have applied. With no attempt in flight, Record does nothing.
func (l *Loop) Record(ctx context.Context, answer Answer) (wait time.Duration, again bool) {
	if !l.inFlight {
		return 0, false
	}
	// The Pacer hears first, so that whoever takes the slot sees a new pause.
	flowing := l.report(answer)
	l.Release()
	if !answer.Kind.retryable() {
		l.wait = 0
		l.end(nil)
		return 0, false
	}

	now := time.Now()
	left := l.deadline(ctx).Sub(now)
	l.wait = max(l.scheduledWait(flowing), jitterUp(answer.Wait, left))
	switch {
	case ctx.Err() != nil:
		l.end(ctx.Err())
	case l.attempts >= l.Policy.maxAttempts():
		l.end(ErrAttempts)
	case l.wait >= left:
		l.end(ErrDeadline)
	case answer.Kind == Fault && !l.Budget.spend():
		l.end(ErrBudget)
	default:
		l.due = now.Sub(l.began.time()) + l.wait
	}
	return l.wait, !l.over
}

// report passes an answer on to the state that calls share. It returns true for
// a refusal by a server that is still admitting paced calls.
func (l *Loop) report(answer Answer) (flowing bool) {
	switch answer.Kind {
	case Succeeded:
		l.Budget.succeeded()
		l.passes.succeeded()
	case Throttled, Overloaded:
		first := l.Policy.initialWait()
		r := refusal{sent: l.began.time().Add(l.sent), wait: answer.Wait, cost: max(answer.Wait, first)}
		if r.wait <= 0 {
			// Short of the call's own first wait, which it must not lengthen.
			r.wait = first / 2
		}
		return l.Pacer.refused(l.Lane, answer.Kind, l.passes, r)
	}
	return false
}

// scheduledWait returns the next wait of the schedule.
func (l *Loop) scheduledWait(flowing bool) time.Duration {
	if l.schedule == nil {
		l.schedule = l.Policy.newSchedule()
	}
	ceiling := l.Policy.maxWait()
	if flowing {
		ceiling = min(ceiling, jitterUp(pacedWait(l.Policy.initialWait(), l.attempts), ceiling))
	}
	return min(l.schedule.NextBackOff(), ceiling)
}

func (l *Loop) expiry() time.Time { return l.began.time().Add(l.Policy.maxElapsed()) }

// deadline returns the time by which an attempt must start.
func (l *Loop) deadline(ctx context.Context) time.Time {
	expiry := l.expiry()
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(expiry) {
		return deadline
	}
	return expiry
}

func (l *Loop) end(reason error) {
	l.over, l.err = true, reason
}

// Release frees the Limit's slot if [Loop.Next] was not followed by
// [Loop.Record], and otherwise does nothing. Defer it, so that a panic or an
// early return cannot leak the slot.
func (l *Loop) Release() {
	if l.inFlight {
		l.inFlight = false
		l.Limit.release()
	}
}

// Attempts returns the number of times that [Loop.Next] has returned true.
func (l *Loop) Attempts() int { return l.attempts }

// Err returns why the call gave up: the context's error, [ErrAttempts],
// [ErrDeadline], [ErrBudget] or [ErrPaced]. It is nil while the call is in
// progress and after a final answer.
func (l *Loop) Err() error { return l.err }

// Wait returns how long the caller should stay away after the call gave up: the
// last wait that [Loop.Record] chose or, after [ErrPaced], what remains of the
// server's wait.
func (l *Loop) Wait() time.Duration { return l.wait }
