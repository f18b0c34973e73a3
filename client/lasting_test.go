package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// An account gives out tokens until it is signed out, and then asks its real token endpoint.
type account struct {
	refresh   oauth2.TokenSource
	signedOut atomic.Bool
}

func (a *account) Token() (*oauth2.Token, error) {
	if a.signedOut.Load() {
		return a.refresh.Token()
	}
	return &oauth2.Token{AccessToken: "token"}, nil
}

func (a *account) TokenSource(context.Context) (oauth2.TokenSource, error) { return a, nil }

func (*account) Authorize(_ context.Context, _ *http.Request, resp *http.Response) error {
	return errors.Join(resp.Body.Close(), errors.New("nobody is there to sign in"))
}

type expiredLogin struct{}

func (expiredLogin) Token() (*oauth2.Token, error) { return nil, errors.New("please log in again") }

func TestDeadRefreshTokenIsAStop(t *testing.T) {
	for wiring, wire := range map[string]func(*mcp.StreamableClientTransport, *account){
		"OAuthHandler": func(t *mcp.StreamableClientTransport, a *account) {
			t.OAuthHandler, t.HTTPClient.Transport = a, client.HTTPTransport(nil)
		},
		"outside": func(t *mcp.StreamableClientTransport, a *account) {
			t.HTTPClient.Transport = &oauth2.Transport{Source: a, Base: client.HTTPTransport(nil)}
		},
		"inside": func(t *mcp.StreamableClientTransport, a *account) {
			t.HTTPClient.Transport = client.HTTPTransport(&oauth2.Transport{Source: a})
		},
		"OAuthHandler without HTTPTransport": func(t *mcp.StreamableClientTransport, a *account) { t.OAuthHandler = a },
		"without HTTPTransport": func(t *mcp.StreamableClientTransport, a *account) {
			t.HTTPClient.Transport = &oauth2.Transport{Source: a}
		},
	} {
		for _, refusal := range []string{"invalid_grant", "invalid_client", "no refresh token", "an error of its own"} {
			if wiring == "without HTTPTransport" && refusal == "an error of its own" {
				continue // nothing shows where that error arose
			}
			t.Run(wiring+"/"+refusal, func(t *testing.T) {
				server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
				var refreshes atomic.Int32
				endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					switch {
					case r.URL.Path == "/token":
						refreshes.Add(1)
						w.Header().Set("Content-Type", "application/json")
						w.WriteHeader(http.StatusBadRequest)
						_, _ = io.WriteString(w, `{"error":"`+refusal+`"}`)
					case r.Header.Get("Authorization") == "":
						w.WriteHeader(http.StatusUnauthorized)
					default:
						server.ServeHTTP(w, r)
					}
				}))
				stale, wantRefreshes := &oauth2.Token{RefreshToken: "dead"}, int32(1)
				if refusal == "no refresh token" {
					stale, wantRefreshes = new(oauth2.Token), 0
				}
				config := oauth2.Config{Endpoint: oauth2.Endpoint{TokenURL: endpoint.URL + "/token", AuthStyle: oauth2.AuthStyleInParams}}
				user := &account{refresh: config.TokenSource(t.Context(), stale)}
				if refusal == "an error of its own" {
					user.refresh, wantRefreshes = expiredLogin{}, 0
				}
				c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
					transport := &mcp.StreamableClientTransport{Endpoint: endpoint.URL, HTTPClient: new(http.Client), DisableStandaloneSSE: true}
					wire(transport, user)
					return newSDKClient(nil).Connect(ctx, transport, nil)
				}, &client.Options{Retry: quick})
				c.Do(t.Context(), call("read", ""))

				user.signedOut.Store(true)
				outcome := c.Do(t.Context(), call("pay", ""))
				wantEnding(t, outcome, ending{classify.Stop, outcome.Code, 1, false})
				wantEqual(t, "refreshes", refreshes.Load(), wantRefreshes)
				user.signedOut.Store(false)
				wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(1))
			})
		}
	}
}

func TestSessionForgottenWithA401IsReplacedWhereNobodyCanSignIn(t *testing.T) {
	server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
	url := listen(t, server).URL
	c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
		return newSDKClient(nil).Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint: url, OAuthHandler: new(account), DisableStandaloneSSE: true, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)},
		}, &mcp.ClientSessionOptions{ProtocolVersion: stateful})
	}, &client.Options{Retry: quick})
	c.Do(t.Context(), call("read", ""))
	server.ForgetSessions(answer(401, "Unauthorized: unknown session"))
	c.Do(t.Context(), call("read", ""))
	wantEqual(t, "the next call's error", c.Do(t.Context(), call("read", "")).Err(), nil)
}

func TestRedirectToASignInPageIsAStop(t *testing.T) {
	for _, status := range []int{302, 303, 307} {
		for _, location := range []string{"/login?next=/mcp", "/ServiceLogin", "/oauth2/start", "/u?client_id=1&redirect_uri=x"} {
			server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
			endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/mcp" {
					_, _ = io.WriteString(w, "<html>Sign in</html>")
					return
				}
				server.ServeHTTP(w, r)
			}))
			c := connect(t, dialHTTP(endpoint.URL+"/mcp", stateful, client.HTTPTransport(nil)), &client.Options{Retry: quick})
			server.Script("pay", answer(status, "", "Location", location))
			wantEnding(t, c.Do(t.Context(), call("pay", "")), ending{classify.Stop, "sign_in_required", 1, false})
		}
	}
}

func TestRedirectIsNotRetriedWithoutHTTPTransport(t *testing.T) {
	server := newServer(t, nil)
	c := connect(t, dialHTTP(listen(t, server).URL, stateless, nil), &client.Options{Retry: quick})
	server.Script("pay", answer(302, "", "Location", "/login"), answer(303, "", "Location", "/done"))
	wantEnding(t, c.Do(t.Context(), call("pay", "")), ending{classify.Stop, "sign_in_required", 1, false})
	wantEnding(t, c.Do(t.Context(), call("pay", "")), ending{classify.Stop, "bad_response", 1, true})
}

func TestColdStartIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("read", clienttest.Status(http.StatusFailedDependency, 0))
		wantEnding(t, c.Do(t.Context(), call("read", "")), succeeded(2))
	})
}

func addLargeTools(server *clienttest.Server, size int) {
	run := func(json.RawMessage) map[string]any { return map[string]any{"rows": strings.Repeat("x", size)} }
	server.AddTool(clienttest.Tool{Name: "dump", ReadOnly: true, Run: run})
	server.AddTool(clienttest.Tool{Name: "export", TakesKey: true, Run: run})
}

func TestOversizedResultIsFetchedOnce(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		server := newServer(t, &clienttest.Options{ProtocolVersion: version})
		addLargeTools(server, 64<<10)
		url := listen(t, server).URL
		c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
			return newSDKClient(nil).Connect(ctx, &mcp.StreamableClientTransport{
				Endpoint: url, MaxEventSize: 32 << 10, DisableStandaloneSSE: true, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)},
			}, nil)
		}, &client.Options{Retry: quick})

		// Before 2026-07-28 go-sdk ends the session, and gives this call the same error.
		arrived, bystander := make(chan bool), make(chan client.Outcome)
		server.Script("read", clienttest.Handle(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			close(arrived)
			time.Sleep(100 * time.Millisecond)
			w.WriteHeader(http.StatusBadGateway)
		})))
		go func() { bystander <- c.Do(t.Context(), call("read", "")) }()
		<-arrived

		read := c.Do(t.Context(), call("dump", ""))
		wantEnding(t, read, ending{classify.FixAndRetry, "result_too_large", 1, true})
		wantText(t, read, "Ask for less")
		wantEqual(t, "the other call's error", (<-bystander).Err(), nil)
		wantEnding(t, c.Do(t.Context(), call("export", "")), ending{classify.Stop, "result_too_large", 1, true})
	}
}

func TestJSONReplyHasALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("read", answer(200, "{", "Content-Length", "70000000"))
		wantEnding(t, c.Do(t.Context(), call("read", "")), ending{classify.FixAndRetry, "result_too_large", 1, true})
	})
}
