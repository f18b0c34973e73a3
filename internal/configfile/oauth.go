package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/signin"
)

// OAuth is what a file says of signing in to a server. The zero value leaves all to discovery.
type OAuth struct {
	// Off means that the server is never to be signed in to.
	Off bool
	// ClientID and ClientSecret are those of a client that is registered already.
	ClientID, ClientSecret string
	ClientMetadataURL      string
	RedirectURL            string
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
		Off:               isOff(given) || isOff(given.Get("enabled")),
		ClientID:          text(setting(given, "client_id")),
		ClientSecret:      text(setting(given, "client_secret")),
		RedirectURL:       text(setting(given, "redirect_uri")),
		ClientMetadataURL: text(setting(given, "client_metadata_url")),
	}
	if port := text(setting(given, "callback_port")); port != "" && s.OAuth.RedirectURL == "" {
		s.OAuth.RedirectURL = "http://localhost:" + port + "/callback"
	}
	for _, scopes := range []*document.Node{setting(given, "scopes"), setting(given, "scope"), setting(e.Reach, "scopes")} {
		for _, item := range oneOrMore(scopes) {
			s.OAuth.Scopes = append(s.OAuth.Scopes, strings.Fields(text(item))...)
		}
	}
	if s.OAuth.Off {
		return
	}

	for _, member := range given.Members {
		if !member.Value.IsAbsent() && !slices.ContainsFunc(oauthKeys, func(known string) bool { return fold(known) == fold(member.Key) }) {
			s.refuse(fmt.Errorf("%s in %q is not supported: the issuer is found through the server", shown(member.Key), key))
		}
	}
	// The resource is the one that the server's metadata names, which is on the server's own origin.
	if resource := text(setting(e.Reach, "oauth_resource")); s.URL != nil && !strings.HasPrefix(s.URL.String()+"/", resource) {
		s.refuse(errors.New(`"oauth_resource" names another resource than the server`))
	}
}

var oauthKeys = []string{"enabled", "client_id", "client_secret", "client_metadata_url", "redirect_uri", "callback_port", "scope", "scopes"}

// UseSignIn lets the server sign in when it is asked to, unless it is a program or that is turned
// off. What the file says is laid over opts. It returns the transport, or nil. Call CloseSignIn.
func (s *Server) UseSignIn(opts signin.Options) *signin.Transport {
	if s.Type == Stdio || s.OAuth.Off || s.Header.Get("Authorization") != "" {
		return nil
	}
	opts.ClientID, opts.ClientSecret, opts.Scopes = s.OAuth.ClientID, s.OAuth.ClientSecret, s.OAuth.Scopes
	opts.ClientMetadataURL = cmp.Or(s.OAuth.ClientMetadataURL, opts.ClientMetadataURL)
	opts.RedirectURL = cmp.Or(s.OAuth.RedirectURL, opts.RedirectURL)
	s.signIn, s.tokens = signin.New(s.URL.String(), &opts), cmp.Or(s.tokens, new(redact.Recent))
	return s.signIn
}

// CloseSignIn closes the transports of the server and its fallback; see [signin.Transport.Close].
func (s *Server) CloseSignIn() {
	for ; s != nil; s = s.Fallback {
		if s.signIn != nil {
			_ = s.signIn.Close() // it never fails
		}
	}
}
