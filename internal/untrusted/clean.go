// Package untrusted vets and cleans text that a server wrote, before it
// reaches a log, a terminal or a model.
package untrusted

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcpretry/mcpretry/internal/redact"
)

const (
	// lookahead is how far past the limit Clean reads, so that a secret which
	// straddles the limit is seen whole.
	lookahead = 8 << 10
	// longestToken bounds the search for the start of a word that was cut.
	longestToken = 1 << 10
)

// Clean makes text fit for a terminal or a model. The result is valid UTF-8
// of at most limit bytes, with secrets masked and with no control or
// invisible characters other than newline and tab.
func Clean(text string, limit int) string {
	if limit <= 0 {
		return ""
	}
	// Invisible characters go first, or they could break up a secret.
	kept, whole := visible(text, min(limit, len(text))+lookahead)
	if !whole {
		// Masking shortens the text, which can pull its cut end into view.
		kept = dropLastWord(kept)
	}
	return truncate(redact.Mask(kept), limit)
}

// visible returns about size bytes of the visible characters of text, and
// whether that is all of them.
func visible(text string, size int) (kept string, whole bool) {
	var b strings.Builder
	b.Grow(min(size, len(text)))
	for _, r := range text {
		if b.Len() >= size {
			return b.String(), false
		}
		if isVisible(r) {
			b.WriteRune(r)
		}
	}
	return b.String(), true
}

func isVisible(r rune) bool {
	if r < utf8.RuneSelf {
		return r == '\n' || r == '\t' || !unicode.IsControl(r)
	}
	// Ranging over a string turns each invalid byte into RuneError.
	return r != utf8.RuneError && !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func dropLastWord(text string) string {
	start := max(0, len(text)-longestToken)
	return truncate(text, start+max(0, strings.LastIndexAny(text[start:], " \t\n")))
}

func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
