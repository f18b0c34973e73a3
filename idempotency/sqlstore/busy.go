package sqlstore

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// defaultPatience is how long one use of the database may take in all: the wait
// for a connection, for other processes' locks, and for the answer.
const defaultPatience = 30 * time.Second

// whileBusy repeats f for as long as the database turns it away because of another
// process. SQLite's own busy handler does not heed ctx, and some locks bypass it.
func (s *Store) whileBusy(ctx context.Context, f func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	schedule := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(time.Millisecond),
		backoff.WithMaxInterval(50*time.Millisecond),
	)
	err := backoff.Retry(func() error {
		err := f(bounded)
		if s.dialect.isBusy(err) {
			return err
		}
		return backoff.Permanent(err)
	}, backoff.WithContext(schedule, bounded))

	switch {
	case err == nil || bounded.Err() == nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err() // each driver has its own words for this
	default:
		// This must not pass for the caller's own deadline.
		return fmt.Errorf("the database stayed locked, or did not answer, for %v", s.patience)
	}
}
