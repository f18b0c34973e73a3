package proxy_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/serve"
)

// A site is a proxy that listens on loopback.
type site struct {
	t      testing.TB
	url    string
	client *http.Client
	stop   func()
}

func listen(t testing.TB, opts serve.Options, servers ...*proxy.Server) *site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = serve.HTTP(ctx, proxy.New(servers, "test"), listener, opts) })
	s := &site{t: t, url: "http://" + listener.Addr().String() + "/mcp", client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: patience}}
	s.stop = func() {
		s.client.CloseIdleConnections()
		cancel()
		serving.Wait()
	}
	t.Cleanup(s.stop)
	return s
}

// A response is an HTTP response, read to its end.
type response struct {
	status   int
	session  string
	messages []gjson.Result
}

func (r response) last() gjson.Result {
	if len(r.messages) == 0 {
		return gjson.Result{}
	}
	return r.messages[len(r.messages)-1]
}

// send makes a request, with the header's names and values in turn.
func (s *site) send(ctx context.Context, method, body string, header ...string) (*http.Response, error) {
	req, _ := http.NewRequestWithContext(ctx, method, s.url, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	req.Host = req.Header.Get("Host")
	return s.client.Do(req)
}

func (s *site) do(method, body string, header ...string) response {
	resp, err := s.send(context.Background(), method, body, header...)
	if err != nil {
		s.t.Error(err)
		return response{}
	}
	defer resp.Body.Close()
	got := response{status: resp.StatusCode, session: resp.Header.Get("Mcp-Session-Id")}
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		if line := strings.TrimPrefix(lines.Text(), "data: "); gjson.Valid(line) {
			got.messages = append(got.messages, gjson.Parse(line))
		}
	}
	return got
}

func (s *site) greet(header ...string) response {
	return s.do(http.MethodPost, request("0", "initialize", hostHello), header...)
}

func (s *site) sendIn(session string) gjson.Result {
	return s.do(http.MethodPost, request("1", "tools/call", `{"name":"send"}`), "Mcp-Session-Id", session).last()
}

func (s *site) callStateless(tool, arguments, meta string) response {
	params := fmt.Sprintf(`{"name":%q,"arguments":%s,"_meta":{%s%s}}`, tool, arguments, meta, statelessMeta)
	return s.do(http.MethodPost, request("1", "tools/call", params), "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool)
}

func TestGuardsComeBeforeTheServer(t *testing.T) {
	f := newFake(t)
	s := listen(t, serve.Options{Access: serve.Access{Token: "s3cret"}}, quick(f.overHTTP()))
	const auth, right = "Authorization", "Bearer s3cret"
	for _, c := range []struct {
		header []string
		want   int
	}{
		{nil, 401},
		{[]string{auth, "Bearer s3cre"}, 401},
		{[]string{auth, "Basic s3cret"}, 401},
		{[]string{auth, right, "Origin", "https://other.example"}, 403},
		{[]string{auth, right, "Origin", "null"}, 403},
		{[]string{auth, right, "Host", "other.example"}, 403},
		{[]string{auth, right, "Content-Type", "text/plain"}, 415},
	} {
		if got := s.greet(c.header...); got.status != c.want {
			t.Errorf("%q: got status %d, want %d", c.header, got.status, c.want)
		}
	}
	if got := s.do(http.MethodPost, strings.Repeat(" ", 16<<20+1), auth, right); got.status != http.StatusRequestEntityTooLarge {
		t.Errorf("a large body got status %d", got.status)
	}
	if len(f.received("initialize")) > 0 {
		t.Fatal("a refused request reached the server")
	}

	s.greet(auth, right, "Cookie", "a=b", "Origin", "http://localhost:3000")
	if header := f.await("initialize", 1).header; header.Get(auth) != "" || header.Get("Cookie") != "" {
		t.Errorf("the server got the host's credentials: %v", header)
	}
}

func TestSessionsAreApartAndBounded(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		s := listen(t, serve.Options{MaxSessions: 2}, quick(reach))
		first, second := s.greet().session, s.greet().session
		if third := s.greet(); third.status != http.StatusServiceUnavailable || len(f.received("initialize")) != 2 {
			t.Fatalf("a third session got status %d, after %d handshakes", third.status, len(f.received("initialize")))
		}

		// One host's doubt holds up its own repeat, and not the same call from another.
		f.on("tools/call", hangingUp, replying(`{"content":[]}`))
		wantFailure(t, s.sendIn(first), "may have run")
		wantJSON(t, "the other host's result", s.sendIn(second).Get("result"), `{"content":[]}`)
		wantFailure(t, s.sendIn(first), "call_in_doubt")

		s.do(http.MethodDelete, "", "Mcp-Session-Id", first)
		if got := s.do(http.MethodPost, request("1", "ping", `{}`), "Mcp-Session-Id", first); got.status != http.StatusNotFound {
			t.Errorf("an ended session got status %d", got.status)
		}
		if got := s.greet(); got.status != http.StatusOK {
			t.Errorf("its place got status %d", got.status)
		}
	})
}

func TestStatelessHostsShareAChildButNotTheirProgress(t *testing.T) {
	f := newFake(t)
	f.on("server/discover", replying(`{"supportedVersions":["2026-07-28"]}`))
	f.on("tools/call", func(in *incoming) {
		f.await("tools/call", 2)
		in.notify("notifications/message", `{"data":"whose?"}`)
		in.notify("notifications/progress", fmt.Sprintf(`{"progressToken":%s,"progress":%s}`, in.Get("params._meta.progressToken").Raw, in.Get("params.arguments.n").Raw))
		in.reply(`{"n":` + in.Get("params.arguments.n").Raw + `}`)
	})
	s := listen(t, serve.Options{}, quick(f.overStdio()))
	var hosts sync.WaitGroup
	for _, n := range []string{"1", "2"} {
		hosts.Go(func() {
			got := s.callStateless("send", `{"n":`+n+`}`, `"progressToken":"same",`).messages
			if len(got) != 2 || got[0].Get("params").Raw != `{"progressToken":"same","progress":`+n+`}` || got[1].Get("result.n").Raw != n {
				t.Errorf("host %s got %v", n, got)
			}
		})
	}
	if hosts.Wait(); f.children() != 1 {
		t.Errorf("%d children were started", f.children())
	}
}

func TestShutdownAnswersOverHTTP(t *testing.T) {
	f := newFake(t)
	f.on("tools/call", hanging)
	s := listen(t, serve.Options{}, quick(f.overHTTP()))
	session, answer := s.greet().session, make(chan gjson.Result)
	go func() { answer <- s.sendIn(session) }()
	f.await("tools/call", 1)
	s.stop()
	wantFailure(t, <-answer, "may have run")
	f.await(http.MethodDelete, 1)
}

// TestSDKOnBothSides has go-sdk's client, which prefers 2026-07-28, meet each kind of server.
func TestSDKOnBothSides(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ transport, version string }{
		{"http", "2026-07-28"}, {"http", "2025-11-25"}, {"stdio", "2026-07-28"}, {"sse", "2025-11-25"},
	} {
		t.Run(c.transport+" "+c.version, func(t *testing.T) {
			server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: c.version})
			server.AddTool(clienttest.Tool{Name: "pay", TakesKey: true})
			server.Script("pay", clienttest.Fail("rate_limited"), clienttest.AfterRunning(clienttest.Fail("SERVICE_UNAVAILABLE")))
			s := listen(t, serve.Options{}, quick(reachOf(t, server, c.transport)))

			transport := &mcp.StreamableClientTransport{Endpoint: s.url, HTTPClient: s.client}
			session, err := mcp.NewClient(&mcp.Implementation{Name: "host"}, nil).Connect(t.Context(), transport, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "pay"})
			if err != nil || result.IsError || server.Executions("pay") != 1 {
				t.Errorf("got %v, %v after %d executions", result, err, server.Executions("pay"))
			}
			if version := session.InitializeResult().ProtocolVersion; version != c.version {
				t.Errorf("the host speaks %s", version)
			}
		})
	}
}

func reachOf(t testing.TB, server *clienttest.Server, transport string) *dial.Target {
	var handler http.Handler = server
	switch transport {
	case "stdio":
		defer t.Cleanup(server.Close)
		return child(t, func(conn net.Conn) {
			_ = server.MCP().Run(context.Background(), &mcp.IOTransport{Reader: conn, Writer: conn})
		})
	case "sse":
		handler = mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server.MCP() }, nil)
	}
	listening := httptest.NewServer(handler)
	t.Cleanup(listening.Close)
	t.Cleanup(server.Close)
	return endpoint(t, listening.URL)
}
