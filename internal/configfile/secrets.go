package configfile

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/internal/redact"
)

// basicName matches the variables that any program needs to start and to reach a network.
var basicName = regexp.MustCompile(`(?i)^(PATH|HOME|PWD|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LC_\w+|XDG_\w+|XAUTHORITY|SSH_AUTH_SOCK` +
	`|(HTTPS?|NO|ALL)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS` +
	`|(LOCAL)?APPDATA|HOME(DRIVE|PATH)|USER(NAME|PROFILE)|SYSTEM(DRIVE|ROOT)|PROGRAM(FILES|DATA).*|PATHEXT|COMSPEC|WINDIR|TE?MP)$`)

func namesNoSecret(name string) bool { return basicName.MatchString(name) || !redact.NamesSecret(name) }

// IsVariableName reports whether what stands in a name's place is one, and not more likely a secret.
func IsVariableName(name string) bool {
	if name == strings.ToUpper(name) {
		return envName.MatchString(name) && !redact.HasKeyShape(name)
	}
	return envName.MatchString(name) && !redact.IsCredential(name)
}

// isSecret judges a variable by the key that it is used under, its name and its value.
func isSecret(key, name, value string) bool {
	switch {
	case basicName.MatchString(name):
		return false
	case key == "postgres", redact.NamesSecret(key), redact.NamesSecret(name):
		return true
	default:
		return redact.HoldsSecret(value)
	}
}

// secretsOfOthers names the secrets in the environment that the file gives to other servers
// or to the journal, and not to this one. Disabled servers count.
func (r *resolver) secretsOfOthers(e Entry) []string {
	if r.referred == nil {
		r.referred = r.variablesIn(r.file.Root)
	}
	own := r.variablesIn(e.Node)
	var names []string
	for name, secret := range r.referred {
		// Docker's "-e NAME" takes a variable by its bare name.
		_, isOwn := own[name]
		if secret && !isOwn && !hasArgument(e, name) {
			names = append(names, name)
		}
	}
	return names
}

func hasArgument(e Entry, text string) bool {
	return slices.ContainsFunc(e.CommandLine(), func(item *document.Node) bool { return item.Text == text })
}

// variablesIn finds the variables that n refers to and that are set, and tells for each
// whether it is a secret.
func (r *resolver) variablesIn(n *document.Node) map[string]bool {
	found := map[string]bool{}
	var visit func(key string, n *document.Node)
	visit = func(key string, n *document.Node) {
		if strings.ContainsAny(n.Text, "${") {
			v := r.newVariables()
			v.skipsFiles = true // one may be a pipe that asks its owner
			v.expand(n.Text)
			for name, value := range v.given {
				found[name] = found[name] || isSecret(key, name, value)
			}
		}
		for _, item := range n.Items {
			visit(key, item)
		}
		for _, member := range n.Members {
			visit(member.Key, member.Value)
		}
	}
	visit("", n)
	return found
}

// environment returns what the child gets, given this process's environment.
func (s *Server) environment(inherited []string) []string {
	// An empty list must not be nil, which package exec takes for "everything".
	env := []string{}
	for _, pair := range inherited {
		if name, _, _ := strings.Cut(pair, "="); s.inherits(name) {
			env = append(env, pair)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if value := s.Env[name]; value != nil {
			env = append(env, name+"="+*value)
		}
	}
	return env
}

func (s *Server) inherits(name string) bool {
	_, isSet := s.Env[name]
	switch {
	case isSet:
		return false
	case s.Inherit != nil:
		return *s.Inherit || basicName.MatchString(name)
	case s.file != nil && s.file.Host.passesOn != nil && !s.file.Host.passesOn(name):
		return false
	default:
		return !slices.Contains(s.Withheld, name)
	}
}

// Secrets returns the credentials that the server was given, to be hidden in what it says.
func (s *Server) Secrets() redact.Secrets {
	given := redact.Given{URL: s.URL, Header: s.Header, Args: s.Args}
	given.Env = append(given.Env, "CLIENT_SECRET="+s.OAuth.ClientSecret)
	for name, value := range s.given {
		given.Env = append(given.Env, name+"="+value)
	}
	for name, value := range s.Env {
		if value != nil {
			given.Env = append(given.Env, name+"="+*value)
		}
	}
	if s.Type == Stdio {
		// A host gives a wrapped server its variables by way of the proxy's own environment.
		given.Inherited = os.Environ()
	}
	return append(given.Secrets(), redact.Later(func() redact.Secrets { return s.tokens.Secrets() })...)
}

// redactor returns what hides the server's credentials, and then applies next unless that is nil.
func (s *Server) redactor(next func(string) string) func(string) string {
	secrets := sync.OnceValue(s.Secrets) // most servers never fail
	return func(text string) string {
		if text = secrets().Hide(text); next != nil {
			return next(text)
		}
		return text
	}
}
