package configfile

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	// minSecret is the length below which a value is in many texts by chance.
	minSecret = 6
	hidden    = "[hidden]"
)

var (
	// afterScheme matches the credential in a header such as "Bearer TOKEN".
	afterScheme = regexp.MustCompile(`^[\w-]+ +(.+)`)
	// pairValue matches each value in a header such as "sid=TOKEN; lang=en".
	pairValue    = regexp.MustCompile(`="?([^";,]+)`)
	headerOption = regexp.MustCompile(`^-H$|(?i:header)`)
	// namedValue matches an argument such as --key=VALUE, but not base64 with its padding.
	namedValue = regexp.MustCompile(`(?s)^([\w.-]+)=(.*[^=].*)$`)
)

// Hide removes from a server's answer whatever the server was given that may be a secret. It
// leaves the arguments that do not look like one, since an answer may need to name a folder.
func (s *Server) Hide(text string) string {
	return replaceSecrets(text, s.labelsOfSecrets())
}

// HideWithArguments is [Server.Hide] for a child's own output and for the cause of a failed
// dial. A usage error quotes every argument, and only the child knows which of them are secrets.
// So each is replaced by its number, which still tells the user what the child refused.
func (s *Server) HideWithArguments(text string) string {
	labels := s.labelsOfSecrets()
	for i := range s.Args {
		_, value := s.argument(i)
		// A short option may be joined to its value, as in -pSECRET.
		if value == "" && !strings.HasPrefix(s.Args[i], "--") {
			value = s.Args[i]
		}
		labels[value] = fmt.Sprintf("[argument %d]", i+1)
	}
	return replaceSecrets(text, labels)
}

func (s *Server) labelsOfSecrets() map[string]string {
	labels := map[string]string{}
	for _, secret := range s.secrets() {
		labels[secret] = hidden
	}
	return labels
}

func replaceSecrets(text string, labels map[string]string) string {
	// The longest go first, or one that holds another would be left in part.
	longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) }
	for _, secret := range slices.SortedFunc(maps.Keys(labels), longestFirst) {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, labels[secret])
		}
	}
	return text
}

func (s *Server) secrets() []string {
	secrets := slices.Concat(s.secretsInVariables(), s.secretsInArguments())
	for _, values := range s.Header {
		for _, value := range values {
			secrets = append(secrets, secretsInHeader(value)...)
		}
	}
	if s.URL != nil {
		secrets = append(secrets, secretsInURL(s.URL)...)
	}
	for _, text := range slices.Concat(secrets, s.Args) {
		if match := urlPassword.FindStringSubmatch(text); match != nil {
			secrets = append(secrets, match[1])
		}
	}
	return secrets
}

func (s *Server) secretsInVariables() []string {
	var secrets []string
	for name, value := range s.given {
		if !basicName.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	for name, value := range s.Env {
		if value != nil && !basicName.MatchString(name) {
			secrets = append(secrets, *value)
		}
	}
	if s.Type != Stdio {
		return secrets
	}
	// A host gives a wrapped server its variables by way of the proxy's own environment.
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); isSecret("", name, value) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

func (s *Server) secretsInArguments() []string {
	var secrets []string
	for i := range s.Args {
		option, value := s.argument(i)
		if secretName.MatchString(option) {
			secrets = append(secrets, value)
		}
		// A setting may also stand within an argument, as in a URL's query or /p:ApiKey=VALUE.
		if name, setting, _ := strings.Cut(s.Args[i], "="); secretName.MatchString(name) {
			secrets = append(secrets, setting)
		}
		if headerOption.MatchString(option) {
			_, field, _ := strings.Cut(value, ":")
			secrets = append(secrets, secretsInHeader(strings.TrimSpace(field))...)
		}
		if endpoint, ok := ParseURL(value); ok {
			secrets = append(secrets, secretsInURL(endpoint)...)
		}
	}
	return secrets
}

// argument returns the value in an argument, and the option that it belongs to. Either may be empty.
func (s *Server) argument(i int) (option, value string) {
	if i > 0 && isBareOption(s.Args[i-1]) {
		option = s.Args[i-1]
	}
	parts := namedValue.FindStringSubmatch(s.Args[i])
	switch {
	case secretName.MatchString(option):
		// A secret may start with a dash, or hold an equals sign.
		return option, s.Args[i]
	case isBareOption(s.Args[i]):
		return "", ""
	case parts != nil:
		return parts[1], parts[2]
	default:
		return option, s.Args[i]
	}
}

func isBareOption(argument string) bool {
	return strings.HasPrefix(argument, "-") && !strings.Contains(argument, "=")
}

// secretsInHeader returns a header's value, and the parts of it that a server may quote alone.
func secretsInHeader(value string) []string {
	secrets := []string{value}
	for _, part := range []*regexp.Regexp{afterScheme, pairValue} {
		for _, match := range part.FindAllStringSubmatch(value, -1) {
			secrets = append(secrets, match[1])
		}
	}
	return secrets
}

func secretsInURL(endpoint *url.URL) []string {
	password, _ := endpoint.User.Password()
	secrets := []string{endpoint.RawQuery, endpoint.User.String(), password}
	for _, values := range endpoint.Query() {
		secrets = append(secrets, values...)
	}
	if len(endpoint.Path) > len("/v1/mcp") {
		secrets = append(secrets, endpoint.EscapedPath())
	}
	return secrets
}
