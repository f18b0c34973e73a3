package clienttest_test

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

// The counts are what users' tests rest on, so this uses a bare session.
func TestKeyedToolRunsOncePerKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := clienttest.NewServer(nil)
		defer server.Close()
		release := make(chan struct{})
		server.AddTool(clienttest.Tool{Name: "pay", TakesKey: true, Run: func(json.RawMessage) map[string]any {
			<-release
			return map[string]any{"paid": true}
		}})
		session, err := server.Dial(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		pay := func(arguments, want string) {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "pay", Arguments: json.RawMessage(arguments)})
			if encoded, _ := json.Marshal(result); err != nil || !strings.Contains(string(encoded), want) {
				t.Errorf("%s gave %s, %v; want %s", arguments, encoded, err, want)
			}
		}

		go pay(`{"idempotency_key":"a"}`, `{"paid":true}`)
		synctest.Wait()
		pay(`{"idempotency_key":"a"}`, "IDEMPOTENCY_IN_FLIGHT")
		close(release)
		synctest.Wait()
		pay(`{"idempotency_key":"a"}`, `"replayed":true`)
		pay(`{"idempotency_key":"a","cents":1}`, "IDEMPOTENCY_CONFLICT")
		pay(`{"idempotency_key":"b"}`, `{"paid":true}`)
		pay(`{}`, `{"paid":true}`)
		pay(`{}`, `{"paid":true}`)
		if runs, keys, requests := server.Executions("pay"), server.Keys("pay"), server.Requests("pay"); runs != 4 || strings.Join(keys, "") != "ab" || len(requests) != 7 {
			t.Errorf("%d executions, keys %q, %d requests", runs, keys, len(requests))
		}
	})
}
