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
// a scheme, of whatever name, it returns the credentials, which may be empty.
func secretInAuthorization(text string, start int) (_ span, hasScheme bool) {
	match := schemePattern.FindStringSubmatch(ahead(text, start))
	if match == nil || isGenerated(match[1]) {
		return span{}, false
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
	if readValue(credentials).look(labelled) < needed {
		// The first word may have been the secret itself, with a sentence after it.
		isMasked := strings.HasPrefix(credentials, mask)
		return span{}, isMasked || isProse(scheme) || needed == looksPlain
	}
	return valueSpan(text, start), true
}

// secretAfterScheme finds the credentials after a "Bearer" or "Basic" that stands
// without its header, where both are ordinary words too.
func secretAfterScheme(text string, word span) (span, bool) {
	scheme := text[word.start:word.end]
	isBasic, isBearer := strings.EqualFold(scheme, "basic"), strings.EqualFold(scheme, "bearer")
	if !isBasic && !isBearer {
		return span{}, false
	}
	match := schemePattern.FindString(ahead(text, word.start))
	if match == "" {
		return span{}, false
	}
	start := word.start + len(match)
	rest := ahead(text, start)
	value := readValue(rest)

	var isSecret bool
	switch {
	case startsParameter(rest), len(value.text) < 6:
		return span{}, false // a challenge, as in Bearer realm="api", or a short word
	case isBasic:
		decoded, err := base64.StdEncoding.DecodeString(value.text)
		hasUserAndPassword := err == nil && bytes.ContainsRune(decoded, ':') && isText(decoded)
		isSecret = hasUserAndPassword || value.look(labelled) == looksGenerated
	case scheme == "bearer":
		isSecret = value.look(labelled) >= looksMixed // in small letters it is mostly prose
	default:
		isSecret = value.look(labelled) >= looksPlain
	}
	if !isSecret {
		return span{}, false
	}
	return valueSpan(text, start), true
}

func isText(decoded []byte) bool {
	return utf8.Valid(decoded) && !bytes.ContainsFunc(decoded, unicode.IsControl)
}
