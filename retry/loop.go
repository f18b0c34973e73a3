package retry

import (
	"cmp"
	"context"
	"time"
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
	// Pacer spaces the retries of throttled calls. With nil, the call just sleeps
	// for the longer of its schedule's wait and the server's.
	Pacer *Pacer
	// Lane names the part of the server that the call uses, such as a tool.
	// [Throttled] calls with the same Pacer and Lane share a queue.
	Lane string
	// Budget pays for retries after a [Fault]. Nil means that they are free.
	Budget *Budget
	// Limit caps the attempts in flight. Nil means no cap.
	Limit *Limit

	began    time.Time     // when Next was first called
	due      time.Time     // when the next attempt may begin
	wait     time.Duration // see Wait
	lane     *lane         // nil without a Pacer
	gate     *gate         // where the next attempt queues, if anywhere
	latest   attempt       // the one in flight, or the last
	refusal  time.Duration // how long the latest refusal took to arrive
	attempts int
	free     int // how many of the attempts found an earlier one under way
	err      error
	reached  bool // whether any answer was other than a refusal for want of capacity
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
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case l.attempts == 0:
		return l.beginFirst(ctx)
	case l.attemptsLeft() <= 0:
		return ErrAttempts
	default:
		return l.beginRetry(ctx)
	}
}

// beginFirst lets the first attempt go straight out, unless the Pacer holds it
// or the Limit is full.
func (l *Loop) beginFirst(ctx context.Context) error {
	l.began, l.lane = time.Now(), l.Pacer.lane(l.Lane)
	if h := l.lane.hold(false); h != nil {
		return l.sitOut(ctx, h)
	}
	if l.Limit.tryAcquire() {
		l.depart(l.began)
		return nil
	}
	if err := l.takeTurn(ctx); err != nil {
		return err
	}
	// The server may have begun to refuse while this call waited for its slot.
	if h := l.lane.hold(true); h != nil {
		l.Limit.release()
		return l.sitOut(ctx, h)
	}
	return nil
}

// sitOut treats a held first attempt as if the server had refused it too.
func (l *Loop) sitOut(ctx context.Context, h *hold) error {
	l.gate, l.wait = h.gate, max(time.Until(h.until), l.Policy.initialWait())
	if !h.until.Before(l.deadline(ctx)) {
		return ErrPaced
	}
	if err := sleepUntil(ctx, h.until, h.lifted); err != nil {
		return err
	}
	return l.takeTurn(ctx)
}

// beginRetry waits until the next attempt is due, and then for its turn.
func (l *Loop) beginRetry(ctx context.Context) error {
	// Record checked this too, but perhaps against a more patient context.
	if !later(l.due, time.Now()).Before(l.deadline(ctx)) {
		return ErrDeadline
	}
	if err := sleepUntil(ctx, l.due, nil); err != nil {
		return err
	}
	return l.takeTurn(ctx)
}

// takeTurn queues at the call's gate, if it has one, and then for the Limit, so
// that a paced call holds no slot.
func (l *Loop) takeTurn(ctx context.Context) error {
	if l.gate != nil {
		w := &waiter{wait: l.wait, deadline: l.deadline(ctx), onlyRefused: !l.reached}
		if err := l.gate.await(ctx, w); err != nil {
			return err
		}
	}
	err := l.takeSlot(ctx)
	if err != nil {
		l.wait = max(l.wait, l.answerTime())
	}
	return err
}

// takeSlot waits for the Limit while there is time for an attempt.
func (l *Loop) takeSlot(ctx context.Context) error {
	// With no time to leave for an answer, the context ends the wait by itself.
	giveUp := l.expiry()
	if l.answerTime() > 0 {
		giveUp = l.deadline(ctx)
	}
	if err := l.Limit.acquire(ctx, giveUp); err != nil {
		return err
	}
	// Answers that came during the wait may have moved the deadline.
	now := time.Now()
	if ctx.Err() != nil || now.After(l.deadline(ctx)) {
		l.Limit.release()
		return cmp.Or(ctx.Err(), ErrDeadline)
	}
	l.depart(now)
	return nil
}

// depart notes what the Pacer will want to know of the attempt that now begins.
func (l *Loop) depart(now time.Time) {
	if l.lane != nil {
		l.latest = attempt{sent: now, queued: l.gate != nil, admissions: l.lane.admissions.Load()}
	}
}

// Record takes the answer to the attempt that [Loop.Next] began, tells the
// Pacer and the Budget, frees the Limit's slot, and decides. It does not wait.
//
// It returns the wait before the next attempt and whether there will be one.
// There is none when the answer is final, when attempts or budget have run out,
// when ctx is done, or when the wait would leave too little time (see
// [ErrDeadline]); unless the answer is final, wait is then the wait that would
// have applied. With no attempt in flight, Record does nothing.
func (l *Loop) Record(ctx context.Context, answer Answer) (wait time.Duration, again bool) {
	if !l.inFlight {
		return 0, false
	}
	// The slot is freed last, so that whoever takes it finds the Pacer informed.
	defer l.Release()
	if !answer.Kind.retryable() {
		l.finish(answer.Kind)
		return 0, false
	}

	// The first attempt always counts, so that a policy of one attempt makes one.
	if answer.Kind == Underway && l.attempts > 1 {
		l.free++
	}
	now := time.Now()
	if l.lane != nil {
		l.gate = l.lane.gateFor(answer.Kind)
	}
	if l.gate != nil {
		l.refusal = now.Sub(l.latest.sent)
	} else {
		l.reached = true
	}
	left := l.deadline(ctx).Sub(now)
	l.wait = max(l.scheduledWait(), jitterUp(answer.Wait, left))
	switch {
	case ctx.Err() != nil:
		l.end(ctx.Err())
	case l.attemptsLeft() <= 0:
		l.end(ErrAttempts)
	case l.wait >= left:
		l.end(ErrDeadline)
	case answer.Kind == Fault && !l.Budget.spend():
		l.end(ErrBudget)
	default:
		l.due = now.Add(l.wait)
	}
	if l.gate != nil {
		l.reportRefusal(answer.Wait)
	}
	return l.wait, !l.over
}

// finish ends the call with a final answer.
func (l *Loop) finish(kind Kind) {
	if kind == Succeeded {
		l.Budget.succeeded()
	}
	if l.lane != nil {
		l.lane.admitted(l.latest, kind)
	}
	l.wait = 0
	l.end(nil)
}

// reportRefusal tells the Pacer of a Throttled or Overloaded answer.
func (l *Loop) reportRefusal(serverWait time.Duration) {
	r := refusal{attempt: l.latest, wait: durationOr(serverWait, l.Policy.initialWait())}
	if !l.over {
		r.due = l.due
	}
	repeated := l.lane.refused(l.gate, r)
	// A lone refusal may be chance, and must not put a call behind the backlog of
	// some other tool.
	if !repeated && l.attempts == 1 && !r.queued {
		l.gate = nil
	}
}

// scheduledWait returns the next wait of the schedule.
func (l *Loop) scheduledWait() time.Duration {
	wait := l.Policy.Wait(l.attempts)
	if l.gate == nil {
		return wait
	}
	var distance time.Duration
	if l.attemptsLeft() == 1 {
		distance = time.Since(l.began) / 2
	}
	return min(wait, l.gate.longestWait(jitterUp(l.Policy.initialWait(), forever), distance))
}

func (l *Loop) attemptsLeft() int { return l.Policy.maxAttempts() - l.attempts + l.free }

func (l *Loop) expiry() time.Time { return l.began.Add(l.Policy.maxElapsed()) }

// deadline returns the time by which an attempt must start.
func (l *Loop) deadline(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return earlier(deadline.Add(-l.answerTime()), l.expiry())
	}
	return l.expiry()
}

// answerTime returns the time to leave for an answer: half as long again as is
// typical, since about half of all answers take longer than that.
func (l *Loop) answerTime() time.Duration {
	if l.lane == nil {
		return 0
	}
	return max(time.Duration(l.lane.typical.Load()), l.refusal) * 3 / 2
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
// last wait that [Loop.Record] chose or, if the call was held before its first
// attempt, the Pacer's estimate.
func (l *Loop) Wait() time.Duration { return l.wait }
