package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/mcpretry/mcpretry/internal/authtrace"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const (
	// requestTimeout bounds each request to an issuer.
	requestTimeout = 30 * time.Second
	// A token is renewed when a tenth of its life is left, or maxEarly if that is less.
	maxEarly     = time.Minute
	maxRedirects = 5
	maxReason    = 500
)

// A grant is what one sign-in has given, and all that it takes to refresh it. It is stored as JSON.
type grant struct {
	ID       string `json:"id"` // the same after a refresh
	Issuer   string `json:"issuer"`
	Resource string `json:"resource"`
	// Scopes are those that were asked for.
	Scopes []string `json:"scopes,omitzero"`

	TokenURL     string           `json:"token_url"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitzero"` // only that of a client which we registered
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`

	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token,omitzero"`
	RenewAt      time.Time `json:"renew_at,omitzero"`
	Expiry       time.Time `json:"expiry,omitzero"`

	key      []byte    // that seals its file, or nil
	modified time.Time // when its file was written
	replaces string    // the access token before it, if this process has refreshed that
}

// token returns the access token, or "" if g is nil.
func (g *grant) token() string {
	if g == nil {
		return ""
	}
	return g.AccessToken
}

func (g *grant) take(token *oauth2.Token) {
	g.replaces = g.AccessToken
	g.AccessToken, g.RefreshToken = token.AccessToken, token.RefreshToken
	// The monotonic clock stands still while a machine sleeps, and the issuer's does not.
	g.Expiry, g.RenewAt = token.Expiry.Round(0), time.Time{}
	if !g.Expiry.IsZero() {
		g.RenewAt = g.Expiry.Add(-min(time.Until(g.Expiry)/10, maxEarly))
	}
}

func (g *grant) isDue() bool {
	return g.RefreshToken != "" && !g.RenewAt.IsZero() && time.Now().After(g.RenewAt)
}

// current returns the grant for a new request, or nil if nobody has signed in. It looks at the
// file's date each time, so what another process has done counts at once.
func (t *Transport) current(ctx context.Context) (*grant, error) {
	modified, exists := t.store.modified()
	if !exists {
		return nil, nil
	}
	if held := t.held.Load(); held != nil && held.modified.Equal(modified) && !held.isDue() {
		return held, nil
	}
	g, err := t.renewed(ctx, "")
	if held := t.held.Load(); err != nil && ctx.Err() == nil && held != nil && time.Now().Before(held.Expiry) {
		return held, nil // the issuer is away, but the token has a little time left
	}
	return g, err
}

// renewed returns the stored grant, or nil if there is none. If its token is the refused one, or
// is due, it is refreshed first where that is possible.
func (t *Transport) renewed(ctx context.Context, refused string) (*grant, error) {
	shared := t.renewals.DoChan(refused, func() (any, error) {
		t.busy.RLock()
		defer t.busy.RUnlock()
		return t.renew(refused)
	})
	var err error
	select {
	case result := <-shared:
		if err = result.Err; err == nil {
			return result.Val.(*grant), nil
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, &authtrace.NoToken{Passing: true, Reason: "the token could not be refreshed: " + reasonOf(err)}
}

// renew holds the lock from reading the refresh token to storing its successor.
func (t *Transport) renew(refused string) (*grant, error) {
	if _, exists := t.store.modified(); !exists {
		t.held.Store(nil)
		return nil, nil
	}
	unlock, err := t.store.lock(t.life)
	if err != nil {
		return nil, err
	}
	defer unlock()
	stored := t.store.read(t.held.Load())
	t.held.Store(stored)
	if stored == nil || stored.RefreshToken == "" || stored.AccessToken != refused && !stored.isDue() {
		return stored, nil
	}

	g := *stored
	// A token must not be spent if the disk would then refuse its successor.
	if err := t.store.write(&g); err != nil {
		return nil, err
	}
	switch token, err := t.refresh(&g); {
	case err == nil:
		g.take(token)
	case endsGrant(err):
		g.RefreshToken = ""
	default:
		return nil, err
	}
	if err := t.store.write(&g); err != nil {
		return nil, err
	}
	t.held.Store(&g)
	return &g, nil
}

// refresh asks the issuer for new tokens. If the issuer has not said how it takes a client's
// secret, the way that works is noted in g. Package oauth2 would try the second way after any
// failure, and so resend a token that may be spent, or turn an outage into a refusal.
func (t *Transport) refresh(g *grant) (token *oauth2.Token, err error) {
	styles := []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
	switch {
	case g.AuthStyle != oauth2.AuthStyleAutoDetect:
		styles = []oauth2.AuthStyle{g.AuthStyle}
	case g.ClientSecret == "" && t.opts.ClientSecret == "":
		styles = []oauth2.AuthStyle{oauth2.AuthStyleInParams}
	}
	for _, style := range styles {
		if token, err = t.redeem(g, style); err == nil {
			g.AuthStyle = style
		}
		if !endsGrant(err) {
			break
		}
	}
	return token, err
}

// redeem sends the refresh token once. Not even Close cancels it, since the issuer may have
// rotated the tokens by then.
func (t *Transport) redeem(g *grant, style oauth2.AuthStyle) (*oauth2.Token, error) {
	// Unlike oauth2.Config, this can send the resource, as MCP requires.
	request := clientcredentials.Config{
		TokenURL: g.TokenURL, ClientID: g.ClientID, ClientSecret: cmp.Or(g.ClientSecret, t.opts.ClientSecret), AuthStyle: style,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}, "resource": {g.Resource}},
	}
	web := &http.Client{Transport: t.base, Timeout: requestTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if originOf(next.URL) != originOf(via[0].URL) || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	return request.Token(context.WithValue(context.Background(), oauth2.HTTPClient, web))
}

// endsGrant reports whether a failed refresh would fail again. An outage must not sign anybody out.
func endsGrant(err error) bool {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return false
	}
	status := refusal.Response.StatusCode
	isBusy := status >= http.StatusInternalServerError || status == http.StatusTooManyRequests ||
		slices.Contains([]string{"temporarily_unavailable", "server_error", "slow_down"}, refusal.ErrorCode)
	// Any other status without a code may be a firewall's.
	isIssuers := refusal.ErrorCode != "" || status == http.StatusBadRequest || status == http.StatusUnauthorized
	return isIssuers && !isBusy
}

// reasonOf describes a failure. Of a token endpoint's answer, which may quote what it was sent, it
// keeps only the status and the code.
func reasonOf(err error) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Sprintf("the issuer answered %d (%s)", refusal.Response.StatusCode, shownCode(refusal.ErrorCode))
	}
	return untrusted.Clean(err.Error(), maxReason)
}
