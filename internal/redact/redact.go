// Package redact keeps secrets out of what a server says. It has two ways to find them.
//
// [Secrets] are the credentials that a server was given. They are known exactly, so hiding them
// changes nothing else in a text. [Mask] guesses at all other secrets, by their shape and by the
// words around them.
//
// Hide first, then mask, and cut last. A secret that has lost a part is no longer recognised.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	hidden = "[hidden]"   // stands for a credential that the server was given
	mask   = "[redacted]" // stands for what looks like a secret
)

// A span is the place of a secret in a text.
type span struct {
	start, end int
}

// none is the place of a secret that is not there.
var none span

func (s span) of(text string) string { return text[s.start:s.end] }

// findAll returns the places of one group of a pattern within a part of a text. A group that
// took no part in a match is left out.
func findAll(pattern *regexp.Regexp, group int, text string, within span) (places []span) {
	for _, match := range pattern.FindAllStringSubmatchIndex(within.of(text), -1) {
		if match[2*group] >= 0 {
			places = append(places, span{within.start + match[2*group], within.start + match[2*group+1]})
		}
	}
	return places
}

func allOf(text string) span { return span{0, len(text)} }

// Mask replaces whatever looks like a secret.
func Mask(text string) string {
	return replace(text, findByShape(text), func(span) string { return mask })
}

// findByShape asks each finder about the original text, so their order does not matter.
func findByShape(text string) []span {
	return slices.Concat(findVendorKeys(text), findInForms(text), findInWebhooks(text), findNamed(text), findNamedLater(text), findUnnamed(text))
}

// replace puts a label in each place. Places that overlap share one, so no part of either shows.
func replace(text string, places []span, labelOf func(span) string) string {
	if len(places) == 0 {
		return text
	}
	slices.SortFunc(places, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	var replaced strings.Builder
	done := 0
	for _, place := range places {
		if place.start >= done {
			replaced.WriteString(text[done:place.start])
			replaced.WriteString(labelOf(place))
		}
		done = max(done, place.end)
	}
	replaced.WriteString(text[done:])
	return replaced.String()
}
