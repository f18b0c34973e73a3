package redact

import (
	"regexp"
	"slices"
	"strings"
)

// A value is what stands where a name's value would.
type value struct {
	span   // within what was read, less any quotes
	text   string
	quoted bool
	rest   string // what follows it
}

var (
	// A quote that never closes runs to the end of the line. Python puts a b before one.
	quotedValue = regexp.MustCompile(`^b?(?:` + strings.Join([]string{
		`\\+"((?:[^\\\n]|\\[^"\\\n])*)`, // JSON within JSON
		`"((?:[^"\\\n]|\\.)*)`,
		`'((?:[^'\\\n]|\\.)*)`,
		"`([^`\n]*)",
		`“([^”\n]*)`,
	}, "|") + `)`)
	// bareEnd is where a value without quotes ends. A password may hold a separator,
	// so one counts only if the next setting follows it.
	bareEnd = regexp.MustCompile(`[\s"<>` + "`" + `]|'(?:\W|$)|&lt;|\\+["nr]|\\u0026|%26|[&;,][A-Za-z_][\w.-]*(?: \w+)*[=:]`)
	// nextWords matches at least two more words of a sentence.
	nextWords = regexp.MustCompile(`^ ([A-Za-z']+|\d+) [A-Za-z\d]`)
)

func readValue(text string) value {
	if match := quotedValue.FindStringSubmatchIndex(text); match != nil {
		for i := 2; ; i += 2 {
			if start, end := match[i], match[i+1]; start >= 0 {
				return value{span: span{start, end}, text: text[start:end], quoted: true, rest: text[end:]}
			}
		}
	}
	bare := text
	if end := bareEnd.FindStringIndex(text); end != nil {
		bare = text[:end[0]]
	}
	bare = strings.TrimRight(bare, ".,;:)]}")
	return value{span: span{0, len(bare)}, text: bare, rest: text[len(bare):]}
}

// valueIf returns the whole of the value at start, if a window on it has shown it to be a secret.
func valueIf(isSecret bool, text string, start int) span {
	if !isSecret {
		return none
	}
	whole := readValue(text[start:])
	return span{start + whole.start, start + whole.end}
}

// look is the value's look, allowing that it may be a remark about a secret.
func (v value) look(joiner joiner) look {
	if v.isRemark(joiner) {
		return looksHarmless
	}
	return lookOf(v.text)
}

func (v value) isRemark(joiner joiner) bool {
	isVerdict := func(word string) bool { return verdictWords[strings.Trim(word, ".,()[]")] }
	said := strings.Fields(strings.ToLower(v.text))
	// Advice is a sentence that mentions a secret by name.
	isAdvice := len(said) >= 4 && isProse(said[0]) && slices.ContainsFunc(said, hintsAtSecret)
	switch {
	case slices.ContainsFunc(said, isVerdict), v.quoted && isAdvice:
		return true
	case v.quoted, joiner == assigned:
		return false // a passphrase is made of ordinary words
	case isProse(v.text), strings.HasPrefix(v.text, "--"):
		return true
	}
	next := nextWords.FindStringSubmatch(v.rest)
	startsSentence := next != nil && !clauseWords[next[1]]
	return startsSentence && lookOf(v.text) == looksPlain
}
