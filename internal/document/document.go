// Package document reads a JSON, YAML or TOML file into one kind of tree, in which every value
// knows its place, and edits JSON and TOML without touching any other byte. It also reads files
// of variables. Its errors never quote a file, which may hold secrets.
package document

import (
	"bytes"
	"cmp"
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
	// maxBytes is generous because Claude Code keeps a user's history beside their servers.
	maxBytes = 16 << 20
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

// A Format is a file's syntax.
type Format uint8

// The formats. JSON may have comments and trailing commas.
const (
	JSON Format = iota
	YAML
	TOML
)

// A Document is a file that has been parsed.
type Document struct {
	Path   string
	Format Format
	Root   *Node
	// Bytes are the file's own, and text is the same in UTF-8 with no byte order mark.
	Bytes []byte
	text  string
}

// A span is a range of bytes in the text of a JSON or TOML file.
type span struct{ start, end int }

// A Node is one value.
type Node struct {
	Kind    Kind
	Line    int
	Text    string   // of a string, or a number or boolean as it was written
	Items   []*Node  // of a list
	Members []Member // of a mapping, in the file's order and with any repeats
	// Bracketed means that a mapping is written between braces.
	Bracketed bool

	span span // empty for a TOML table, whose lines need not be together
}

// A Member is one key of a mapping.
type Member struct {
	Key   string
	Line  int
	Value *Node
	// Indent is how many characters come before the key on its line.
	Indent int

	mentions []mention
}

// A mention is a place that names a member. JSON has one for each. TOML names a table in every
// header or dotted key that leads through it.
type mention struct {
	key   span
	whole span // the key with its value, or the header
}

// Get returns the value under a path of keys, or nil. N may be nil.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		member := n.member(key)
		if member == nil {
			return nil
		}
		n = member.Value
	}
	return n
}

func (n *Node) member(key string) *Member {
	members := n.AllMembers()
	if i := slices.IndexFunc(members, func(m Member) bool { return m.Key == key }); i >= 0 {
		return &members[i]
	}
	return nil
}

// AllMembers returns n.Members, or nil if n is.
func (n *Node) AllMembers() []Member { return cmp.Or(n, &Node{}).Members }

// AllItems returns n.Items, or nil if n is.
func (n *Node) AllItems() []*Node { return cmp.Or(n, &Node{}).Items }

// AsText returns n.Text, or "" if n is nil.
func (n *Node) AsText() string { return cmp.Or(n, &Node{}).Text }

// Is reports whether n is of a kind. N may be nil.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// IsScalar reports whether n is a string, a number or a boolean. N may be nil.
func (n *Node) IsScalar() bool { return n.Is(String) || n.Is(Number) || n.Is(Bool) }

// IsAbsent reports whether n is nil or null.
func (n *Node) IsAbsent() bool { return n == nil || n.Kind == Null }

// ReadText returns the text of a file of at most 16 MiB, in UTF-8 or with a byte order mark.
func ReadText(path string) (string, error) {
	data, err := readBytes(path)
	if err != nil {
		return "", err
	}
	return decode(path, data)
}

func readBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB", path, maxBytes>>20)
	}
	return data, err
}

func decode(path string, data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil || bytes.Contains(text, []byte{0}) {
		return "", fmt.Errorf("%s: the file is not UTF-8; save it as UTF-8", path)
	}
	return string(text), nil
}

// Read reads and parses a file.
func Read(path string) (*Document, error) {
	data, err := readBytes(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse parses the bytes of the file at path.
func Parse(path string, data []byte) (*Document, error) {
	text, err := decode(path, data)
	if err != nil {
		return nil, err
	}
	format := formatOf(path, text)
	parsers := map[Format]func(string) (*Node, *syntaxError){JSON: parseJSON, YAML: parseYAML, TOML: parseTOML}
	root, mistake := parsers[format](text)
	if mistake != nil {
		return nil, fmt.Errorf("%s:%d: %s%s", path, mistake.line, mistake.problem, hint(text, mistake.line))
	}
	return &Document{Path: path, Format: format, Root: root, Bytes: data, text: text}, nil
}

var (
	jsonStart = regexp.MustCompile(`^\s*[{/]`)
	tomlTable = regexp.MustCompile(`(?m)^\[mcp_servers[.\]]`)
)

// formatOf goes by a file's name or else by its text.
func formatOf(path, text string) Format {
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case extension == ".yaml", extension == ".yml":
		return YAML
	case extension == ".json", extension == ".jsonc", jsonStart.MatchString(text):
		return JSON
	case extension == ".toml", tomlTable.MatchString(text):
		return TOML
	default:
		return YAML
	}
}

// lineStarts holds the offsets at which the lines of a text start.
type lineStarts []int

func lineStartsOf(text string) lineStarts {
	starts := lineStarts{0}
	for line := range strings.Lines(text) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	return starts
}

// at returns the line of an offset, from 1, and how many bytes of that line come before it.
func (s lineStarts) at(offset int) (line, indent int) {
	line, _ = slices.BinarySearch(s, offset+1)
	return line, offset - s[line-1]
}

type syntaxError struct {
	line    int
	problem string
}

// hint names what is often wrong with a line that was pasted from a page or typed by hand.
func hint(text string, number int) string {
	lines := strings.Split(text, "\n")
	withNoBreakSpace := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "\u00a0") })
	switch line := lines[min(max(number, 1), len(lines))-1]; {
	case strings.HasPrefix(strings.TrimSpace(line), "```"):
		return "; remove the Markdown fence"
	case strings.ContainsAny(line, "“”‘’"):
		return "; the line has curly quotes, where straight ones are needed"
	case strings.Contains(strings.TrimSpace(line), "\r"):
		return "; lines must end with a line feed, not a carriage return alone"
	case withNoBreakSpace >= 0:
		// YAML takes one for a part of a word, and stumbles only on a later line.
		return fmt.Sprintf("; line %d has a no-break space, where a plain one may be meant", withNoBreakSpace+1)
	case strings.Contains(line, `:\`):
		return `; in double quotes, write each backslash of a path as \\`
	default:
		return ""
	}
}
