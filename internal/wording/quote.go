package wording

import (
	"strings"
	"unicode/utf8"

	"github.com/mcpretry/mcpretry/internal/words"
)

// maxQuotedCauses bounds how deeply quoted causes are opened.
const maxQuotedCauses = 8

// causeKeys are the fields of a printed object that hold its error.
var causeKeys = words.Set(`message msg error errors err code error_code errorcode type reason status statuscode
	detail details description desc body response cause text error_description`)

var closingQuotes = map[rune]rune{'"': '"', '\'': '\'', '`': '`', '“': '”', '‘': '’', '«': '»'}

// beforeQuotedCause holds what httpx, Google's Python client and Guzzle put before one.
var beforeQuotedCause = newForms("client|server error _", `" returned _`, "resulted in a _")

// readQuote reads a quotation. Most are the caller's words or some name, and
// become a single mark.
func (s *splitter) readQuote(at int, opening rune) int {
	start := at + utf8.RuneLen(opening)
	length := quotedLength(s.text[start:], closingQuotes[opening])
	if length < 0 {
		return start
	}
	end := start + length
	after := end + utf8.RuneLen(closingQuotes[opening])
	switch content := s.text[start:end]; {
	case s.quotesCause(at, after) && s.openQuotes < maxQuotedCauses:
		s.readWithin(start, end)
	case s.isKey(content, after):
		s.add(strings.ToLower(content), start, end)
	case content == "<":
		s.add(content, start, end) // A JSON parser has met an HTML page.
	default:
		s.add(quoteMark, at, after)
	}
	return after
}

// quotedLength returns the offset of the closing quote, or -1.
func quotedLength(text string, closing rune) int {
	escaped := false
	for i, r := range text {
		switch {
		case escaped:
			escaped = false
		case r == '\\':
			escaped = true
		case r == closing:
			// An apostrophe within a word closes nothing.
			next, _ := utf8.DecodeRuneInString(text[i+utf8.RuneLen(r):])
			if !strings.ContainsRune("'’", r) || words.IsSeparator(next) {
				return i
			}
		}
	}
	return -1
}

// isKey reports whether a quotation that ends at after names a field of a
// printed object that holds its error.
func (s *splitter) isKey(content string, after int) bool {
	key := strings.ToLower(content)
	named := causeKeys[key] || statusLabels[key]
	return named && s.tokens.isBreak(len(s.tokens)-1) && strings.HasPrefix(s.text[after:], ":")
}

// quotesCause reports whether the quotation at text[start:end] is an error's own
// text, as in ReadTimeout('timed out') or message='Too Many Requests'.
func (s *splitter) quotesCause(start, end int) bool {
	last := len(s.tokens) - 1
	label := s.tokens.word(last - 1)
	switch {
	case s.tokens.is(last+1, beforeQuotedCause):
		return true
	case !s.tokens.isBreak(last):
		return false
	case causeKeys[label], isErrorName(label):
		return true
	case last < 0 && end == len(s.text):
		return true // The whole text went through a JSON encoder.
	}
	// Python prints an exception with several arguments as a tuple, whose first
	// may be a number. A call such as locator('…') has a word before its bracket.
	before, inTuple := strings.CutSuffix(strings.TrimRight(s.text[:start], "0123456789, "), "(")
	before = strings.TrimRight(before, " ")
	standsAlone := before == "" || strings.IndexByte(":)\n", before[len(before)-1]) >= 0
	return inTuple && standsAlone
}

// readWithin reads a part of the text as a clause of its own.
func (s *splitter) readWithin(start, end int) {
	whole := s.text
	s.text = whole[:end]
	s.openQuotes++
	s.addBreak(clauseMark, start-1)
	for at := start; at < end; {
		at = s.next(at)
	}
	s.openQuotes--
	s.text = whole
	s.addBreak(clauseMark, end)
}
