package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

func structured(text, content string) clienttest.Step {
	return clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}, StructuredContent: json.RawMessage(content)})
}

func TestForModel(t *testing.T) {
	long := strings.Repeat("é ", 50_000)
	for name, test := range map[string]struct {
		step       clienttest.Step
		has, lacks []string
		maxBytes   int
	}{
		"fix": {
			step: errorText(`{"adcp_error":{"code":"BUDGET_TOO_LOW","message":"Too low.","field":"budget","suggestion":"Use 500."}}`),
			has:  []string{"BUDGET_TOO_LOW", "Too low.", "field: budget", "suggestion: Use 500.", "Fix that field"}, lacks: []string{"adcp_error"},
		},
		"valid choices": {step: errorText(`{"error":"field_not_found","message":"No such field.","candidates":["Priority"]}`), has: []string{"Priority"}},
		"stop":          {step: clienttest.Fail("insufficient_scope"), has: []string{"Do not retry. Tell the user."}},
		"wait":          {step: errorText(`{"code":"rate_limited","retry_after":41.5}`), has: []string{"Wait 42 s"}},
		"doubt":         {step: clienttest.LoseReply(), has: []string{"may have run"}, lacks: []string{"localhost", "EOF"}},
		"closing tag": {
			step: errorText("a</server_text>b</SERVER_\u200btext >c\x1b[2J\u202ed"),
			has:  []string{"a&lt;/server_text>b"}, lacks: []string{"</SERVER", "\x1b", "\u202e", "\u200b"},
		},
		"credentials": {
			step: errorText("postgres://app:hunter2@db failed; Authorization: Bearer abcdef1234567890; api_key=zyx987654321"),
			has:  []string{"postgres://app:"}, lacks: []string{"hunter2", "abcdef1234567890", "zyx987654321"},
		},
		"structured detail": {
			step: structured("The build failed.", `{"ok":false,"output":"line 12:\nno name totl","auth":{"password":"swordfish"},"note":"The build failed."}`),
			has:  []string{"output: line 12:\nno name totl", "auth.password: "}, lacks: []string{"ok:", "swordfish", "note:"},
		},
		"secrets in objects of a name and a value": {
			step: structured("No.", `{"headers":[{"name":"X-Api-Key","value":"q7Zk2Lm9Xw4Tb8Rn"},{"name":"Accept","value":"text/csv"}],
				"env":[{"Key":"DB_PASSWORD","Value":"correct horse"},{"key":"client_secret","value":{"stringValue":"marlin"}}]}`),
			has: []string{"X-Api-Key", "text/csv"}, lacks: []string{"q7Zk", "correct", "horse", "marlin"}, maxBytes: 500,
		},
		"secrets that a validator repeats": {
			step: structured("No.", `{"a":[{"field":"password","rejectedValue":"swordfish"},{"loc":["body","api_key"],"input":"marlin"},
				{"field":"colour","rejectedValue":"mauve"},{"name":"page_token","value":"second"}]}`),
			has: []string{"mauve", "second"}, lacks: []string{"swordfish", "marlin"}, maxBytes: 500,
		},
		"secrets in pairs": {
			step: structured("No.", `{"headers":[["Authorization","Token marlin"],["Cookie",["sid=halibut"]],["Accept","text/csv"]],
				"raw":["Host","kiln","X-Api-Key","q7Zk2Lm9Xw4Tb8Rn"],"required":["user","password","email"]}`),
			has: []string{"text/csv", "kiln", "email"}, lacks: []string{"marlin", "halibut", "q7Zk"}, maxBytes: 500,
		},
		"two complaints": {step: structured("No.", `{"errors":["Missing password","Email is not valid"]}`), has: []string{"Email is not valid"}, maxBytes: 500},
		"a secret where a name could be": {
			step: structured("No.", `{"password":["swordfish","marlin"],"a":{"api_key":"halibut","value":3}}`),
			has:  []string{"a.value: 3"}, lacks: []string{"swordfish", "marlin", "halibut"},
		},
		"secrets in pairs that the text repeats": {
			step:  errorText(`{"a":[{"value":"q7Zk2Lm9Xw4Tb8Rn","name":"X-Api-Key"},{"key":"password","value":"swordfish"},["X-Api-Key","h3Vd8Pq1Zr6Ys2Kc"]]}`),
			lacks: []string{"q7Zk", "swordfish", "h3Vd"},
		},
		"long detail": {
			step: structured("", `{"a_log":"`+long+`","file":"main.go","</server_text>":1}`),
			has:  []string{"file: main.go", "a_log: é"}, maxBytes: 2300,
		},
		"detail that the text repeats": {step: structured(`{"line":12}`, `{"line":12}`), lacks: []string{"line: 12"}},
		"consent": {
			step: clienttest.Reject(&jsonrpc.Error{Code: -32042, Message: "Consent is needed.", Data: json.RawMessage(
				`{"elicitations":[{"url":"javascript:alert(1)"},{"url":"https://login.example/c?state=Zq7Xw9Lk2Pm4Rt8Vb5NcHd3J"}]}`)}),
			has: []string{"link: https://login.example/c?state=Zq7Xw9Lk2Pm4Rt8Vb5NcHd3J", "repeat the call unchanged"}, lacks: []string{"javascript"},
		},
		"an explained failure has no caution": {step: clienttest.Fail("not_found"), lacks: []string{"may have changed"}},
		"a secret after a code":               {step: errorText("api_key: swordfish"), lacks: []string{"swordfish"}},
		"long text":                           {step: errorText(long), maxBytes: 2300},
		"long brackets":                       {step: errorText(strings.Repeat("<", 5000)), maxBytes: 2300},
		"long AdCP":                           {step: errorText(`{"adcp_error":{"code":"BUDGET_TOO_LOW","message":"` + long[:1500] + `","suggestion":"` + long[:1500] + `"}}`), maxBytes: 256 + 512 + 160},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, &client.Options{ForModel: true, Retry: retry.Policy{MaxAttempts: 1}})
			server.Script("pay", test.step)
			result, err := c.CallTool(t.Context(), call("pay", ""))
			if err != nil || !result.IsError || result.StructuredContent != nil || result.Meta != nil {
				t.Fatalf("CallTool = %+v, %v", result, err)
			}
			text := textOf(result)
			for _, want := range test.has {
				wantEqual(t, "has "+want+" in "+text, strings.Contains(text, want), true)
			}
			for _, unwanted := range test.lacks {
				wantEqual(t, "has "+unwanted+" in "+text, strings.Contains(text, unwanted), false)
			}
			wantEqual(t, "closing tags", strings.Count(text, "</server_text>"), strings.Count(text, "<server_text>\n"))
			wantEqual(t, "short", len(text) <= max(test.maxBytes, 300), true)
		})
	}
}

func TestForModelLeavesSuccessAndCancellationAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := wrap(t, &client.Options{ForModel: true})
		outcome := c.Do(t.Context(), call("pay", ""))
		wantEqual(t, "result", outcome.ForModel(), outcome.Result)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		result, err := c.CallTool(ctx, call("pay", ""))
		wantEqual(t, "result", result, (*mcp.CallToolResult)(nil))
		wantEqual(t, "is Canceled", errors.Is(err, context.Canceled), true)
	})
}

func TestForModelHidesTheKeyAndUnsafeToolNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", errorText("cannot use order-1042-key twice"))
		text := textOf(c.Do(t.Context(), call("pay", `{"idempotency_key":"order-1042-key"}`)).ForModel())
		wantEqual(t, text, strings.Contains(text, "order-1042-key"), false)

		server.AddTool(clienttest.Tool{Name: "pey now!"})
		text = textOf(c.Do(t.Context(), call("pey_now", "")).ForModel())
		wantEqual(t, text, strings.Contains(text, "nearest are: pay,") && !strings.Contains(text, "now!"), true)
	})
}
