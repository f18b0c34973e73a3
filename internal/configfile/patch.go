package configfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/document"
)

const maxIndent = 24

// A Patch is lines to paste into a file.
type Patch struct {
	// Where says where they go, as in "first under X, at FILE:LINE".
	Where string
	Text  string
}

// Patches returns the lines that add to a server's settings what the reports suggest. A key
// may not come twice, so each patch starts where the file's own keys stop. F may be nil, for
// a server that is in no file yet. Nothing of the file is repeated in a patch.
func (f *File) Patches(server string, reports []client.ToolReport) []Patch {
	tools := &document.Node{Kind: document.Mapping}
	for _, report := range reports {
		if len(report.Warnings) > 0 && tools.Get(report.Name) == nil {
			tools.Members = append(tools.Members, document.Member{Key: report.Name, Value: SuggestedSettings(report)})
		}
	}
	if len(tools.Members) == 0 {
		return nil
	}
	addition := mappingOf(ownKey, mappingOf("tools", tools))

	switch {
	case f == nil:
		return []Patch{{"in the server's entry of a config file", asJSON(addition.Members, 0)}}
	case f.Format == document.TOML:
		table := fmt.Sprintf("%s.%s.%s.tools", cmp.Or(f.Host.listKey, "mcpServers"), document.Quote(server), ownKey)
		return []Patch{{"at the end of " + f.Path + ", or into the same table if it has one", asTOML(table, tools.Members)}}
	default:
		return f.patches(f.Entries[slices.Index(f.names(), server)].member, addition)
	}
}

// SuggestedSettings returns the fixes of a report's warnings, as a tool's settings.
func SuggestedSettings(report client.ToolReport) *document.Node {
	settings := &document.Node{Kind: document.Mapping}
	for _, warning := range report.Warnings {
		settings.Members = append(settings.Members, membersOf(warning.Fix)...)
	}
	return settings
}

// ToolsNamed returns the tools that a server's own settings name. F may be nil.
func (f *File) ToolsNamed(server string) []document.Member {
	if f == nil {
		return nil
	}
	e := f.Entries[slices.Index(f.names(), server)]
	return setting(setting(e.Node, ownKey), "tools").Members
}

// setting returns the value of one of our keys, however that is spelt, or an empty one.
func setting(n *document.Node, key string) *document.Node {
	for _, member := range n.Members {
		if fold(member.Key) == fold(key) {
			return member.Value
		}
	}
	return new(document.Node)
}

func mappingOf(key string, value *document.Node) *document.Node {
	return &document.Node{Kind: document.Mapping, Members: []document.Member{{Key: key, Value: value}}}
}

func membersOf(facts client.Tool) []document.Member {
	var members []document.Member
	flag := func(key string, value *bool) {
		if value != nil {
			members = append(members, document.Member{Key: key, Value: &document.Node{Kind: document.Bool, Text: strconv.FormatBool(*value)}})
		}
	}
	flag("read_only", facts.ReadOnly)
	flag("idempotent", facts.Idempotent)
	flag("paid", facts.Paid)
	if facts.KeyArgument != "" {
		members = append(members, document.Member{Key: "key_argument", Value: &document.Node{Kind: document.String, Text: facts.KeyArgument}})
	}
	return members
}

// patches returns what it takes to merge addition into the mapping under parent.
func (f *File) patches(parent document.Member, addition *document.Node) []Patch {
	var patches []Patch
	var missing []document.Member
	for _, added := range addition.Members {
		i := slices.IndexFunc(parent.Value.Members, func(own document.Member) bool {
			// Our own keys may be spelt in several ways, but a tool's name may not.
			if added.Key == ownKey || fold(parent.Key) == ownKey {
				return fold(own.Key) == added.Key
			}
			return own.Key == added.Key
		})
		if i < 0 {
			missing = append(missing, added)
		} else {
			patches = append(patches, f.patches(parent.Value.Members[i], added.Value)...)
		}
	}
	if len(missing) == 0 {
		return patches
	}

	patch := Patch{Where: fmt.Sprintf("first under %s, at %s:%d", asKey(parent.Key), f.Path, parent.Line)}
	// In a file that is all on one line, a key can be any distance from the margin.
	indent := min(parent.Indent+len("  "), maxIndent)
	if siblings := parent.Value.Members; len(siblings) > 0 && siblings[0].Line > parent.Line {
		indent = siblings[0].Indent
	}
	if parent.Value.Bracketed {
		patch.Text = asJSON(missing, indent)
		if len(parent.Value.Members) > 0 {
			patch.Text += ","
		}
	} else {
		patch.Text = asYAML(missing, indent)
	}
	return append(patches, patch)
}

// isLeaf reports whether a value holds no mapping, and so fits on one line.
func isLeaf(n *document.Node) bool {
	return !slices.ContainsFunc(n.Members, func(m document.Member) bool { return m.Value.Kind == document.Mapping })
}

func asJSON(members []document.Member, indent int) string {
	margin := strings.Repeat(" ", indent)
	var lines []string
	for _, member := range members {
		value, _ := member.Value.MarshalJSON() // it never fails
		if !isLeaf(member.Value) {
			value = fmt.Appendf(nil, "{\n%s\n%s}", asJSON(member.Value.Members, indent+2), margin)
		}
		lines = append(lines, fmt.Sprintf("%s%s: %s", margin, document.Quote(member.Key), value))
	}
	return strings.Join(lines, ",\n")
}

var plainKey = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)

// asKey quotes a key unless it is a plain word.
func asKey(key string) string {
	if plainKey.MatchString(key) {
		return key
	}
	return document.Quote(key)
}

func asTOML(table string, tools []document.Member) string {
	var lines []string
	for _, tool := range tools {
		lines = append(lines, fmt.Sprintf("[%s.%s]", table, document.Quote(tool.Key)))
		for _, member := range tool.Value.Members {
			value, _ := member.Value.MarshalJSON() // it never fails
			lines = append(lines, fmt.Sprintf("%s = %s", member.Key, value))
		}
	}
	return strings.Join(lines, "\n")
}

func asYAML(members []document.Member, indent int) string {
	var lines []string
	for _, member := range members {
		line := strings.Repeat(" ", indent) + asKey(member.Key) + ":"
		if member.Value.Kind == document.Mapping {
			lines = append(lines, line, asYAML(member.Value.Members, indent+2))
			continue
		}
		value, _ := member.Value.MarshalJSON() // it never fails
		lines = append(lines, line+" "+string(value))
	}
	return strings.Join(lines, "\n")
}
