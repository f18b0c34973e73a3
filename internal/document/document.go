// Package document reads a JSON or YAML file into one kind of tree, in which every value
// knows its line, and reads files of variables. Its errors never quote a file, which may
// hold secrets.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBytes = 1 << 20
	// maxValues bounds what YAML's aliases expand to.
	maxValues = 200_000
	maxDepth  = 100
)

// A Kind is the type of a value.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	String
	Number
	Bool
	List
	Mapping
)

// String names the kind as an error message would.
func (k Kind) String() string {
	return [...]string{"nothing", "a string", "a number", "true or false", "a list", "a mapping"}[k]
}

// A Node is one value.
type Node struct {
	Kind    Kind
	Line    int
	Text    string   // of a string, or a number or boolean as it was written
	Items   []*Node  // of a list
	Members []Member // of a mapping, in the file's order and with any repeats
	// Bracketed means that a YAML mapping is written between braces.
	Bracketed bool

	indent int
}

// A Member is one key of a mapping.
type Member struct {
	Key   string
	Line  int
	Value *Node
	// Indent is how many characters come before the key on its line.
	Indent int
}

func (n *Node) asKeyOf(value *Node) Member {
	return Member{Key: n.Text, Line: n.Line, Value: value, Indent: n.indent}
}

// Get returns the value of a mapping's key, or nil. N may be nil.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	for _, member := range n.Members {
		if member.Key == key {
			return member.Value
		}
	}
	return nil
}

// IsAbsent reports whether n is nil or null.
func (n *Node) IsAbsent() bool { return n == nil || n.Kind == Null }

// ReadText returns the text of a file of at most 1 MiB, in UTF-8 or with a byte order mark.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB", path, maxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil || bytes.Contains(text, []byte{0}) {
		return nil, fmt.Errorf("%s: the file is not UTF-8; save it as UTF-8", path)
	}
	return text, nil
}

// Read parses a file, and reports whether it is JSON, which may have comments and trailing
// commas, rather than YAML.
func Read(path string) (root *Node, isJSON bool, err error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, false, err
	}
	parse := parseYAML
	if isJSON = looksLikeJSON(path, text); isJSON {
		parse = parseJSON
	}
	root, err = parse(text)
	if mistake, ok := errors.AsType[*syntaxError](err); ok {
		err = fmt.Errorf("%s:%d: %s%s", path, mistake.line, mistake.problem, hint(text, mistake.line))
	}
	return root, isJSON, err
}

var jsonStart = regexp.MustCompile(`^\s*[{/]`)

// looksLikeJSON reports whether a file is JSON rather than YAML, by its name or else its start.
func looksLikeJSON(path string, text []byte) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json", ".jsonc":
		return true
	case ".yaml", ".yml":
		return false
	default:
		return jsonStart.Match(text)
	}
}

type syntaxError struct {
	line    int
	problem string
}

func (e *syntaxError) Error() string { return e.problem }

// hint names what is often wrong with a line that was pasted from a page or typed by hand.
func hint(text []byte, number int) string {
	lines := strings.Split(string(text), "\n")
	withNoBreakSpace := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "\u00a0") })
	switch line := lines[min(max(number, 1), len(lines))-1]; {
	case strings.HasPrefix(strings.TrimSpace(line), "```"):
		return "; remove the Markdown fence"
	case strings.ContainsAny(line, "“”‘’"):
		return "; the line has curly quotes, where straight ones are needed"
	case withNoBreakSpace >= 0:
		// YAML takes one for a part of a word, and stumbles only on a later line.
		return fmt.Sprintf("; line %d has a no-break space, where a plain one may be meant", withNoBreakSpace+1)
	case strings.Contains(line, `:\`):
		return `; in double quotes, write each backslash of a path as \\`
	default:
		return ""
	}
}
