package configfile

import (
	"maps"
	"slices"
	"strings"
	"time"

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

// topSettings returns the settings for every server. In VS Code's settings.json they may also
// stand beside the servers, one level down.
func (r *resolver) topSettings() *document.Node {
	members := r.file.Root.Members
	if nested := r.file.Root.Get("mcp"); nested.Get("servers") != nil {
		members = slices.Concat(members, nested.Members)
	}
	return r.ownSettings(&document.Node{Members: members})
}

func (r *resolver) settings(s *Server, e Entry) {
	r.variables.forOwnSettings()
	s.Options = r.opts.Defaults
	s.Options.Name = s.Name
	s.Options.Tools = map[string]client.Tool{}
	maps.Copy(s.Options.Tools, r.opts.Defaults.Tools)

	var layers []ruleSource
	top := r.sharedFields(s, &layers)
	top["journal"] = func(*document.Node) {} // see resolver.journal
	r.fields(r.topSettings(), top)

	own := r.sharedFields(s, &layers)
	own["fallback"] = func(n *document.Node) { s.fallback = n }
	r.fields(r.ownSettings(e.Node), own)

	if len(layers) == 0 && len(r.opts.Rules) == 0 {
		return
	}
	if s.Options.Rules != nil {
		r.failf(e.member.Line, "both the file and the program give rules for %s, and one would be lost", shown(s.Name))
	}
	s.Options.Rules = r.table(layers)
}

// sharedFields are the settings that may stand at the top or in a server.
func (r *resolver) sharedFields(s *Server, layers *[]ruleSource) fieldSet {
	o := &s.Options
	return fieldSet{
		"rules":           func(n *document.Node) { *layers = append(*layers, r.rules(n)...) },
		"retry":           func(n *document.Node) { r.policy(n, &o.Retry) },
		"attempt_timeout": func(n *document.Node) { o.AttemptTimeout = r.timeout(n, 0) },
		"idle_timeout":    func(n *document.Node) { o.IdleTimeout = r.timeout(n, 0) },
		"dial_timeout":    func(n *document.Node) { o.DialTimeout = r.duration(n) },
		"settle_time":     func(n *document.Node) { o.SettleTime = r.duration(n) },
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
		"read_only":  func(n *document.Node) { t.ReadOnly = new(r.flag(n)) },
		"idempotent": func(n *document.Node) { t.Idempotent = new(r.flag(n)) },
		"takes_key":  func(n *document.Node) { t.TakesKey = new(r.flag(n)) },
		"key_argument": func(n *document.Node) {
			t.KeyArgument = r.word(n, "the name of an argument, or a pointer such as /request/idempotency_key")
		},
		"job":             func(n *document.Node) { t.Job = r.job(n) },
		"paid":            func(n *document.Node) { t.Paid = new(r.flag(n)) },
		"retry":           func(n *document.Node) { r.policy(n, &t.Retry) },
		"attempt_timeout": func(n *document.Node) { t.AttemptTimeout = r.timeout(n, off) },
		"idle_timeout":    func(n *document.Node) { t.IdleTimeout = r.timeout(n, off) },
	})
}
