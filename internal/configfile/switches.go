package configfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/document"
)

// switches turn tools on and off by the names that hosts give them. The last that matches a tool
// decides, and a tool that none matches is on.
type switches []toolSwitch

type toolSwitch struct {
	pattern string
	isOff   bool
}

// forbid reports whether a tool that goes by these names is off.
func (s switches) forbid(names []string) bool {
	for _, each := range slices.Backward(s) {
		if matchesAny([]string{each.pattern}, names...) {
			return each.isOff
		}
	}
	return false
}

func isOff(n *document.Node) bool { return n.AsText() == "false" || n.AsText() == "deny" }

// opencodeSwitches reads the older "tools" and then "permission", which outranks it.
func opencodeSwitches(root *document.Node) []switches {
	all := switches{{"*", isOff(root.Get("permission"))}}
	for _, member := range slices.Concat(root.Get("tools").AllMembers(), root.Get("permission").AllMembers()) {
		// Rules about a call's input are a mapping, and only its "*" can match a tool of a server.
		all = append(all, toolSwitch{member.Key, isOff(cmp.Or(member.Value.Get("*"), member.Value))})
	}
	return []switches{all}
}

// zedSwitches reads the default profile and the permissions. A tool must be on in both.
func zedSwitches(root *document.Node) []switches {
	agent := root.Get("agent")
	profile := agent.Get("profiles", cmp.Or(agent.Get("default_profile").AsText(), "write"))
	ofProfile := switches{{"*", isOff(profile.Get("enable_all_context_servers"))}}
	for _, server := range profile.Get("context_servers").AllMembers() {
		for _, tool := range server.Value.Get("tools").AllMembers() {
			ofProfile = append(ofProfile, toolSwitch{"mcp:" + server.Key + ":" + tool.Key, isOff(tool.Value)})
		}
	}
	permitted := switches{{"*", isOff(agent.Get("tool_permissions", "default"))}}
	for _, tool := range agent.Get("tool_permissions", "tools").AllMembers() {
		if mode := tool.Value.Get("default"); mode != nil && strings.HasPrefix(tool.Key, "mcp:") {
			permitted = append(permitted, toolSwitch{tool.Key, isOff(mode)})
		}
	}
	return []switches{ofProfile, permitted}
}
