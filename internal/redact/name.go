package redact

import (
	"slices"
	"strings"
)

// A nameKind is what a name says of its value.
type nameKind int

const (
	otherName    nameKind = iota // it says nothing
	harmlessName                 // sort_key, next_page_token, secret_name
	doubtfulName                 // key, auth, API_TOKEN_PROD
	tokenName                    // a lone "token" or "pass", which parsers and test runners say too
	secretName                   // api_key, access_token
	passwordName                 // a secret that a person chose, so any word may be one
)

// kindOf judges a name by its words. Previous is the word before it, since a sentence
// spells "API key" as two.
func kindOf(previous string, words []string) nameKind {
	last := strings.TrimRight(fromEnd(words, 0), "0123456789")
	isCompound := len(words) > 1
	if isCompound {
		previous = fromEnd(words, 1)
	}
	isShortForPassword := last == "pass" || last == "pwd" || last == "pw"

	switch {
	case hasEnding(last, passwordEndings), isShortForPassword && isCompound:
		return passwordName
	case last == "key" && harmlessKeys[previous], last == "token" && harmlessTokens[previous]:
		return harmlessName
	case last == "pagetoken", last == "nexttoken":
		return harmlessName
	case last == "token" && parserWords[previous]:
		return doubtfulName
	case last == "token" && !isCompound && !secretKeys[previous]:
		return tokenName
	case hasEnding(last, secretEndings), last == "key" && secretKeys[previous], last == "id" && previous == "session":
		return secretName
	case isShortForPassword, last == "pin", last == "otp":
		return tokenName
	case !slices.ContainsFunc(words, hintsAtSecret):
		return otherName
	case aboutWords[last], last == "id":
		return harmlessName
	case slices.Contains(words, "password"):
		return tokenName // password_confirmation holds one, and password_strength does not
	default:
		return doubtfulName
	}
}

func hintsAtSecret(word string) bool {
	return doubtfulWords[word] || hasEnding(word, passwordEndings) || hasEnding(word, secretEndings)
}

func hasEnding(word string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(word, ending) })
}
