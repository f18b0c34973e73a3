package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/words"
)

// shortestUnnamed is past the random IDs in common use, which have 20 to 22 characters.
const shortestUnnamed = 24

var (
	// candidate matches a long stretch of the characters that keys are made of. The
	// escape before one is no part of it, nor is a full stop after it.
	candidate = regexp.MustCompile(`(?:%[0-9A-Fa-f]{2}|\\[nrt])?([\w+/][\w+/=.~-]{18,}[\w+/=-])`)
	// setting matches the name in name=value.
	setting = regexp.MustCompile(`^([\w./-]+)=[^=]`)
	// prefixed splits a value such as cus_… or acme_live_… into its words and the rest.
	prefixed = regexp.MustCompile(`^((?:[a-z][a-z0-9]{0,11}[_-]|[A-Z]{1,4}_)+)([\w+/=.~-]{12,})$`)
	// pathLike matches what base64 seldom has: a word between slashes, a host before
	// one, or a file's extension.
	pathLike = regexp.MustCompile(`(?:^|/)(?:[A-Z]?[a-z_-]{3,}|v\d+)/|/[a-z]{4,}$|\.[a-z]{2,}/|\.[a-z]{2,4}$|\.[a-z]{3,}\.`)
	hexOnly  = regexp.MustCompile(`^(?:0x)?[0-9A-Fa-f-]+$`)

	calledMissing = regexp.MustCompile(`^\W{1,3}(?:was |is |could )?(?:not (?:be )?found|does not exist|doesn't exist|already exists)`)
	calledSecret  = regexp.MustCompile(`(?i)^\W{1,3}is (?:not )?(?:an? )?(?:(?:in)?valid |expired )(?:\w+ )?(?:key|token|secret|password|credential)`)

	// secretPrefixes mark a prefixed value as a key rather than an object's ID.
	secretPrefixes = words.Set(`live test prod api key secret sk pat tok token access refresh auth sess`)
)

// findUnnamed finds generated values that no name introduces. A secret and an ID can
// look the same, and a model needs its IDs, so the words around a value decide first.
func findUnnamed(text string) (secrets []span) {
	for _, place := range findAll(candidate, 1, text, allOf(text)) {
		if place = withoutNames(text, place); isUnnamedSecret(text, place) {
			secrets = append(secrets, place)
		}
	}
	return secrets
}

// withoutNames moves the start of a candidate past any "name=".
func withoutNames(text string, place span) span {
	for {
		name := setting.FindStringSubmatch(place.of(text))
		// After random text, the sign is inside a key.
		if name == nil || len(name[1]) >= 10 && isRandom(name[1]) {
			return place
		}
		place.start += len(name[1]) + len("=")
	}
}

func isUnnamedSecret(text string, place span) bool {
	body, after := place.of(text), ahead(text, place.end)
	var prefix []string
	if parts := prefixed.FindStringSubmatch(body); parts != nil {
		prefix, body = words.Split(parts[1]), parts[2]
	}
	if len(body) < 16 || isPath(place.of(text)) || !isGenerated(body) {
		return false
	}
	before := wordsBefore(text, place.start, 5)
	speaksOfSecret := speaksOfSecret(before)
	followsColon := strings.HasSuffix(strings.TrimRight(text[max(0, place.start-4):place.start], ` "'`), ":")

	switch {
	case calledSecret.MatchString(after):
		return true
	case kindOf("", before[max(0, len(before)-2):]) == harmlessName:
		return false
	case speaksOfSecret && fromEnd(before, 0) == "found":
		return isRandom(body)
	case idWords[fromEnd(before, 0)], lookupWords[fromEnd(before, 1)], calledMissing.MatchString(after):
		return false
	case slices.ContainsFunc(prefix, func(word string) bool { return secretPrefixes[word] }):
		// Hyphens are the mark of a deployment's name, as in api-7d9f8b6c5d-x2x4k.
		return isRandom(body) || !strings.Contains(body, "-")
	case idWords[fromEnd(prefix, 0)]:
		return false
	case hexOnly.MatchString(body):
		// By itself this is a hash or a UUID far more often than a key.
		return speaksOfSecret && followsColon && !uuidShape.MatchString(body)
	case len(prefix) > 0 && len(body) <= 30:
		return false // the common form of an object's ID
	default:
		return looksLikeKey(body)
	}
}

func isPath(value string) bool {
	isBase64 := strings.Contains(value, "+") || strings.HasSuffix(value, "=")
	return !isBase64 && (strings.HasPrefix(value, "/") || pathLike.MatchString(value))
}

// speaksOfSecret reports whether any of the words, with the one before it, names a secret.
func speaksOfSecret(words []string) bool {
	var previous string
	for _, word := range words {
		if kindOf(previous, []string{word}) >= tokenName {
			return true
		}
		previous = word
	}
	return false
}

func looksLikeKey(value string) bool {
	if len(value) >= shortestUnnamed && isRandom(value) {
		return true
	}
	// In one case only, IDs such as ULIDs run longer.
	shape := measure(value)
	isUnbroken := !strings.ContainsFunc(value, words.IsSeparator)
	return isUnbroken && shape.length >= 32 && shape.digitEdges >= 6 && shape.humps == 0
}
