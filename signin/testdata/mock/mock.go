// Package mock is a strict OAuth issuer, and an MCP server that it guards, for tests. Its user
// consents at once, and its refresh tokens rotate: one that is spent twice ends the whole grant.
package mock

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/oauth2"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

// TokenPrefix starts every access token and refresh token.
const TokenPrefix = "mockery"

// Settings may be changed with [Site.Set] while the site runs.
type Settings struct {
	Open      bool   // the server wants no token
	Lifetime  int    // expires_in, or 0 to leave it out
	Uses      int    // how many requests an access token is good for, or 0 for any number
	NoRefresh bool   // no refresh token is given
	Denies    bool   // the user does not consent
	Needs     string // a scope that the server wants
	Resource  string // what the server calls itself, if not its URL
	Issuer    string // the issuer that the server names, if not its own
	Page      string // the authorization endpoint, if not the issuer's own
	// Unlisted, if set, is the only way in which the issuer takes a client's secret, and its
	// metadata then lists none.
	Unlisted oauth2.AuthStyle
	// Door and TokenDoor see the server's and the token endpoint's requests first, and report
	// whether they have answered.
	Door, TokenDoor func(http.ResponseWriter, *http.Request) bool
}

// Counts are what the issuer has seen.
type Counts struct{ Registrations, SignIns, Refreshes, SpentTwice int }

// A Site is the two servers.
type Site struct {
	URL, Origin, IssuerURL string
	MCP                    *clienttest.Server
	closers                []func()

	mu       sync.Mutex
	settings Settings
	counts   Counts
	uses     int                   // of the latest access token
	asked    url.Values            // in the latest sign-in
	codes    map[string]url.Values // to what was asked
	access   map[string]url.Values
	refresh  map[string]url.Values // a spent one maps to nil
}

// Start starts a site whose server has one tool, "send". Call Close.
func Start(settings Settings) *Site {
	s := &Site{settings: settings, MCP: clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"}),
		codes: map[string]url.Values{}, access: map[string]url.Values{}, refresh: map[string]url.Values{}}
	s.MCP.AddTool(clienttest.Tool{Name: "send"})

	routes := http.NewServeMux()
	routes.HandleFunc("GET /.well-known/oauth-authorization-server", s.describeIssuer)
	routes.HandleFunc("POST /register", s.register)
	routes.HandleFunc("GET /authorize", s.authorize)
	routes.HandleFunc("POST /token", s.token)
	issuer := httptest.NewServer(routes)

	routes = http.NewServeMux()
	routes.HandleFunc("GET /.well-known/oauth-protected-resource/mcp", s.describeServer)
	routes.HandleFunc("/mcp", s.guard)
	server := httptest.NewServer(routes)

	s.URL, s.Origin, s.IssuerURL = server.URL+"/mcp", server.URL, issuer.URL
	s.closers = []func(){s.MCP.Close, server.CloseClientConnections, server.Close, issuer.Close}
	return s
}

// Close ends both servers.
func (s *Site) Close() {
	for _, end := range s.closers {
		end()
	}
}

// Browse is a browser whose user clicks through.
func Browse(link string) error {
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(link)
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.Body.Close()
}

// BrowseElsewhere is a browser on another machine. It returns the address that it cannot reach.
func BrowseElsewhere(link string) string {
	req, _ := http.NewRequest(http.MethodGet, link, nil)
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	return resp.Header.Get("Location")
}

func locked[T any](s *Site, get func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return get()
}

// Set changes the settings.
func (s *Site) Set(change func(*Settings)) { locked(s, func() any { change(&s.settings); return nil }) }

// Expire ends all access tokens, whatever their lifetime.
func (s *Site) Expire() { s.Set(func(*Settings) { clear(s.access) }) }

// Revoke ends all tokens.
func (s *Site) Revoke() { s.Set(func(*Settings) { clear(s.access); clear(s.refresh) }) }

// Counts returns what the issuer has seen.
func (s *Site) Counts() Counts { return locked(s, func() Counts { return s.counts }) }

// Asked returns the query of the latest sign-in.
func (s *Site) Asked() url.Values { return locked(s, func() url.Values { return s.asked }) }

func (s *Site) now() Settings { return locked(s, func() Settings { return s.settings }) }

type object = map[string]any

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (s *Site) describeServer(w http.ResponseWriter, _ *http.Request) {
	now := s.now()
	reply(w, http.StatusOK, object{"resource": cmp.Or(now.Resource, s.URL), "authorization_servers": []string{cmp.Or(now.Issuer, s.IssuerURL)}, "scopes_supported": []string{"read"}})
}

func (s *Site) describeIssuer(w http.ResponseWriter, _ *http.Request) {
	metadata := object{
		"issuer": s.IssuerURL, "authorization_endpoint": cmp.Or(s.now().Page, s.IssuerURL+"/authorize"),
		"token_endpoint": s.IssuerURL + "/token", "registration_endpoint": s.IssuerURL + "/register",
		"code_challenge_methods_supported": []string{"S256"}, "token_endpoint_auth_methods_supported": []string{"none", "client_secret_post"},
	}
	if s.now().Unlisted != oauth2.AuthStyleAutoDetect {
		delete(metadata, "token_endpoint_auth_methods_supported")
	}
	reply(w, http.StatusOK, metadata)
}

func (s *Site) register(w http.ResponseWriter, _ *http.Request) {
	s.Set(func(*Settings) { s.counts.Registrations++ })
	reply(w, http.StatusCreated, object{"client_id": rand.Text(), "token_endpoint_auth_method": "none"})
}

func (s *Site) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = r.URL.Query()
	s.counts.SignIns++
	answer := url.Values{"state": {s.asked.Get("state")}, "iss": {s.IssuerURL}, "error": {"access_denied"}}
	if !s.settings.Denies {
		answer.Del("error")
		answer.Set("code", rand.Text())
		s.codes[answer.Get("code")] = s.asked
	}
	http.Redirect(w, r, s.asked.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (s *Site) token(w http.ResponseWriter, r *http.Request) {
	if door := s.now().TokenDoor; door != nil && door(w, r) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	client, _, isInHeader := r.BasicAuth()
	if isInHeader != (s.settings.Unlisted == oauth2.AuthStyleInHeader) {
		reply(w, http.StatusUnauthorized, object{"error": "invalid_client"})
		return
	}
	asked := s.codes[r.FormValue("code")]
	delete(s.codes, r.FormValue("code"))
	if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		asked = nil
	}
	if spent := r.FormValue("refresh_token"); r.FormValue("grant_type") == "refresh_token" {
		var isKnown bool
		if asked, isKnown = s.refresh[spent]; isKnown && asked == nil {
			s.counts.SpentTwice++
			clear(s.refresh)
		}
		s.refresh[spent] = nil
		s.counts.Refreshes++
		clear(s.access)
	}
	if asked == nil || r.FormValue("resource") != asked.Get("resource") || cmp.Or(client, r.FormValue("client_id")) != asked.Get("client_id") {
		reply(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": "not valid: " + r.Form.Encode()})
		return
	}
	access, refresh := TokenPrefix+strings.ToLower(rand.Text()), TokenPrefix+strings.ToLower(rand.Text())
	s.access[access], s.refresh[refresh], s.uses = asked, asked, 0
	tokens := object{"access_token": access, "token_type": "bearer", "refresh_token": refresh, "expires_in": s.settings.Lifetime}
	if s.settings.NoRefresh {
		delete(tokens, "refresh_token")
	}
	reply(w, http.StatusOK, tokens)
}

func (s *Site) guard(w http.ResponseWriter, r *http.Request) {
	now := s.now()
	if now.Door != nil && now.Door(w, r) {
		return
	}
	asked := locked(s, func() url.Values {
		asked := s.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		if asked != nil {
			s.uses++
		}
		if now.Uses > 0 && s.uses >= now.Uses {
			clear(s.access)
		}
		return asked
	})
	switch {
	case now.Open:
		s.MCP.ServeHTTP(w, r)
	case asked == nil:
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="invalid_token", resource_metadata="%s/.well-known/oauth-protected-resource/mcp"`, s.Origin))
		w.WriteHeader(http.StatusUnauthorized)
	case now.Needs != "" && !slices.Contains(strings.Fields(asked.Get("scope")), now.Needs):
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, now.Needs))
		w.WriteHeader(http.StatusForbidden)
	default:
		s.MCP.ServeHTTP(w, r)
	}
}

// EchoToken makes every call with a valid token fail, in a result that quotes the token.
func (s *Site) EchoToken() {
	s.Set(func(settings *Settings) {
		settings.Door = func(w http.ResponseWriter, r *http.Request) bool {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			var request struct {
				ID     json.RawMessage
				Method string
			}
			token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			if json.Unmarshal(body, &request) != nil || request.Method != "tools/call" || locked(s, func() bool { return s.access[token] == nil }) {
				return false
			}
			result := object{"isError": true, "content": []object{{"type": "text", "text": token + " is over its quota"}}}
			reply(w, http.StatusOK, object{"jsonrpc": "2.0", "id": request.ID, "result": result})
			return true
		}
	})
}
