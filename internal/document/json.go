package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// maxBrackets bounds the parser's recursion, which has no limit of its own.
const maxBrackets = 20_000

func parseJSON(text []byte) (*Node, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return &Node{Line: 1}, nil
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return nil, &syntaxError{1, fmt.Sprintf("the file is over the limit of %d lists and mappings", maxBrackets)}
	}
	// The parser wants a line break after a comment, even on the last line.
	value, err := hujson.Parse(append(slices.Clip(text), '\n'))
	if err != nil {
		return nil, jsonError(err)
	}
	var breaks lineBreaks
	for offset, b := range text {
		if b == '\n' {
			breaks = append(breaks, offset)
		}
	}
	return breaks.node(value), nil
}

func jsonError(err error) error {
	line := 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line) // without one, the first line will do
	switch text := err.Error(); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &syntaxError{line, "invalid JSON: the file ends too soon; a bracket or a quote is not closed"}
	case strings.Contains(text, "invalid literal"):
		// The parser's words would quote the value.
		return &syntaxError{line, "invalid JSON: a name or a string needs double quotes, on one line and with valid escapes"}
	default:
		_, problem, _ := strings.Cut(strings.TrimPrefix(text, "hujson: "), ": ")
		return &syntaxError{line, "invalid JSON: " + problem}
	}
}

// lineBreaks holds the offsets at which the lines of a text end.
type lineBreaks []int

func (b lineBreaks) node(value hujson.Value) *Node {
	before, _ := slices.BinarySearch(b, value.StartOffset)
	n := &Node{Line: before + 1, indent: value.StartOffset}
	if before > 0 {
		n.indent -= b[before-1] + 1
	}
	switch typed := value.Value.(type) {
	case *hujson.Object:
		n.Kind = Mapping
		for _, member := range typed.Members {
			key := b.node(member.Name)
			n.Members = append(n.Members, key.asKeyOf(b.node(member.Value)))
		}
	case *hujson.Array:
		n.Kind = List
		for _, item := range typed.Elements {
			n.Items = append(n.Items, b.node(item))
		}
	case hujson.Literal:
		switch typed.Kind() {
		case '"':
			n.Kind, n.Text = String, typed.String()
		case '0':
			n.Kind, n.Text = Number, string(typed)
		case 't', 'f':
			n.Kind, n.Text = Bool, string(typed)
		}
	}
	return n
}
