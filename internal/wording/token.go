package wording

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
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
	case placeholderLength(rest) > 0:
		s.add(quoteMark, at, at+placeholderLength(rest))
		return at + placeholderLength(rest)
	case r == '{':
		return s.readBody(at)
	case closingQuote(r) != 0:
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

func (s *splitter) add(word string, start, end int) {
	s.tokens = append(s.tokens, token{word: word, raw: s.text[start:end], start: start})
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

// placeholderLength returns the length of the placeholder that text starts with,
// such as the "<ip address>" that a server leaves where it hid a value, or 0. The
// text of an HTML page follows its tags directly.
func placeholderLength(text string) int {
	inner, ok := strings.CutPrefix(text, "<")
	if !ok {
		return 0
	}
	rest := strings.TrimLeft(inner, "abcdefghijklmnopqrstuvwxyz _")
	if !strings.HasPrefix(rest, "> ") && !strings.HasPrefix(rest, ">:") {
		return 0
	}
	return len(text) - len(rest) + len(">")
}

func isLetterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func startsWithDigit(text string) bool { return text != "" && isDigit(text[0]) }

// startsWord counts in a sign before a number, so that #500 and $429 are not
// taken for statuses and -32603 stays whole.
func startsWord(text string) bool {
	r, size := utf8.DecodeRuneInString(text)
	if strings.ContainsRune("#$€£-", r) {
		return startsWithDigit(text[size:])
	}
	return isLetterOrDigit(r) || r == '/' || r == '_'
}

// leadingWord returns the word that text starts with. Punctuation between
// letters or digits belongs to it, as in a path, an address or "can't".
func leadingWord(text string) string {
	for i, r := range text {
		if isLetterOrDigit(r) || r == '_' || r == '/' {
			continue
		}
		after := text[min(len(text), i+utf8.RuneLen(r)):]
		if r == utf8.RuneError || !joins(text[:i], r, after) {
			return text[:i]
		}
	}
	return text
}

// joins reports whether punctuation makes one word of what is on either side.
func joins(before string, punctuation rune, after string) bool {
	next, _ := utf8.DecodeRuneInString(after)
	switch punctuation {
	case '.', '-', '@', '#', '$', '€', '£':
		return isLetterOrDigit(next)
	case '\'', '’':
		// Python writes bytes as b'…'.
		return unicode.IsLetter(next) && before != "b"
	case ',':
		return startsWithDigit(before) && startsWithDigit(after)
	case ':':
		if strings.HasPrefix(after, ":") || strings.HasSuffix(before, ":") {
			// Ruby qualifies a class so. Chromium's "net::ERR_" starts in lower case.
			return before != "" && unicode.IsUpper(rune(before[0]))
		}
		// A port or a line number follows, unless this is "status:503".
		return startsWithDigit(after) && !isStatusLabel(strings.ToLower(before))
	}
	return false
}

func (s *splitter) readWord(at int) int {
	raw := leadingWord(s.text[at:])
	end := at + len(raw)
	switch {
	case strings.HasPrefix(s.text[end:], "://"):
		return s.readURL(at)
	case raw == "b" && strings.HasPrefix(s.text[end:], "'"):
		return end
	case isSecretsName(raw):
		s.add("apikey", at, end)
	case isHyphenated(raw):
		for part := range strings.SplitSeq(raw, "-") {
			s.add(strings.ToLower(part), at, at+len(part))
			at += len(part) + 1
		}
	case isChoice(raw):
		first, second, _ := strings.Cut(raw, "/")
		slash := at + len(first)
		s.add(strings.ToLower(first), at, slash)
		s.add("or", slash, slash+1)
		s.add(strings.ToLower(second), slash+1, end)
	case s.startsNumberedMessage(raw, end):
		// The hyphen stays with the number, which is then never taken for a status.
		message := at + strings.IndexByte(raw, '-') + 1
		s.add(s.text[at:message], at, message)
		return message
	default:
		s.add(strings.ReplaceAll(strings.ToLower(raw), "’", "'"), at, end)
	}
	return end
}

// isSecretsName recognises the name of a setting that holds a credential, so
// that "SHOP_API_KEY is not set" reads like "API key is not set".
func isSecretsName(word string) bool {
	if !isCapitals(word) {
		return word == "api_key" || word == "api_token"
	}
	return strings.HasSuffix(word, "_API_KEY") || strings.HasSuffix(word, "_TOKEN") || strings.HasSuffix(word, "_SECRET")
}

// isHyphenated tells "rate-limited" from an id, a path or a host's name.
func isHyphenated(word string) bool {
	return strings.Contains(word, "-") && !strings.ContainsAny(word, "0123456789./_@")
}

// choiceWords are those that a sentence joins with a slash to mean "or".
var choiceWords = Set(`username user login email password pass key secret token
	invalid incorrect missing expired revoked`)

// isChoice tells "username/password" from a path.
func isChoice(word string) bool {
	first, second, found := strings.Cut(word, "/")
	return found && choiceWords[strings.ToLower(first)] && choiceWords[strings.ToLower(second)]
}

// startsNumberedMessage reports whether a word that ends at end is a vendor's
// number joined to the first word of its message: "1008-insufficient balance".
func (s *splitter) startsNumberedMessage(word string, end int) bool {
	rest, joined := strings.CutPrefix(strings.TrimLeft(word, "0123456789"), "-")
	if !joined || !startsWithDigit(word) || strings.ContainsAny(rest, "0123456789./_@") {
		return false
	}
	last := len(s.tokens) - 1
	placeOfCode := s.tokens.isBreak(last) || isStatusLabel(s.tokens.word(last))
	return placeOfCode && strings.HasPrefix(s.text[end:], " ")
}

func (s *splitter) readURL(at int) int {
	url := s.text[at:]
	if end := strings.IndexAny(url, " \t\r\n\"'<>"); end >= 0 {
		url = url[:end]
	}
	end := at + len(strings.TrimRight(url, ".,:;)]"))
	s.add(quoteMark, at, end)
	return end
}

// readBody reads a JSON object as one token. What only resembles JSON, such as
// a Python dict or a body cut short, is read as words.
func (s *splitter) readBody(at int) int {
	if s.failedBodies < maxFailedBodies {
		var body json.RawMessage
		if json.NewDecoder(strings.NewReader(s.text[at:])).Decode(&body) == nil {
			s.add(bodyMark, at, at+len(body))
			return at + len(body)
		}
		s.failedBodies++
	}
	s.addBreak(clauseMark, at)
	return at + 1
}
