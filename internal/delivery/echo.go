package delivery

import (
	"bytes"
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// minCredential is the length below which a value is in many texts by chance.
const minCredential = 8

var credentialName = regexp.MustCompile(`(?i)key|token|secret|passw|auth|cookie`)

// withoutCredentials hides, in the body of an HTTP error, the credentials that its request
// carried. Error pages quote the URL or a header, and a model is shown them. Masking by
// shape, which comes later, would pass a token in a path or one that is made of words.
func withoutCredentials(body []byte, req *http.Request) []byte {
	credentials := slices.Concat(credentialsInURL(req), credentialsInHeader(req.Header))
	// The longest go first, or one that holds another would be left in part.
	slices.SortFunc(credentials, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, credential := range credentials {
		if len(credential) >= minCredential {
			body = bytes.ReplaceAll(body, []byte(credential), []byte("[hidden]"))
		}
	}
	return body
}

// credentialsInURL gives each one both as it was sent and unescaped.
func credentialsInURL(req *http.Request) []string {
	var found []string
	for segment := range strings.SplitSeq(req.URL.EscapedPath()+req.URL.Path, "/") {
		if untrusted.IsCredential(segment) {
			found = append(found, segment)
		}
	}
	for pair := range strings.SplitSeq(req.URL.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if credentialName.MatchString(name) || untrusted.IsCredential(value) {
			found = append(found, value, req.URL.Query().Get(name))
		}
	}
	return found
}

func credentialsInHeader(header http.Header) []string {
	var found []string
	for name, values := range header {
		// The protocol's own headers mirror the call's arguments, which a model may see.
		if !credentialName.MatchString(name) || strings.HasPrefix(name, "Mcp-") {
			continue
		}
		for _, value := range values {
			_, afterScheme, _ := strings.Cut(value, " ")
			found = append(found, value, afterScheme)
		}
	}
	return found
}
