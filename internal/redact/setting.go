package redact

import (
	"regexp"
	"strings"

	"github.com/mcpretry/mcpretry/internal/words"
)

// This file judges a value that was configured, and so is known to be whole and no part of a sentence.

var (
	// secretWords matches the words of a name, each with an underscore before and after it.
	secretWords = regexp.MustCompile(`keys?_|token_|secret|passw|passphrase|credential|auth[^o]|authori|bearer|cookie|_(pat|pass|pw|pin|dsn|sig)_$|._pwd_$`)
	// ordinaryValue matches a number, a version, a host, an address for mail, a path or a mode.
	ordinaryValue = regexp.MustCompile(`^(?:v?\d[\d.:-]*[a-z]{0,3}|[\w.@/-]+\.[a-z]{2,}(?::\d+)?|localhost(?::\d+)?|[a-z]{2}-[a-z]+-?\d|(?:[A-Z]:|~|\.*)/[\w./ -]*|` +
		`(?i:production|development|staging|sandbox|default|enabled|disabled|verbose|warning|read-?only|always))$`)
	// passphrase matches three or more words with hyphens or underscores between them.
	passphrase = regexp.MustCompile(`^\w+(?:[_-]\w+){2,}$`)

	// settingWords end the name of a setting that grants nothing. So do idWords and aboutWords.
	settingWords = words.Set(`host hostname domain subdomain server port region zone location site instance cluster namespace tenant
		environment stage level profile model provider transport protocol locale lang language timezone tz currency country
		directory directories dirs root home paths db schema catalog warehouse collection index dataset bucket queue topic
		branch owner username email role label tag tags title tools toolsets features options timeout interval sort
		debug log logs output input data source target filter pattern pythonioencoding
		agent accept encoding charset origin referer control connection`)
)

// NamesSecret reports whether the name of a variable, an option or a header speaks of a secret.
func NamesSecret(name string) bool {
	return secretWords.MatchString("_" + strings.Join(words.Split(name), "_") + "_")
}

// HoldsSecret reports whether a value holds a well-known vendor's key, or has a form with a place
// for a secret, as a URL with a password does.
func HoldsSecret(value string) bool {
	return HasKeyShape(value) || len(findInForms(value))+len(findInWebhooks(value)) > 0
}

// isNamedCredential reports whether a setting's name says that its value is a credential.
func isNamedCredential(name, value string) bool {
	kind := kindOf("", words.Split(name))
	switch {
	case kind == passwordName:
		return true
	case !NamesSecret(name), location.MatchString(value), verdictWords[strings.ToLower(value)]:
		return false
	default:
		// A name such as AUTH_MODE or PROJECT_KEY is mostly about something else.
		return kind != harmlessName || isGenerated(value)
	}
}

// isCredential takes a setting for a credential unless its name or its value shows otherwise.
// To hide a word in error costs far less than to show a secret.
func isCredential(name, value string) bool {
	last := strings.TrimPrefix(fromEnd(words.Split(name), 0), "pg") // PostgreSQL's names, such as PGUSER, have no separator
	switch {
	case isNamedCredential(name, value):
		return true
	case NamesSecret(name), last == "id", last == "ids", location.MatchString(value):
		return false
	case settingWords[last], idWords[last], aboutWords[last]:
		hasSymbols := strings.ContainsAny(value, "!#$%&<>^")
		return hasSymbols || isGenerated(value) && !ordinaryValue.MatchString(value)
	default:
		return !ordinaryValue.MatchString(value) || IsCredential(value)
	}
}

// isToken judges a piece that has no name, such as a segment of a path.
func isToken(piece string) bool {
	isPassphrase := len(piece) >= 16 && passphrase.MatchString(piece)
	return isPassphrase || isGenerated(piece) || IsCredential(piece)
}
