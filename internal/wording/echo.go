package wording

import (
	"slices"
	"strings"
)

// A server often shortens a long value that it repeats, so this much of the
// start of one is enough to recognise it.
const echoPrefixBytes = 32

// An Echo lists the values among a call's arguments, so that a repeat of one can be told from
// the server's own words. It is called only when there is something to check, and may be nil.
type Echo func() []string

// Covers reports whether text[start:end] lies within a repeat of an argument, whole or cut short.
//
// It is not enough that an argument holds the same words. A report that
// mentions a bad gateway can meet a real one while it is being filed.
func (e Echo) Covers(text string, start, end int) bool {
	return e != nil && slices.ContainsFunc(e(), func(value string) bool {
		if len(value) < end-start {
			return false
		}
		prefix := value[:min(len(value), echoPrefixBytes)]
		at := strings.LastIndex(text[:min(len(text), start+len(prefix))], prefix)
		return at >= 0 && strings.HasPrefix(value, text[at:end])
	})
}

// Repeats reports whether text is an argument, or the start of a long one.
func (e Echo) Repeats(text string) bool {
	return text != "" && e.Covers(text, 0, min(len(text), headBytes+tailBytes))
}
