package configfile

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/document"
)

// This file reads the keys that hosts define. Any that it does not know is another host's.

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func (r *resolver) server(e Entry, prefix string) *Server {
	s := &Server{Name: e.Name, Prefix: prefix}
	r.members(e.Node, "") // for the keys that are given twice

	r.variables = r.newVariables(r.opts.LookupEnv)
	fromFile := r.envFile(e.Node.Get("envFile"))
	r.variables.lookup = func(name string) (string, bool) {
		if value, ok := fromFile[name]; ok {
			return value, true
		}
		return r.opts.LookupEnv(name)
	}

	command, address := firstOf(e.Node, "command"), e.address()
	s.Type = r.transportType(e.Node.Get("type"))
	switch {
	case command == nil && address == nil:
		r.failf(e.member.Line, `the server %s needs "command" or "url"`, shown(e.Name))
	case command != nil && address != nil && s.Type == "":
		r.failf(e.member.Line, `the server %s has both "command" and "url"; remove one, or give "type"`, shown(e.Name))
	case s.Type == Stdio && command == nil:
		r.failf(e.member.Line, `the server %s is of type stdio, and so needs "command"`, shown(e.Name))
	case s.Type == Stdio, s.Type == "" && command != nil:
		r.child(s, e.Node, fromFile)
	case address == nil:
		r.failf(e.member.Line, `the server %s is of type %s, and so needs "url"`, shown(e.Name), s.Type)
	default:
		r.endpoint(s, address, e.Node.Get("headers"))
	}

	r.settings(s, e)
	s.Options.AllowTool = r.toolFilter(e)
	s.Withheld = r.secretsOfOthers(e)
	s.given = r.variables.given
	s.Options.Redact = s.redactor(r.opts.Defaults.Redact)
	return s
}

// address returns the server's URL, for which Windsurf and Gemini CLI have names of their own.
func (e Entry) address() *document.Node { return firstOf(e.Node, "url", "serverUrl", "httpUrl") }

// firstOf returns the first of the keys that has a value. Editors leave unused ones empty.
func firstOf(n *document.Node, keys ...string) *document.Node {
	for _, key := range keys {
		value := n.Get(key)
		isEmpty := value != nil && value.Kind == document.String && value.Text == ""
		if !value.IsAbsent() && !isEmpty {
			return value
		}
	}
	return nil
}

func (r *resolver) transportType(n *document.Node) Type {
	if n.IsAbsent() {
		return ""
	}
	switch fold(r.word(n, "stdio, http or sse")) {
	case "":
	case "stdio", "local":
		return Stdio
	case "http", "streamablehttp":
		return HTTP
	case "sse":
		return SSE
	default:
		r.unknown(n, "type", []string{"stdio", "http", "streamable-http", "sse"})
	}
	return ""
}

func (r *resolver) child(s *Server, n *document.Node, fromFile map[string]string) {
	s.Type, s.Dir = Stdio, r.workspace.path
	if sandbox := n.Get("sandboxEnabled"); !sandbox.IsAbsent() {
		s.needsSandbox = r.flag(sandbox)
	}
	dir := firstOf(n, "cwd")
	if dir != nil {
		s.Dir = r.pathFrom(r.workspace.path, dir)
	}
	s.Command = withHome(r.word(n.Get("command"), `a program, with its arguments in "args"`))
	for _, item := range r.items(n.Get("args"), "a list of arguments") {
		argument, _ := r.scalar(item, "a string")
		namesWorkspace := dir == nil && (argument == "." || argument == "./")
		if namesWorkspace && r.workspace.isTooWide {
			r.failf(item.Line, "%w", errNoWorkspace)
		}
		s.Args = append(s.Args, argument)
	}

	s.Env = map[string]*string{}
	for name, value := range fromFile {
		s.Env[name] = &value
	}
	for _, member := range r.members(n.Get("env"), "a mapping from names to values") {
		switch {
		case member.Key == "", strings.ContainsAny(member.Key, "=\x00"):
			r.failf(member.Line, `want a variable's name as the key, and its value after the colon`)
		case member.Value.IsAbsent():
			s.Env[member.Key] = nil
		default:
			value, _ := r.scalar(member.Value, "a string")
			s.Env[member.Key] = &value
		}
	}
}

func (r *resolver) envFile(n *document.Node) map[string]string {
	if n.IsAbsent() {
		return nil
	}
	path := r.pathFrom(projectOf(r.folder), n)
	if path == "" {
		return nil
	}
	text, err := document.ReadText(path)
	if err != nil {
		r.failf(n.Line, "%w", withPathAsWritten(err, n))
		return nil
	}
	values, err := document.ParseEnv(path, text)
	if err != nil {
		r.failf(n.Line, "%w", err)
	}
	return values
}

func (r *resolver) endpoint(s *Server, address, headers *document.Node) {
	s.URL = parseScalar(&r.reader, address, "an http:// or https:// URL", ParseURL)
	if s.Type == "" {
		s.Type = HTTP
		// Cursor's and Windsurf's files give no type, and by custom the older transport is at /sse.
		if s.URL != nil && strings.HasSuffix(strings.TrimSuffix(s.URL.Path, "/"), "/sse") {
			s.Type = SSE
		}
	}

	s.Header = http.Header{}
	for _, member := range r.members(headers, "a mapping from names to values") {
		value, _ := r.scalar(member.Value, "a string")
		value = strings.TrimSpace(value)
		switch {
		case !headerName.MatchString(member.Key):
			r.failf(member.Line, "want a header's name as the key, and its value after the colon")
		case strings.HasSuffix(strings.ToLower(member.Key), "idempotency-key"):
			r.failf(member.Line, "an Idempotency-Key header makes net/http send a call again by itself; see key_argument")
		case strings.ContainsFunc(value, isControl):
			r.failf(member.Line, "the header %s holds a line break or control character", shown(member.Key))
		case strings.Contains(value, "\u00a0"):
			r.failf(member.Line, "the header %s holds a no-break space, where a plain one is needed", shown(member.Key))
		default:
			s.Header.Add(member.Key, value)
		}
	}
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

// ParseURL reads a server's endpoint. It returns no error, which would quote the URL.
func ParseURL(text string) (*url.URL, bool) {
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Host == "" {
		return nil, false
	}
	return endpoint, slices.Contains([]string{"http", "https"}, endpoint.Scheme)
}
