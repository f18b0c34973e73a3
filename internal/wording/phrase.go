package wording

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

var (
	//go:embed phrases.txt
	phraseFile string
	//go:embed outcome.txt
	outcomeFile string

	phrases        = sync.OnceValue(func() phrasebook { return parsePhrases(phraseFile) })
	outcomePhrases = sync.OnceValue(func() phrasebook { return parsePhrases(outcomeFile) })
)

// A role is what a phrase does to the reading. The two files explain each.
type role string

const (
	roleCause   role = "cause"
	roleVague   role = "vague"
	roleFinal   role = "final"
	roleBlame   role = "blame"
	roleOutput  role = "output"
	roleExit    role = "exit"
	roleAdvice  role = "advice"
	roleGuesses role = "guesses"
	roleDone    role = "done"
	roleUnknown role = "unknown"
)

// A phrase is a line of phrases.txt, with its heading.
type phrase struct {
	role role
	code string // may be empty

	startsClause bool
	parts        []part
	lead         int // in a form, how many parts come before the token in question
}

// A part is one item of a phrase: its alternative words, or one of the signs below.
type part struct {
	words    []string
	optional bool
}

const (
	anyWords   = "*"
	anyClauses = "**"
	anyNumber  = "#"
	anyPast    = "~"
	clauseEnds = "$"
	thisToken  = "_"

	maxAnyWords       = 4
	maxAnyClauseWords = 12
)

// A phrasebook holds the phrases of one file by their first word.
type phrasebook map[string][]*phrase

// parsePhrases reads a file that is compiled in. A test checks that each phrase is sound.
func parsePhrases(file string) phrasebook {
	book, lists := phrasebook{}, map[string][]string{}
	var heading, code string
	for line := range strings.Lines(file) {
		switch fields := strings.Fields(line); {
		case len(fields) == 0, strings.HasPrefix(line, "//"):
		case len(fields) == 3 && fields[1] == "=":
			lists[fields[0]] = strings.Split(fields[2], "|")
		case line[0] == '[':
			heading, code, _ = strings.Cut(strings.Trim(line, "[]\r\n"), " ")
		default:
			p := parsePhrase(line, lists)
			p.role, p.code = role(heading), code
			for _, word := range p.parts[0].words {
				book[word] = append(book[word], &p)
			}
		}
	}
	return book
}

func parsePhrase(line string, lists map[string][]string) (p phrase) {
	line, p.startsClause = strings.CutPrefix(line, "^")
	for i, field := range strings.Fields(line) {
		var item part
		field, item.optional = strings.CutSuffix(field, "?")
		for word := range strings.SplitSeq(field, "|") {
			if list, isList := lists[word]; isList {
				item.words = append(item.words, list...)
			} else {
				item.words = append(item.words, word)
			}
		}
		if field == thisToken {
			p.lead = i
		}
		p.parts = append(p.parts, item)
	}
	return p
}

// forms describe the surroundings of a token, in the notation of phrases.txt. A form starts at
// the token in question, unless "_" marks its place. Each part before that is exactly one token.
// "-ing" stands for any word with that ending.
type forms []phrase

func newForms(lines ...string) (all forms) {
	for _, line := range lines {
		all = append(all, parsePhrase(line, nil))
	}
	return all
}

// is reports whether token i stands in any of the forms.
func (ts tokens) is(i int, all forms) bool {
	return slices.ContainsFunc(all, func(p phrase) bool { return ts.matchPhrase(&p, i-p.lead) >= 0 })
}

// phraseAt returns the longest phrase that starts at token i, and its end. Of two that are as
// long, the earlier in the file wins. If there is none, the phrase has no role and the end is 0.
func (ts tokens) phraseAt(book phrasebook, i int) (longest phrase, end int) {
	candidates := book[ts.word(i)]
	if startsWithDigit(ts.word(i)) {
		candidates = slices.Concat(candidates, book[anyNumber])
	}
	for _, p := range candidates {
		if matchEnd := ts.matchPhrase(p, i); matchEnd > end {
			longest, end = *p, matchEnd
		}
	}
	return longest, min(end, len(ts))
}

func (ts tokens) matchPhrase(p *phrase, i int) int {
	if p.startsClause && !ts.startsClause(i) {
		return -1
	}
	return ts.match(p.parts, i)
}

// match returns the end of the tokens from i on that fit parts, or -1.
func (ts tokens) match(parts []part, i int) int {
	if len(parts) == 0 {
		return i
	}
	item, rest := parts[0], parts[1:]
	switch sign := item.words[0]; {
	case sign == anyWords, sign == anyClauses:
		for at := i; ; at++ {
			wordsEnd := sign == anyWords && (at-i == maxAnyWords || ts.isBreak(at))
			clausesEnd := at-i == maxAnyClauseWords || ts.word(at) == sentenceMark
			if end := ts.match(rest, at); end >= 0 || wordsEnd || clausesEnd {
				return end
			}
		}
	case sign == clauseEnds && ts.isBreak(i):
		return ts.match(rest, i)
	case item.fits(ts.word(i)):
		if end := ts.match(rest, i+1); end >= 0 {
			return end
		}
	}
	if item.optional {
		return ts.match(rest, i)
	}
	return -1
}

func (p part) fits(word string) bool {
	return slices.ContainsFunc(p.words, func(want string) bool {
		switch {
		case want == anyNumber:
			return startsWithDigit(word)
		case want == anyPast:
			return isPastTense(word)
		case want[0] == '-':
			return strings.HasSuffix(word, want[1:])
		}
		return want == word || want == thisToken
	})
}
