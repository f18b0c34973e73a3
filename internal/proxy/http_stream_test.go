package proxy_test

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/internal/proxy/serve"
)

// open makes a request whose reply is a stream, and returns a function that reads its next
// message, which is empty at the end. The end of ctx hangs up.
func (s *site) open(ctx context.Context, method, body string, header ...string) (next func() gjson.Result) {
	resp, err := s.send(ctx, method, body, header...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = resp.Body.Close() })
	lines := bufio.NewScanner(resp.Body)
	return func() gjson.Result {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return gjson.Parse(data)
			}
		}
		return gjson.Result{}
	}
}

func TestWhatAServerSaysUnaskedWaitsForAStream(t *testing.T) {
	f := newFake(t)
	s := listen(t, serve.Options{}, quick(f.overStdio()))
	session := s.greet().session
	server := f.await("initialize", 1)

	server.notify("notifications/resources/updated", `{"uri":"a:1"}`)
	first := s.open(t.Context(), http.MethodGet, "", "Mcp-Session-Id", session)
	wantJSON(t, "what the first stream brought", first().Get("params.uri"), `"a:1"`)

	second := s.open(t.Context(), http.MethodGet, "", "Mcp-Session-Id", session)
	if m := first(); m.Exists() {
		t.Errorf("the stream that was replaced brought %v", m)
	}
	server.notify("notifications/resources/updated", `{"uri":"a:2"}`)
	wantJSON(t, "what the second stream brought", second().Get("params.uri"), `"a:2"`)
}

func TestHostWithoutASessionCancelsByHangingUp(t *testing.T) {
	f := newFake(t)
	f.on("server/discover", replying(`{"supportedVersions":["2026-07-28"]}`))
	f.on("tools/call", func(in *incoming) {
		in.notify("notifications/progress", `{"progressToken":`+in.Get("params._meta.progressToken").Raw+`,"progress":1}`)
	})
	s := listen(t, serve.Options{}, quick(f.overStdio()))
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	s.open(ctx, http.MethodPost, request("1", "tools/call", `{"name":"send","_meta":{"progressToken":1,`+statelessMeta+`}}`),
		"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "send")
	hangUp()
	wantJSON(t, "the request that was cancelled", f.await("notifications/cancelled", 1).Get("params.requestId"), f.await("tools/call", 1).Get("id").Raw)
}

func TestMalformedRequestsOverHTTPReachNoServer(t *testing.T) {
	f := newFake(t)
	s := listen(t, serve.Options{}, quick(f.overStdio()))
	session := s.greet().session
	const version, method, name = "Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name"
	plain, stateless := request("1", "tools/call", `{"name":"send"}`), request("1", "tools/call", `{"name":"send","_meta":{`+statelessMeta+`}}`)
	for _, c := range []struct {
		body   string
		header []string
		want   string
	}{
		{plain, nil, "start with initialize"},
		{plain, []string{"Mcp-Session-Id", session, version, "1999-01-01"}, "unsupported version"},
		{"[" + request("0", "initialize", hostHello) + "," + plain + "]", nil, "by itself"},
		{plain, []string{version, "2026-07-28", method, "tools/call", name, "send"}, "_meta must have"},
		{"[" + stateless + "]", nil, "no batches"},
		{stateless, []string{method, "tools/call", name, "send"}, "Version header does not match"},
		{stateless, []string{version, "2026-07-28", method, "tools/list", name, "send"}, "Method header does not match"},
		{stateless, []string{version, "2026-07-28", method, "tools/call", name, "read"}, "Name header does not match"},
	} {
		got := s.do(http.MethodPost, c.body, c.header...)
		if reason := got.last().Get("error.message").Str; got.status != http.StatusBadRequest || !strings.Contains(reason, c.want) {
			t.Errorf("got status %d and %q, want 400 and %q", got.status, reason, c.want)
		}
	}
	if calls := f.received("tools/call"); len(calls) > 0 {
		t.Errorf("the server got %v", calls)
	}
}

func TestBusyAnswerToALaterRoundMayHaveRun(t *testing.T) {
	f := newFake(t)
	f.on("server/discover", replying(`{"supportedVersions":["2026-07-28"]}`))
	f.on("tools/call", replying(busy))
	h := startHost(t, quick(f.overStdio()))
	wantFailure(t, h.ask("tools/call", `{"name":"send","inputResponses":{"a":{"future":1}},"_meta":{`+statelessMeta+`}}`), "may have run")
	if sends := len(f.received("tools/call")); sends != 1 {
		t.Errorf("the server got %d calls, want 1", sends)
	}
}
