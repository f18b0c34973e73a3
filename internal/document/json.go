package document

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tailscale/hujson"
)

// maxBrackets bounds the parser's recursion, which has no limit of its own.
const maxBrackets = 200_000

func parseJSON(text string) (*Node, *syntaxError) {
	if strings.TrimSpace(text) == "" {
		return &Node{Line: 1}, nil
	}
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return nil, &syntaxError{1, fmt.Sprintf("the file is over the limit of %d lists and mappings", maxBrackets)}
	}
	// The parser wants a line break after a comment, even on the last line.
	value, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return nil, jsonError(err)
	}
	return jsonNode(value, lineStartsOf(text)), nil
}

func jsonError(err error) *syntaxError {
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

func jsonNode(value hujson.Value, lines lineStarts) *Node {
	n := &Node{span: span{value.StartOffset, value.EndOffset}}
	n.Line, _ = lines.at(value.StartOffset)
	switch typed := value.Value.(type) {
	case *hujson.Object:
		n.Kind, n.Bracketed = Mapping, true
		for _, member := range typed.Members {
			key := jsonNode(member.Name, lines)
			line, indent := lines.at(key.span.start)
			place := mention{key: key.span, whole: span{key.span.start, member.Value.EndOffset}}
			n.Members = append(n.Members, Member{key.Text, line, jsonNode(member.Value, lines), indent, []mention{place}})
		}
	case *hujson.Array:
		n.Kind = List
		for _, item := range typed.Elements {
			n.Items = append(n.Items, jsonNode(item, lines))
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
