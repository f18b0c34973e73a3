package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// editListings lets a test change each list of tools on its way out, which no notification announces.
func editListings(server *mcp.Server, edit func(*mcp.ListToolsResult)) {
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, req)
			if page, ok := result.(*mcp.ListToolsResult); ok && err == nil {
				edit(page)
			}
			return result, err
		}
	})
}

func bareTool(name string) *mcp.Tool {
	return &mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}, Annotations: new(mcp.ToolAnnotations)}
}

var timedOutAfterRunning = clienttest.AfterRunning(clienttest.Fail("timeout"))

func TestStaleListJustifiesNoResend(t *testing.T) {
	for _, tool := range []string{"read", "put", "pay"} {
		bubble(t, tool, func(t *testing.T) {
			server, c := wrap(t, nil)
			wantEnding(t, c.Do(t.Context(), call(tool, "")), succeeded(1))
			editListings(server.MCP(), func(page *mcp.ListToolsResult) { page.Tools = []*mcp.Tool{bareTool(tool)} })

			server.Script(tool, timedOutAfterRunning)
			wantEnding(t, c.Do(t.Context(), call(tool, another)), ending{classify.Stop, client.CodeUnsafeResend, 1, true})
			wantEnding(t, c.Do(t.Context(), call(tool, another)), ending{classify.Stop, client.CodeCallInDoubt, 0, true})
			wantEqual(t, "executions", server.Executions(tool), 2)
		})
	}
}

func TestListIsReadAgainOnlyWhereAResendDependsOnIt(t *testing.T) {
	for name, test := range map[string]struct {
		failure  clienttest.Step
		ttlMs    int
		opts     *client.Options
		listings int
	}{
		"doubt":           {failure: timedOutAfterRunning, listings: 2},
		"refusal":         {failure: clienttest.Fail("rate_limited"), listings: 1},
		"stated lifetime": {failure: timedOutAfterRunning, ttlMs: 60_000, listings: 1},
		"lifetime over":   {failure: timedOutAfterRunning, ttlMs: 1, listings: 2},
		"user's word":     {failure: timedOutAfterRunning, opts: &client.Options{AllTools: client.Tool{ReadOnly: new(true)}}, listings: 1},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, test.opts)
			editListings(server.MCP(), func(page *mcp.ListToolsResult) { page.TTLMs = test.ttlMs })
			counter := countMethods(server.MCP(), nil)
			server.Script("read", test.failure)
			wantEnding(t, c.Do(t.Context(), call("read", "")), succeeded(2))
			wantEqual(t, "listings", counter.of("tools/list"), test.listings)
		})
	}
}

func TestResendWaitsOutAnOutageOfTheListing(t *testing.T) {
	for failures, want := range map[int]ending{3: succeeded(2), 100: {classify.RetrySameCall, "service_unavailable", 1, true}} {
		bubble(t, fmt.Sprint(failures), func(t *testing.T) {
			server, c := wrap(t, nil)
			c.Do(t.Context(), call("read", ""))
			countMethods(server.MCP(), failListings(failures, errUnavailable))
			server.Script("pay", timedOutAfterRunning)
			wantEnding(t, c.Do(t.Context(), call("pay", "")), want)
			wantEqual(t, "executions", server.Executions("pay"), 1)
		})
	}
}

func TestStricterEntryOfAToolListedTwiceCounts(t *testing.T) {
	for _, place := range []string{"first", "last"} {
		bubble(t, place, func(t *testing.T) {
			server, c := wrap(t, nil)
			editListings(server.MCP(), func(page *mcp.ListToolsResult) {
				twins := []*mcp.Tool{bareTool("read"), bareTool("put"), bareTool("pay")}
				if place == "first" {
					twins, page.Tools = page.Tools, twins
				}
				page.Tools = append(page.Tools, twins...)
			})
			reports, err := c.Inspect(t.Context())
			wantEqual(t, "error", err, nil)
			for _, report := range reports {
				wantEqual(t, report.Name+" is safe to resend", report.SafeToResend, false)
			}
			for _, tool := range []string{"read", "put", "pay"} {
				server.Script(tool, timedOutAfterRunning)
				wantEnding(t, c.Do(t.Context(), call(tool, "")), ending{classify.Stop, "timeout", 1, true})
			}
		})
	}
}

func TestKeyInsideAnObject(t *testing.T) {
	const (
		order   = `{"type":"object","properties":{"cents":{},"idempotency_key":{"type":"string"}},"required":["cents","idempotency_key"]}`
		options = `{"type":"object","properties":{"idempotencyKey":{"type":"string"}}}`
	)
	for name, test := range map[string]struct{ properties, arguments, sent string }{
		"in place":            {`"request":` + order, `{"request":{"cents":1}}`, `{"request":{"cents":1,"idempotency_key":"KEY"}}`},
		"by reference":        {`"request":{"$ref":"#/$defs/Order"}`, `{"request":{"cents":1}}`, `{"request":{"cents":1,"idempotency_key":"KEY"}}`},
		"or null":             {`"request":{"anyOf":[{"$ref":"#/$defs/Order"},{"type":"null"}]}`, `{"request":{"cents":1}}`, `{"request":{"cents":1,"idempotency_key":"KEY"}}`},
		"object is added":     {`"options":` + options, `{}`, `{"options":{"idempotencyKey":"KEY"}}`},
		"two deep":            {`"a/b":{"properties":{"options":` + options + `}}`, `{}`, `{"a/b":{"options":{"idempotencyKey":"KEY"}}}`},
		"outermost counts":    {`"idempotency_key":{},"request":` + order, `{}`, `{"idempotency_key":"KEY"}`},
		"object needs more":   {`"request":` + order, `{}`, `{}`},
		"text in the way":     {`"options":` + options, `{"options":"fast"}`, `{"options":"fast"}`},
		"two records":         {`"debit":` + order + `,"credit":` + order, `{"debit":{"cents":1}}`, `{"debit":{"cents":1}}`},
		"items of a list":     {`"orders":{"type":"array","items":` + order + `}`, `{"orders":[]}`, `{"orders":[]}`},
		"circular references": {`"self":{"$ref":"#"},"loop":{"$ref":"#/$defs/Loop"}`, `{}`, `{}`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				schema := `{"type":"object","properties":{` + test.properties + `},"$defs":{"Order":` + order + `,"Loop":{"$ref":"#/$defs/Loop"}}}`
				server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
				var sends atomic.Int32
				var sent [2]string
				server.AddTool(&mcp.Tool{Name: "order", InputSchema: json.RawMessage(schema)}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					n := sends.Add(1)
					sent[n-1] = string(req.Params.Arguments)
					return &mcp.CallToolResult{IsError: n == 1, Content: []mcp.Content{&mcp.TextContent{Text: `{"code":"timeout"}`}}}, nil
				})
				c := client.Wrap(connectInMemory(t, server, newSDKClient(nil), stateful), &client.Options{HideKey: true})
				o := c.Do(t.Context(), call("order", test.arguments))

				want := [2]string{test.sent}
				if strings.Contains(test.sent, "KEY") {
					want[0] = strings.Replace(test.sent, "KEY", o.Key, 1)
					want[1] = want[0]
				}
				wantEqual(t, "sends", sent, want)

				list, err := c.ListTools(t.Context(), nil)
				wantEqual(t, "error", err, nil)
				shown, _ := json.Marshal(list.Tools[0].InputSchema)
				if hidden := strings.Count(schema, "idempotency") - strings.Count(string(shown), "idempotency"); o.Key != "" && hidden == 0 {
					t.Errorf("the key is still in %s", shown)
				}
			})
		})
	}
}
