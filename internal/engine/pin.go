package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/keypin"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// This file is the client's part in package keypin, which has the reasons.

// storeToPinTo returns the store at which a call that has not run is to run, or "" for any.
func (s *callState) storeToPinTo() string {
	switch {
	case s.state.Target().Idempotent:
		// It may run on any replica, however often.
		return ""
	case s.missedStore:
		return keypin.Nowhere
	default:
		return s.tool.KeyStore
	}
}

// withKeyToSend works out how the next send carries the call's key.
func (s callState) withKeyToSend() callState {
	_, pin := keypin.Split(s.key.value)
	switch {
	case s.key.value == "", pin == "" && s.key.sent == "" && s.storeToPinTo() == "":
	case !s.isFirstThatCanRun():
		// A bare key keeps the pin of its last send. If it had none, nobody knows where it went.
		_, pin = keypin.Split(s.key.sent)
		s.key.sent = keypin.ForResend(keypin.Pin(s.key.value, cmp.Or(pin, keypin.Nowhere)))
	case !s.hasCallersPin():
		s.key.sent = keypin.ForFirstSend(keypin.Pin(s.key.value, s.storeToPinTo()))
	}
	return s
}

// isFirstThatCanRun reports whether the next send would be made even without a key. That includes
// the first of a call whose earlier tries the ledger has as not run.
func (s *callState) isFirstThatCanRun() bool {
	history := s.state.History()
	return history == resend.Untouched || history == resend.Unproven && s.attempts == 0
}

// hasCallersPin reports whether the key came with its pin, from a caller who alone knows its past.
func (s *callState) hasCallersPin() bool {
	_, pin := keypin.Split(s.key.value)
	return pin != "" && s.key.value == s.arguments.Key(s.state.KeyArgument())
}

// wasMisdirected reports whether a first send was refused only for the pin that this client chose.
func (s *callState) wasMisdirected(answer *delivery.Report) bool {
	if answer.Verdict.Code != keypin.CodeUnknown || !keypin.IsFirstSend(s.key.sent) || s.missedStore {
		return false
	}
	// A handler may be passing on the refusal of a call of its own, which names another store.
	_, pin := keypin.Split(s.key.sent)
	return pin != "" && strings.Contains(answer.Verdict.Message(), pin)
}

// unpin gives a misdirected call a key that any store will run.
func (c *call) unpin(ctx context.Context, s callState) callState {
	// If the server has restarted, a new listing will name its new store.
	c.tools.Doubt()
	s.missedStore = true
	if c.entry.IsClaimed() {
		// A resend from the journal must not name the store that the call did not go to.
		return c.readmit(ctx, s)
	}
	return c.newKey(s)
}
