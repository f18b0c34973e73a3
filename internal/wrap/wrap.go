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
func each(file *configfile.File, only []string, edit func(change) (text string, isMade bool)) (*configfile.File, []Change, error) {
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
	doc, err := editor.Apply()
	if err != nil {
		return nil, nil, err
	}
	edited, err := configfile.From(doc)
	return edited, changes, err
}

// Wrap returns the file with each of its servers behind a proxy of its own. Their names stay, and
// so do those of their tools, so the host's rules about them still apply.
func Wrap(file *configfile.File, opts Options) (*configfile.File, []Change, error) {
	path, err := filepath.Abs(file.Path)
	if err != nil {
		return nil, nil, err
	}
	return each(file, opts.Only, func(c change) (string, bool) {
		if obstacle := c.obstacle(); obstacle != "" {
			return obstacle, false
		}
		if isRuled, err := file.IsRuledByAddress(c.Entry); err != nil {
			return "what the host forbids cannot be told: " + err.Error(), false
		} else if isRuled {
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

func areScalars(nodes []*document.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *document.Node) bool { return !n.IsScalar() })
}

func valuesOf(mapping *document.Node) (values []*document.Node) {
	for _, member := range mapping.AllMembers() {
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
