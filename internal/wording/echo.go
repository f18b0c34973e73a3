package wording

import (
	"strings"
	"sync"
)

// A server often shortens a long value that it repeats, so this much of the
// start of one is enough to recognise it.
const echoPrefixBytes = 32

// An Echo recognises a call's arguments in a text. A nil Echo recognises nothing.
type Echo struct {
	values func() []string
}

// NewEcho returns an Echo of the values that list returns. It calls list at
// most once, and only when there is something to check.
func NewEcho(list func() []string) *Echo {
	return &Echo{values: sync.OnceValue(list)}
}

// Covers reports whether text[start:end] lies within a repeat of an argument.
//
// It is not enough that an argument holds the same words. A report that
// mentions a bad gateway can meet a real one while it is being filed.
func (e *Echo) Covers(text string, start, end int) bool {
	if e == nil {
		return false
	}
	for _, value := range e.values() {
		if len(value) >= end-start && repeats(text, value, start, end) {
			return true
		}
	}
	return false
}

// repeats reports whether a copy of value, whole or cut short, spans text[start:end].
func repeats(text, value string, start, end int) bool {
	prefix := value[:min(len(value), echoPrefixBytes)]
	before := text[:min(len(text), start+len(prefix))]
	at := strings.LastIndex(before, prefix)
	return at >= 0 && strings.HasPrefix(value, text[at:end])
}
