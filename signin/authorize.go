package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

const offlineAccess = "offline_access"

// authorize has go-sdk's handler register, take the user through the issuer's pages with PKCE,
// check the answer, and exchange its code. Earlier is the grant that is to be replaced, or nil.
func (t *Transport) authorize(ctx context.Context, f *flow, site *site, earlier *grant) (*grant, error) {
	callback, err := listen(ctx, t.opts.RedirectURL)
	if err != nil {
		return nil, err
	}
	defer callback.listener.Close()

	g := &grant{ID: rand.Text(), Issuer: site.issuer.Issuer, Resource: site.resource, Scopes: t.scopesFor(site, earlier)}
	config := &auth.AuthorizationCodeHandlerConfig{
		Client:      site.web,
		RedirectURL: callback.url,
		ScopeFilter: func([]string) []string { return g.Scopes },
		// Many issuers send a correct iss without having said that they would.
		AcceptUnadvertisedIss: true,
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			if !strings.HasPrefix(args.URL, site.issuer.AuthorizationEndpoint) {
				return nil, errors.New("the server's issuer has changed meanwhile")
			}
			return callback.serve(ctx, args.URL, func() error { return t.invite(ctx, f, args.URL) })
		},
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			g.TokenURL, g.AuthStyle, g.ClientID = client.Endpoint.TokenURL, client.Endpoint.AuthStyle, client.ClientID
			if t.opts.ClientID == "" {
				g.ClientSecret = client.ClientSecret
			}
			g.take(token)
			return oauth2.StaticTokenSource(token), nil
		},
	}
	if t.opts.ClientID != "" {
		config.PreregisteredClient = t.registeredClient(earlier)
	} else {
		config.DynamicClientRegistrationConfig = registration(site, callback.url, g.Scopes)
		if t.opts.ClientMetadataURL != "" {
			config.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: t.opts.ClientMetadataURL}
		}
	}
	canRegister := site.issuer.RegistrationEndpoint != "" || site.issuer.ClientIDMetadataDocumentSupported && t.opts.ClientMetadataURL != ""
	if t.opts.ClientID == "" && !canRegister {
		return nil, fmt.Errorf("the issuer %s does not register clients; register one with it, and give its client ID", g.Issuer)
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return nil, err
	}

	// The handler starts from a refused request, so it is given one that leads to what was found.
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, site.resource, nil)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Www-Authenticate": {fmt.Sprintf("Bearer resource_metadata=%q", site.metadataURL)}}
	return g, handler.Authorize(ctx, req, &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody})
}

// scopesFor returns the scopes to ask for. A sign-in for more scopes keeps the earlier ones.
func (t *Transport) scopesFor(site *site, earlier *grant) []string {
	scopes := slices.Clone(site.scopes)
	switch {
	case len(t.opts.Scopes) > 0:
		scopes = slices.Clone(t.opts.Scopes)
	case earlier != nil && earlier.Issuer == site.issuer.Issuer:
		scopes = append(scopes, earlier.Scopes...)
	}
	if slices.Contains(site.issuer.ScopesSupported, offlineAccess) {
		scopes = append(scopes, offlineAccess)
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// registeredClient returns the client of the options. It belongs to the issuer at which it first
// worked, so a server cannot have its secret sent elsewhere by naming another.
func (t *Transport) registeredClient(earlier *grant) *oauthex.ClientCredentials {
	client := &oauthex.ClientCredentials{ClientID: t.opts.ClientID}
	if t.opts.ClientSecret != "" {
		client.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: t.opts.ClientSecret}
	}
	if earlier != nil {
		client.Issuer = earlier.Issuer
	}
	return client
}

// registration describes a new client. Each sign-in registers its own, since an issuer that has
// forgotten an older one says so only in the browser, where we would never hear of it.
func registration(site *site, redirectURL string, scopes []string) *auth.DynamicClientRegistrationConfig {
	client := &oauthex.ClientRegistrationMetadata{
		ClientName:    "mcpretry",
		RedirectURIs:  []string{redirectURL},
		GrantTypes:    []string{"authorization_code"},
		ResponseTypes: []string{"code"},
		Scope:         strings.Join(scopes, " "),
	}
	if grants := site.issuer.GrantTypesSupported; len(grants) == 0 || slices.Contains(grants, "refresh_token") {
		client.GrantTypes = append(client.GrantTypes, "refresh_token")
	}
	if methods := site.issuer.TokenEndpointAuthMethodsSupported; len(methods) == 0 || slices.Contains(methods, "none") {
		client.TokenEndpointAuthMethod = "none"
	}
	return &auth.DynamicClientRegistrationConfig{Metadata: client}
}
