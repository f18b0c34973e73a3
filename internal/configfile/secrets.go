package configfile

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

var (
	secretName = regexp.MustCompile(`(?i)key|token|secret|passw|credential|auth($|[^o])|authori|bearer|cookie|(^|[_-])(pat|pass|pw|dsn)$`)
	// basicName matches the variables that any program needs to start and to reach a network.
	basicName = regexp.MustCompile(`(?i)^(PATH|HOME|PWD|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LC_\w+|XDG_\w+|XAUTHORITY|SSH_AUTH_SOCK` +
		`|(HTTPS?|NO|ALL)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS` +
		`|(LOCAL)?APPDATA|HOME(DRIVE|PATH)|USER(NAME|PROFILE)|SYSTEM(DRIVE|ROOT)|PROGRAM(FILES|DATA).*|PATHEXT|COMSPEC|WINDIR|TE?MP)$`)
	urlPassword = regexp.MustCompile(`://[^/@\s:]*:([^/@\s]+)@`)
)

// looksLikeValue reports whether what stands in a name's place is more likely a secret.
func looksLikeValue(name string) bool {
	if name == strings.ToUpper(name) {
		return untrusted.HasKeyShape(name)
	}
	return untrusted.IsCredential(name)
}

// isSecret judges a variable by the key that it is used under, its name and its value.
func isSecret(key, name, value string) bool {
	switch {
	case basicName.MatchString(name):
		return false
	case key == "postgres", secretName.MatchString(key), secretName.MatchString(name):
		return true
	default:
		return untrusted.HasKeyShape(value) || urlPassword.MatchString(value)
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
	args := e.Node.Get("args")
	return args != nil && slices.ContainsFunc(args.Items, func(item *document.Node) bool { return item.Text == text })
}

// variablesIn finds the variables that n refers to and that are set, and tells for each
// whether it is a secret.
func (r *resolver) variablesIn(n *document.Node) map[string]bool {
	found := map[string]bool{}
	var visit func(key string, n *document.Node)
	visit = func(key string, n *document.Node) {
		if strings.Contains(n.Text, "${") {
			v := r.newVariables(r.opts.LookupEnv)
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
	case s.Inherit == nil:
		return !slices.Contains(s.Withheld, name)
	default:
		return *s.Inherit || basicName.MatchString(name)
	}
}
