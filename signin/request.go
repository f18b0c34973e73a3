package signin

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/bearer"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// This file decides when a request is sent again.

const (
	// maxRefreshes is how many fresh tokens one request has refused before the user is asked. It is
	// more than one because a short-lived token may end while the request is on its way.
	maxRefreshes = 3
	// maxRenewals also counts the tokens that other processes have got. That one replaces a token
	// which this process is about to use is bad luck, and no reason to ask the user.
	maxRenewals = 20
)

// RoundTrip sends a request with the stored token. It sends it again only if the server has turned
// it away for its token, with no sign of having begun the work, and there is a new token to try.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	isOwn := t.server != nil && originOf(req.URL) == originOf(t.server)
	if !isOwn || req.Header.Get("Authorization") != "" {
		return t.base.RoundTrip(req)
	}
	newCopy, err := bearer.Copier(req)
	if err != nil {
		return nil, err
	}
	sent, err := t.current(req.Context())
	if err != nil {
		return nil, err
	}

	var tried tries
	for {
		resp, err := t.base.RoundTrip(withToken(newCopy(), sent))
		if err != nil {
			return nil, err
		}
		if resp.StatusCode != http.StatusUnauthorized && sent != nil {
			t.hasOpened.Store(false)
		}
		c := bearer.ChallengeIn(resp)
		if resp.StatusCode != http.StatusUnauthorized && !c.LacksScope {
			return resp, nil
		}
		if bearer.MayHaveRun(resp, sent != nil) {
			_, _ = t.renewed(req.Context(), sent.token()) // this is for the next request
			return resp, nil
		}
		if sent, err = t.next(req, c, sent, &tried); sent == nil && err == nil {
			return resp, nil
		}
		_ = resp.Body.Close() // it is in memory
		if err != nil {
			return nil, err
		}
	}
}

// tries is what one request has been through.
type tries struct {
	renewals, refreshes  int
	signedIn, askedScope bool
}

// next returns the grant to try after one has been refused, or nil if the refusal stands.
func (t *Transport) next(req *http.Request, c bearer.Challenge, refused *grant, tried *tries) (*grant, error) {
	ctx := req.Context()
	if c.LacksScope {
		// Asking again for what the user was asked for already would get the same answer.
		isNew := func(scope string) bool { return refused == nil || !slices.Contains(refused.Scopes, scope) }
		if tried.askedScope || len(t.opts.Scopes) > 0 || !slices.ContainsFunc(c.Scopes, isNew) {
			return nil, nil
		}
		tried.askedScope = true
		return t.signInFor(req, c, refused)
	}

	// A 401 with no challenge that outlasts a refresh is about something else, such as a session.
	if !c.IsGiven && tried.refreshes > 0 || tried.renewals == maxRenewals {
		return nil, nil
	}
	if tried.refreshes < maxRefreshes {
		renewed, err := t.renewed(ctx, refused.token())
		if err != nil {
			return nil, err
		}
		if renewed != nil && renewed.token() != refused.token() {
			if tried.renewals++; refused != nil && renewed.replaces == refused.token() {
				tried.refreshes++
			}
			return renewed, nil
		}
	}
	if tried.signedIn {
		return nil, nil
	}
	tried.signedIn = true
	return t.signInFor(req, c, refused)
}

// signInFor signs in for a request that a caller waits for. A session does without the others:
// its farewell, and its stream of notifications.
func (t *Transport) signInFor(req *http.Request, c bearer.Challenge, refused *grant) (*grant, error) {
	opensOlderTransport := req.Method == http.MethodGet && req.Header.Get(rpc.VersionHeader)+req.Header.Get(rpc.SessionHeader) == ""
	if req.Method != http.MethodPost && !opensOlderTransport {
		return nil, nil
	}
	g, err := t.join(c, refused, false).await(req.Context(), t.opts.Wait)
	if errors.Is(err, ErrNoOAuth) {
		return nil, nil
	}
	return g, err
}

func withToken(req *http.Request, g *grant) *http.Request {
	if g != nil {
		req.Header.Set("Authorization", "Bearer "+g.token())
	}
	return req
}

// probe returns the challenge that the server gives to a request without a token, if it gives one.
func (t *Transport) probe(ctx context.Context) (bearer.Challenge, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ping := rpc.Message{ID: "0", Method: rpc.Ping}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, t.server.String(), bytes.NewReader(ping.Line()))
	if err != nil {
		return bearer.Challenge{}, errUnsafeURL
	}
	req.Header = http.Header{"Accept": {"application/json, " + rpc.EventStream}, "Content-Type": {"application/json"}}
	resp, err := t.base.RoundTrip(req)
	if err != nil {
		return bearer.Challenge{}, err
	}
	defer resp.Body.Close()
	return bearer.ChallengeIn(resp), nil
}

func originOf(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(u.Host) }
