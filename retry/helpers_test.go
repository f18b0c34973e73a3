package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

var (
	succeeded = Answer{Kind: Succeeded}
	busy      = Answer{Kind: Busy}
	fault     = Answer{Kind: Fault}
)

func throttled(wait time.Duration) Answer { return Answer{Kind: Throttled, Wait: wait} }

// runVirtual runs a subtest in virtual time.
func runVirtual(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// play runs l against the answers, the last of which repeats. It returns when
// each attempt began, counted from the call of play.
func play(ctx context.Context, l *Loop, answers ...Answer) []time.Duration {
	var sent []time.Duration
	start := time.Now()
	for l.Next(ctx) {
		sent = append(sent, time.Since(start))
		l.Record(ctx, answers[min(len(sent), len(answers))-1])
	}
	return sent
}

// refuse makes a call of one attempt, which gets the answer.
func refuse(t *testing.T, p *Pacer, lane string, answer Answer) {
	t.Helper()
	l := Loop{Policy: Policy{MaxAttempts: 1}, Pacer: p, Lane: lane}
	play(t.Context(), &l, answer)
	wantEnd(t, &l, 1, ErrAttempts)
}

func wantEnd(t *testing.T, l *Loop, attempts int, reason error) {
	t.Helper()
	if l.Attempts() != attempts || !errors.Is(l.Err(), reason) {
		t.Errorf("ended after %d attempts with %v, want %d and %v", l.Attempts(), l.Err(), attempts, reason)
	}
}

func wantBetween(t *testing.T, what string, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s = %v, want %v to %v", what, got, least, most)
	}
}

// wantSchedule checks the gaps between attempts against waits with jitter.
func wantSchedule(t *testing.T, sent []time.Duration, waits ...time.Duration) {
	t.Helper()
	if len(sent) != len(waits)+1 {
		t.Fatalf("attempts at %v, want %d of them", sent, len(waits)+1)
	}
	for i, wait := range waits {
		wantBetween(t, "wait", sent[i+1]-sent[i], wait*8/10, wait*12/10+1)
	}
}
