package redact

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	schemePattern = regexp.MustCompile(`^` + quote + `?([A-Za-z][A-Za-z0-9_-]*)(?:[ \t]+|%20)`)
	// parameter matches the start of name=value, but not base64 with its padding.
	parameter = regexp.MustCompile(`^[A-Za-z][\w-]*=[^=\s,;)\]]`)
	// parameters matches a list of them, quoted or not.
	parameters = regexp.MustCompile(`^(?:[\w-]+=(?:\\?"[^"\n]*"|[^\s,"']*)(?:,\s*|\b|$)?)+`)
	padded     = regexp.MustCompile(`^[\w+/-]{16,}=+\\?["']`)
)

func startsParameter(text string) bool {
	return parameter.MatchString(text) && !padded.MatchString(text)
}

// secretInAuthorization reads an Authorization header's value at start. If that has
// a scheme, of whatever name, it returns the credentials, which may be none.
func secretInAuthorization(text string, start int) (_ span, hasScheme bool) {
	match := schemePattern.FindStringSubmatch(ahead(text, start))
	if match == nil || isGenerated(match[1]) {
		return none, false
	}
	scheme := strings.ToLower(match[1])
	start += len(match[0])
	credentials := ahead(text, start)
	if startsParameter(credentials) {
		list := strings.TrimRight(parameters.FindString(text[start:]), ", \t\n")
		return span{start, start + len(list)}, true
	}

	needed := looksMixed
	if scheme == "basic" || hintsAtSecret(scheme) {
		needed = looksPlain
	}
	secret := valueIf(readValue(credentials).look(labelled) >= needed, text, start)
	// If what follows is no secret, the first word may have been one, with a sentence after it.
	isMasked := strings.HasPrefix(credentials, mask)
	return secret, secret != none || isMasked || isProse(scheme) || needed == looksPlain
}

// secretAfterScheme finds the credentials after a "Bearer" or "Basic" that stands
// without its header, where both are ordinary words too.
func secretAfterScheme(text string, word span) span {
	isBasic := strings.EqualFold(word.of(text), "basic")
	if !isBasic && !strings.EqualFold(word.of(text), "bearer") {
		return none
	}
	start := word.start + len(schemePattern.FindString(ahead(text, word.start)))
	value := readValue(ahead(text, start))
	switch {
	case start == word.start, startsParameter(ahead(text, start)), len(value.text) < minSecret:
		return none // a challenge, as in Bearer realm="api", or a short word
	case isBasic:
		hasUserAndPassword := strings.Contains(decodeText(value.text), ":")
		return valueIf(hasUserAndPassword || value.look(labelled) == looksGenerated, text, start)
	case word.of(text) == "bearer":
		return valueIf(value.look(labelled) >= looksMixed, text, start) // in small letters it is mostly prose
	}
	return valueIf(value.look(labelled) >= looksPlain, text, start)
}

// decodeText returns the text that base64 holds, or "" if it holds none.
func decodeText(encoded string) string {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !utf8.Valid(decoded) || bytes.ContainsFunc(decoded, unicode.IsControl) {
		return ""
	}
	return string(decoded)
}
