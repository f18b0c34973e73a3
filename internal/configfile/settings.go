package configfile

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/retry"
)

// This file reads what stands under our own key. A server's settings are laid over those
// at the top of the file, one key at a time.

const ownKey = "mcpretry"

// ownSettings returns what a mapping has under our key. A near miss is a mistake, since
// to ignore it as another host's key would silently drop the settings.
func (r *resolver) ownSettings(n *document.Node) *document.Node {
	var found *document.Node
	for _, member := range n.Members {
		switch {
		case fold(member.Key) == ownKey && found != nil:
			r.failf(member.Line, "%s is given twice (see line %d)", shown(member.Key), found.Line)
		case fold(member.Key) == ownKey:
			found = member.Value
		case isTypoOf(member.Key, ownKey) && strings.HasPrefix(fold(member.Key), "mcp"):
			r.failf(member.Line, "unknown key %s (did you mean %q?)", shown(member.Key), ownKey)
		}
	}
	return found
}

func (r *resolver) settings(s *Server, e Entry) {
	s.Options = r.opts.Defaults
	s.Options.Name = s.Name
	s.Options.Tools = map[string]client.Tool{}
	maps.Copy(s.Options.Tools, r.opts.Defaults.Tools)

	var layers []classify.Layer
	top := r.sharedFields(s, &layers)
	top["journal"] = func(*document.Node) {} // see resolver.journal
	r.fields(r.ownSettings(r.file.Root), top)

	own := r.sharedFields(s, &layers)
	own["fallback"] = func(n *document.Node) { s.fallback = n }
	r.fields(r.ownSettings(e.Node), own)

	if layers = append(layers, r.opts.Rules...); len(layers) == 0 {
		return
	}
	if s.Options.Rules != nil {
		r.failf(e.member.Line, "both the file and the program give rules for %s, and one would be lost", shown(s.Name))
	}
	var err error
	if s.Options.Rules, err = classify.New(layers...); err != nil {
		r.fail(withoutPackage(err))
	}
}

// sharedFields are the settings that may stand at the top or in a server.
func (r *resolver) sharedFields(s *Server, layers *[]classify.Layer) fieldSet {
	o := &s.Options
	return fieldSet{
		"rules":           func(n *document.Node) { *layers = append(*layers, r.rules(n)...) },
		"retry":           func(n *document.Node) { r.policy(n, &o.Retry) },
		"attempt_timeout": func(n *document.Node) { o.AttemptTimeout = r.timeout(n, 0) },
		"idle_timeout":    func(n *document.Node) { o.IdleTimeout = r.timeout(n, 0) },
		"dial_timeout":    func(n *document.Node) { o.DialTimeout = r.duration(n) },
		"max_in_flight":   func(n *document.Node) { o.MaxInFlight = r.count(n, 0) },
		"retry_budget":    func(n *document.Node) { o.RetryBudget = r.count(n, 1) },
		"disable_pacing":  func(n *document.Node) { o.DisablePacing = r.flag(n) },

		"all_tools":          func(n *document.Node) { r.tool(n, &o.AllTools) },
		"tools":              func(n *document.Node) { r.tools(n, o.Tools) },
		"ignore_annotations": func(n *document.Node) { o.IgnoreAnnotations = r.flag(n) },

		"for_model":           func(n *document.Node) { o.ForModel = r.flag(n) },
		"hide_key":            func(n *document.Node) { o.HideKey = r.flag(n) },
		"max_repeats":         func(n *document.Node) { o.MaxRepeats = r.count(n, -1) },
		"hold_until_released": func(n *document.Node) { o.HoldUntilReleased = r.flag(n) },
		"audit":               func(n *document.Node) { o.Audit = r.flag(n) },
		"inherit_env":         func(n *document.Node) { s.Inherit = new(r.flag(n)) },
	}
}

func (r *resolver) policy(n *document.Node, p *retry.Policy) {
	r.fields(n, fieldSet{
		"max_attempts": func(n *document.Node) { p.MaxAttempts = r.count(n, 1) },
		"initial_wait": func(n *document.Node) { p.InitialWait = r.duration(n) },
		"max_wait":     func(n *document.Node) { p.MaxWait = r.duration(n) },
		"max_elapsed":  func(n *document.Node) { p.MaxElapsed = r.duration(n) },
	})
}

func (r *resolver) tools(n *document.Node, tools map[string]client.Tool) {
	for _, member := range r.members(n, "a mapping from the names of tools to their settings") {
		tool := tools[member.Key]
		r.tool(member.Value, &tool)
		tools[member.Key] = tool
	}
}

func (r *resolver) tool(n *document.Node, t *client.Tool) {
	// For a tool, zero would mean the server's timeout.
	const off = -time.Nanosecond
	r.fields(n, fieldSet{
		"read_only":       func(n *document.Node) { t.ReadOnly = new(r.flag(n)) },
		"idempotent":      func(n *document.Node) { t.Idempotent = new(r.flag(n)) },
		"takes_key":       func(n *document.Node) { t.TakesKey = new(r.flag(n)) },
		"key_argument":    func(n *document.Node) { t.KeyArgument = r.word(n, "the name of an argument") },
		"job":             func(n *document.Node) { t.Job = r.job(n) },
		"paid":            func(n *document.Node) { t.Paid = new(r.flag(n)) },
		"retry":           func(n *document.Node) { r.policy(n, &t.Retry) },
		"attempt_timeout": func(n *document.Node) { t.AttemptTimeout = r.timeout(n, off) },
		"idle_timeout":    func(n *document.Node) { t.IdleTimeout = r.timeout(n, off) },
	})
}

// rules reads a list of layers, or one by itself. Each is tried alone, so that a mistake
// in it is given the line that names it.
func (r *resolver) rules(n *document.Node) []classify.Layer {
	var layers []classify.Layer
	for _, item := range oneOrMore(n) {
		layer := r.layer(item)
		switch _, err := classify.New(layer); {
		case err == nil:
			layers = append(layers, layer)
		case item.Kind == document.Mapping:
			r.fail(withoutPackage(err))
		default:
			r.failf(item.Line, "%w", withoutPackage(err))
		}
	}
	return layers
}

func (r *resolver) layer(n *document.Node) classify.Layer {
	if n.Kind == document.Mapping {
		// No variable is filled in here, since ${1} is a pattern's group.
		return classify.Text(r.path, n.InPlace())
	}
	switch name := r.word(n, "a preset, the path of a rule file, or a mapping of rules"); {
	case name == "":
		return nil
	case strings.ContainsAny(name, `./\`):
		return classify.File(pathFrom(r.folder, name))
	default:
		return classify.Preset(name)
	}
}

// withoutPackage lets an error start with its file and line, like the others.
func withoutPackage(err error) error {
	if inner := errors.Unwrap(err); inner != nil && strings.HasPrefix(err.Error(), "classify: ") {
		return inner
	}
	return err
}

// A Journal says where a journal is kept. At most one of SQLite and Postgres is set, and
// with neither it is in memory.
type Journal struct {
	SQLite       string // a path
	Postgres     string // a connection string, which is a secret
	ReplayWindow time.Duration
	// At is the file and line that name it.
	At string
}

// IsDurable reports whether there is a database to open. J may be nil.
func (j *Journal) IsDurable() bool { return j != nil && j.SQLite+j.Postgres != "" }

// Format prints the journal without its address, for every verb.
func (j Journal) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "the journal of %s", j.At) }

func (r *resolver) journal() *Journal {
	r.variables = r.newVariables(r.opts.LookupEnv)
	for _, member := range r.members(r.ownSettings(r.file.Root), "a mapping") {
		if fold(member.Key) != "journal" || member.Value.IsAbsent() {
			continue
		}
		j := &Journal{At: fmt.Sprintf("%s:%d", r.path, member.Line)}
		r.fields(member.Value, fieldSet{
			"sqlite":        func(n *document.Node) { j.SQLite = r.pathFrom(r.folder, n) },
			"postgres":      func(n *document.Node) { j.Postgres = r.word(n, "a connection string") },
			"replay_window": func(n *document.Node) { j.ReplayWindow = r.duration(n) },
		})
		if j.SQLite != "" && j.Postgres != "" {
			r.failf(member.Line, `a journal is in "sqlite" or in "postgres", not in both`)
		}
		return j
	}
	return nil
}
