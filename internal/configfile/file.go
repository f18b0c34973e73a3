// Package configfile reads the file in which MCP hosts list their servers, with this
// module's settings under the key "mcpretry". The format is described in docs/config.md.
//
// [Parse] finds the servers as they are written. [File.Resolve] fills in the variables and
// checks the settings. No error from either quotes a value that may be a secret.
package configfile

import (
	"strings"

	"github.com/mcpretry/mcpretry/internal/document"
)

const maxServers = 256

// A File is a config file as it is written, with no variable expanded.
type File struct {
	Path string
	Root *document.Node
	// IsJSON is false for YAML.
	IsJSON bool
	// Entries are all the servers, in the file's order.
	Entries []Entry
	// OfProjects are the servers that Claude Code keeps for single projects. They are never
	// resolved, since the file does not say which project is meant.
	OfProjects []Entry
}

// An Entry is one server as it is written.
type Entry struct {
	Name     string
	Disabled bool
	// Node is the server's mapping, a part of [File.Root].
	Node *document.Node

	member document.Member
}

// Parse reads a file and finds its servers. It looks at no variable and no other file.
func Parse(path string) (*File, error) {
	root, isJSON, err := document.Read(path)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, Root: root, IsJSON: isJSON}
	r := &reader{path: path}

	// VS Code's settings.json has the servers one level down.
	lists := []*document.Node{root.Get("mcpServers"), root.Get("servers"), root.Get("mcp").Get("servers")}
	var all document.Node
	for _, list := range lists {
		all.Kind, all.Members = document.Mapping, append(all.Members, r.members(list, "a mapping from names to servers")...)
	}
	if len(all.Members) > maxServers {
		r.failf(all.Members[maxServers].Line, "a file may have at most %d servers", maxServers)
		return nil, r.err()
	}
	r.members(root, `a mapping with the key "mcpServers"`)
	for _, member := range r.members(&all, "") {
		f.Entries = append(f.Entries, r.entry(member))
	}
	f.OfProjects = entriesOfProjects(root.Get("projects"))
	if len(f.Entries)+len(f.OfProjects) == 0 && r.err() == nil {
		r.failf(root.Line, `the file lists no server; want them under "mcpServers" or "servers"`)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return f, nil
}

func (r *reader) entry(member document.Member) Entry {
	e := Entry{Name: member.Key, Node: member.Value, member: member}
	if strings.TrimSpace(e.Name) == "" {
		r.failf(e.member.Line, "a server needs a name")
	}
	if e.Node.Kind != document.Mapping {
		r.mismatch(e.Node, `a server: a mapping with "command" or "url"`)
	}
	if disabled := e.Node.Get("disabled"); !disabled.IsAbsent() {
		e.Disabled = r.flag(disabled)
	}
	if enabled := e.Node.Get("enabled"); !enabled.IsAbsent() && !r.flag(enabled) {
		e.Disabled = true
	}
	return e
}

// entriesOfProjects reports no mistake, since to other hosts the key may mean anything.
func entriesOfProjects(projects *document.Node) []Entry {
	var entries []Entry
	for _, project := range membersIfAny(projects) {
		for _, server := range membersIfAny(project.Value.Get("mcpServers")) {
			entries = append(entries, Entry{Name: server.Key, Node: server.Value, member: server})
		}
	}
	return entries
}

func membersIfAny(n *document.Node) []document.Member {
	if n.IsAbsent() {
		return nil
	}
	return n.Members
}

// Load is [Parse] and then [File.Resolve].
func Load(path string, opts Options) (*Config, error) {
	file, err := Parse(path)
	if err != nil {
		return nil, err
	}
	return file.Resolve(opts)
}
