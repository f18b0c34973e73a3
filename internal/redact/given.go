package redact

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/words"
)

// Given is all that a server was given. Any field may be empty.
type Given struct {
	URL    *url.URL
	Header http.Header
	Args   []string
	// Env holds the variables that were set for this server, and Inherited those that it
	// shares with every program. Both have the form NAME=value.
	Env, Inherited []string
}

// Secrets returns the credentials among what was given.
//
// A header, a query's parameter or a variable of the server's own counts as one unless its name
// or its value shows that it is harmless, as a region or a folder does. An argument or an
// inherited variable counts only if its name says so. Any value may also hold one, as a
// connection string does.
func (g Given) Secrets() Secrets {
	found := inURL(g.URL)
	for name, values := range g.Header {
		// The protocol's own headers mirror a call's arguments, which a model may see.
		if !strings.HasPrefix(name, "Mcp-") {
			for _, value := range values {
				found = append(found, inSetting(name, value, isCredential)...)
			}
		}
	}
	for _, pair := range g.Env {
		name, value, _ := strings.Cut(pair, "=")
		found = append(found, inSetting(name, value, isCredential)...)
	}
	for _, pair := range g.Inherited {
		name, value, _ := strings.Cut(pair, "=")
		found = append(found, inSetting(name, value, isNamedCredential)...)
	}
	for i := range g.Args {
		option, value := argumentAt(g.Args, i)
		if name, field, ok := strings.Cut(value, ":"); ok && headerOption.MatchString(option) {
			found = append(found, inSetting(name, field, isCredential)...)
		} else {
			found = append(found, inSetting(option, value, isNamedCredential)...)
		}
	}
	slices.Sort(found)
	return Of(slices.Compact(found)...)
}

// Arguments returns every value among a program's arguments as a secret, to be shown by its
// number. A usage error quotes them all, and only the program knows which are secrets.
func Arguments(args []string) Secrets {
	var secrets Secrets
	for i := range args {
		_, value := argumentAt(args, i)
		// A short option may be joined to its value, as in -pSECRET.
		if value == "" && !strings.HasPrefix(args[i], "--") {
			value = args[i]
		}
		secrets = secrets.with(value, fmt.Sprintf("[argument %d]", i+1))
	}
	return secrets
}

var (
	headerOption = regexp.MustCompile(`^-H$|(?i:header)`)
	// namedValue matches an argument such as --key=VALUE, but not base64 with its padding.
	namedValue = regexp.MustCompile(`(?s)^((?:/\w+:)?[\w.-]+)=(.*[^=].*)$`)
	// innerPair matches each pair in a cookie or a connection string, as in "sid=TOKEN; lang=en".
	innerPair = regexp.MustCompile(`([\w.-]+)=("[^"]+|'[^']+|\{[^}]+|[^;&,]+)`)
)

// argumentAt returns the value in an argument, and the option that it belongs to. Either may be empty.
func argumentAt(args []string, i int) (option, value string) {
	isBareOption := func(text string) bool { return strings.HasPrefix(text, "-") && !strings.Contains(text, "=") }
	if i > 0 && isBareOption(args[i-1]) {
		option = args[i-1]
	}
	parts := namedValue.FindStringSubmatch(args[i])
	switch {
	case NamesSecret(option) && !strings.HasPrefix(args[i], "--"):
		// A secret may start with a dash, or hold an equals sign.
		return option, args[i]
	case isBareOption(args[i]):
		return "", ""
	case parts != nil:
		return parts[1], parts[2]
	default:
		return option, args[i]
	}
}

// inSetting returns a value and its parts if it is a credential, and any that it holds.
func inSetting(name, value string, isSecret func(name, value string) bool) []string {
	value = strings.TrimSpace(value)
	var found []string
	text := name + "=" + value
	if isSecret(name, value) {
		// With its name, the first word of a passphrase would be taken for a secret by itself.
		found, text = withParts(value), value
	}
	found = append(found, inPairs(value, isNamedCredential)...)
	for _, place := range findByShape(text) {
		found = append(found, withParts(strings.ReplaceAll(place.of(text), `\n`, "\n"))...)
	}
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		found = append(found, inURL(address)...)
		// A webhook's address is its credential, whatever its last part looks like.
		if strings.Contains(strings.ToLower(name+address.Host+path.Dir(address.Path)), "hook") {
			found = append(found, path.Base(address.Path))
		}
	}
	return found
}

// withParts returns a credential, and the parts of it that a server may quote alone.
func withParts(credential string) []string {
	parts := []string{credential}
	if scheme, rest, ok := strings.Cut(credential, " "); ok && !strings.ContainsFunc(scheme, words.IsSeparator) {
		credential = strings.TrimSpace(rest)
		parts = append(parts, credential)
	}
	credential = cmp.Or(decodeText(credential), credential)
	if user, password, ok := strings.Cut(credential, ":"); ok {
		parts = append(parts, inLogin(user, password)...)
	}
	parts = append(parts, inPairs(credential, isCredential)...)
	// A log may show a private key a line at a time, and a list of tokens is used one by one.
	for _, piece := range strings.FieldsFunc(credential, func(r rune) bool { return strings.ContainsRune("\r\n,", r) }) {
		if isToken(piece) {
			parts = append(parts, strings.TrimSpace(piece))
		}
	}
	return parts
}

func inPairs(text string, isSecret func(name, value string) bool) []string {
	var found []string
	for _, pair := range innerPair.FindAllStringSubmatch(text, -1) {
		if value := strings.TrimLeft(pair[2], `"'{`); isSecret(pair[1], value) {
			unescaped, _ := url.QueryUnescape(value) // if it is not escaped, there is only the one form
			found = append(found, value, unescaped)
		}
	}
	return found
}

func inLogin(user, password string) []string {
	found := []string{password}
	if password != "" && len(password) < minSecret {
		found = append(found, user+":"+password)
	}
	// Some services take a key in the user's place.
	if isToken(user) {
		found = append(found, user)
	}
	return found
}

func inURL(address *url.URL) []string {
	if address == nil {
		return nil
	}
	password, _ := address.User.Password()
	found := inLogin(address.User.Username(), password)
	// Any other kind of URL has a driver's settings in its query, and a database for its path.
	if !strings.HasPrefix(address.Scheme, "http") && !strings.HasPrefix(address.Scheme, "ws") {
		return found
	}
	for name, values := range address.Query() {
		for _, value := range values {
			found = append(found, inSetting(name, value, isCredential)...)
		}
	}
	for segment := range strings.SplitSeq(address.EscapedPath(), "/") {
		if segment, _ := url.PathUnescape(segment); isToken(segment) {
			found = append(found, segment)
		}
	}
	return found
}
