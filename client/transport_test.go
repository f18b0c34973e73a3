package client_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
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

func TestRetryAfterIsAFloor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		for _, header := range []func() string{
			func() string { return "50" },
			func() string { return time.Now().Add(51 * time.Second).UTC().Format(http.TimeFormat) },
		} {
			start := time.Now()
			server.Script("send", answer(429, "", "Retry-After", header()))
			wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(2))
			wantEqual(t, "waited", time.Since(start) >= 50*time.Second, true)
		}
	})
}

func TestEndlessErrorBodyIsCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", clienttest.Handle(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusForbidden)
			for {
				if _, err := io.WriteString(w, strings.Repeat("no ", 1000)); err != nil {
					return
				}
			}
		})))
		wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "http_403", 1, false})
	})
}

func TestErrorPageDoesNotEchoCredentials(t *testing.T) {
	const inPath, inQuery, inHeader = "Zq81mXw40pLk73Rt", "open%20sesame", "correcthorse"
	for name, form := range map[string]string{
		"text":     "Cannot POST %s for %s (%s)",
		"JSON-RPC": `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"Cannot POST %s for %s (%s)"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer(t, nil)
			server.Script("send", clienttest.Handle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(http.StatusBadRequest)
				_, _ = fmt.Fprintf(w, form, r.URL, r.Header.Get("X-Api-Key"), r.FormValue("sig_key"))
			})))
			signing := roundTripFunc(func(r *http.Request) (*http.Response, error) {
				r = r.Clone(r.Context())
				r.Header.Set("X-Api-Key", inHeader)
				return http.DefaultTransport.RoundTrip(r)
			})
			url := listen(t, server).URL + "/tenants/" + inPath + "/mcp?region=frankfurt&sig_key=" + inQuery
			c := connect(t, dialHTTP(url, stateless, client.HTTPTransport(signing)), nil)

			outcome := c.Do(t.Context(), call("send", ""))
			wantText(t, outcome, "Cannot POST /tenants/", "region=frankfurt")
			shown := fmt.Sprint(textOf(outcome.ForModel()), outcome.Message(), outcome.Cause())
			for _, credential := range []string{inPath, "sesame", inHeader} {
				wantEqual(t, credential+" in "+shown, strings.Contains(shown, credential), false)
			}
		})
	}
}

func TestLastEventNeedsNoBlankLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		text := strings.Repeat("x", 100_000)
		server.Script("send", answer(200, ": hello\r\n\r\n"+`data: {"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"`+text+`"}]}}`, "Content-Type", "text/event-stream"))
		outcome := c.Do(t.Context(), call("send", ""))
		wantEnding(t, outcome, succeeded(1))
		wantEqual(t, "whole", textOf(outcome.Result) == text, true)
	})
}

type refreshingHandler struct{ refreshes atomic.Int32 }

func (h *refreshingHandler) TokenSource(context.Context) (oauth2.TokenSource, error) {
	return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "token"}), nil
}

func (h *refreshingHandler) Authorize(_ context.Context, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusUnauthorized && resp.Header.Get("WWW-Authenticate") != "" {
		h.refreshes.Add(1)
	}
	return resp.Body.Close()
}

func TestOAuthHandlerKeepsWorking(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		server := newServer(t, &clienttest.Options{ProtocolVersion: version})
		url, handler := listen(t, server).URL, &refreshingHandler{}
		c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
			return newSDKClient(nil).Connect(ctx, &mcp.StreamableClientTransport{
				Endpoint: url, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)}, OAuthHandler: handler,
			}, &mcp.ClientSessionOptions{ProtocolVersion: version})
		}, &client.Options{Retry: quick})
		expired := answer(401, "", "WWW-Authenticate", `Bearer error="invalid_token"`)

		server.Script("send", expired)
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))
		server.Script("send", expired, expired)
		wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "invalid_token", 1, false})
		server.Script("send", expired, clienttest.LoseReply())
		wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "connection_lost", 1, true})
		wantEqual(t, "refreshes", handler.refreshes.Load(), 3)
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestIdempotencyHeaderDoesNotMakeNetHTTPReplay(t *testing.T) {
	adding := func(header string, base http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set(header, "k")
			return base.RoundTrip(req)
		})
	}
	for _, header := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		for place, transport := range map[string]http.RoundTripper{
			"above": adding(header, client.HTTPTransport(nil)),
			"below": client.HTTPTransport(adding(header, http.DefaultTransport)),
		} {
			t.Run(header+" "+place, func(t *testing.T) {
				server := newServer(t, &clienttest.Options{JSONResponse: true})
				c := connect(t, dialHTTP(listen(t, server).URL, stateless, transport), nil)
				server.Script("send", clienttest.LoseReply())
				wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "connection_lost", 1, true})
				wantEqual(t, "executions", server.Executions("send"), 1)
			})
		}
	}
}

func TestRedirects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", answer(307, "", "Location", "/mcp/"), answer(429, ""))
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(2))

		// The GET that follows a 303 is refused, which says nothing of the POST.
		server.Script("send", clienttest.AfterRunning(answer(303, "", "Location", "/done")))
		wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "bad_response", 1, true})
	})
}

func TestHTTP2AndTLS(t *testing.T) {
	server := newServer(t, nil)
	endpoint := httptest.NewUnstartedServer(server)
	endpoint.EnableHTTP2, endpoint.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	endpoint.StartTLS()
	t.Cleanup(endpoint.Close)

	c := connect(t, dialHTTP(endpoint.URL, stateless, client.HTTPTransport(endpoint.Client().Transport)), &client.Options{Retry: quick})
	server.Script("send", clienttest.LoseReply())
	server.Script("pay", clienttest.LoseReply())
	wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "connection_lost", 1, true})
	wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(2))

	untrusting := client.HTTPTransport(&http.Transport{TLSClientConfig: &tls.Config{}})
	_, err := client.Connect(t.Context(), dialHTTP(endpoint.URL, stateless, untrusting), nil)
	wantEqual(t, "error", err.Error(), "mcpretry: stop untrusted_server")
}
