package idempotency

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// These functions read and write the inside of a JSON string exactly as
// encoding/json did when digests were first stored.

// The letters that may follow a backslash, and the characters that they stand for.
const (
	escapeLetters     = `"\bfnrt`
	escapedCharacters = "\"\\\b\f\n\r\t"
)

const unicodeEscapeLength = len(`\u0000`)

// unescape decodes the inside of a valid JSON string. The result may be text itself.
func unescape(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text) {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := decodeEscaped(text)
		decoded = utf8.AppendRune(decoded, r)
		text = text[size:]
	}
	return decoded
}

// decodeEscaped is [utf8.DecodeRune] for the inside of a valid JSON string. An
// invalid byte, or half of a surrogate pair, is U+FFFD.
func decodeEscaped(text []byte) (r rune, size int) {
	switch {
	case text[0] != '\\':
		return utf8.DecodeRune(text)
	case text[1] == '/':
		return '/', 2
	case text[1] != 'u':
		return rune(escapedCharacters[strings.IndexByte(escapeLetters, text[1])]), 2
	}
	first := decodeUnicodeEscape(text)
	if !utf16.IsSurrogate(first) {
		return first, unicodeEscapeLength
	}
	if rest := text[unicodeEscapeLength:]; bytes.HasPrefix(rest, []byte(`\u`)) {
		if pair := utf16.DecodeRune(first, decodeUnicodeEscape(rest)); pair != utf8.RuneError {
			return pair, 2 * unicodeEscapeLength
		}
	}
	return utf8.RuneError, unicodeEscapeLength
}

func decodeUnicodeEscape(text []byte) rune {
	var unit [2]byte
	_, _ = hex.Decode(unit[:], text[len(`\u`):unicodeEscapeLength]) // Freeze has validated it
	return rune(binary.BigEndian.Uint16(unit[:]))
}

// appendEscaped appends r in the one spelling that it has in a canonical string.
func appendEscaped(text []byte, r rune) []byte {
	isLineSeparator := r == '\u2028' || r == '\u2029'
	needsEscape := r < ' ' || r == '"' || r == '\\' || isLineSeparator
	if !needsEscape {
		return utf8.AppendRune(text, r)
	}
	if i := strings.IndexRune(escapedCharacters, r); i >= 0 {
		return append(text, '\\', escapeLetters[i])
	}
	return hex.AppendEncode(append(text, `\u`...), []byte{byte(r >> 8), byte(r)})
}

// appendQuoted appends a decoded name as a canonical string.
func appendQuoted(text, name []byte) []byte {
	text = append(text, '"')
	for _, r := range string(name) {
		text = appendEscaped(text, r)
	}
	return append(text, '"')
}
