package configfile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mcpretry/mcpretry/internal/document"
)

// OAuth is what a file says of signing in to a server. The zero value leaves all to discovery.
type OAuth struct {
	// Off means that the server is never to be signed in to.
	Off bool
	// ClientID and ClientSecret are those of a client that is registered already.
	ClientID, ClientSecret string
	RedirectURL            string
	Resource               string
	Scopes                 []string
}

// oauth reads the keys of all hosts, which differ only in spelling and in place.
func (r *resolver) oauth(s *Server, e Entry) {
	key := firstKey(e.Reach, "oauth", "auth")
	given := cmp.Or(firstOf(e.Reach, key), new(document.Node))
	text := func(n *document.Node) string {
		text, errs := r.variables.expand(n.Text)
		if len(errs) > 0 {
			s.refuse(fmt.Errorf("%q cannot be read: %w", key, errs[0]))
		}
		return text
	}
	s.OAuth = OAuth{
		Off:          isOff(given) || isOff(given.Get("enabled")),
		ClientID:     text(setting(given, "client_id")),
		ClientSecret: text(setting(given, "client_secret")),
		RedirectURL:  text(setting(given, "redirect_uri")),
		Resource:     text(setting(e.Reach, "oauth_resource")),
	}
	if port := text(setting(given, "callback_port")); port != "" && s.OAuth.RedirectURL == "" {
		s.OAuth.RedirectURL = "http://localhost:" + port + "/callback"
	}
	for _, scopes := range []*document.Node{setting(given, "scopes"), setting(given, "scope"), setting(e.Reach, "scopes")} {
		for _, item := range oneOrMore(scopes) {
			s.OAuth.Scopes = append(s.OAuth.Scopes, strings.Fields(text(item))...)
		}
	}
}
