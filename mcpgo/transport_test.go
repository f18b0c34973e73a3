package mcpgo_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	mcpclient "github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/mcpgo"
)

func TestNotificationsAndSessionIDGetThrough(t *testing.T) {
	forPeers(t, anyPeer, func(t *testing.T, p peer) {
		c, _ := p.connect(t, newShop(progressThenBusy), nil)
		var progress atomic.Int32
		c.OnNotification(func(n mcp.JSONRPCNotification) {
			if n.Method == "notifications/progress" {
				progress.Add(1)
			}
		})
		call(t.Context(), c, read, "a").wantSuccess(t, 2)
		if progress.Load() != 1 {
			t.Errorf("the handler saw %d reports, want 1", progress.Load())
		}
		if hasSession := p.http && !p.modern; hasSession != (c.GetSessionId() != "") {
			t.Errorf("the session's ID is %q", c.GetSessionId())
		}
		if _, hasStderr := mcpclient.GetStderr(c); hasStderr == p.http {
			t.Errorf("GetStderr reports %t", hasStderr)
		}
	})
}

func TestEveryAbandonedAttemptIsCancelledOverStdio(t *testing.T) {
	forPeers(t, overStdio, func(t *testing.T, p peer) {
		s := newShop(hang, hang, hang)
		c, _ := p.connect(t, s, impatient())
		// The caller leaves during a first attempt. Then one times out, and the caller
		// leaves during its resend.
		for _, patience := range []time.Duration{time.Second, 9 * time.Second} {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			if got := call(ctx, c, keyed, "a"); !errors.Is(got.err, context.DeadlineExceeded) || !got.Unknown {
				t.Errorf("got %v, want a deadline that leaves doubt", got.err)
			}
			cancel()
		}
		synctest.Wait()
		s.locked(func() {
			if s.cancelled != 3 {
				t.Errorf("the server saw %d of 3 cancellations", s.cancelled)
			}
		})
	})
}

func TestEveryRequestHasItsOwnID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		inner, _ := peer{}.open(t, newShop(busy, busy, none, busy))
		logged := transport.NewLogging(inner, slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
		c := peer{}.start(t, mcpgo.Wrap(logged, nil))
		call(t.Context(), c, keyed, "a").wantSuccess(t, 3)
		call(t.Context(), c, keyed, "b").wantSuccess(t, 2)

		ids := map[any]bool{}
		for line := range strings.Lines(log.String()) {
			var record struct{ ID any }
			if json.Unmarshal([]byte(line), &record) == nil && strings.Contains(line, "→ request") {
				ids[record.ID] = true
			}
		}
		if len(ids) != 7 {
			t.Errorf("a handshake, a listing and five attempts had the IDs %v", ids)
		}
	})
}

func TestCloseEndsAWait(t *testing.T) {
	forPeers(t, anyPeer, func(t *testing.T, p peer) {
		s := newShop(busy)
		c, _ := p.connect(t, s, nil)
		time.AfterFunc(time.Millisecond, func() { _ = c.Close() })
		if got := call(t.Context(), c, unkeyed, "a"); !errors.Is(got.err, client.ErrClosed) || got.Unknown {
			t.Errorf("got %v", got.err)
		}
		s.wantRuns(t, "a", 0, 1)
	})
}

func TestSignInErrorsStayMCPGos(t *testing.T) {
	const metadata = "http://127.0.0.1/.well-known/oauth-protected-resource"
	forPeers(t, overHTTP, func(t *testing.T, p peer) {
		c, site := p.connect(t, newShop(), nil)
		site.intercept(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+metadata+`"`)
			w.WriteHeader(http.StatusUnauthorized)
		})
		got := call(t.Context(), c, unkeyed, "a")
		if mcpclient.GetResourceMetadataURL(got.err) != metadata || got.Unknown || got.Attempts != 1 {
			t.Errorf("a 401 gave %v", got.err)
		}

		tokens := transport.NewMemoryTokenStore()
		token := &transport.Token{AccessToken: "t", TokenType: "Bearer", ExpiresAt: time.Now().Add(time.Hour)}
		if err := tokens.SaveToken(t.Context(), token); err != nil {
			t.Fatal(err)
		}
		oauth := transport.WithHTTPOAuth(transport.OAuthConfig{TokenStore: tokens, HTTPClient: &http.Client{Transport: site.base}})
		c = p.start(t, mcpgo.Wrap(site.transport(t, p.bare, oauth), nil))
		time.Sleep(2 * time.Hour)
		got = call(t.Context(), c, unkeyed, "a")
		got.wantStop(t, client.CodeSignInRequired, false)
		if mcpclient.GetOAuthHandler(got.err) == nil {
			t.Errorf("an expired token gave %v, which has no OAuth handler", got.err)
		}
	})
}

func TestRedirectStaysAtTheOrigin(t *testing.T) {
	forPeers(t, func(p peer) bool { return p.http && !p.bare }, func(t *testing.T, p peer) {
		s := newShop()
		c, site := p.connect(t, s, nil)
		site.intercept(http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect).ServeHTTP)
		call(t.Context(), c, unkeyed, "a").wantSuccess(t, 1)

		site.intercept(http.RedirectHandler("http://127.0.0.1:81/mcp", http.StatusTemporaryRedirect).ServeHTTP)
		if got := call(t.Context(), c, keyed, "b"); !errors.Is(got.Cause(), transport.ErrCrossOriginRedirect) {
			t.Errorf("got %v", got.Outcome)
		}
		s.wantRuns(t, "b", 0, 1)
	})
}

// wantChangedToolSeen makes the unkeyed tool take a key, and checks that the next call has one.
func wantChangedToolSeen(t *testing.T, srv *sdk.Server, c *mcpclient.Client) {
	t.Helper()
	srv.AddTool(&sdk.Tool{Name: unkeyed, InputSchema: json.RawMessage(keyedSchema)},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{}, nil
		})
	time.Sleep(time.Second)
	if got := call(t.Context(), c, unkeyed, "b"); got.Key == "" {
		t.Error("the call has no key, although its tool now takes one")
	}
}

func TestListeningKeepsTheOlderProtocolAndSeesNewTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop()
		srv := s.onGoSDK()
		site := newSite(t, peer{}.goSDKHandler(t, srv))
		listening := transport.WithContinuousListening() //nolint:staticcheck // Users of older servers still set it.
		wrapped := mcpgo.Wrap(site.transport(t, false, listening), nil)
		if !wrapped.(interface{ RequiresLegacyProtocol() bool }).RequiresLegacyProtocol() {
			t.Error("the wrapper would let mcp-go agree on a protocol that has no stream to listen on")
		}
		c := peer{}.start(t, wrapped)
		call(t.Context(), c, unkeyed, "a").wantSuccess(t, 1)
		synctest.Wait()

		wantChangedToolSeen(t, srv, c)
	})
}

func TestChangedToolIsSeenOverStdio(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newShop().onGoSDK()
		c := peer{}.start(t, mcpgo.Wrap(overPipes(t, func(ctx context.Context, stdin io.ReadCloser, stdout io.WriteCloser) {
			_ = srv.Run(ctx, &sdk.IOTransport{Reader: stdin, Writer: stdout})
		}), nil))
		call(t.Context(), c, unkeyed, "a").wantSuccess(t, 1)

		wantChangedToolSeen(t, srv, c)
	})
}

func TestOlderSSETransport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(busy, lostReply)
		site := newSite(t, server.NewSSEServer(s.onMCPGo()))
		inner, err := transport.NewSSE("http://127.0.0.1/sse", transport.WithHTTPClient(mcpgo.HTTPClient(site.base)))
		if err != nil {
			t.Fatal(err)
		}
		c := peer{}.start(t, mcpgo.Wrap(inner, nil))
		var lost atomic.Bool
		c.OnConnectionLost(func(error) { lost.Store(true) })

		began := time.Now()
		call(t.Context(), c, unkeyed, "a").wantStop(t, client.CodeConnectionLost, true)
		synctest.Wait()
		if took := time.Since(began); !lost.Load() || took >= time.Minute {
			t.Errorf("the call took %v, and the handler of a lost connection ran: %t", took, lost.Load())
		}
		s.wantRuns(t, "a", 1, 2)
		call(t.Context(), c, unkeyed, "b").wantStop(t, client.CodeSessionClosed, false)
	})
}

func TestTaskHandleGetsThroughOverHTTP(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const handle = `{"task":{"taskId":"t1","status":"working"}}`
		p := peer{http: true}
		inner, site := p.open(t, newShop())
		wrapped := mcpgo.Wrap(inner, nil)
		call(t.Context(), p.start(t, wrapped), unkeyed, "a") // for the listing

		site.intercept(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":100,"result":%s}`, handle)
		})
		response, err := wrapped.SendRequest(t.Context(), transport.JSONRPCRequest{
			JSONRPC: "2.0", ID: mcp.NewRequestId(100), Method: "tools/call",
			Params: mcp.CallToolParams{Name: unkeyed, Task: new(mcp.TaskParams)},
		})
		if err != nil {
			t.Fatal(err)
		}
		wantJSON(t, string(response.Result), handle)
	})
}

func TestRoundsShareAKeyAndCountAsWork(t *testing.T) {
	forPeers(t, func(p peer) bool { return p.goSDK && p.http && p.modern }, func(t *testing.T, p peer) {
		s := newShop(none, busy, none, none, busy)
		srv := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
		for name, schema := range shopTools {
			srv.AddTool(&sdk.Tool{Name: name, InputSchema: schema}, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				text, isError := s.serve(ctx, request.Params.Arguments, caller{})
				if request.Params.RequestState == "" {
					question := &sdk.ElicitParams{Message: "Sure?", RequestedSchema: json.RawMessage(plainSchema)}
					return &sdk.CallToolResult{RequestState: "asked", InputRequests: sdk.InputRequestMap{"sure": question}}, nil
				}
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: isError}, nil
			})
		}
		c := p.start(t, mcpgo.Wrap(newSite(t, p.goSDKHandler(t, srv)).transport(t, p.bare), nil))

		call(t.Context(), c, keyed, "a").wantSuccess(t, 2)
		s.wantRuns(t, "a", 1, 3)
		call(t.Context(), c, unkeyed, "b").wantStop(t, "wait_busy", true)
		s.wantRuns(t, "b", 1, 5)
	})
}

func TestHiddenKeyIsMirroredInItsHeader(t *testing.T) {
	forPeers(t, func(p peer) bool { return p.goSDK && p.http && p.modern }, func(t *testing.T, p peer) {
		srv := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
		schema := `{"type":"object","properties":{"idempotency_key":{"type":"string","x-mcp-header":"Key"}}}`
		srv.AddTool(&sdk.Tool{Name: keyed, InputSchema: json.RawMessage(schema)},
			func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: request.Extra.Header.Get("Mcp-Param-Key")}}}, nil
			})
		c := p.start(t, mcpgo.Wrap(newSite(t, p.goSDKHandler(t, srv)).transport(t, p.bare), &client.Options{HideKey: true}))
		got := call(t.Context(), c, keyed, "a")
		got.wantSuccess(t, 1)
		if got.Key == "" || got.text() != got.Key {
			t.Errorf("the header is %q, and the key %q", got.text(), got.Key)
		}
	})
}

func TestWrappingTwiceDoesNotMultiplyAttempts(t *testing.T) {
	forPeers(t, anyPeer, func(t *testing.T, p peer) {
		s := newShop(busy, lostReply)
		inner, _ := p.open(t, s)
		c := p.start(t, mcpgo.Wrap(mcpgo.Wrap(inner, nil), impatient()))
		call(t.Context(), c, keyed, "a").wantSuccess(t, 3)
		s.wantRuns(t, "a", 1, 3)
	})
}

func TestLogsAndHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		var traced []string
		c, _ := peer{}.connect(t, newShop(busy), &client.Options{
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
			OnCall: func(_ context.Context, method, _ string) client.Trace {
				return client.Trace{End: func(client.Outcome) { traced = append(traced, method) }}
			},
		})
		got := call(t.Context(), c, keyed, "secret-order")
		got.wantSuccess(t, 2)
		if !strings.Contains(log.String(), "wait_busy") || strings.Contains(log.String(), "secret") || strings.Contains(log.String(), got.Key) {
			t.Errorf("the log is %s", &log)
		}
		if strings.Join(traced, " ") != "tools/list tools/call" {
			t.Errorf("the user's hook saw %v", traced)
		}
	})
}

func TestBadInputIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if err := mcpclient.NewClient(mcpgo.Wrap(nil, nil)).Start(t.Context()); err == nil {
			t.Error("a nil transport has started")
		}
		s := newShop()
		c, _ := peer{}.connect(t, s, nil)
		_, err := c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: keyed, Arguments: func() {}}})
		if !errors.Is(err, idempotency.ErrNotEncodable) {
			t.Errorf("got %v", err)
		}
		s.wantRuns(t, "", 0, 0)
	})
}
