package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/document"
)

// This file reads the keys that hosts define. Any that it does not know is another host's.

func (r *resolver) server(e Entry, prefix string) *Server {
	s := &Server{Name: e.Name, Prefix: prefix, file: r.file, entry: e}
	r.members(e.Node, "") // for the keys that are given twice

	r.variables = r.newVariables()
	r.variables.fromFile = r.envFile(e.Reach.Get("envFile"))

	hasCommand, hasURL := e.CommandKey != "", e.URLKey != ""
	s.Type = r.transportType(e.Reach.Get("type"))
	switch {
	case !hasCommand && !hasURL:
		r.failf(e.member.Line, `the server %s needs "command" or "url"`, shown(e.Name))
	case hasCommand && hasURL && s.Type == "":
		r.failf(e.member.Line, `the server %s has both "command" and "url"; remove one, or give "type"`, shown(e.Name))
	case s.Type == Stdio && !hasCommand:
		r.failf(e.member.Line, `the server %s is of type stdio, and so needs "command"`, shown(e.Name))
	case s.Type == Stdio, s.Type == "" && hasCommand:
		r.child(s, e)
	case !hasURL:
		r.failf(e.member.Line, `the server %s is of type %s, and so needs "url"`, shown(e.Name), s.Type)
	default:
		r.endpoint(s, e)
		if s.Header.Get("Authorization") == "" {
			r.oauth(s, e)
		}
	}
	if key, needs := e.BeyondUs(); key != "" {
		s.refuse(fmt.Errorf("%q asks for %s that only the host can provide", key, needs))
	}
	if key := e.asksForApproval(); key != "" {
		s.refuse(fmt.Errorf("%q asks for a person's approval, which only the host can get", key))
	}

	r.settings(s, e)
	s.Options.AllowTool = r.toolFilter(e)
	s.Withheld = r.secretsOfOthers(e)
	s.given = r.variables.given
	r.allowRenewal(s, e)
	s.Options.Redact = s.redactor(r.opts.Defaults.Redact)
	return s
}

// refuse makes the server a program that fails to start, and says why. That is no mistake in the
// file, whose other servers still start.
func (s *Server) refuse(reason error) {
	s.Type, s.Command, s.refusal = Stdio, "refused", delivery.Forbidden("not started, since "+reason.Error())
}

func (r *resolver) transportType(n *document.Node) Type {
	if n.IsAbsent() {
		return ""
	}
	types := map[string]Type{"": "", "remote": "", "stdio": Stdio, "local": Stdio, "http": HTTP, "streamablehttp": HTTP, "sse": SSE}
	transport, isKnown := types[fold(r.word(n, "stdio, http or sse"))]
	if !isKnown {
		r.unknown(n, "type", []string{"stdio", "http", "streamable-http", "sse"})
	}
	return transport
}

func (r *resolver) child(s *Server, e Entry) {
	host := r.file.Host
	s.Type, s.Dir = Stdio, r.workspace.path
	dir := firstOf(e.Reach, "cwd")
	if dir != nil {
		s.Dir = r.pathFrom(r.workspace.path, dir)
	}

	const wantProgram = `a program, with its arguments in "args"`
	r.items(e.Reach.Get("args"), "a list of arguments") // for the mistake, if it is none
	if command := e.Reach.Get(e.CommandKey); len(oneOrMore(command)) == 0 {
		r.mismatch(command, wantProgram)
		return
	}
	line := e.CommandLine()
	s.Command = r.word(line[0], wantProgram)
	for _, item := range line[1:] {
		argument, _ := r.scalar(item, "a string")
		namesWorkspace := dir == nil && (argument == "." || argument == "./")
		if namesWorkspace && r.workspace.isTooWide {
			r.failf(item.Line, "%w", errNoWorkspace)
		}
		s.Args = append(s.Args, argument)
	}

	s.Env = map[string]*string{}
	for name, value := range r.variables.fromFile {
		s.Env[name] = &value
	}
	for _, name := range r.passedOn(e) {
		if value, err := r.variables.fromEnvironment(name); err == nil {
			s.Env[name] = &value
		}
	}
	for _, member := range r.members(e.Reach.Get(host.EnvKey), "a mapping from names to values") {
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

// passedOn returns the variables that an entry names for its child to inherit.
func (r *resolver) passedOn(e Entry) (names []string) {
	if r.file.Host.NamesVariables {
		for _, item := range r.items(e.Reach.Get("env_vars"), "a list of variables") {
			names = append(names, r.word(cmp.Or(item.Get("name"), item), "the name of a variable"))
		}
	}
	return names
}

func (r *resolver) envFile(n *document.Node) map[string]string {
	if n.IsAbsent() {
		return nil
	}
	path := r.pathFrom(projectOf(r.folder), n)
	if path == "" {
		return nil
	}
	values, err := document.ReadEnv(path)
	if err != nil {
		r.failf(n.Line, "%w", withPathAsWritten(err, n))
	}
	return values
}

func (r *resolver) endpoint(s *Server, e Entry) {
	s.URL = parseScalar(&r.reader, e.URL(), "an http:// or https:// URL", dial.ParseURL)
	if s.Type == "" {
		s.Type = HTTP
		// Cursor's and Windsurf's files give no type, and by custom the older transport is at /sse.
		if s.URL != nil && strings.HasSuffix(strings.TrimSuffix(s.URL.Path, "/"), "/sse") {
			s.Type = SSE
		}
	}
	s.Header = http.Header{}
	set := func(member document.Member, value string) {
		if err := AddHeader(s.Header, member.Key, value); err != nil {
			r.failf(member.Line, "%w", err)
		}
	}
	for _, member := range r.members(e.Reach.Get(r.file.Host.HeadersKey), "a mapping from names to values") {
		value, _ := r.scalar(member.Value, "a string")
		set(member, value)
	}
	if !r.file.Host.NamesVariables {
		return
	}
	// Codex leaves out such a header if its variable is not set, but it insists on the token.
	for _, member := range r.members(e.Reach.Get("env_http_headers"), "a mapping from headers to variables") {
		if value, _ := r.variables.fromEnvironment(r.word(member.Value, "the name of a variable")); value != "" {
			s.Header.Del(member.Key)
			set(member, value)
		}
	}
	if name := firstOf(e.Reach, "bearer_token_env_var"); name != nil {
		token, err := r.variables.fromEnvironment(r.word(name, "the name of a variable"))
		if err != nil {
			s.refuse(fmt.Errorf(`"bearer_token_env_var" has no value: %w`, err))
		}
		s.Header.Del("Authorization")
		set(document.Member{Key: "Authorization", Line: name.Line}, "Bearer "+token)
	}
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// AddHeader adds a header that a user has given, or says what is wrong with it.
func AddHeader(header http.Header, name, value string) error {
	switch value = strings.TrimSpace(value); {
	case !headerName.MatchString(name):
		return errors.New("want a header's name, with its value given apart")
	case strings.HasSuffix(strings.ToLower(name), "idempotency-key"):
		return errors.New("an Idempotency-Key header makes net/http send a call again by itself; a key belongs in the call's arguments")
	case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return fmt.Errorf("the header %s holds a line break or control character", shown(name))
	case strings.Contains(value, "\u00a0"):
		return fmt.Errorf("the header %s holds a no-break space, where a plain one is needed", shown(name))
	}
	header.Add(name, value)
	return nil
}
