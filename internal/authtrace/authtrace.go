// Package authtrace carries what package signin has to tell the layers above it, which must not
// import it: that a request is waiting for a person, and that it has failed for want of a token.
package authtrace

import "context"

// A NoToken is the error of a request that was not sent, or that the server turned away, because
// no token could be had. It holds no secret.
type NoToken struct {
	// Reason says why, for a person.
	Reason string
	// Passing means that a later try may work without anybody signing in.
	Passing bool
	// Link is the page of a sign-in that is still under way, and SignedIn is closed if that
	// succeeds. Either may be unset.
	Link     string
	SignedIn <-chan struct{}
}

func (e *NoToken) Error() string { return e.Reason }

type observerKey struct{}

// An Observer is told that a request starts to wait for a person, and how it would fail if it
// stopped waiting. The function that it returns is called when the wait is over.
type Observer func(why *NoToken) (over func())

// OnWait returns a context with one more observer.
func OnWait(parent context.Context, observe Observer) context.Context {
	return context.WithValue(parent, observerKey{}, Observer(func(why *NoToken) func() {
		outer, inner := Wait(parent, why), observe(why)
		return func() {
			inner()
			outer()
		}
	}))
}

// Wait calls the observers in ctx.
func Wait(ctx context.Context, why *NoToken) (over func()) {
	if observe, ok := ctx.Value(observerKey{}).(Observer); ok {
		return observe(why)
	}
	return func() {}
}
