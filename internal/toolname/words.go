package toolname

import (
	"regexp"
	"slices"
	"strings"
)

// A Verb is what a word in a tool's name suggests that the tool does.
type Verb uint8

// The kinds of verb. The zero value is that of any other word.
const (
	// Reads changes nothing.
	Reads Verb = iota + 1
	// Changes may well be harmless to repeat, as with create_directory.
	Changes
	// Adds makes one more of something with each call.
	Adds
	// Pays moves money.
	Pays
)

const (
	readingVerbs  = " get list read search find fetch retrieve describe show view lookup count inspect browse explore diagnose validate check "
	addingVerbs   = " append insert send submit publish increment "
	payingVerbs   = " pay charge purchase buy refund transfer withdraw "
	changingVerbs = " create add update edit set write put patch replace delete remove drop clear move rename upload mark cancel execute run" +
		" save import sync reset start stop restart deploy approve reject assign invite merge post upsert modify apply enable disable" +
		" archive restore generate trigger subscribe unsubscribe revoke grant kill purge destroy push pop share copy duplicate clone" +
		" refresh rebuild reorder trim consume claim reserve acquire dequeue "
	// After a reading verb, these name the thing that is read, as in list_merge_requests.
	alsoNouns = " run post merge patch charge transfer refund purchase deploy import sync trigger grant "
	// These reading verbs may be the thing that an unknown verb changes, as in pin_view.
	alsoThings = " list view count read show check "
	// These join a reading verb to another, make another of it, or name what is used up or made by
	// being fetched.
	spoilers = " or and then next new lock lease token otp out off "
)

var word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// Words returns the words in the name of a tool or an argument, in lower case.
func Words(name string) []string {
	words := word.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

func isAmong(word, words string) bool { return strings.Contains(words, " "+word+" ") }

// VerbOf returns the kind of verb that a word is.
func VerbOf(word string) Verb {
	switch {
	case isAmong(word, readingVerbs):
		return Reads
	case isAmong(word, changingVerbs):
		return Changes
	case isAmong(word, addingVerbs):
		return Adds
	case isAmong(word, payingVerbs):
		return Pays
	default:
		return 0
	}
}

// MainVerb returns the first verb in a tool's name, since a later one is mostly a noun, as in
// get_charge. In a name such as get_or_create, the verb that changes something counts.
func MainVerb(name string) string {
	var verb, previous string
	for _, word := range Words(name) {
		if VerbOf(word) > Reads && isAmong(previous, " or and then ") {
			return word
		}
		if verb == "" && VerbOf(word) != 0 {
			verb = word
		}
		previous = word
	}
	return verb
}

// PlainlyReads reports whether a tool's name leaves little doubt that it only reads, as
// list_invoices and crm-search-contacts do. Any sign of a change outweighs the reading verb.
func PlainlyReads(name string) bool {
	words := Words(name)
	at := slices.IndexFunc(words, func(word string) bool { return VerbOf(word) != 0 })
	if at < 0 || VerbOf(words[at]) != Reads {
		return false
	}
	// A tool that is only called fetch sends whatever request it is given.
	if phrase := strings.Join(words[at:], " "); len(words) == 1 && phrase == "fetch" || strings.HasPrefix(phrase+" ", "check in ") {
		return false
	}
	suggestsChange := func(word string) bool {
		return isAmong(word, spoilers) || VerbOf(word) > Reads && !isAmong(word, alsoNouns)
	}
	if slices.ContainsFunc(words, suggestsChange) {
		return false
	}
	if at == 0 || !isAmong(words[at], alsoThings) {
		return true
	}
	// Beside a plural it is the verb, as in slack_list_channels and users_list.
	return strings.HasSuffix(words[len(words)-1], "s") || strings.HasSuffix(words[at-1], "s")
}
