package configfile

import (
	"errors"
	"io/fs"
	"os"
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
	// deniedTools are patterns for the names that hosts give to tools, such as mcp__SERVER__TOOL.
	deniedTools []string
}

// readRestrictions reads the file's lists, and those in the files that its host reads with it.
func (r *resolver) readRestrictions() {
	r.addRestrictions(&r.reader, r.file.Root)
	for _, path := range companionsOf(r.folder, filepath.Base(r.file.Path)) {
		root, _, err := document.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			r.fail(err) // what it forbids cannot be told
			continue
		}
		if filepath.Base(path) == geminiSwitches {
			root = asListOfDisabled(root)
		}
		companion := &reader{path: path}
		r.addRestrictions(companion, root)
		r.mistakes = append(r.mistakes, companion.mistakes...)
	}
	// Claude Code keeps the switches for each folder that it has been run in.
	for _, project := range membersIfAny(r.file.Root.Get("projects")) {
		if isSameFolder(project.Key, ".") {
			r.addRestrictions(&r.reader, project.Value)
		}
	}
}

const geminiSwitches = "mcp-server-enablement.json"

// companionsOf returns the other files in which a host restricts the servers of this one.
func companionsOf(folder, name string) []string {
	home, _ := os.UserHomeDir() // without one, the working folder stands in for it
	switch {
	case name == ".mcp.json", name == ".claude.json":
		return []string{
			filepath.Join(folder, ".claude", "settings.json"), filepath.Join(folder, ".claude", "settings.local.json"),
			filepath.Join(home, ".claude", "settings.json"),
		}
	case isGeminis(folder):
		return []string{filepath.Join(home, ".gemini", "settings.json"), filepath.Join(home, ".gemini", geminiSwitches)}
	default:
		return nil
	}
}

// asListOfDisabled turns Gemini CLI's {"NAME": {"enabled": false}} into the form of other hosts.
func asListOfDisabled(switches *document.Node) *document.Node {
	names := &document.Node{Kind: document.List}
	for _, server := range switches.Members {
		if enabled := server.Value.Get("enabled"); enabled != nil && enabled.Text == "false" {
			names.Items = append(names.Items, &document.Node{Kind: document.String, Text: server.Key})
		}
	}
	return mappingOf("disabledMcpServers", names)
}

func (l *restrictions) addRestrictions(r *reader, root *document.Node) {
	mcp := root.Get("mcp")
	l.allowedServers = append(l.allowedServers, listsAmong(mcp.Get("allowed"), root.Get("allowMCPServers"), root.Get("allowedMcpServers"))...)
	l.deniedServers = append(l.deniedServers, listsAmong(mcp.Get("excluded"), root.Get("excludeMCPServers"),
		root.Get("deniedMcpServers"), root.Get("disabledMcpServers"), root.Get("disabledMcpjsonServers"))...)
	for _, list := range listsAmong(root.Get("permissions").Get("deny"), root.Get("tools").Get("exclude"), root.Get("excludeTools")) {
		l.deniedTools = append(l.deniedTools, r.patterns(list)...)
	}
}

func listsAmong(nodes ...*document.Node) []*document.Node {
	return slices.DeleteFunc(nodes, (*document.Node).IsAbsent)
}

// patterns reads a list of tools' names.
func (r *reader) patterns(list *document.Node) []string {
	var patterns []string
	for _, item := range oneOrMore(list) {
		patterns = append(patterns, r.word(item, "the name of a tool"))
	}
	return patterns
}

// forbids reports whether the lists rule a server out.
func (r *resolver) forbids(e Entry) bool {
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
		text, _ := r.newVariables(r.opts.LookupEnv).expand(n.Text) // a mistake is reported if the server is used
		return text
	}
	name, command, address := item.Get("serverName"), item.Get("serverCommand"), item.Get("serverUrl")
	switch {
	case name != nil:
		return matches(name.Text, e.Name)
	case command != nil && e.Node.Get("command") != nil:
		own := append([]*document.Node{e.Node.Get("command")}, setting(e.Node, "args").Items...)
		return slices.EqualFunc(command.Items, own, func(a, b *document.Node) bool { return filledIn(a) == filledIn(b) })
	case address != nil && e.address() != nil:
		return matches(filledIn(address), filledIn(e.address()))
	default:
		// Gemini CLI stores a server's name in small letters.
		return matches(strings.ToLower(item.Text), strings.ToLower(e.Name))
	}
}

// unfitForHosts matches what hosts replace with an underscore when they name a tool.
var unfitForHosts = regexp.MustCompile(`[^\w-]`)

// toolFilter returns what says whether a server's tool may be used, or nil if all may.
func (r *resolver) toolFilter(e Entry) func(tool string) bool {
	var allowed [][]string
	var denied []string
	for _, member := range e.Node.Members {
		key, list := fold(member.Key), member.Value
		// Other hosts than Copilot CLI keep their descriptions of tools under "tools".
		isCopilots := key == "tools" && list.Kind == document.List && !slices.ContainsFunc(list.Items, isMapping)
		switch {
		case list.IsAbsent():
		case key == "includetools", key == "enabledtools", isCopilots:
			allowed = append(allowed, withoutParameters(r.patterns(list)))
		case key == "excludetools", key == "disabledtools":
			denied = append(denied, withoutParameters(r.patterns(list))...)
		}
	}
	ofProgram, ofFile := r.opts.Defaults.AllowTool, r.deniedTools
	if len(allowed)+len(denied)+len(ofFile) == 0 {
		return ofProgram
	}

	server := unfitForHosts.ReplaceAllString(e.Name, "_")
	return func(tool string) bool {
		fitted := unfitForHosts.ReplaceAllString(tool, "_")
		inHosts := []string{"mcp__" + server, "mcp__" + server + "__" + fitted, "mcp_" + server + "_" + fitted, server + "__" + fitted, tool}
		omits := func(patterns []string) bool { return !matchesAny(patterns, tool) }
		isForbidden := matchesAny(denied, tool) || matchesAny(ofFile, inHosts...) || slices.ContainsFunc(allowed, omits)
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
