package wording

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
)

var (
	//go:embed phrases.txt
	phraseFile string
	//go:embed outcome.txt
	outcomeFile string
)

// A role is what a phrase does to the reading. The two files explain each.
type role string

const (
	roleCause    role = "cause"
	roleVague    role = "vague"
	roleFinal    role = "final"
	roleBlame    role = "blame"
	roleOutput   role = "output"
	roleExit     role = "exit"
	roleAdvice   role = "advice"
	roleGuesses  role = "guesses"
	roleDone     role = "done"
	roleUnknown  role = "unknown"
	roleHarmless role = "harmless"
)

var roles = []role{
	roleCause, roleVague, roleFinal, roleBlame, roleOutput, roleExit, roleAdvice, roleGuesses, roleDone, roleUnknown,
	roleHarmless,
}

// A meaning is a heading of phrases.txt.
type meaning struct {
	role role
	code string // may be empty
}

// A phrase is a line of phrases.txt.
type phrase struct {
	meaning
	startsClause bool
	parts        []part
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

	maxAnyWords       = 4
	maxAnyClauseWords = 12
)

// A phrasebook holds the phrases of one file by their first word.
type phrasebook map[string][]*phrase

var (
	phrases        = lazyPhrasebook(phraseFile)
	outcomePhrases = lazyPhrasebook(outcomeFile)
)

func lazyPhrasebook(file string) func() phrasebook {
	return sync.OnceValue(func() phrasebook {
		// The file is compiled in, and a test checks that it has no error.
		book, _ := parsePhrases(file)
		return book
	})
}

func parsePhrases(file string) (phrasebook, error) {
	byWord := phrasebook{}
	lists := map[string]string{}
	var heading meaning
	for line := range strings.Lines(file) {
		fields := strings.Fields(line)
		switch {
		case len(fields) == 0, strings.HasPrefix(line, "//"):
		case len(fields) == 3 && fields[1] == "=":
			lists[fields[0]] = fields[2]
		case line[0] == '[':
			name, code, _ := strings.Cut(strings.Trim(line, "[]\r\n"), " ")
			heading = meaning{role(name), code}
			if !slices.Contains(roles, heading.role) {
				return byWord, fmt.Errorf("unknown role in %q", line)
			}
		default:
			p, err := parsePhrase(heading, fields, lists)
			if err != nil {
				return byWord, fmt.Errorf("%q: %w", line, err)
			}
			for _, word := range p.parts[0].words {
				byWord[word] = append(byWord[word], p)
			}
		}
	}
	return byWord, nil
}

func parsePhrase(heading meaning, fields []string, lists map[string]string) (*phrase, error) {
	p := &phrase{meaning: heading}
	if fields[0] == "^" {
		p.startsClause, fields = true, fields[1:]
	}
	for _, field := range fields {
		var item part
		field, item.optional = strings.CutSuffix(field, "?")
		for word := range strings.SplitSeq(field, "|") {
			list, isList := lists[word]
			switch {
			case isList:
				item.words = append(item.words, strings.Split(list, "|")...)
			case strings.HasPrefix(word, "@"), word != strings.ToLower(word):
				return nil, fmt.Errorf("%s is neither a list nor a word in lower case", word)
			default:
				item.words = append(item.words, word)
			}
		}
		p.parts = append(p.parts, item)
	}
	if len(p.parts) == 0 || p.parts[0].optional || p.parts[0].words[0] == anyWords {
		return nil, fmt.Errorf("the first item must be a word or %s", anyNumber)
	}
	return p, nil
}

// phraseAt returns the longest phrase that starts at token i, and its end. Of
// two that are as long, the earlier in the file wins.
func (ts tokens) phraseAt(book phrasebook, i int) (longest *phrase, end int) {
	candidates := book[ts.word(i)]
	if startsWithDigit(ts.word(i)) {
		candidates = slices.Concat(candidates, book[anyNumber])
	}
	for _, p := range candidates {
		if p.startsClause && !ts.startsClause(i) {
			continue
		}
		if matchEnd := ts.match(p.parts, i); matchEnd > end {
			longest, end = p, matchEnd
		}
	}
	return longest, min(end, len(ts))
}

// match returns the end of the tokens from i on that fit parts, or -1.
func (ts tokens) match(parts []part, i int) int {
	if len(parts) == 0 {
		return i
	}
	item, rest := parts[0], parts[1:]
	switch item.words[0] {
	case clauseEnds:
		if !ts.isBreak(i) {
			return -1
		}
		return ts.match(rest, i)
	case anyWords:
		for skipped := 0; ; skipped++ {
			end := ts.match(rest, i+skipped)
			if end >= 0 || skipped == maxAnyWords || ts.isBreak(i+skipped) {
				return end
			}
		}
	case anyClauses:
		for skipped := 0; ; skipped++ {
			end := ts.match(rest, i+skipped)
			if end >= 0 || skipped == maxAnyClauseWords || ts.word(i+skipped) == sentenceMark {
				return end
			}
		}
	}
	if item.fits(ts.word(i)) {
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
	if startsWithDigit(word) && slices.Contains(p.words, anyNumber) {
		return true
	}
	return slices.Contains(p.words, word) || isPastTense(word) && slices.Contains(p.words, anyPast)
}
