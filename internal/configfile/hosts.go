package configfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/internal/document"
)

// A Host is a program that keeps a list of servers, and its dialect. An empty field means that the
// host does as most do.
type Host struct {
	Name string
	// clientName starts the name that it gives in a handshake, once that is folded.
	clientName string
	// files are where it keeps its servers; see existing.
	files []string
	// listKey is the key of its servers, and pathMark matches the paths of its files. Either tells
	// its file from another host's.
	listKey  string
	pathMark *regexp.Regexp

	// EnvKey and HeadersKey stand for "env" and "headers", and StdioType for "stdio".
	EnvKey, HeadersKey, StdioType string
	// ListsCommand means that "command" must be a list, which holds the arguments too.
	ListsCommand bool
	// NamesVariables means that an entry may name the variables that hold its credentials, under
	// bearer_token_env_var, env_http_headers and env_vars.
	NamesVariables bool
	// references matches the variables in a value.
	references *regexp.Regexp
	// passesOn says whether a child inherits a variable that its entry does not name.
	passesOn func(name string) bool
	// allowsStubs means that an entry may lack both a command and a URL, which then come from an
	// extension or from another file.
	allowsStubs bool

	// companions are the other files that restrict its servers.
	companions []string
	// switches reads its lists of tools that are turned on or off.
	switches func(root *document.Node) []switches

	// timeout is how long it waits for a tool by default, or zero if that is unknown or endless.
	// Where versions differ it is the longest, so that no call is ended which the host would await.
	timeout time.Duration
	// timeoutUnit is that of the numbers which change the timeout: in an entry under timeoutKey,
	// or for all under the path timeoutOfAll.
	timeoutUnit  time.Duration
	timeoutKey   string
	timeoutOfAll []string
	// progressRenews means that a report of progress starts the timeout anew.
	progressRenews bool
}

// Hosts returns the hosts that are known.
func Hosts() []Host {
	return []Host{{
		Name: "Claude Desktop", clientName: "claudeai", timeout: 4 * time.Minute,
		files: []string{
			"CONFIG/Claude/claude_desktop_config.json",
			"~/AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json",
		},
	}, {
		Name: "Claude Code", clientName: "claudecode", timeoutUnit: time.Millisecond,
		files:      []string{"~/.claude.json", "./.mcp.json"},
		pathMark:   regexp.MustCompile(`/\.(claude|mcp)\.json$`),
		companions: append(claudePolicies(claudePolicyFolder()), "./.claude/settings.json", "./.claude/settings.local.json", "~/.claude/settings.json"),
	}, {
		Name: "Cursor", clientName: "cursor", files: []string{"~/.cursor/mcp.json", "./.cursor/mcp.json"},
	}, {
		Name: "VS Code", clientName: "visualstudiocode",
		files: []string{"CONFIG/Code/User/mcp.json", "./.vscode/mcp.json", "~/.copilot/mcp-config.json"},
	}, {
		Name: "Windsurf", files: []string{"~/.codeium/windsurf/mcp_config.json"},
	}, {
		Name: "Cline", clientName: "cline", timeout: time.Minute, timeoutUnit: time.Second,
		files: []string{
			"~/.cline/data/settings/cline_mcp_settings.json",
			"CONFIG/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
		},
		pathMark: regexp.MustCompile(`/cline_mcp_settings\.json$`),
	}, {
		Name: "Gemini CLI", clientName: "geminicli", timeout: 10 * time.Minute, timeoutUnit: time.Millisecond,
		files:      []string{"~/.gemini/settings.json", "./.gemini/settings.json"},
		pathMark:   regexp.MustCompile(`/\.gemini/[^/]+$`),
		companions: []string{"~/.gemini/settings.json", "~/.gemini/" + geminiEnablement, "./.gemini/settings.json"},
		references: dollarReference, passesOn: namesNoSecret,
	}, {
		Name: "Codex", clientName: "codex", timeout: 5 * time.Minute, timeoutUnit: time.Second, timeoutKey: "tool_timeout_sec",
		files:      []string{"~/.codex/config.toml", "./.codex/config.toml"},
		companions: []string{"./.codex/config.toml"},
		listKey:    "mcp_servers", HeadersKey: "http_headers", NamesVariables: true,
		references: noReference, passesOn: basicName.MatchString, allowsStubs: true,
	}, {
		Name: "Zed", clientName: "zed", timeout: time.Minute, timeoutUnit: time.Second, timeoutOfAll: []string{"context_server_timeout"},
		files:      []string{"~/.config/zed/settings.json", "CONFIG/zed/settings.json", "./.zed/settings.json"},
		companions: []string{"~/.config/zed/settings.json", "CONFIG/zed/settings.json", "./.zed/settings.json"},
		listKey:    "context_servers", references: noReference, allowsStubs: true, switches: zedSwitches,
	}, {
		Name: "opencode", clientName: "opencode", timeout: time.Minute, timeoutUnit: time.Millisecond,
		timeoutOfAll: []string{"experimental", "mcp_timeout"}, progressRenews: true,
		files:      []string{"~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc", "./opencode.json", "./opencode.jsonc"},
		companions: []string{"~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc", "./opencode.json", "./opencode.jsonc"},
		listKey:    "mcp", EnvKey: "environment", StdioType: "local", ListsCommand: true,
		references: braceReference, allowsStubs: true, switches: opencodeSwitches,
	}}
}

// hostOf returns the host whose dialect a file is in, with every key filled in. The usual lists
// outrank a host's own, which to the others may mean anything.
func hostOf(doc *document.Document) Host {
	path, _ := filepath.Abs(doc.Path) // without a working folder, only the keys tell
	hasUsualLists := slices.ContainsFunc(usualLists(doc.Root), func(list *document.Node) bool { return !list.IsAbsent() })
	var host Host
	for _, candidate := range Hosts() {
		hasMark := candidate.pathMark != nil && candidate.pathMark.MatchString(filepath.ToSlash(path))
		hasList := candidate.listKey != "" && !hasUsualLists && listsServers(doc.Root.Get(candidate.listKey))
		if hasMark || hasList {
			host = candidate
		}
	}
	host.EnvKey, host.HeadersKey = cmp.Or(host.EnvKey, "env"), cmp.Or(host.HeadersKey, "headers")
	host.StdioType, host.references = cmp.Or(host.StdioType, "stdio"), cmp.Or(host.references, usualReference)
	return host
}

// usualLists returns where most hosts list their servers. VS Code's settings.json has the last.
func usualLists(root *document.Node) []*document.Node {
	return []*document.Node{root.Get("mcpServers"), root.Get("servers"), root.Get("mcp", "servers")}
}

func listsServers(n *document.Node) bool {
	return slices.ContainsFunc(n.AllMembers(), func(member document.Member) bool { return member.Value.Is(document.Mapping) })
}

// Files returns those of the host's files that exist, for the user and for the working folder.
func (h Host) Files() []string {
	project, _ := os.Getwd() // without one, the paths stay relative
	return existing(h.files, project)
}

// existing returns the paths of the files that exist. In files, "~" stands for the home folder,
// "CONFIG" for the system's folder of settings, and "." for the project's.
func existing(files []string, project string) []string {
	home, _ := os.UserHomeDir() // if either is unknown, the working folder stands in for it
	settings, _ := os.UserConfigDir()
	var paths []string
	for _, file := range files {
		root, rest, _ := strings.Cut(file, "/")
		path := filepath.Join(map[string]string{"~": home, "CONFIG": settings, ".": project}[root], rest)
		if filepath.IsAbs(file) {
			path = file
		}
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
