package redact

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// alphanumeric holds the characters that nothing escapes.
const alphanumeric = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

// finderOf returns a function that finds a secret however it is spelled.
func finderOf(secret string) func(text string) []span {
	plain := newSpelling(secret)
	var encoded []spelling
	for _, form := range base64Forms(secret) {
		encoded = append(encoded, newSpelling(form))
	}
	return func(text string) []span {
		places := plain.find(text)
		for _, form := range encoded {
			// The characters at either end hold some of the secret's bits, so the whole run goes.
			done := 0
			for _, place := range form.find(text) {
				if place.start >= done {
					start := done + len(strings.TrimRight(text[done:place.start], alphanumeric+"+/"))
					done = len(text) - len(strings.TrimLeft(text[place.end:], alphanumeric+"+/="))
					place = span{start, done}
				}
				places = append(places, place)
			}
		}
		return places
	}
}

// base64Forms returns what base64 makes of a secret inside a longer text, such as the
// "user:password" of basic authentication. That depends on where it starts in a group of three.
func base64Forms(secret string) []string {
	var forms []string
	for offset := range 3 {
		shifted := append(make([]byte, offset), secret...)
		// A character stands for six bits, and only these take all of theirs from the secret.
		first, end := (offset*8+5)/6, len(shifted)*8/6
		standard, forURL := base64.StdEncoding.EncodeToString(shifted), base64.URLEncoding.EncodeToString(shifted)
		forms = append(forms, standard[first:end], forURL[first:end])
	}
	return slices.Compact(forms)
}

// A spelling finds one string, with any of its characters escaped.
type spelling struct {
	// anchor is a part that is never escaped. Few texts have it, so the pattern is seldom compiled.
	anchor  string
	pattern func() *regexp.Regexp
}

func newSpelling(text string) spelling {
	var anchor string
	for run := range strings.FieldsFuncSeq(text, mayBeEscaped) {
		if len(run) > len(anchor) {
			anchor = run
		}
	}
	return spelling{anchor, sync.OnceValue(func() *regexp.Regexp {
		var pattern strings.Builder
		for _, r := range text {
			pattern.WriteString(patternOf(r))
		}
		compiled := regexp.MustCompile(pattern.String())
		// Where a secret ends in "&" or "%", that character is also the start of its own escape.
		compiled.Longest()
		return compiled
	})}
}

func (s spelling) find(text string) []span {
	if !strings.Contains(text, s.anchor) {
		return nil
	}
	return findAll(s.pattern(), 0, text, allOf(text))
}

func mayBeEscaped(r rune) bool { return !strings.ContainsRune(alphanumeric, r) }

const (
	// These start an escape, and are escaped in their turn when a text is quoted again.
	backslash = `(?:\\|%5C)+`
	percent   = `%(?:25)*`
	ampersand = `(?:&|\\+u0026|%26)(?:amp;)*`
)

// ownEscapes are those that a character has besides the ones made from its number.
var ownEscapes = map[rune]string{
	'\n': backslash + `n`, '\r': backslash + `r`, '\t': backslash + `t`, ' ': `\+|` + percent + `2B`,
	'&': ampersand, '<': ampersand + `lt;`, '>': ampersand + `gt;`, '"': ampersand + `quot;|""`,
	'\'': ampersand + `apos;|''|'\\+''|'"'"'`,
}

// patternOf returns a pattern for a character and all of its escapes.
func patternOf(r rune) string {
	if !mayBeEscaped(r) {
		return string(r)
	}
	var inUTF8, inUTF16 strings.Builder
	for _, b := range utf8.AppendRune(nil, r) {
		fmt.Fprintf(&inUTF8, `(?:%s|%sx)%02X`, percent, backslash, b)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		fmt.Fprintf(&inUTF16, `%su%04X`, backslash, unit)
	}
	inPython := fmt.Sprintf(`%s(?:x|U0*)%02X`, backslash, r)
	inHTML := fmt.Sprintf(`%s#(?:0*%d|x0*%X);`, ampersand, r, r)
	escapes := []string{regexp.QuoteMeta(string(r)), inUTF8.String(), inUTF16.String(), inPython, inHTML}
	if own, ok := ownEscapes[r]; ok {
		escapes = append(escapes, own)
	}
	// A backslash may stand before any of them, as in JSON's \/ and a shell's \$.
	return `(?i:(?:` + backslash + `)?(?:` + strings.Join(escapes, "|") + `))`
}
