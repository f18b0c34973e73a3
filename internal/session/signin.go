package session

import (
	"context"
	"errors"
	"time"

	"github.com/mcpretry/mcpretry/internal/authtrace"
)

// allowSignIn returns the context for a dial that may have to wait for a person to sign in. Its
// timeout stands still meanwhile, and the calls that stop waiting for it are told why.
func (d *Dialer) allowSignIn(ctx context.Context, timeout *time.Timer) context.Context {
	return authtrace.OnWait(ctx, func(why *authtrace.NoToken) func() {
		current := d.status.Load()
		current.signIn.Store(why)
		timeout.Stop()
		return func() {
			current.signIn.Store(nil)
			timeout.Reset(d.config.DialTimeout)
		}
	})
}

// awaitMending returns after a refused dial when a call asks for another, or when the user has
// finished the sign-in that it lacked. It reports false if the dialer is closed first.
func (s *supervisor) awaitMending(current *status) bool {
	var signedIn <-chan struct{}
	if lack, ok := errors.AsType[*authtrace.NoToken](current.failure.Cause); ok {
		signedIn = lack.SignedIn
	}
	select {
	case <-current.wanted:
	case <-signedIn:
	case <-s.lifetime.Done():
	}
	return s.lifetime.Err() == nil
}
