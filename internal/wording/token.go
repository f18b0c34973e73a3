package wording

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/mcpretry/mcpretry/internal/words"
)

// The tokens that are not words.
const (
	clauseMark   = ":" // a colon, comma, dash or bracket: a cause or a detail follows
	sentenceMark = "." // the end of a sentence or a line
	quoteMark    = `"` // a quotation or a URL, whose words are not read
	bodyMark     = "{" // a JSON object
	promptMark   = "%" // a dollar sign that starts a line, as a shell prints it
)

// A token is a word or a mark.
type token struct {
	word  string // in lower case, or a mark
	raw   string // as written
	start int    // the offset of raw in the text
}

// tokens is a text taken apart. Two breaks are never next to each other.
type tokens []token

// word returns the word at i. Beyond either end of the text a sentence has ended.
func (ts tokens) word(i int) string {
	if i < 0 || i >= len(ts) {
		return sentenceMark
	}
	return ts[i].word
}

func (ts tokens) isBreak(i int) bool {
	word := ts.word(i)
	return word == clauseMark || word == sentenceMark
}

// A splitter turns a text into tokens.
type splitter struct {
	text   string
	tokens tokens
	// failedBodies counts braces that opened no JSON. Each costs a scan of the
	// rest of the text, so only the first few are tried.
	failedBodies int
	openQuotes   int
}

const maxFailedBodies = 4

func split(text string) tokens {
	s := splitter{text: text, tokens: make(tokens, 0, len(text)/4)}
	for at := 0; at < len(text); {
		at = s.next(at)
	}
	return s.tokens
}

// next reads what starts at an offset, and returns the offset after it.
func (s *splitter) next(at int) int {
	rest := s.text[at:]
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case strings.HasPrefix(rest, "</title>"):
		return len(s.text) // An error page says all that matters in its title.
	case strings.HasPrefix(rest, "```"):
		return at + len("```") + len(leadingWord(rest[len("```"):]))
	case strings.HasPrefix(rest, `\n`), strings.HasPrefix(rest, `\r`):
		s.addBreak(sentenceMark, at)
		return at + len(`\n`)
	case r == '<' && placeholder.MatchString(rest):
		return s.add(quoteMark, at, at+strings.IndexByte(rest, '>')+1)
	case strings.HasPrefix(rest, "b'"):
		return at + 1 // Python writes bytes so.
	case r == '{':
		return s.readBody(at)
	case closingQuotes[r] != 0:
		return s.readQuote(at, r)
	case startsWord(rest):
		return s.readWord(at)
	case strings.HasPrefix(rest, "$ ") && s.tokens.isBreak(len(s.tokens)-1):
		s.add(promptMark, at, at+size)
	case strings.ContainsRune("\n.!?", r):
		s.addBreak(sentenceMark, at)
	case strings.ContainsRune(":,;=()[]<>}|-–—", r):
		s.addBreak(clauseMark, at)
	}
	return at + size
}

// add adds a token, and returns its end.
func (s *splitter) add(word string, start, end int) int {
	s.tokens = append(s.tokens, token{word: word, raw: s.text[start:end], start: start})
	return end
}

// addBreak keeps the first of several breaks, so that a label still leads to a
// cause on the next line. A closing bracket leads to nothing, and gives way.
func (s *splitter) addBreak(mark string, at int) {
	last := len(s.tokens) - 1
	switch {
	case !s.tokens.isBreak(last):
		s.add(mark, at, at+1)
	case last >= 0 && strings.ContainsAny(s.tokens[last].raw, ")]}>"):
		s.tokens = s.tokens[:last]
		s.add(mark, at, at+1)
	}
}

// placeholder matches the likes of the "<ip address>" that a server leaves where it hid
// a value. The text of an HTML page follows its tags directly.
var placeholder = regexp.MustCompile(`^<[a-z _]*>[ :]`)

func startsWithDigit(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }

// startsWord counts in a sign before a number, so that #500 and $429 are not
// taken for statuses and -32603 stays whole.
func startsWord(text string) bool {
	r, size := utf8.DecodeRuneInString(text)
	if strings.ContainsRune("#$€£-", r) {
		return startsWithDigit(text[size:])
	}
	return !words.IsSeparator(r) || r == '/' || r == '_'
}

// inWord matches a piece of a word. Punctuation between letters or digits belongs to it, as in
// a path, an address or "can't", and so does the colon before a port or a line number.
const inWord = `[\pL\p{Nd}_/]|[.@#$€£-][\pL\p{Nd}]|['’]\pL|:\d`

// wordStart also lets a number hold commas, and Ruby qualify a class with "::". Chromium's
// "net::ERR_" starts in lower case.
var wordStart = regexp.MustCompile(`^(?:\d(?:` + inWord + `|,\d)*|[A-Z](?:::|` + inWord + `)*|(?:` + inWord + `)*)`)

// leadingWord returns the word that text starts with.
func leadingWord(text string) string {
	// No word holds white space, and most are letters alone, which need no expression.
	if end := strings.IndexAny(text, " \n"); end >= 0 {
		text = text[:end]
	}
	if !strings.ContainsFunc(text, words.IsSeparator) {
		return text
	}
	word := wordStart.FindString(text)
	if label, rest, _ := strings.Cut(word, ":"); startsWithDigit(rest) && statusLabels[strings.ToLower(label)] {
		return label // as in "status:503"
	}
	return word
}

func (s *splitter) readWord(at int) int {
	raw := leadingWord(s.text[at:])
	end := at + len(raw)
	switch {
	case strings.HasPrefix(s.text[end:], "://"):
		return s.add(quoteMark, at, at+len(address.FindString(s.text[at:])))
	case !strings.ContainsFunc(raw, words.IsSeparator):
		s.add(strings.ToLower(raw), at, end)
	case secretsName.MatchString(raw):
		s.add("apikey", at, end)
	case isHyphenated(raw):
		for part := range strings.SplitSeq(raw, "-") {
			s.add(strings.ToLower(part), at, at+len(part))
			at += len(part) + 1
		}
	case choice.MatchString(raw):
		first, second, _ := strings.Cut(raw, "/")
		slash := at + len(first)
		s.add(strings.ToLower(first), at, slash)
		s.add("or", slash, slash+1)
		s.add(strings.ToLower(second), slash+1, end)
	case s.startsNumberedMessage(raw, end):
		// The hyphen stays with the number, which is then never taken for a status.
		message := at + strings.IndexByte(raw, '-') + 1
		return s.add(s.text[at:message], at, message)
	default:
		s.add(strings.ReplaceAll(strings.ToLower(raw), "’", "'"), at, end)
	}
	return end
}

const choiceWord = `(?:username|user|login|email|password|pass|key|secret|token|invalid|incorrect|missing|expired|revoked)`

var (
	// address matches a URL, less the punctuation after it.
	address = regexp.MustCompile(`^[^ \t\r\n"'<>]*[^ \t\r\n"'<>.,:;)\]]`)
	// secretsName matches the name of a setting that holds a credential, so that
	// "SHOP_API_KEY is not set" reads like "API key is not set".
	secretsName = regexp.MustCompile(`^(?:api_key|api_token|[A-Z_]*_(?:API_KEY|TOKEN|SECRET))$`)
	// choice tells "username/password" from a path.
	choice = regexp.MustCompile(`(?i)^` + choiceWord + `/` + choiceWord + `$`)
	// numberedWord matches a vendor's number joined to a word, as in "1008-insufficient".
	numberedWord = regexp.MustCompile(`^\d+-[^\d./_@]*$`)
)

// isHyphenated tells "rate-limited" from an id, a path or a host's name.
func isHyphenated(word string) bool {
	return strings.Contains(word, "-") && !strings.ContainsAny(word, "0123456789./_@")
}

// startsNumberedMessage reports whether a word that ends at end is a vendor's
// number joined to the first word of its message: "1008-insufficient balance".
func (s *splitter) startsNumberedMessage(word string, end int) bool {
	last := len(s.tokens) - 1
	placeOfCode := s.tokens.isBreak(last) || statusLabels[s.tokens.word(last)]
	return placeOfCode && strings.HasPrefix(s.text[end:], " ") && numberedWord.MatchString(word)
}

// readBody reads a JSON object as one token. What only resembles JSON, such as
// a Python dict or a body cut short, is read as words.
func (s *splitter) readBody(at int) int {
	if s.failedBodies < maxFailedBodies {
		var body json.RawMessage
		if json.NewDecoder(strings.NewReader(s.text[at:])).Decode(&body) == nil {
			return s.add(bodyMark, at, at+len(body))
		}
		s.failedBodies++
	}
	s.addBreak(clauseMark, at)
	return at + 1
}
