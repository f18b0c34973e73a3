package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/document"
)

// Wrapping moves values about as they are written. No variable is looked up, so the output holds
// no secret that the file does not, and the host goes on filling in its own variables.

var unfitForVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// urlKeys are the keys under which hosts keep a server's URL.
func urlKeys() []string { return []string{"url", "serverUrl", "httpUrl"} }

// typeKeys are the keys under which hosts keep a server's transport.
func typeKeys() []string { return []string{"type", "transportType", "transport"} }

// runWrap prints a host's config with each of its servers behind a proxy of its own.
func runWrap(path string, std streams) error {
	file, err := configfile.Parse(path)
	if err != nil {
		return err
	}
	self, err := ownPath()
	if err != nil {
		return err
	}
	hasSettings := cmp.Or(file.Root.Get("mcpretry"), file.Root.Get("mcp").Get("mcpretry")) != nil
	for _, entry := range slices.Concat(file.Entries, file.OfProjects) {
		hasSettings = hasSettings || entry.Node.Get("mcpretry") != nil
		if note := wrapEntry(entry.Node, self); note != "" {
			fmt.Fprintf(std.err, "mcpretry: %q %s\n", entry.Name, note)
		}
	}
	if hasSettings {
		fmt.Fprintln(std.err, `mcpretry: the settings under "mcpretry" apply only to a proxy that is started with --config`)
	}

	encoder := json.NewEncoder(std.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(file.Root)
}

// ownPath returns this program's whole path, since a desktop host does not have the shell's
// PATH. A link on that PATH is kept, because it outlasts an upgrade.
func ownPath() (string, error) {
	if found, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(found)
	}
	return os.Executable()
}

// wrapEntry puts one server behind the proxy. It returns what the user should know, or "".
func wrapEntry(entry *document.Node, self string) (note string) {
	command, args, env := textOf(entry.Get("command")), entry.Get("args"), entry.Get("env")
	var address string
	for _, key := range urlKeys() {
		address = cmp.Or(address, textOf(entry.Get(key)))
	}
	kind := strings.ToLower(textOf(entry.Get("type")))
	namesEndpoint := address != "" && kind != "stdio"
	isChild := command != "" && !namesEndpoint
	hasOddShape := !isOfKind(args, document.List) || !isOfKind(env, document.Mapping) || !isOfKind(entry.Get("headers"), document.Mapping)

	switch program := strings.TrimSuffix(filepath.Base(command), ".exe"); {
	case program == "mcpretry", command == self:
		return ""
	case hasOddShape, !isChild && address == "":
		return `is left as it is: it needs "command" with a list of "args", or "url"`
	case isChild && isCommandLine(command, args):
		return `is left as it is: put only the program in "command", and its arguments in "args"`
	case isChild:
		wrapped := textList("proxy", "--", command)
		if !args.IsAbsent() {
			wrapped.Items = append(wrapped.Items, args.Items...)
		}
		setMember(entry, "command", textNode(self))
		setMember(entry, "args", wrapped)
		return ""
	case kind == "ws", kind == "websocket", strings.HasPrefix(address, "ws://"), strings.HasPrefix(address, "wss://"):
		return "is left as it is: the proxy does not speak WebSocket"
	case cmp.Or(entry.Get("oauth"), entry.Get("auth"), entry.Get("headersHelper"), entry.Get("authProviderType")) != nil:
		return "is left as it is: the host signs in to it, and the proxy does not support interactive OAuth"
	default:
		return wrapEndpoint(entry, self, address)
	}
}

// isCommandLine reports whether a command holds its own arguments. Some hosts split such a
// line, each by its own rules, but the proxy would take it for the name of a program.
func isCommandLine(command string, args *document.Node) bool {
	hasArgs := !args.IsAbsent() && len(args.Items) > 0
	if hasArgs || !strings.Contains(command, " ") {
		return false
	}
	_, err := exec.LookPath(command)
	return err != nil
}

func wrapEndpoint(entry *document.Node, self, address string) (note string) {
	args, env := []string{"proxy", "--url", address}, &document.Node{Kind: document.Mapping}
	if slices.ContainsFunc(typeKeys(), func(key string) bool { return strings.EqualFold(textOf(entry.Get(key)), "sse") }) {
		args = append(args, "--sse")
	}
	if own := entry.Get("env"); !own.IsAbsent() {
		env.Members = slices.Clone(own.Members)
	}
	var headers []document.Member
	if given := entry.Get("headers"); !given.IsAbsent() {
		headers = given.Members
	}
	// A header's value goes in the environment, which a list of processes does not show.
	for _, header := range headers {
		if header.Value.Text == "" {
			continue
		}
		variable := "MCPRETRY_HEADER_" + unfitForVariable.ReplaceAllString(strings.ToUpper(header.Key), "_")
		for env.Get(variable) != nil {
			variable += "_"
		}
		setMember(env, variable, textNode(header.Value.Text))
		args = append(args, "--header-env", header.Key+"="+variable)
	}

	entry.Members = slices.DeleteFunc(entry.Members, func(member document.Member) bool {
		return member.Key == "headers" || slices.Contains(urlKeys(), member.Key)
	})
	for _, key := range typeKeys() {
		if textOf(entry.Get(key)) != "" {
			setMember(entry, key, textNode("stdio"))
		}
	}
	setMember(entry, "command", textNode(self))
	setMember(entry, "args", textList(args...))
	if len(env.Members) > 0 {
		setMember(entry, "env", env)
	}
	if len(headers) == 0 {
		return "has no headers; if you sign in to it in a browser, keep its old entry, as the proxy does not support interactive OAuth"
	}
	return ""
}

func isOfKind(n *document.Node, kind document.Kind) bool { return n.IsAbsent() || n.Kind == kind }

func textOf(n *document.Node) string {
	if n.IsAbsent() {
		return ""
	}
	return n.Text
}

func textNode(text string) *document.Node { return &document.Node{Kind: document.String, Text: text} }

func textList(texts ...string) *document.Node {
	list := &document.Node{Kind: document.List}
	for _, text := range texts {
		list.Items = append(list.Items, textNode(text))
	}
	return list
}

// setMember changes a mapping's value in its place, or adds it at the end.
func setMember(mapping *document.Node, key string, value *document.Node) {
	if i := slices.IndexFunc(mapping.Members, func(member document.Member) bool { return member.Key == key }); i >= 0 {
		mapping.Members[i].Value = value
		return
	}
	mapping.Members = append(mapping.Members, document.Member{Key: key, Value: value})
}
