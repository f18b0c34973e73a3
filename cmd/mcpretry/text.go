package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodeText drops a byte order mark and decodes UTF-16 that has one, as
// Windows tools save it.
func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, textunicode.BOMOverride(encoding.Nop.NewDecoder()))
}

// printError reports a file, a server or an item that cannot be used.
func printError(w io.Writer, err error) {
	fmt.Fprintln(w, "mcpretry:", escapeControls(err.Error()))
}

// printJSON prints a value on one line.
func printJSON(w io.Writer, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintln(w, escapeControls(string(text)))
	}
	return err
}

// escapeControls writes as \uXXXX what could steer a terminal. Inside JSON that
// is the same string.
func escapeControls(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r) {
			escaped.WriteRune(r)
			continue
		}
		fmt.Fprintf(&escaped, `\u%04x`, r)
	}
	return escaped.String()
}

func isInWord(r rune) bool { return !unicode.IsSpace(r) }
