package classify

import (
	"bytes"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A file copied from a web page has no-break spaces where YAML needs spaces, so
// they count as spaces. In a regular expression one may be meant, since French
// messages and formatted numbers hold them. The file is therefore parsed a
// second time with them left in, and an expression is taken from that reading
// if it stands in the same place there.

const noBreakSpace = "\u00a0"

var indentation = regexp.MustCompile(`(?m)^[ \x{a0}]+`)

func withPlainSpaces(data []byte) []byte {
	return bytes.ReplaceAll(data, []byte(noBreakSpace), []byte(" "))
}

type position struct{ line, column int }

// typedValues holds the values that have a no-break space, as they were typed.
type typedValues map[position]string

func readTypedValues(data []byte) typedValues {
	if !bytes.Contains(data, []byte(noBreakSpace)) {
		return nil
	}
	var root yaml.Node
	if yaml.Unmarshal(indentation.ReplaceAllFunc(data, withPlainSpaces), &root) != nil {
		// The no-break spaces stand in for spaces throughout.
		return nil
	}
	values := typedValues{}
	values.collect(&root)
	return values
}

func (values typedValues) collect(n *yaml.Node) {
	if strings.Contains(n.Value, noBreakSpace) {
		values[position{n.Line, n.Column}] = n.Value
	}
	for _, child := range n.Content {
		values.collect(child)
	}
}

// of returns the value of n with its no-break spaces.
func (values typedValues) of(n *yaml.Node) string {
	typed := values[position{n.Line, n.Column}]
	if strings.ReplaceAll(typed, noBreakSpace, " ") == n.Value {
		return typed
	}
	return n.Value
}
