// Package configfile reads the file in which an MCP host lists its servers, with this module's
// settings under the key "mcpretry". The format is described in docs/config.md, and what differs
// from host to host is the table in [Hosts].
//
// [Parse] finds the servers as they are written. [File.Resolve] fills in the variables and
// checks the settings. No error from either quotes a value that may be a secret.
package configfile

import (
	"errors"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/document"
)

const maxServers = 256

// ErrNoServers is the mistake in a file that lists none.
var ErrNoServers = errors.New(`the file lists no server; want them under "mcpServers", "servers", "mcp_servers", "context_servers" or "mcp"`)

// A File is a config file as it is written, with no variable expanded.
type File struct {
	*document.Document
	Host Host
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
	// Node is the server's mapping. Reach is the one that says how to reach the server, which is
	// Node itself except in older forms of Zed's and Cline's.
	Node, Reach *document.Node
	// CommandKey and URLKey are the keys in Reach that hold those, or are empty.
	CommandKey, URLKey string

	member  document.Member
	project string // its folder, for one of [File.OfProjects]
}

// URLKeys returns the keys under which hosts keep a server's URL.
func URLKeys() []string { return []string{"url", "serverUrl", "httpUrl"} }

// TypeKeys returns the keys under which hosts keep a server's transport.
func TypeKeys() []string { return []string{"type", "transportType", "transport"} }

// Parse reads a file and finds its servers. It looks at no variable and no other file.
func Parse(path string) (*File, error) {
	doc, err := document.Read(path)
	if err != nil {
		return nil, err
	}
	return From(doc)
}

// From is [Parse] for a file that has been read.
func From(doc *document.Document) (*File, error) {
	f := &File{Document: doc, Host: hostOf(doc)}
	r := &reader{path: doc.Path}
	lists := usualLists(f.Root)
	if f.Host.listKey != "" {
		lists = []*document.Node{f.Root.Get(f.Host.listKey)}
	}
	all := &document.Node{Kind: document.Mapping}
	for _, list := range lists {
		all.Members = append(all.Members, r.members(list, "a mapping from names to servers")...)
	}
	if len(all.Members) > maxServers {
		r.failf(all.Members[maxServers].Line, "a file may have at most %d servers", maxServers)
		return nil, r.err()
	}
	r.members(f.Root, `a mapping with the key "mcpServers"`)
	for _, member := range r.members(all, "") {
		e := r.entry(member)
		isStub := f.Host.allowsStubs && e.CommandKey+e.URLKey == ""
		e.Disabled = e.Disabled || isStub
		f.Entries = append(f.Entries, e)
	}
	// No mistake is reported in these, since to other hosts the key may mean anything.
	for _, project := range f.Root.Get("projects").AllMembers() {
		for _, member := range project.Value.Get("mcpServers").AllMembers() {
			e := new(reader).entry(member)
			e.project = project.Key
			f.OfProjects = append(f.OfProjects, e)
		}
	}
	if len(f.Entries)+len(f.OfProjects) == 0 && r.err() == nil {
		r.failf(f.Root.Line, "%w", ErrNoServers)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return f, nil
}

func (r *reader) entry(member document.Member) Entry {
	e := Entry{Name: member.Key, Node: member.Value, Reach: member.Value, member: member}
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

	commandKey := "command"
	if nested := e.Node.Get("command"); nested.Is(document.Mapping) {
		e.Reach, commandKey = nested, "path"
	} else if nested := e.Node.Get("transport"); nested.Is(document.Mapping) && firstKey(e.Node, append(URLKeys(), commandKey)...) == "" {
		e.Reach = nested
	}
	e.CommandKey, e.URLKey = firstKey(e.Reach, commandKey), firstKey(e.Reach, URLKeys()...)
	return e
}

// firstKey returns the first of the keys that has a value, or "". Editors leave unused ones empty.
func firstKey(n *document.Node, keys ...string) string {
	for _, key := range keys {
		value := n.Get(key)
		if isEmpty := value.Is(document.String) && value.Text == ""; !value.IsAbsent() && !isEmpty {
			return key
		}
	}
	return ""
}

// firstOf returns the value of [firstKey], or nil.
func firstOf(n *document.Node, keys ...string) *document.Node {
	if key := firstKey(n, keys...); key != "" {
		return n.Get(key)
	}
	return nil
}

// CommandLine returns the server's program and then its arguments, or nothing if it has no program.
func (e Entry) CommandLine() []*document.Node {
	command := firstOf(e.Reach, e.CommandKey)
	if command == nil {
		return nil
	}
	return slices.Concat(oneOrMore(command), e.Reach.Get("args").AllItems())
}

// URL returns the server's URL, or nil.
func (e Entry) URL() *document.Node { return firstOf(e.Reach, e.URLKey) }

// Load is [Parse] and then [File.Resolve].
func Load(path string, opts Options) (*Config, error) {
	file, err := Parse(path)
	if err != nil {
		return nil, err
	}
	return file.Resolve(opts)
}
