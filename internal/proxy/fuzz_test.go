package proxy_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/serve"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// A parrot is an endpoint that gives the same reply to every request, with $ID filled in. If it
// is polite it first makes a proper handshake and listing.
type parrot struct {
	reply  string
	status int
	polite bool
}

func (p parrot) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
	}
	id, method := gjson.GetBytes(body, "id").Raw, gjson.GetBytes(body, "method").Str
	reply, status := p.reply, p.status
	proper := map[string]string{"initialize": serverHello, "tools/list": serverTools}[method]
	switch {
	case req.Method != http.MethodPost:
		reply, status = "", http.StatusMethodNotAllowed
	case id == "" || method == "":
		reply, status = "", http.StatusAccepted
	case p.polite && proper != "":
		reply, status = `{"jsonrpc":"2.0","id":$ID,"result":`+proper+`}`, http.StatusOK
	}
	header := http.Header{"Content-Type": {"text/event-stream"}}
	if strings.HasPrefix(reply, "{") {
		header.Set("Content-Type", "application/json")
	}
	return &http.Response{StatusCode: status, Header: header, Request: req, Body: io.NopCloser(strings.NewReader(strings.ReplaceAll(reply, "$ID", id)))}, nil
}

type lockedBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

// FuzzRelay checks that whatever a host and a server write, the proxy writes only JSON-RPC, answers
// each request once unless it is cancelled, and leaves no goroutine behind.
func FuzzRelay(f *testing.F) {
	hello := request("0", "initialize", hostHello) + "\n"
	for _, input := range []string{
		hello + request("1", "tools/list", `{}`) + "\n" + request(`"a"`, "tools/call", `{"name":"pay","arguments":{"z":1},"_meta":{"progressToken":1}}`),
		hello + "[" + request("1", "tools/call", `{"name":"a__read","task":{}}`) + `,{"jsonrpc":"2.0","id":1,"result":{}},` + request("2", "ping", "null") + "]",
		hello + request("1", "x/y", `[]`) + "\n" + `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`,
		request("1", "server/discover", `{"_meta":{`+statelessMeta+`}}`) + "\n" + request("2", "subscriptions/listen", `{}`) + "\n" + hello,
	} {
		for mode, reply := range []string{
			`{"jsonrpc":"2.0","id":$ID,"result":{"tools":[{"name":"a","inputSchema":{"properties":{"idempotency_key":{"x-mcp-header":"K"}}}}],"nextCursor":"1"}}`,
			`{"jsonrpc":"2.0","id":$ID,"result":` + busy + `}`,
			`{"jsonrpc":"2.0","id":$ID,"error":{"code":-32022,"message":"no","data":{}}}`,
			"id: 1\nretry: 5\ndata: " + `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1,"total":2}}` + "\n\n" +
				"data: " + request("1", "roots/list", `{}`) + "\n\ndata: " + `{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged"}` + "\n\n",
		} {
			f.Add(input, reply, uint8(mode))
		}
	}

	statuses := []int{200, 200, 200, 400, 404, 429, 500, 503}
	f.Fuzz(func(t *testing.T, input, reply string, mode uint8) {
		server := parrot{reply, statuses[int(mode>>2)%len(statuses)], mode&1 != 0}
		servers := []*proxy.Server{{Prefix: "a", Target: &dial.Target{URL: "http://127.0.0.1/mcp", Transport: server}}}
		if mode&2 != 0 {
			servers = append(servers, &proxy.Server{Prefix: "b", Target: servers[0].Target})
		}
		var out lockedBuffer
		synctest.Test(t, func(*testing.T) {
			serve.Stdio(context.Background(), proxy.New(servers, "test"), "run", strings.NewReader(input), &out)
		})
		checkAnswers(t, input, out.String())
	})
}

func checkAnswers(t *testing.T, input, output string) {
	owed, mayCancel := map[string]int{}, false
	for line := range strings.Lines(input) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		frame := rpc.Decode(line)
		for _, m := range frame.Messages {
			mayCancel = mayCancel || m.Method == rpc.Cancelled
			if m.IsRequest() {
				owed[string(m.ID)]++
			}
		}
		for _, refusal := range frame.Refusals {
			owed[string(refusal.ID)]++
		}
	}
	for line := range strings.Lines(output) {
		frame := rpc.Decode(line)
		if !json.Valid([]byte(line)) || len(frame.Refusals) > 0 {
			t.Fatalf("the proxy wrote %q", line)
		}
		for _, m := range frame.Messages {
			if m.IsResponse() {
				owed[string(m.ID)]--
			}
		}
	}
	for id, missing := range owed {
		unanswered := missing > 0 && !mayCancel
		if missing < 0 || unanswered {
			t.Errorf("ID %q lacks %d answers in:\n%s", id, missing, output)
		}
	}
}
