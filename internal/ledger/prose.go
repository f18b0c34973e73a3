package ledger

import (
	"math/big"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/mcpretry/mcpretry/internal/toolname"
)

// This file tells prose, which a model words anew each time, from the values that say what a call
// is about. A mistake one way holds a different call until the model says so. The other way it
// lets a duplicate through, so a text that could be either counts as prose.

// A role is what an argument's name says of its value.
type role uint8

const (
	unknownRole role = iota
	// naming picks something out, and wording is prose, whatever the value is.
	naming
	wording
	// labelling is a bare "name": of a thing, or the title of a task.
	labelling
	// positional is a list whose order says what each item is for.
	positional
)

// These are the last words of arguments' names.
const (
	namingWords = " id uuid guid key number sku name username login handle slug user customer owner assignee account payee product" +
		" vendor supplier merchant company organization beneficiary contact client" +
		" to from cc bcc recipient sender email phone channel address street city location destination source target" +
		" path file filename directory dir folder url uri repo repository branch amount price total quantity" +
		" when date time day due deadline start end" +
		// A program that differs does something else.
		" sql query statement command cmd script code expression selector pattern regex filter diff patch manifest yaml cypher graphql "
	positionalWords = " arg argv argument param parameter "
	// These have a title for a name.
	titledWords = " task ticket issue card event meeting item "
	proseWords  = " note comment message msg text body content subject title headline description desc summary reason memo" +
		" caption prompt detail instruction remark explanation feedback reply greeting markdown html "
)

func roleOf(name string) role {
	words := toolname.Words(name)
	switch {
	case len(words) == 0:
		return unknownRole
	case words[len(words)-1] == "name" && (len(words) == 1 || isAmong(words[0], titledWords)):
		return labelling
	case len(words) > 1 && words[len(words)-1] == "line":
		// This is a line of an address, or a subject line.
		return roleOf(words[len(words)-2])
	case len(words) == 3 && isAmong(words[0], proseWords) && isAmong(words[1], " to for ") && words[0] != "reply":
		// This is a note_to_recipient, and no reply_to_address.
		return wording
	case isAmong(words[len(words)-1], positionalWords):
		return positional
	case words[0] == "old", isAmong(words[len(words)-1], namingWords):
		// The old text of an edit says where it is made.
		return naming
	case isAmong(words[len(words)-1], proseWords):
		return wording
	default:
		return unknownRole
	}
}

func isAmong(word, words string) bool {
	has := func(word string) bool { return strings.Contains(words, " "+word+" ") }
	return has(word) || has(strings.TrimSuffix(word, "s")) || has(strings.TrimSuffix(word, "es"))
}

const (
	// maxScanned is how much of a text is searched. One that is longer is a document.
	maxScanned = 4096
	// maxMentions bounds the identifiers that count in one text.
	maxMentions = 16
	// A sentence has so many words, or in a script without capitals so many letters.
	fewestWords     = 3
	fewestLetters   = 8
	longestParticle = len("van")
)

var (
	// identifier matches one word that nobody would say, such as msg_a1b or ann@example.com.
	identifier = regexp.MustCompile(`^[\w.+-]{0,99}\w[_:/@][\w.:/@-]{0,99}\w$`)
	// plainSentences matches four words or more, written and ended as no program or address is.
	plainSentences = regexp.MustCompile(`^\p{Lu}[\p{Ll}'’]*,?(?: [\pL\d'’,.!?-]+){2,} \p{Ll}+[.!?]$`)
)

// isProse reports whether a text is free wording.
func isProse(r role, text string) bool {
	switch {
	case r == wording:
		return !identifier.MatchString(text) || !strings.ContainsAny(text, "0123456789:/@")
	case r == naming, r == positional:
		// A query or a script may be meant for a model or a voice.
		return len(text) <= maxScanned && plainSentences.MatchString(text)
	case strings.ContainsRune("/~.", rune(text[0])):
		// A path may have spaces.
		return false
	}
	start := text[:min(len(text), maxScanned)]
	words := strings.Fields(start)
	if r == labelling {
		return isSentence(words)
	}
	// A firm's name may end in a full stop too, but has a capital on its last word.
	endsAsSentence := len(words) > 1 && startsInLowerCase(words[len(words)-1]) && strings.ContainsRune(".!?", rune(text[len(text)-1]))
	return isSentence(words) || endsAsSentence || countCaseless(start) >= fewestLetters
}

// isSentence tells one from the name of a person or a place, which has a capital on each word
// but the short ones within it, as in Rue de la Paix.
func isSentence(words []string) bool {
	isLongAndLower := func(word string) bool { return len(word) > longestParticle && startsInLowerCase(word) }
	return len(words) >= fewestWords && (startsInLowerCase(words[len(words)-1]) || slices.ContainsFunc(words[1:], isLongAndLower))
}

func startsInLowerCase(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return unicode.IsLower(first)
}

func countCaseless(text string) (count int) {
	for _, r := range text {
		if unicode.Is(unicode.Lo, r) {
			count++
		}
	}
	return count
}

func looksLikeIdentifier(text string) bool { return strings.ContainsAny(text, "0123456789@/") }

var addressList = regexp.MustCompile(`^[^\s,;@]+@[^\s,;]+(?:[,;] ?[^\s,;@]+@[^\s,;]+)+$`)

// isAddressList reports whether a text is several mail addresses with commas or semicolons between them.
func isAddressList(text string) bool { return len(text) <= maxScanned && addressList.MatchString(text) }

// mention matches an address, a link, an amount, or a number: a ticket's, a phone's, or any that is
// long enough to be an ID. Shorter ones are left alone, since "3 pm" may come back as "15:00".
var mention = regexp.MustCompile(`([\w.+-]+@[\w.-]*\w)|(\w+://\S*\w)|[$€£](\d+(?:,\d{3})*)\b|` +
	`(?:\b[A-Z]{2,}-|#)(\d+)|(\(?\d{3}\)?[ -]\d{3}[ -]\d{4}|\d{1,3}(?:,\d{3})+|\d{3,})`)

// mentionKinds has a letter for the kind that each group of that pattern matches.
const mentionKinds = " al$nn"

// mentions returns the identifiers within prose, each in one spelling and after the letter of its kind.
func mentions(text string) (found []string) {
	if len(text) > maxScanned {
		return nil
	}
	matches := mention.FindAllStringSubmatch(text, maxMentions+1)
	if len(matches) > maxMentions {
		return nil
	}
	for _, groups := range matches {
		for i := 1; i < len(groups); i++ {
			if groups[i] != "" {
				found = append(found, mentionKinds[i:i+1]+spelling(groups[i]))
			}
		}
	}
	return found
}

var (
	number  = regexp.MustCompile(`^[+-]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[+-]?\d{1,2})?$`)
	phone   = regexp.MustCompile(`^\+?[\d ()-]{7,}$`)
	version = regexp.MustCompile(`^v(\d+\.\d+\.\d+)`)
	article = regexp.MustCompile(`(^| )the `)
	// namedAddress matches the form "Ann <ann@example.com>".
	namedAddress = regexp.MustCompile(`^[^<>,]*<(\S+@\S+)>$`)
)

// longestRespelled is the length beyond which a text is no number, time or address.
const longestRespelled = 256

// spelling returns one form for the usual ways to write a value.
func spelling(text string) string {
	if len(text) > maxScanned {
		return text
	}
	// A statement may end in a semicolon or not.
	text = strings.ToLower(strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ";"))
	if len(text) > longestRespelled {
		return text
	}
	// A channel, a user or a price comes with its sign or without.
	text = strings.TrimLeft(namedAddress.ReplaceAllString(text, "$1"), "#@$€£")
	text = article.ReplaceAllString(version.ReplaceAllString(text, "$1"), "$1")
	if number.MatchString(text) {
		if exact, ok := new(big.Rat).SetString(strings.ReplaceAll(text, ",", "")); ok {
			return exact.RatString()
		}
	}
	if instant, ok := parseTime(strings.ToUpper(text)); ok {
		return instant.UTC().Format(time.RFC3339Nano)
	}
	switch {
	case phone.MatchString(text):
		return strings.Map(keepDigit, text)
	case strings.Contains(text, "/"):
		return path.Clean(text)
	case looksLikeIdentifier(text), path.Ext(text) != "" && !strings.Contains(text, " "):
		// An account's number is written in groups or not.
		return strings.ReplaceAll(text, " ", "")
	default:
		return withoutSeparators(text)
	}
}

func parseTime(text string) (time.Time, bool) {
	layouts := []string{"15:04", time.TimeOnly, "3:04 PM", "3:04PM", "3 PM", "3PM", "January 2, 2006", "Jan 2, 2006", "2 January 2006", "2 Jan 2006"}
	if isDate := len(text) >= len(time.DateOnly) && text[4] == '-'; isDate {
		text = strings.Replace(text, " ", "T", 1)
		layouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
	}
	for _, layout := range layouts {
		if instant, err := time.Parse(layout, text); err == nil {
			return instant, true
		}
	}
	return time.Time{}, false
}

func keepDigit(r rune) rune {
	if unicode.IsDigit(r) {
		return r
	}
	return -1
}

// withoutSeparators makes in_progress, in-progress and "in progress" alike.
func withoutSeparators(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, text)
}
