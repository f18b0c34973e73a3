package toolname

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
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
	readingVerbs = " get list read search find fetch retrieve describe show view lookup count inspect explore diagnose validate check" +
		" whoami geocode diff "
	addingVerbs   = " append insert send submit publish increment "
	payingVerbs   = " pay charge purchase buy refund transfer withdraw "
	changingVerbs = " create add update edit set write put patch replace delete remove drop clear move rename upload mark cancel execute run" +
		" save import sync reset start stop restart deploy approve reject assign invite merge post upsert modify apply enable disable" +
		" archive restore generate trigger subscribe unsubscribe revoke grant kill purge destroy push pop share copy duplicate clone" +
		" refresh rebuild reorder trim consume claim reserve acquire dequeue "
	// After a reading verb, these name the thing that is read, as in list_merge_requests.
	alsoNouns = " run post merge patch charge transfer refund purchase deploy import sync trigger grant" +
		" flag tag label pin star bookmark schedule record log order change comment reply filter sort watch follow link" +
		" export forward broadcast print launch build load ban vote sell blast complete "
	// These are signs of a change too, though too weak to say what a tool is for. They join a reading
	// verb to another, make another of it, or name what is used up or made by being fetched.
	spoilers = " or and then next new lock lease token otp out off paid sale" +
		" pause resume toggle dismiss close reopen rotate renew join leave attach detach install uninstall register" +
		" flush wipe erase expire prune truncate shuffle rerun retry reindex ack acknowledge mute unmute unpin hide notify "
	// These reading verbs may be the thing that another verb changes, as in embed_view.
	alsoThings = " list view count read show check diff "
	// These have a sense that changes something, as in check_item and show_notification.
	alsoChanges = " check show validate "
	// These hold many things, and so can be listed although they do not end in s.
	collections = " directory dir folder tree content inventory catalog backlog queue inbox people children data media "
	// These are things whose progress is asked after.
	watched = " job task build deployment pipeline workflow order payment pod container service server system git kubectl docker "
	// These can only be asked about, and so settle that sense.
	facts = " status health balance availability schema config configuration version history info usage quota "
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
	hasUnreadWords := strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
	if at < 0 || VerbOf(words[at]) != Reads || hasUnreadWords || slices.ContainsFunc(words, suggestsChange) {
		return false
	}
	verb, object, last := words[at], words[at+1:], words[len(words)-1]
	mayBeVerb := func(word string) bool { return isAmong(word, alsoNouns) }
	switch {
	case len(object) == 0 && verb == "fetch":
		// Such a tool sends whatever request it is given.
		return false
	case isAmong(verb, alsoThings+"search lookup ") && (mayBeVerb(last) || slices.ContainsFunc(words[:at], mayBeVerb)):
		// The real verb may come first or last, as in tag_search_results and list_merge.
		return false
	case at > 0 && len(object) > 0 && strings.HasPrefix(object[0], "result"):
		// The first word is then a verb that we do not know, as in email_search_results.
		return false
	case verb == "list" && len(object) > 0 && !slices.ContainsFunc(object, canBeListed):
		// To list one thing is to offer it for sale.
		return false
	case isAmong(verb, alsoChanges) && len(object) > 0:
		return object[0] != "in" && (isAmong(last, facts) || verb == "show" && isPlural(last))
	case at == 0, !isAmong(verb, alsoThings):
		return true
	default:
		// Beside a plural it is the verb, as in slack_list_channels and users_list.
		return isPlural(last) || isPlural(words[at-1])
	}
}

// Reports reports whether a tool's name says that it tells how something else is doing, as job_status,
// pod_logs and wait_for_build do. That is less than to say that it changes nothing.
func Reports(name string) bool {
	words := Words(name)
	if len(words) < 2 || slices.ContainsFunc(words, suggestsChange) {
		return false
	}
	// Any other first word may be a verb, as in tweet_status.
	isAboutThing := len(words) == 2 && isAmong(strings.TrimSuffix(words[0], "s"), watched) && isAmong(words[1], " status health history log logs ")
	return isAboutThing || words[0] == "wait" || words[0] == "health"
}

func suggestsChange(word string) bool {
	return isAmong(word, spoilers) || VerbOf(word) > Reads && !isAmong(word, alsoNouns)
}

func canBeListed(word string) bool {
	return isPlural(word) || isAmong(word, collections) || isAmong(word, facts)
}

// isPlural tells orders from address and status.
func isPlural(word string) bool {
	return strings.HasSuffix(word, "s") && !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us")
}
