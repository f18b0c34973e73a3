package retry

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestDo(t *testing.T) {
	errLast := errors.New("last")
	for name, tt := range map[string]struct {
		answer   Answer
		err      error
		cancelAt time.Duration
		attempts int
		want     []error
	}{
		"success":           {succeeded, errLast, time.Hour, 1, []error{nil}},
		"failure":           {Answer{}, errLast, time.Hour, 1, []error{errLast}},
		"gives up":          {fault, errLast, time.Hour, 5, []error{ErrAttempts, errLast}},
		"gives up, no text": {busy, nil, time.Hour, 5, []error{ErrAttempts}},
		"long wait":         {throttled(time.Hour), errLast, time.Hour, 1, []error{ErrDeadline, errLast}},
		"canceled":          {busy, errLast, ms, 1, []error{context.Canceled, errLast}},
	} {
		runVirtual(t, name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(tt.cancelAt, cancel).Stop()
			attempts := 0
			err := Do(ctx, Policy{}, func(context.Context) (Answer, error) {
				attempts++
				return tt.answer, tt.err
			})
			if attempts != tt.attempts {
				t.Errorf("%d attempts, want %d", attempts, tt.attempts)
			}
			for _, want := range tt.want {
				if !errors.Is(err, want) {
					t.Errorf("Do = %v, want %v", err, want)
				}
			}
		})
	}
}
