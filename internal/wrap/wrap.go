// Package wrap puts the servers in a host's file behind the proxy, and takes them out again.
//
// Values are moved about as they are written. No variable is looked up, so the file gains no
// secret, and the host goes on filling in its own. A program's line moves behind the proxy's:
//
//	"command": "npx", "args": ["-y", "files"]
//	"command": "/bin/mcpretry", "args": ["proxy", "--host-file=…", "--name=…", "--", "npx", "-y", "files"]
//
// A URL and its headers move into variables, which a list of processes does not show:
//
//	"url": "https://…", "headers": {"X-Key": "…"}
//	"command": "/bin/mcpretry", "args": […], "env": {"MCPRETRY_HEADER_X_KEY": "…", "MCPRETRY_URL": "https://…"}
//
// What the new entry does not show of the old is noted in its arguments, as --was=KEY=VALUE. So
// [Unwrap] needs only the file, however that has been edited since.
package wrap

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/document"
)

// The proxy's options, as wrap writes them.
const (
	hostFileFlag = "--host-file="
	headerFlag   = "--header-env="
	bearerFlag   = "--bearer-env="
	wasFlag      = "--was="
	noSignInFlag = "--no-sign-in"

	urlVariable = "MCPRETRY_URL"
)

var (
	ownProgram       = regexp.MustCompile(`(?i)(^|[/\\])mcpretry(\.exe|\.cmd|@[\w.-]+)?$`)
	unfitForVariable = regexp.MustCompile(`[^A-Z0-9]+`)
)

// Options says how to change a file.
type Options struct {
	// Program is the path of this command, and Flags are further options for each proxy.
	Program string
	Flags   []string
	// Only, if set, names the servers to change.
	Only []string
}

// A Change is what became of one server. Its text holds no secret.
type Change struct {
	Server, Text string
	// IsMade is false if the server was left as it is. Text then says why.
	IsMade bool
}

// A change edits one entry.
type change struct {
	*document.Editor
	configfile.Entry
	host configfile.Host
}

// each applies edit to the chosen servers, and returns the file that results.
func each(file *configfile.File, only []string, edit func(change) (text string, isMade bool)) (*document.Document, []Change, error) {
	if file.Format == document.YAML {
		return nil, nil, fmt.Errorf("%s: no host reads YAML; serve this file with mcpretry proxy --config", file.Path)
	}
	editor := file.Edit()
	var changes []Change
	for _, e := range slices.Concat(file.Entries, file.OfProjects) {
		if len(only) == 0 || slices.Contains(only, e.Name) {
			text, isMade := edit(change{editor, e, file.Host})
			changes = append(changes, Change{e.Name, text, isMade})
		}
	}
	for _, name := range only {
		if !slices.ContainsFunc(changes, func(c Change) bool { return c.Server == name }) {
			return nil, nil, fmt.Errorf("%s has no server %q", file.Path, name)
		}
	}
	edited, err := editor.Apply()
	if err == nil {
		_, err = configfile.From(edited) // what we cannot read, the host may not either
	}
	return edited, changes, err
}

// Wrap returns the file with each of its servers behind a proxy of its own. Their names stay, and
// so do those of their tools, so the host's rules about them still apply.
func Wrap(file *configfile.File, opts Options) (*document.Document, []Change, error) {
	path, err := filepath.Abs(file.Path)
	if err != nil {
		return nil, nil, err
	}
	isRuledByAddress, err := file.RulesByAddress()
	if err != nil {
		return nil, nil, err
	}
	return each(file, opts.Only, func(c change) (string, bool) {
		if obstacle := c.obstacle(); obstacle != "" {
			return obstacle, false
		}
		if isRuledByAddress(c.Entry) {
			return "the host allows or denies it by its command or URL", false
		}
		args := slices.Concat([]string{"proxy", hostFileFlag + path, "--name=" + c.Name}, opts.Flags)
		if c.isChild() {
			c.wrapChild(opts.Program, args)
			return "its program goes behind " + opts.Program + " proxy", true
		}
		c.wrapEndpoint(opts.Program, args)
		return "its URL goes behind " + opts.Program + " proxy, which signs in if it must", true
	})
}

// Count returns how many of a file's enabled servers are behind the proxy, and how many are not.
func Count(file *configfile.File) (behind, direct int) {
	for _, e := range slices.Concat(file.Entries, file.OfProjects) {
		if isProxy(e) && !e.Disabled {
			behind++
		} else if !e.Disabled {
			direct++
		}
	}
	return behind, direct
}

// isProxy reports whether an entry starts a proxy, whether or not [Wrap] has put it there.
func isProxy(e configfile.Entry) bool {
	line := textsOf(e.CommandLine())
	i := slices.Index(line, "proxy")
	return len(flagsOf(e)) > 0 || i > 0 && ownProgram.MatchString(line[i-1])
}

func (c change) isChild() bool {
	return c.CommandKey != "" && (c.URLKey == "" || strings.EqualFold(c.Reach.Get("type").AsText(), c.host.StdioType))
}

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
	firstWord, _, hasSpace := strings.Cut(line[0], " ")
	mayBePath := len(line) > 1 && strings.ContainsAny(firstWord, `/\`)
	if _, err := exec.LookPath(line[0]); hasSpace && !mayBePath && err != nil {
		return `put only the program in "command", and its arguments in "args"`
	}
	return ""
}

func (c change) obstacleInEndpoint() string {
	for _, key := range []string{"oauth", "auth", "scopes", "oauth_resource"} {
		if value := c.Reach.Get(key); !value.IsAbsent() && value.Text != "false" {
			return fmt.Sprintf("%q sets up the host's own sign-in", key)
		}
	}
	for _, key := range []string{c.host.HeadersKey, c.host.EnvKey, "env_http_headers"} {
		if value := c.Reach.Get(key); !value.IsAbsent() && (!value.Is(document.Mapping) || !areScalars(valuesOf(value))) {
			return fmt.Sprintf("%q needs names with plain values", key)
		}
	}
	switch {
	case c.CommandKey != "", len(c.Reach.Get("args").AllItems()) > 0, !c.URL().Is(document.String):
		return `it needs either "command" or "url"`
	case slices.ContainsFunc(configfile.URLKeys(), func(key string) bool { return key != c.URLKey && c.Reach.Get(key).AsText() != "" }):
		return "it has two URLs"
	case strings.HasPrefix(c.URL().Text, "ws"), slices.Contains([]string{"ws", "websocket"}, c.Reach.Get("type").AsText()):
		return "the proxy does not speak WebSocket"
	default:
		return ""
	}
}

func (c change) wrapChild(program string, args []string) {
	command, own := c.Reach.Get(c.CommandKey), c.Reach.Get("args")
	switch {
	case command.Is(document.List):
		c.Prepend(command, quoted(slices.Concat([]string{program}, args, []string{"--"}))...)
	case own == nil:
		c.Replace(command, document.Quote(program))
		sources := append(quoted(append(args, wasFlag+"args=none", "--")), c.Source(command))
		c.InsertAfter(c.Reach, c.CommandKey, document.Field{Key: "args", Source: document.ListSource(sources...)})
	default:
		c.Replace(command, document.Quote(program))
		c.Prepend(own, append(quoted(append(args, "--")), c.Source(command))...)
	}
}

func (c change) wrapEndpoint(program string, args []string) {
	args = append(args, "--url-env="+urlVariable)
	if c.URLKey != "url" {
		args = append(args, wasFlag+"url="+c.URLKey)
	}
	if c.Reach.Get("oauth").AsText() == "false" {
		args = append(args, noSignInFlag)
	}
	typeArgs := c.retype()
	headerArgs, newEnv := c.moveToVariables()
	variableArgs, passedOn := c.passOnVariables()
	args = slices.Concat(args, typeArgs, headerArgs, variableArgs)

	added := slices.Concat(newEnv, passedOn)
	c.Rename(c.Reach, c.URLKey, "command")
	if c.host.ListsCommand {
		c.Replace(c.URL(), document.ListSource(quoted(slices.Insert(args, 0, program))...))
	} else {
		c.Replace(c.URL(), document.Quote(program))
		added = slices.Insert(added, 0, document.Field{Key: "args", Source: document.ListSource(quoted(args)...)})
	}
	c.InsertAfter(c.Reach, c.URLKey, added...)
	c.Delete(c.Reach, c.leftOverKeys()...)
}

// retype makes the entry's type that of a program, and returns the arguments that keep the old one.
func (c change) retype() (args []string) {
	for _, key := range configfile.TypeKeys() {
		if value := c.Reach.Get(key); value.Is(document.String) {
			c.Replace(value, document.Quote(c.host.StdioType))
			args = append(args, wasFlag+key+"="+value.Text)
			if strings.EqualFold(value.Text, "sse") {
				args = append(args, "--sse")
			}
		}
	}
	return args
}

// moveToVariables moves the URL and the headers into the entry's variables. If it has neither
// variables nor headers yet, it returns the member to add for them.
func (c change) moveToVariables() (args []string, added []document.Field) {
	env, headers := c.Reach.Get(c.host.EnvKey), c.Reach.Get(c.host.HeadersKey)
	var variables []document.Field
	for _, header := range headers.AllMembers() {
		name := "MCPRETRY_HEADER_" + unfitForVariable.ReplaceAllString(strings.ToUpper(header.Key), "_")
		for slices.ContainsFunc(variables, func(taken document.Field) bool { return taken.Key == name }) {
			name += "_"
		}
		variables = append(variables, document.Field{Key: name, Source: c.Source(header.Value)})
		args = append(args, headerFlag+header.Key+"="+name)
	}
	url := document.Field{Key: urlVariable, Source: c.Source(c.URL())}

	switch {
	case len(env.AllMembers()) > 0:
		c.InsertAfter(env, lastKey(env), append(variables, url)...)
	case len(variables) > 0:
		// Renaming the headers where they stand keeps the comments among them.
		c.Rename(c.Reach, c.host.HeadersKey, c.host.EnvKey)
		for i, header := range headers.Members {
			c.Rename(headers, header.Key, variables[i].Key)
		}
		c.InsertAfter(headers, lastKey(headers), url)
	default:
		added = append(added, document.Field{Key: c.host.EnvKey, Source: c.MappingSource([]document.Field{url})})
	}
	return args, added
}

// passOnVariables has Codex give the proxy the variables that it would have sent as headers itself.
func (c change) passOnVariables() (args []string, added []document.Field) {
	if !c.host.NamesVariables {
		return nil, nil
	}
	var names []string
	for _, header := range c.Reach.Get("env_http_headers").AllMembers() {
		args, names = append(args, headerFlag+header.Key+"="+header.Value.Text+"?"), append(names, c.Source(header.Value))
	}
	if bearer := c.Reach.Get("bearer_token_env_var"); bearer.Is(document.String) {
		c.Rename(c.Reach, "bearer_token_env_var", "env_vars")
		c.Replace(bearer, document.ListSource(slices.Insert(names, 0, c.Source(bearer))...))
		return append(args, bearerFlag+bearer.Text), nil
	}
	if len(names) > 0 {
		added = append(added, document.Field{Key: "env_vars", Source: document.ListSource(names...)})
	}
	return args, added
}

// leftOverKeys returns those that a wrapped endpoint may not keep: some hosts refuse a remote
// server's keys beside a command, and an editor's empty ones would come twice.
func (c change) leftOverKeys() []string {
	keys := append(slices.DeleteFunc(configfile.URLKeys(), func(key string) bool { return key == c.URLKey }), "command", "args", "oauth", "env_http_headers")
	hasEnv, hasHeaders := len(c.Reach.Get(c.host.EnvKey).AllMembers()) > 0, len(c.Reach.Get(c.host.HeadersKey).AllMembers()) > 0
	if !hasEnv {
		keys = append(keys, c.host.EnvKey)
	}
	if hasEnv || !hasHeaders {
		keys = append(keys, c.host.HeadersKey)
	}
	return keys
}

func lastKey(mapping *document.Node) string { return mapping.Members[len(mapping.Members)-1].Key }

func areScalars(nodes []*document.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *document.Node) bool { return !n.IsScalar() })
}

func valuesOf(mapping *document.Node) (values []*document.Node) {
	for _, member := range mapping.Members {
		values = append(values, member.Value)
	}
	return values
}

func textsOf(nodes []*document.Node) (texts []string) {
	for _, n := range nodes {
		texts = append(texts, n.Text)
	}
	return texts
}

func quoted(texts []string) (sources []string) {
	for _, text := range texts {
		sources = append(sources, document.Quote(text))
	}
	return sources
}
