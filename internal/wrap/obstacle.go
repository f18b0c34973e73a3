package wrap

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/document"
)

// obstacle says why a server would not work as before if it were wrapped, or returns "".
func (c change) obstacle() string {
	line := textsOf(c.CommandLine())
	hostsKey, needs := c.BeyondUs()
	switch {
	case isProxy(c.Entry):
		return "it is behind the proxy already"
	case len(line) == 0 && c.URLKey == "":
		return "this file gives it no command or URL"
	case hostsKey != "":
		return fmt.Sprintf("%q asks for %s that only the host can provide", hostsKey, needs)
	case c.Node.Get("remote").AsText() == "true":
		return "it may be started on another machine"
	case c.isChild():
		return c.obstacleInChild(line)
	default:
		return c.obstacleInEndpoint()
	}
}

func (c change) obstacleInChild(line []string) string {
	args := c.Reach.Get("args")
	if !areScalars(c.CommandLine()) || args != nil && !args.Is(document.List) {
		return `it needs "command" with a list of "args"`
	}
	// Some hosts split a whole command line, each by its own rules.
	firstWord, _, hasSpace := strings.Cut(strings.TrimSpace(line[0]), " ")
	mayBePath := len(line) > 1 && strings.ContainsAny(firstWord, `/\`)
	if _, err := exec.LookPath(line[0]); hasSpace && !mayBePath && err != nil {
		return `put only the program in "command", and its arguments in "args"`
	}
	return ""
}

func (c change) obstacleInEndpoint() string {
	for _, key := range []string{"oauth", "auth", "scopes", "oauth_resource"} {
		if value := c.Reach.Get(key); !value.IsAbsent() && (key != "oauth" || value.Text != "false") {
			return fmt.Sprintf("%q sets up the host's own sign-in", key)
		}
	}
	for _, key := range []string{c.host.HeadersKey, c.host.EnvKey, "env_http_headers"} {
		if value := c.Reach.Get(key); !value.IsAbsent() && (!value.Is(document.Mapping) || !areScalars(valuesOf(value))) {
			return fmt.Sprintf("%q needs names with plain values", key)
		}
	}
	// A token that stands in a name's place would become an argument.
	for _, name := range append(valuesOf(c.Reach.Get("env_http_headers")), c.Reach.Get("bearer_token_env_var")) {
		if name != nil && !configfile.IsVariableName(name.Text) {
			return "it has a value where the name of a variable belongs"
		}
	}
	switch {
	case c.CommandKey != "", len(c.Reach.Get("args").AllItems()) > 0, !c.URL().Is(document.String):
		return `it needs either "command" or "url"`
	case slices.ContainsFunc(configfile.URLKeys(), func(key string) bool { return key != c.URLKey && c.Reach.Get(key).AsText() != "" }):
		return "it has two URLs"
	case slices.ContainsFunc(c.Reach.Get(c.host.EnvKey).AllMembers(), isOwnVariable):
		return "it has a variable whose name the proxy needs"
	case strings.HasPrefix(c.URL().Text, "ws"), slices.Contains([]string{"ws", "websocket"}, c.Reach.Get("type").AsText()):
		return "the proxy does not speak WebSocket"
	default:
		return ""
	}
}

func isOwnVariable(m document.Member) bool {
	return m.Key == urlVariable || strings.HasPrefix(m.Key, "MCPRETRY_HEADER_")
}
