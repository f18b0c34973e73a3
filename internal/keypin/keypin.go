// Package keypin is what the client and package once agree on, so that a server whose keys are
// only in memory never runs a call that another process may have run.
//
// Such a server names its store in its listing. A key that is pinned to a store runs there and
// nowhere else, so that store knows for certain whether it has run:
//
//	the key as sent       the store A    any other store
//	K.once-at.A.first     runs it        says that it has not run
//	K.once-at.A           runs it        says that it may have run
//	K.once-at.none        says that it may have run
//	K                     runs it
//
// A store that has an answer for K replays it, whatever the pin.
//
// If a first send is refused so, the call goes again under a bare key. Nobody then knows which
// store has had it, so every later send pins the key to [Nowhere].
//
// The pin is part of the key, because the key is what journals keep and gateways pass on. Only a
// first send is marked, so that a key which is kept and sent again errs on the safe side.
package keypin

import (
	"regexp"
	"strings"
)

const (
	// StoreEntry is where a tool's _meta has the name of the store.
	StoreEntry = "mcpretry/key-store"
	// Caveat ends the description of a key that is only kept in memory.
	Caveat = "If the server may have restarted, check first whether the call ran."
	// CodeUnknown is the answer to a first send whose key is pinned to another store.
	CodeUnknown = "idempotency_key_unknown"
	// CodeInDoubt is the answer to a key whose call may have run, and will never be run again.
	CodeInDoubt = "idempotency_outcome_unknown"
	// Nowhere is the name of no store.
	Nowhere = "none"

	separator = ".once-at."
	firstMark = ".first"
)

var storeName = regexp.MustCompile(`^\w{1,64}$`)

// Pin returns key pinned to store, or as it is if store is empty or it has a pin already.
func Pin(key, store string) string {
	if store == "" || strings.Contains(key, separator) {
		return key
	}
	return key + separator + store
}

// Split returns a key without its pin, and the store that it is pinned to, or "".
func Split(key string) (bare, store string) {
	bare, store, _ = strings.Cut(key, separator)
	return bare, strings.TrimSuffix(store, firstMark)
}

// ForFirstSend returns key as a call that has not run carries it.
func ForFirstSend(key string) string {
	bare, store := Split(key)
	if store == "" || store == Nowhere {
		return bare
	}
	return Pin(bare, store) + firstMark
}

// ForResend returns key as a call that may have run carries it.
func ForResend(key string) string { return Pin(Split(key)) }

// IsFirstSend reports whether a pinned key says that its call has not run.
func IsFirstSend(key string) bool { return strings.HasSuffix(key, firstMark) }

// StoreOf returns what to pin a tool's keys to, or "" if they need no pin. It takes the tool's
// _meta and the description of its key.
func StoreOf(meta map[string]any, description string) string {
	name, _ := meta[StoreEntry].(string)
	switch {
	case storeName.MatchString(name):
		return name
	case name != "", strings.HasSuffix(description, Caveat):
		// The name is not fit to be part of a key, or a gateway has dropped the _meta.
		return Nowhere
	default:
		return ""
	}
}
