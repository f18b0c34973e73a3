package client_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// answering serves one read-only tool whose result is the given text, and counts its calls.
func answering(t *testing.T, result string, asEvent bool, calls *atomic.Int32) string {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m := rpc.Decode(string(body)).Only()
		answer, known := map[string]string{
			rpc.Initialize: `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"toy"}}`,
			rpc.ListTools:  `{"tools":[{"name":"look","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`,
			rpc.CallTool:   result,
		}[m.Method]
		if m.Method == rpc.CallTool {
			calls.Add(1)
		}
		reply := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, answer)
		switch {
		case m.Method == rpc.Initialized:
			w.WriteHeader(http.StatusAccepted)
		case !known:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case asEvent:
			w.Header().Set("Content-Type", rpc.EventStream)
			fmt.Fprintf(w, "data: %s\n\n", reply)
		default:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, reply)
		}
	}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestMalformedReplyIsNotFetchedAgain(t *testing.T) {
	t.Parallel()
	const apples = `{"type":"text","text":"three apples"}`
	for name, c := range map[string]struct {
		result, told string
		needsOurs    bool // go-sdk's own transport takes it for a broken connection
	}{
		"content as a string":  {result: `{"content":"three apples"}`, told: "three apples"},
		"a bad image":          {result: `{"content":[` + apples + `,{"type":"image","data":"data:image/png;base64,QUJD"}]}`, told: "three apples"},
		"an unknown item":      {result: `{"content":[{"type":"video"},` + apples + `]}`, told: "three apples"},
		"an unknown type":      {result: `{"resultType":"deferred","content":[` + apples + `]}`, told: "resultType"},
		"NaN":                  {result: `{"content":[` + apples + `],"mean":NaN}`, told: "three apples", needsOurs: true},
		"an error as a string": {result: `null,"error":"three apples"`, told: "three apples"},
		"too deep":             {result: `{"x":` + strings.Repeat("[", 1500) + strings.Repeat("]", 1500) + `}`, told: "limit of 1000 levels"},
	} {
		for _, way := range []struct{ ours, asEvent bool }{{true, true}, {true, false}, {false, false}} {
			if c.needsOurs && !way.ours {
				continue
			}
			t.Run(fmt.Sprintf("%s %+v", name, way), func(t *testing.T) {
				var calls atomic.Int32
				transport := &mcp.StreamableClientTransport{Endpoint: answering(t, c.result, way.asEvent, &calls)}
				if way.ours {
					transport.HTTPClient = &http.Client{Transport: client.HTTPTransport(nil)}
				}
				session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), transport, nil)
				if err != nil {
					t.Fatal(err)
				}
				defer session.Close()
				outcome := client.Wrap(session, nil).Do(t.Context(), &mcp.CallToolParams{Name: "look"})
				if outcome.Class != classify.Stop || outcome.Code != client.CodeBadResponse || calls.Load() != 1 {
					t.Errorf("got %v after %d calls", outcome, calls.Load())
				}
				if text := outcome.ForModel().Content[0].(*mcp.TextContent).Text; way.ours && !strings.Contains(text, c.told) {
					t.Errorf("the model reads %q", text)
				}
			})
		}
	}
}
