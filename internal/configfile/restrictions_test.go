package configfile_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/configfile"
)

func setHome(t *testing.T, folder string) {
	t.Setenv("HOME", folder)
	t.Setenv("USERPROFILE", folder)
}

// usable lists each server, with the first letter of each of its tools that may be used.
func usable(config *configfile.Config) string {
	var servers []string
	for _, s := range config.Servers {
		line := s.Name + ":"
		for _, tool := range []string{"ask", "drop.table", "wipe"} {
			if s.Options.AllowTool == nil || s.Options.AllowTool(tool) {
				line += tool[:1]
			}
		}
		servers = append(servers, line)
	}
	return strings.Join(servers, " ")
}

func TestListsInAServerForbidTools(t *testing.T) {
	for lists, want := range map[string]string{
		`excludeTools: [wipe]`:                             "a:ad",
		`disabledTools: wipe`:                              "a:ad",
		`disabled_tools: ["d*t*e", "w*p"]`:                 "a:aw",
		`includeTools: [ask, "wipe(all)"]`:                 "a:aw",
		`enabled_tools: [ask, wipe], excludeTools: [wipe]`: "a:a",
		`includeTools: []`:                                 "a:",
		`includeTools: null, excludeTools: []`:             "a:adw",
		`tools: [ask]`:                                     "a:a",
		`tools: ["*"]`:                                     "a:adw",
		`tools: [{name: ask}]`:                             "a:adw",
	} {
		if got := usable(load(t, save(t, "mcp.yaml", "servers: {a: {command: x, "+lists+"}}"))); got != want {
			t.Errorf("%s gives %q, want %q", lists, got, want)
		}
	}
	if _, err := configfile.Load(save(t, "mcp.yaml", "servers: {a: {command: x, excludeTools: {wipe: true}}}"), configfile.Options{}); err == nil {
		t.Error("a list that cannot be read was ignored")
	}
}

func TestTheProgramsFilterAndTheFilesBothApply(t *testing.T) {
	path := save(t, "mcp.yaml", "servers: {a: {command: x, excludeTools: [wipe]}, b: {command: x}}")
	config, err := configfile.Load(path, configfile.Options{Defaults: client.Options{AllowTool: func(tool string) bool { return tool != "ask" }}})
	if err != nil || usable(config) != "a:d b:dw" {
		t.Errorf("got %v, %v", config, err)
	}
}

const twoServers = `"mcpServers": {"A": {"command": "x", "args": ["y"]}, "my b": {"url": "${T_UNSET:-https://b.example}/mcp"}}`

func TestListsElsewhereForbidServersAndTools(t *testing.T) {
	working := t.TempDir()
	t.Chdir(working)
	for lists, want := range map[string]string{
		`"mcp": {"excluded": ["A"]}`:                                                 "my b:adw",
		`"mcp": {"allowed": ["A", "my b"], "excluded": ["my b"]}`:                    "A:adw",
		`"allowMCPServers": ["A"]`:                                                   "A:adw",
		`"deniedMcpServers": [{"serverCommand": ["x", "y"]}]`:                        "my b:adw",
		`"deniedMcpServers": [{"serverCommand": ["x"]}, {"serverName": "my b"}]`:     "A:adw",
		`"allowedMcpServers": [{"serverUrl": "https://*.example/*"}]`:                "my b:adw",
		`"permissions": {"deny": ["Bash(rm:*)", "mcp__my_b__drop_table", "mcp__A"]}`: "A: my b:aw",
		`"tools": {"exclude": ["wipe", "A__ask", "mcp_my_b_d*"]}`:                    "A:d my b:a",

		fmt.Sprintf(`"projects": {%q: {"disabledMcpServers": ["A"]}, "/other": {"disabledMcpServers": ["my b"]}}`, working): "my b:adw",
	} {
		if got := usable(load(t, save(t, "settings.json", "{"+twoServers+","+lists+"}"))); got != want {
			t.Errorf("%s gives %q, want %q", lists, got, want)
		}
	}
}

func TestListsInAHostsOtherFilesApply(t *testing.T) {
	setHome(t, filepath.Dir(save(t, "unused", "",
		".claude/settings.json", `{"permissions": {"deny": ["mcp__A__wipe"]}}`,
		".gemini/mcp-server-enablement.json", `{"a": {"enabled": false}, "my b": {"enabled": true}}`)))
	claude := save(t, ".mcp.json", "{"+twoServers+"}", ".claude/settings.local.json", `{"disabledMcpjsonServers": ["my b"]}`)
	gemini := save(t, ".gemini/settings.json", "{"+twoServers+"}")
	if got := usable(load(t, claude)) + ", " + usable(load(t, gemini)); got != "A:ad, my b:adw" {
		t.Error(got)
	}
	broken := save(t, ".mcp.json", "{"+twoServers+"}", ".claude/settings.json", `{"permissions": `)
	if _, err := configfile.Load(broken, configfile.Options{}); !strings.Contains(fmt.Sprint(err), "settings.json:") {
		t.Errorf("with settings that cannot be read: %v", err)
	}
}

func TestProjectRestrictsTheUsersOwnFile(t *testing.T) {
	const codex = "mcp_servers.A = {command = 'x'}\nmcp_servers.B = {command = 'x'}"
	for _, c := range []struct{ users, text, projects, restriction, want string }{
		{".claude.json", "{" + twoServers + "}", ".claude/settings.json", `{"permissions": {"deny": ["mcp__A__wipe"]}}`, "A:ad my b:adw"},
		{".gemini/settings.json", "{" + twoServers + "}", ".gemini/settings.json", `{"mcp": {"excluded": ["A"]}}`, "my b:adw"},
		{".codex/config.toml", codex, ".codex/config.toml", "mcp_servers.A.disabled_tools = ['wipe']\nmcp_servers.B.enabled = false", "A:ad"},
	} {
		home, project := t.TempDir(), t.TempDir()
		for path, text := range map[string]string{filepath.Join(home, c.users): c.text, filepath.Join(project, c.projects): c.restriction} {
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		setHome(t, home)
		t.Chdir(project)
		if got := usable(load(t, filepath.Join(home, c.users))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.users, got, c.want)
		}
	}
}

func TestForbiddenServerIsNoFallbackAndCannotBeNamed(t *testing.T) {
	path := save(t, "mcp.yaml", "mcp: {excluded: [b]}\nservers: {a: {command: x, mcpretry: {fallback: b}}, b: {command: x}}")
	if config := load(t, path); usable(config) != "a:adw" || config.Servers[0].Fallback != nil {
		t.Errorf("got %v", config.Servers)
	}
	if _, err := configfile.Load(path, configfile.Options{Only: []string{"b"}}); !strings.Contains(fmt.Sprint(err), "ruled out") {
		t.Errorf("got %v", err)
	}
}

func TestServerThatNeedsASandboxIsNotStarted(t *testing.T) {
	config := load(t, save(t, "mcp.yaml", "servers: {a: {command: go, sandboxEnabled: true}, b: {command: go, sandboxEnabled: false}}"))
	if err := config.Servers[0].Cmd(t.Context()).Start(); !strings.Contains(fmt.Sprint(err), "sandbox") {
		t.Errorf("got %v", err)
	}
	if err := config.Servers[1].Cmd(t.Context()).Err; err != nil {
		t.Errorf("the other server: %v", err)
	}
}

func TestUsersOwnFileNeverMakesHomeAWorkspace(t *testing.T) {
	for _, name := range []string{".cursor/mcp.json", ".gemini/settings.json", ".claude.json", ".config/Code/User/mcp.json"} {
		for _, argument := range []string{"${workspaceFolder}", "."} {
			path := save(t, name, fmt.Sprintf(`{"servers": {"files": {"command": "x", "args": [%q]}, "other": {"command": "x"}}}`, argument))
			home, project := strings.TrimSuffix(path, filepath.FromSlash(name)), t.TempDir()
			setHome(t, home)

			t.Chdir(project)
			if s := load(t, path).Servers[0]; s.Dir != project || !slices.Contains([]string{project, "."}, s.Args[0]) {
				t.Errorf("%s gives %s in %s", name, s.Args, s.Dir)
			}
			t.Chdir(home)
			if _, err := configfile.Load(path, configfile.Options{}); !strings.Contains(fmt.Sprint(err), "whole home folder") {
				t.Errorf("%s with %s, from the home folder: %v", name, argument, err)
			}
			if _, err := configfile.Load(path, configfile.Options{Only: []string{"other"}}); err != nil {
				t.Errorf("a server that needs no workspace: %v", err)
			}
		}
	}
}

func TestGeminisBareVariables(t *testing.T) {
	setHome(t, t.TempDir())
	t.Setenv("T_TOKEN", secret)
	config := load(t, save(t, ".gemini/settings.json", `{"mcpServers": {
		"a": {"command": "x", "env": {"A": "$T_TOKEN", "B": "Bearer $T_TOKEN, pa$T_UNSET"}}, "b": {"command": "x"}}}`))
	if env := config.Servers[0].Env; *env["A"] != secret || *env["B"] != "Bearer "+secret+", pa$T_UNSET" {
		t.Errorf("got %q and %q", *env["A"], *env["B"])
	}
	if slices.Contains(config.Servers[1].Cmd(t.Context()).Env, "T_TOKEN="+os.Getenv("T_TOKEN")) {
		t.Error("the other server inherits the token")
	}
	unset := save(t, ".gemini/settings.json", `{"mcpServers": {"a": {"command": "x", "env": {"A": "$T_UNSET"}}}}`)
	if _, err := configfile.Load(unset, configfile.Options{}); !strings.Contains(fmt.Sprint(err), "T_UNSET is not set") {
		t.Errorf("got %v", err)
	}
}
