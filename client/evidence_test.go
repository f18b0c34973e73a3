package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// Each test here shows the client a sign that would prove a call unsent or refused, in a place
// where it proves no such thing.

func TestEchoedArgumentIsNoEvidence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = "Request failed with status code 503"
		server, c := wrap(t, nil)
		server.Script("read", errorText("Search failed: "+text), errorText("Search failed: "+text))
		wantEnding(t, c.Do(t.Context(), call("read", `{"query":"`+text+`"}`)), ending{classify.FixAndRetry, "", 1, false})
		wantEnding(t, c.Do(t.Context(), call("read", `{"query":"cats"}`)), succeeded(2))
	})
}

func TestNot404ForTheSession(t *testing.T) {
	for version, step := range map[string]clienttest.Step{stateless: answer(404, "no"), stateful: answer(404, rpcError("$ID", -32602))} {
		bubble(t, version, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: version})
			server.Script("send", step)
			wantEqual(t, "attempts", connect(t, server.Dial, nil).Do(t.Context(), call("send", "")).Attempts, 1)
		})
	}
}

func TestHandlersErrorUnderA404IsNotAboutTheSession(t *testing.T) {
	for code, message := range map[int]string{-32603: "checkout session not found", -32002: "no such session", -32000: "no such template"} {
		bubble(t, message, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
			body := fmt.Sprintf(`{"jsonrpc":"2.0","id":$ID,"error":{"code":%d,"message":%q}}`, code, message)
			server.Script("send", clienttest.AfterRunning(answer(404, body)))
			connect(t, server.Dial, nil).Do(t.Context(), call("send", ""))
			wantEqual(t, "executions", server.Executions("send"), 1)
		})
	}
}

func TestBusyAfterAQuestionIsInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, &clienttest.Options{ProtocolVersion: stateful, Client: accepting(false)})
		server.MCP().AddTool(&mcp.Tool{Name: "ask", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if len(req.Params.InputResponses) == 0 {
				return confirmation(""), nil
			}
			return nil, &jsonrpc.Error{Code: -32029}
		})
		wantEnding(t, client.Wrap(dial(t, server), nil).Do(t.Context(), call("ask", "")), ending{classify.Stop, "", 1, true})
	})
}

func TestTokenThatDiesBetweenRounds(t *testing.T) {
	server, user := newServer(t, nil), &account{refresh: new(oauth2.Config).TokenSource(t.Context(), nil)}
	url := listen(t, server).URL
	sdk := newSDKClient(&mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		user.signedOut.Store(true)
		return &mcp.ElicitResult{Action: "accept"}, nil
	}})
	c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
		return sdk.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url, OAuthHandler: user, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)}}, nil)
	}, nil)
	server.Script("send", askToConfirm("1"))
	wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "sign_in_required", 1, true})
}

// fetching is a decorator that downloads what each result links to.
type fetching struct {
	client.Session
	url string
}

func (f fetching) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	result := must(f.Session.CallTool(ctx, params))
	resp, err := http.Get(f.url)
	if err != nil {
		return nil, err
	}
	return result, resp.Body.Close()
}

func TestRefusedGETAfterTheCall(t *testing.T) {
	closed := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = closed.Close()
	session := connectInMemory(t, newServer(t, nil).MCP(), newSDKClient(nil), stateful)
	c := client.Wrap(fetching{session, "http://" + closed.Addr().String()}, nil)
	wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "connection_lost", 1, true})
}

func TestEarlierStatusSaysNothingOfAStuckRequest(t *testing.T) {
	server, unstick := newServer(t, nil), make(chan struct{})
	defer close(unstick)
	url, handler := listen(t, server).URL, new(refreshingHandler)
	stuckAfterSignIn := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if handler.refreshes.CompareAndSwap(1, 2) {
			<-unstick
		}
		return http.DefaultTransport.RoundTrip(req)
	})
	c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
		return newSDKClient(nil).Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint: url, OAuthHandler: handler, HTTPClient: &http.Client{Transport: client.HTTPTransport(stuckAfterSignIn)},
		}, nil)
	}, nil)
	server.Script("send", answer(401, "", "WWW-Authenticate", "Bearer"))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for handler.refreshes.Load() < 2 {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	wantEnding(t, c.Do(ctx, call("send", "")), ending{classify.Stop, "canceled", 1, true})
}

func TestHostThatTurnsToHTTP2IsNotReplayed(t *testing.T) {
	server := newServer(t, nil)
	old := listen(t, server)
	upgraded, http2 := listenHTTP2(t, server, protocolError)
	http2.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, upgraded.Listener.Addr().String())
	}
	var isUpgraded atomic.Bool
	c := connect(t, dialHTTP(old.URL, stateless, client.HTTPTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if isUpgraded.Load() {
			return http2.RoundTrip(req)
		}
		return http.DefaultTransport.RoundTrip(req)
	}))), nil)
	c.Do(t.Context(), call("read", ""))
	isUpgraded.Store(true)
	server.Script("send", clienttest.LoseReply())
	wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "connection_lost", 1, true})
	wantEqual(t, "executions", server.Executions("send"), 1)
}
