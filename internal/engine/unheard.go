package engine

import "context"

// A write that has succeeded leaves nothing in the ledger, so an equal one is a new request. That
// is wrong if the answer never reaches the model, as when its host has quit meanwhile.

type onSuccessKey struct{}

// OnSuccess returns a context under which a write that succeeds calls hear. That is given the
// function to call if the answer cannot be delivered, after which a repeat is told of the success.
func OnSuccess(ctx context.Context, hear func(wasNotDelivered func())) context.Context {
	return context.WithValue(ctx, onSuccessKey{}, hear)
}

// offerToKeep is the engine's part in [OnSuccess].
func (c *call) offerToKeep(ctx context.Context, s *callState) {
	if !c.entry.IsClaimed() || !s.last.Succeeded() {
		return
	}
	if hear, isWanted := ctx.Value(onSuccessKey{}).(func(func())); isWanted {
		ledger, write := c.ledger, c.write(s)
		hear(func() { ledger.AddUnheard(ctx, write) })
	}
}
