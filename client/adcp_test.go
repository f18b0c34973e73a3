package client_test

import (
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

const (
	buy          = "create_media_buy"
	capabilities = "get_adcp_capabilities"
	honoursKeys  = `{"adcp":{"idempotency":{"supported":true,"replay_ttl_seconds":3600}}}`
)

// newSeller declares no key in its schemas, and answers a buy with a task.
func newSeller(t *testing.T, declaration string) *clienttest.Server {
	server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
	server.AddTool(clienttest.Tool{Name: capabilities, Run: returning(declaration)})
	server.AddTool(clienttest.Tool{Name: buy, Run: returning(`{"status":"submitted","task_id":"task_7"}`)})
	return server
}

func TestSellersDeclarationDecidesAResend(t *testing.T) {
	unsafe := stoppedInDoubt(client.CodeConnectionLost, 1)
	for name, test := range map[string]struct {
		declaration string
		tool        client.Tool
		want        ending
		keys        int
	}{
		"supported":     {honoursKeys, client.Tool{}, succeeded(2), 1},
		"unsupported":   {`{"adcp":{"idempotency":{"supported":false}}}`, client.Tool{}, unsafe, 1},
		"missing":       {`{"adcp":{}}`, client.Tool{}, unsafe, 1},
		"user says yes": {`{}`, client.Tool{TakesKey: new(true)}, succeeded(2), 1},
		"user says no":  {honoursKeys, client.Tool{TakesKey: new(false)}, unsafe, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			server := newSeller(t, test.declaration)
			server.Script(buy, clienttest.LoseReply())
			c := connect(t, server.Dial, &client.Options{Tools: map[string]client.Tool{buy: test.tool}})
			o := c.Do(t.Context(), call(buy, ""))
			wantEnding(t, o, test.want)
			wantEqual(t, "keys sent", len(server.Keys(buy)), test.keys)
			wantEqual(t, "a key to resend under", o.Key != "", !o.Unknown)

			reports, err := c.Inspect(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			wantEqual(t, "the report on "+reports[0].Name, reports[0].SafeToResend, !o.Unknown)
		})
	}
	bubble(t, "a tool outside the protocol", func(t *testing.T) {
		server := newSeller(t, honoursKeys)
		server.Script("send", clienttest.LoseReply())
		wantEnding(t, connect(t, server.Dial, nil).Do(t.Context(), call("send", "")), unsafe)
		wantEqual(t, "readings", len(server.Requests(capabilities)), 0)
	})
}

func TestDeclarationIsReadOncePerSession(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server := newSeller(t, honoursKeys)
		server.Script(capabilities, clienttest.Fail("RATE_LIMITED"))
		c := connect(t, server.Dial, nil)
		inParallel(10, func(int) { wantEqual(t, "keyed", c.Do(t.Context(), call(buy, "")).Key != "", true) })
		wantEqual(t, "readings", server.Executions(capabilities), 1)
		server.Restart()
		c.Do(t.Context(), call(buy, ""))
		wantEqual(t, "readings after a restart", server.Executions(capabilities), 2)
	})
}

func TestOperationHeedsTheDeclaration(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server := newSeller(t, honoursKeys)
		server.Script(capabilities, times(3, clienttest.Fail("RATE_LIMITED"))...)
		server.Script(buy, clienttest.LoseReply())
		opts := new(client.Options)
		opts.Retry.MaxAttempts = 1
		c, ctx := connect(t, server.Dial, opts), client.WithOperation(t.Context(), "op")
		wantEnding(t, c.Do(ctx, call(buy, "")), ending{classify.RetrySameCall, "RATE_LIMITED", 0, false})
		wantEnding(t, c.Do(ctx, call(buy, "")), ending{classify.RetrySameCall, client.CodeConnectionLost, 1, true})
		time.Sleep(time.Hour)
		wantEnding(t, c.Do(ctx, call(buy, "")), stoppedInDoubt(client.CodeOperationInDoubt, 0))
	})
}

func TestHowAnAdCPTaskEnds(t *testing.T) {
	flagged := func(text string) clienttest.Step {
		return clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}})
	}
	for name, test := range map[string]struct {
		last clienttest.Step
		want ending
		text string
	}{
		"completed":   {jsonText(`{"status":"completed","result":{"media_buy_id":"b1"}}`), succeeded(1), `{"media_buy_id":"b1"}`},
		"correctable": {jsonText(`{"status":"failed","error":{"code":"BUDGET_TOO_LOW","message":"Raise it."}}`), ending{classify.FixAndRetry, "BUDGET_TOO_LOW", 1, false}, "Raise it."},
		"transient":   {jsonText(`{"status":"failed","error":{"code":"SERVICE_UNAVAILABLE"}}`), stoppedInDoubt("SERVICE_UNAVAILABLE", 1), ""},
		"flagged":     {flagged(`{"task_id":"task_7","status":"failed","adcp_error":{"code":"ACCOUNT_SUSPENDED"}}`), ending{classify.Stop, "ACCOUNT_SUSPENDED", 1, false}, ""},
		"no error":    {jsonText(`{"status":"failed"}`), stoppedInDoubt(client.CodeJobFailed, 1), ""},
		"rejected":    {jsonText(`{"status":"rejected","message":"Not this brand."}`), ending{classify.Stop, client.CodeJobFailed, 1, false}, "Not this brand."},
		"throttled":   {jsonText(`{"status":"rejected","error":{"code":"RATE_LIMITED"}}`), ending{classify.Stop, "RATE_LIMITED", 1, false}, ""},
		"canceled":    {jsonText(`{"status":"canceled"}`), stoppedInDoubt(client.CodeJobCanceled, 1), ""},
		"blocked":     {jsonText(`{"status":"input-required","message":"Sign here."}`), stoppedInDoubt(client.CodeJobBlocked, 1), "Sign here."},
		"forgotten":   {flagged(`{"adcp_error":{"code":"REFERENCE_NOT_FOUND"}}`), stoppedInDoubt(client.CodeJobLost, 1), ""},
	} {
		for _, tool := range []string{"get_task_status", "tasks/get"} {
			bubble(t, name+" "+tool, func(t *testing.T) {
				server := newSeller(t, honoursKeys)
				server.AddTool(clienttest.Tool{Name: tool, TakesKey: true})
				// The refusal of a poll is not the task's failure.
				server.Script(tool, jsonText(`{"status":"working"}`), flagged(`{"status":"failed","adcp_error":{"code":"RATE_LIMITED"}}`))
				server.Script(tool, times(3, test.last)...)
				o := connect(t, server.Dial, nil).DoAndWait(t.Context(), call(buy, `{"account":{"account_id":"a"},"brand":"b"}`), nil)
				wantEnding(t, o, test.want)
				wantText(t, o, test.text)
				wantEqual(t, "buys", len(server.Requests(buy)), 1)

				polls, keys := server.Requests(tool), server.Keys(tool)
				wantEqual(t, "keys of the polls", len(keys), len(polls))
				wantEqual(t, "a poll", strings.Replace(string(polls[0]), keys[0], "", 1), `{"account":{"account_id":"a"},"idempotency_key":"","include_result":true,"task_id":"task_7"}`)
			})
		}
	}
}

func TestOtherServersTasksAreNoJobs(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", jsonText(`{"task_id":"todo_1","status":"working"}`))
		o := c.DoAndWait(t.Context(), call("send", ""), nil)
		wantEnding(t, o, succeeded(1))
		wantEqual(t, "the job", o.Job(), client.Job{})
	})
}

func TestSellerThatRefusesToDeclareIsNotTrustedWithAResend(t *testing.T) {
	for code, readings := range map[string]int{"INVALID_REQUEST": 1, "AUTH_REQUIRED": 2} {
		bubble(t, code, func(t *testing.T) {
			server := newSeller(t, honoursKeys)
			server.Script(capabilities, clienttest.Fail(code))
			server.Script(buy, clienttest.LoseReply())
			c := connect(t, server.Dial, nil)
			wantEnding(t, c.Do(t.Context(), call(buy, "")), stoppedInDoubt(client.CodeConnectionLost, 1))
			// A person may have mended a stop, so only then is the seller asked again.
			c.Do(t.Context(), call(buy, ""))
			wantEqual(t, "readings", len(server.Requests(capabilities)), readings)
		})
	}
}
