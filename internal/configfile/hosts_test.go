package configfile_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/internal/configfile"
)

func TestDialects(t *testing.T) {
	setHome(t, t.TempDir())
	t.Setenv("TOKEN", "t")
	for _, c := range []struct {
		files []string
		want  string
	}{
		{[]string{".codex/config.toml", `model = "small"
			[[hooks.start]]
			when = 2026-01-02
			[mcp_servers."a b"]
			command = 'sh'
			args = ["-c", """echo ${TOKEN}""",
				1_000] # Codex fills in nothing.
			env_vars = ["TOKEN", {name = "UNSET"}]
			[mcp_servers.web]
			url = "https://h/mcp"
			bearer_token_env_var = "TOKEN"
			http_headers.X-Team = "blue"
			env_http_headers = {X-Key = "TOKEN", X-None = "UNSET"}
			[mcp_servers."a b".env]
			K = "v"
			[mcp_servers.parked]
			command = "x"
			enabled = false`},
			"a_b stdio sh [-c echo ${TOKEN} 1000] map[K:v TOKEN:t] in ROOT\nweb http https://h/mcp map[Authorization:[Bearer t] X-Key:[t] X-Team:[blue]]"},
		{[]string{".zed/settings.json", `{"context_servers": {"extension": {"settings": {}},
			"new": {"command": "x", "args": ["${TOKEN}"]}, "old": {"command": {"path": "y", "args": ["z"], "env": {"K": "v"}}, "settings": {}}}}`},
			"new stdio x [${TOKEN}] map[] in ROOT\nold stdio y [z] map[K:v] in ROOT"},
		{[]string{"opencode.jsonc", `{"mcp": {"from-elsewhere": {"enabled": true},
			"a": {"type": "local", "command": ["x", "{env:TOKEN}", "${TOKEN}"], "environment": {"K": "{file:my keys/k}"}},
			"b": {"type": "remote", "url": "https://h/mcp", "oauth": false, "headers": {"A": "Bearer {env:TOKEN}"}}}}`, "my keys/k", "in-file\n"},
			"a stdio x [t ${TOKEN}] map[K:in-file] in ROOT\nb http https://h/mcp map[A:[Bearer t]]"},
		{[]string{"cline_mcp_settings.json", `{"mcpServers": {"a": {"transport": {"type": "streamableHttp", "url": "https://h/sse"}}}}`},
			"a http https://h/sse map[]"},
		// Beside the usual list, another host's keys mean nothing.
		{[]string{"mcp.json", `{"mcpServers": {"a": {"command": "x", "environment": "live"}}, "mcp": {"b": {}}, "context_servers": 1}`},
			"a stdio x [] map[] in ROOT"},
	} {
		for _, form := range []func(string) string{strings.Clone, asWindowsSavesIt} {
			path := save(t, slices.Concat([]string{c.files[0], form(c.files[1])}, c.files[2:])...)
			root := strings.TrimSuffix(filepath.ToSlash(path), "/"+c.files[0])
			if got := strings.ReplaceAll(describe(load(t, path)), root, "ROOT"); got != c.want {
				t.Errorf("%s: got\n%s\nwant\n%s", c.files[0], got, c.want)
			}
		}
	}
}

func TestMistakesInTOML(t *testing.T) {
	for text, want := range map[string]string{
		`command = SECRET`:               ":2: invalid TOML",
		`command = "C:\SECRET"`:          "write each backslash",
		`command = "SECRET`:              ":2: invalid TOML",
		`command = 1e999SECRET`:          ":2: invalid TOML",
		"command = 'x'\ncommand = 'y'":   ":3: invalid TOML: key command is already defined",
		"command = 'x'\rargs = []":       "carriage return",
		"command = 'x'\nargs = 'SECRET'": ":3: the value is not valid here; want a list",
		"command = []":                   ":2: got a list; want a program",
		strings.Repeat("a.", 1e6):        "over the limit",
	} {
		_, err := configfile.Load(save(t, "config.toml", "[mcp_servers.a]\n"+strings.ReplaceAll(text, "SECRET", secret)), configfile.Options{})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, secret) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestSwitchesOfZedAndOpencode(t *testing.T) {
	setHome(t, t.TempDir())
	const opencode, zed = `"mcp": {"s": {"command": ["x"]}}, `, `"context_servers": {"s": {"command": "x"}}, "agent": `
	for text, want := range map[string]string{
		opencode + `"tools": {"s_w*": false, "ask": false}`:                 "s:ad",
		opencode + `"permission": {"*": "deny", "s_drop_table": "allow"}`:   "s:d",
		opencode + `"permission": "deny"`:                                   "s:",
		opencode + `"permission": {"s_ask": {"*": "deny"}, "bash": "deny"}`: "s:dw",

		zed + `{"profiles": {"write": {"context_servers": {"s": {"tools": {"wipe": false}}}}}}`:                                                        "s:ad",
		zed + `{"default_profile": "p", "profiles": {"p": {"enable_all_context_servers": false, "context_servers": {"s": {"tools": {"ask": true}}}}}}`: "s:a",
		zed + `{"tool_permissions": {"tools": {"mcp:s:drop.table": {"default": "deny"}}}}`:                                                             "s:aw",
	} {
		if got := usable(load(t, save(t, "settings.json", "{"+text+"}"))); got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestKeyThatCannotBeHonouredStopsOnlyItsServer(t *testing.T) {
	for key, value := range map[string]string{
		"headersHelper":               `"get-token"`,
		"authProviderType":            `"google_credentials"`,
		"bearer_token_env_var":        `"T_UNSET"`,
		"experimental_environment":    `"remote"`,
		"default_tools_approval_mode": `"prompt"`,
		"tools.wipe.approval_mode":    `"prompt"`,
	} {
		config := load(t, save(t, "config.toml", fmt.Sprintf("[mcp_servers]\na = {url = 'http://h', %s = %s}\nb.command = 'go'", key, value)))
		refused, named := config.Servers[0], key[strings.LastIndex(key, ".")+1:]
		if err := refused.Cmd(t.Context()).Start(); refused.Type != configfile.Stdio || !strings.Contains(fmt.Sprint(err), named) {
			t.Errorf("%s: got %v", key, err)
		}
		if err := config.Servers[1].Cmd(t.Context()).Err; err != nil {
			t.Errorf("%s: the other server: %v", key, err)
		}
	}
}

func TestChildInheritsWhatItsHostWouldGiveIt(t *testing.T) {
	setHome(t, t.TempDir())
	t.Setenv("T_TOKEN", "x")
	t.Setenv("T_REGION", "x")
	for path, want := range map[string]string{
		save(t, "config.toml", "mcp_servers.a.command = 'x'"):                                         "[]",
		save(t, "config.toml", "mcp_servers.a = {command = 'x', env_vars = ['T_TOKEN']}"):             "[T_TOKEN=x]",
		save(t, "config.toml", "mcp_servers.a.command = 'x'\nmcpretry.inherit_env = '${T_NO:-true}'"): "[T_REGION=x T_TOKEN=x]",
		save(t, ".gemini/settings.json", `{"mcpServers": {"a": {"command": "x"}}}`):                   "[T_REGION=x]",
	} {
		env := slices.DeleteFunc(load(t, path).Servers[0].Cmd(t.Context()).Env, func(pair string) bool { return !strings.HasPrefix(pair, "T_") })
		if slices.Sort(env); fmt.Sprint(env) != want {
			t.Errorf("%s: got %v, want %s", path, env, want)
		}
	}
}

func TestOAuthKeys(t *testing.T) {
	t.Setenv("T_SECRET", secret)
	for keys, want := range map[string]configfile.OAuth{
		`oauth: false`:            {Off: true},
		`oauth: {enabled: false}`: {Off: true},
		`auth: {CLIENT_ID: c, CLIENT_SECRET: "${env:T_SECRET}", scopes: [a, b]}`: {ClientID: "c", ClientSecret: secret, Scopes: []string{"a", "b"}},
		`oauth: {clientId: c, callbackPort: 8080, scope: a b}`:                   {ClientID: "c", RedirectURL: "http://localhost:8080/callback", Scopes: []string{"a", "b"}},
		`scopes: [a], oauth_resource: "http://h"`:                                {Scopes: []string{"a"}},
	} {
		s := load(t, save(t, "mcp.yaml", "servers: {a: {url: 'http://h', "+keys+"}}")).Servers[0]
		if !reflect.DeepEqual(s.OAuth, want) || want.ClientSecret != "" && s.Secrets().Hide(secret) == secret {
			t.Errorf("%s: got %+v", keys, s.OAuth)
		}
	}
}

func TestHostTimeout(t *testing.T) {
	setHome(t, filepath.Dir(save(t, "unused", "",
		".config/zed/settings.json", `{"context_servers": {"slow": {"command": "x", "timeout": 500}, "a": {"command": "x"}}}`)))
	t.Chdir(t.TempDir())
	inFile := func(name, text string) *configfile.Server { return load(t, save(t, name, text)).Servers[0] }
	unclear := inFile("mcp.json", `{"mcpServers": {"a": {"command": "x", "timeout": 3000}}}`)
	for i, c := range []struct {
		server *configfile.Server
		client string
		want   time.Duration
	}{
		{inFile("config.toml", "mcp_servers.a = {command = 'x', tool_timeout_sec = 2.5}"), "", 2500 * time.Millisecond},
		{inFile(".gemini/settings.json", `{"mcpServers": {"a": {"command": "x", "timeout": 3000}}}`), "", 3 * time.Second},
		{inFile(".gemini/settings.json", `{"mcpServers": {"a": {"command": "x", "timeout": "NaN"}}}`), "gemini-cli-mcp-client", 10 * time.Minute},
		{inFile("z.json", `{"context_server_timeout": 90, "context_servers": {"a": {"command": "x"}}}`), "Zed", 90 * time.Second},
		{inFile("z.json", `{"context_servers": {"a": {"command": "x"}}}`), "Zed", time.Minute},
		{inFile(".mcp.json", `{"mcpServers": {"a": {"command": "x", "timeout": 3600}}}`), "Visual Studio Code", 0},
		{unclear, "", 0},
		{unclear, "claude-code", 3 * time.Second},
		{unclear, "Cline", 3000 * time.Second},
		{new(configfile.Server), "Zed", 500 * time.Second},
		{new(configfile.Server), "codex-mcp-client", 5 * time.Minute},
		{new(configfile.Server), "claude-code", 0},
	} {
		if got, _ := c.server.HostTimeout(c.client); got != c.want {
			t.Errorf("case %d: got %v, want %v", i, got, c.want)
		}
	}
}
