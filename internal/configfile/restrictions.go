package configfile

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/document"
)

// This file reads what a host forbids, so that nobody gains a tool or a server by using us. The
// lists of all hosts apply to every file, since a file does not say whose it is.

// restrictions are the lists that stand outside the servers' own entries.
type restrictions struct {
	// A server must be on every allowing list, and on no denying one.
	allowedServers, deniedServers []*document.Node
	// A tool must be on in each of these.
	toolSwitches []switches
	// ofProject has the entries in the project's files, which are laid over the user's own.
	ofProject []*document.Node
}

// readRestrictions reads the file's lists, and those in the files that its host reads with it in a project.
func (r *resolver) readRestrictions(project string) {
	r.addRestrictions(&r.reader, r.file.Root)
	for _, path := range existing(r.file.Host.companions, project) {
		doc, err := document.Read(path)
		if err != nil {
			r.fail(err) // what it forbids cannot be told
			continue
		}
		if filepath.Base(path) == geminiEnablement {
			doc.Root = asListOfDisabled(doc.Root)
		}
		if isInProject := projectOf(filepath.Dir(path)) == project; isInProject {
			r.ofProject = append(r.ofProject, doc.Root.Get(cmp.Or(r.file.Host.listKey, "mcpServers")))
		}
		companion := &reader{path: path}
		r.addRestrictions(companion, doc.Root)
		r.mistakes = append(r.mistakes, companion.mistakes...)
	}
	// Claude Code keeps the switches for each folder that it has been run in.
	for _, project := range r.file.Root.Get("projects").AllMembers() {
		if isSameFolder(project.Key, ".") {
			r.addRestrictions(&r.reader, project.Value)
		}
	}
}

const geminiEnablement = "mcp-server-enablement.json"

// asListOfDisabled turns Gemini CLI's {"NAME": {"enabled": false}} into the form of other hosts.
func asListOfDisabled(servers *document.Node) *document.Node {
	names := &document.Node{Kind: document.List}
	for _, server := range servers.Members {
		if isOff(server.Value.Get("enabled")) {
			names.Items = append(names.Items, &document.Node{Kind: document.String, Text: server.Key})
		}
	}
	return mappingOf("disabledMcpServers", names)
}

func (r *resolver) addRestrictions(from *reader, root *document.Node) {
	r.allowedServers = append(r.allowedServers, listsAmong(root.Get("mcp", "allowed"), root.Get("allowMCPServers"), root.Get("allowedMcpServers"))...)
	r.deniedServers = append(r.deniedServers, listsAmong(root.Get("mcp", "excluded"), root.Get("excludeMCPServers"),
		root.Get("deniedMcpServers"), root.Get("disabledMcpServers"), root.Get("disabledMcpjsonServers"))...)
	for _, list := range listsAmong(root.Get("permissions", "deny"), root.Get("tools", "exclude"), root.Get("excludeTools")) {
		for _, pattern := range from.words(list) {
			r.toolSwitches = append(r.toolSwitches, switches{{pattern, true}})
		}
	}
	if read := r.file.Host.switches; read != nil {
		r.toolSwitches = append(r.toolSwitches, read(root)...)
	}
}

func listsAmong(nodes ...*document.Node) []*document.Node {
	return slices.DeleteFunc(nodes, (*document.Node).IsAbsent)
}

// keysOf returns the keys of an entry, and then those that the project adds to it.
func (r *resolver) keysOf(e Entry) []document.Member {
	keys := slices.Clone(e.Node.Members)
	for _, servers := range r.ofProject {
		keys = append(keys, servers.Get(e.Name).AllMembers()...)
	}
	return keys
}

// forbids reports whether the lists or the project rule a server out.
func (r *resolver) forbids(e Entry) bool {
	turnsOff := func(m document.Member) bool { return m.Key == "enabled" && isOff(m.Value) }
	if slices.ContainsFunc(r.keysOf(e), turnsOff) {
		return true
	}
	names := func(list *document.Node) bool {
		return slices.ContainsFunc(oneOrMore(list), func(item *document.Node) bool { return r.isAbout(item, e) })
	}
	omits := func(list *document.Node) bool { return !names(list) }
	return slices.ContainsFunc(r.deniedServers, names) || slices.ContainsFunc(r.allowedServers, omits)
}

// isAbout reports whether an item of a list of servers means this one. Claude Code's items
// are mappings, which give a name, a whole command or a pattern for the URL.
func (r *resolver) isAbout(item *document.Node, e Entry) bool {
	filledIn := func(n *document.Node) string {
		text, _ := r.newVariables().expand(n.Text) // a mistake is reported if the server is used
		return text
	}
	name, command, address := item.Get("serverName"), item.Get("serverCommand"), item.Get("serverUrl")
	switch {
	case name != nil:
		return matches(name.Text, e.Name)
	case command != nil && e.CommandKey != "":
		return slices.EqualFunc(command.Items, e.CommandLine(), func(a, b *document.Node) bool { return filledIn(a) == filledIn(b) })
	case address != nil && e.URLKey != "":
		return matches(filledIn(address), filledIn(e.URL()))
	default:
		// Gemini CLI stores a server's name in small letters.
		return matches(strings.ToLower(item.Text), strings.ToLower(e.Name))
	}
}

// IsRuledByAddress reports whether the host's lists of servers might judge an entry otherwise if
// its command or URL were changed.
func (f *File) IsRuledByAddress(e Entry) (bool, error) {
	r, err := f.newResolver(Options{})
	if err != nil {
		return false, err
	}
	r.folder = cmp.Or(e.project, r.folder)
	r.readRestrictions(projectOf(r.folder))
	for _, project := range f.Root.Get("projects").AllMembers() {
		if project.Key == e.project {
			r.addRestrictions(&r.reader, project.Value)
		}
	}
	byCommand := func(item *document.Node) bool { return item.Get("serverCommand") != nil }
	byAddress := func(item *document.Node) bool {
		// Only the host knows how it fills in and compares a URL, so every pattern counts.
		return item.Get("serverUrl") != nil && e.URLKey != "" || byCommand(item) && r.isAbout(item, e)
	}
	// Once any command is listed as allowed, the proxy's would have to be.
	return hasItem(r.allowedServers, byCommand) || hasItem(r.allowedServers, byAddress) || hasItem(r.deniedServers, byAddress), r.err()
}

func hasItem(lists []*document.Node, wanted func(*document.Node) bool) bool {
	return slices.ContainsFunc(lists, func(list *document.Node) bool { return slices.ContainsFunc(oneOrMore(list), wanted) })
}

// BeyondUs returns a key with which the entry asks for something that only its host has, and what.
func (e Entry) BeyondUs() (key, needs string) {
	for _, each := range []struct{ key, needs, harmless string }{
		{"sandboxEnabled", "a sandbox", "false"},
		{"headersHelper", "credentials", ""},
		{"authProviderType", "credentials", "dynamic_discovery"},
		{"bearer_token", "credentials", ""},
		{"experimental_environment", "a machine", "local"},
		{"environment_id", "a machine", "local"},
	} {
		if value := firstOf(e.Reach, each.key); value != nil && (value.Text == "" || !strings.EqualFold(value.Text, each.harmless)) {
			return each.key, each.needs
		}
	}
	return "", ""
}

// asksForApproval returns the key, if any, with which Codex is told to ask before a call.
func (e Entry) asksForApproval() (key string) {
	asks := func(mode *document.Node) bool {
		return !slices.Contains([]string{"", "auto", "approve"}, mode.AsText())
	}
	for _, tool := range e.Node.Get("tools").AllMembers() {
		if asks(tool.Value.Get("approval_mode")) {
			return "approval_mode"
		}
	}
	if asks(e.Node.Get("default_tools_approval_mode")) {
		return "default_tools_approval_mode"
	}
	return ""
}

// unfitForHosts matches what hosts replace with an underscore when they name a tool.
var unfitForHosts = regexp.MustCompile(`[^\w-]`)

// toolFilter returns what says whether a server's tool may be used, or nil if all may.
func (r *resolver) toolFilter(e Entry) func(tool string) bool {
	var allowed [][]string
	var denied []string
	for _, member := range r.keysOf(e) {
		key, list := fold(member.Key), member.Value
		// Other hosts than Copilot CLI keep their descriptions of tools under "tools".
		isCopilots := key == "tools" && list.Kind == document.List && !slices.ContainsFunc(list.Items, isMapping)
		switch {
		case list.IsAbsent():
		case key == "includetools", key == "enabledtools", isCopilots:
			allowed = append(allowed, withoutParameters(r.words(list)))
		case key == "excludetools", key == "disabledtools":
			denied = append(denied, withoutParameters(r.words(list))...)
		}
	}
	ofProgram, ofFile := r.opts.Defaults.AllowTool, r.toolSwitches
	if len(allowed)+len(denied)+len(ofFile) == 0 {
		return ofProgram
	}

	server := unfitForHosts.ReplaceAllString(e.Name, "_")
	return func(tool string) bool {
		fitted := unfitForHosts.ReplaceAllString(tool, "_")
		names := []string{"mcp__" + server, "mcp__" + server + "__" + fitted, "mcp_" + server + "_" + fitted, server + "__" + fitted, tool}
		if r.file.Host.switches != nil {
			// These hosts have tools of their own under bare names.
			names = []string{server + "_" + fitted, "mcp:" + e.Name + ":" + tool}
		}
		turnsOff := func(s switches) bool { return s.forbid(names) }
		omits := func(patterns []string) bool { return !matchesAny(patterns, tool) }
		isForbidden := matchesAny(denied, tool) || slices.ContainsFunc(ofFile, turnsOff) || slices.ContainsFunc(allowed, omits)
		return !isForbidden && (ofProgram == nil || ofProgram(tool))
	}
}

// withoutParameters drops what follows a name in Gemini CLI's form "NAME(…)".
func withoutParameters(patterns []string) []string {
	for i, pattern := range patterns {
		patterns[i], _, _ = strings.Cut(pattern, "(")
	}
	return patterns
}

func isMapping(n *document.Node) bool { return n.Kind == document.Mapping }

func matchesAny(patterns []string, names ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return matches(pattern, name) })
	})
}

// matches reports whether a name fits a pattern, in which a star stands for any text.
func matches(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == name
	}
	rest, ok := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
