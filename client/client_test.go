package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

var _, _ client.Session = (*mcp.ClientSession)(nil), (*client.Client)(nil)

func TestFourClassesOnEveryProtocolVersion(t *testing.T) {
	for _, version := range allVersions {
		bubble(t, version, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: version})
			session := dial(t, server)
			wantEqual(t, "version", session.InitializeResult().ProtocolVersion, version)
			c := client.Wrap(session, nil)

			server.Script("pay", times(2, clienttest.Fail("wait_busy"))...)
			start := time.Now()
			paid := c.Do(t.Context(), call("pay", `{"cents":5}`))
			wantEnding(t, paid, succeeded(3))
			wantEqual(t, "executions", server.Executions("pay"), 1)
			wantEqual(t, "job", paid.JobID(), "job_1")
			wantEqual(t, "waited a second each time", time.Since(start) >= 2*time.Second, true)
			wantEqual(t, "key's version", uuid.MustParse(paid.Key).Version(), 4)
			for _, request := range server.Requests("pay") {
				wantEqual(t, "arguments", string(request), `{"cents":5,"idempotency_key":"`+paid.Key+`"}`)
			}
			if again := c.Do(t.Context(), call("pay", `{"cents":5}`)); again.Key == paid.Key {
				t.Error("two equal calls shared a key")
			}

			unknownTool := c.Do(t.Context(), call("nope", ""))
			wantEqual(t, "unknown tool", unknownTool.Class, classify.FixAndRetry)
			wantEqual(t, "its number", unknownTool.RPCCode, jsonrpc.CodeInvalidParams)
			server.Script("pay", clienttest.Fail("insufficient_scope"))
			wantEnding(t, c.Do(t.Context(), call("pay", "")), ending{classify.Stop, "insufficient_scope", 1, false})
		})
	}
}

func TestNeverSendsABatchOrAnIdempotencyHeader(t *testing.T) {
	for _, version := range allVersions {
		server := newServer(t, &clienttest.Options{ProtocolVersion: version})
		endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Method == http.MethodPost && body[0] != '{' || r.Header.Get("Idempotency-Key") != "" {
				t.Errorf("%s: sent %s with %v", version, body, r.Header)
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			server.ServeHTTP(w, r)
		}))
		server.Script("pay", times(4, clienttest.LoseReply())...)
		c := connect(t, dialHTTP(endpoint.URL, version, client.HTTPTransport(nil)), &client.Options{Retry: quick})
		inParallel(16, func(int) { c.Do(t.Context(), call("pay", "")) })
		wantEqual(t, "executions", server.Executions("pay"), 16)
	}
}

func TestArgumentsOfEveryKind(t *testing.T) {
	type order struct {
		ID uint64 `json:"id"`
	}
	asMap := map[string]any{"id": uint64(math.MaxUint64)}
	for name, test := range map[string]struct {
		arguments any
		want      string
	}{
		"nil":         {nil, `{KEY}`},
		"nil map":     {map[string]any(nil), `{KEY}`},
		"nil pointer": {(*order)(nil), `{KEY}`},
		"map":         {asMap, `{"id":18446744073709551615,KEY}`},
		"struct":      {&order{1<<53 + 1}, `{"id":9007199254740993,KEY}`},
		"raw":         {json.RawMessage(" {\"id\": 123456789012345678901234567890}\n"), `{"id":123456789012345678901234567890,KEY}`},
		"own key":     {map[string]string{"idempotency_key": "mine"}, `{"idempotency_key":"mine"}`},
		"empty key":   {map[string]string{"idempotency_key": ""}, `{KEY}`},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, nil)
			params := &mcp.CallToolParams{Name: "pay", Arguments: test.arguments}
			before, _ := json.Marshal(params)
			outcome := c.Do(t.Context(), params)
			wantEnding(t, outcome, succeeded(1))
			wantEqual(t, "sent", string(server.Requests("pay")[0]), strings.Replace(test.want, "KEY", `"idempotency_key":"`+outcome.Key+`"`, 1))
			wantEqual(t, "key", outcome.Key, server.Keys("pay")[0])
			after, _ := json.Marshal(params)
			wantEqual(t, "params", string(after), string(before))
		})
	}
}

type ticking struct{ ticks int }

func (t *ticking) MarshalJSON() ([]byte, error) {
	t.ticks++
	return json.Marshal(t.ticks)
}

func TestEveryAttemptSendsTheSameArguments(t *testing.T) {
	for _, extra := range []any{nil, []any(nil), map[string]any(nil), &ticking{}} {
		synctest.Test(t, func(t *testing.T) {
			item := map[string]any{"count": 1}
			server, c := wrap(t, &client.Options{OnAttempt: func(context.Context, client.Attempt) { item["count"] = 2 }})
			server.Script("pay", clienttest.LoseReply())
			outcome := c.Do(t.Context(), &mcp.CallToolParams{Name: "pay", Arguments: map[string]any{"items": []any{item}, "extra": extra}})
			wantEnding(t, outcome, succeeded(2))
			sent := server.Requests("pay")
			wantEqual(t, "second request", string(sent[1]), string(sent[0]))
			_, isTicking := extra.(*ticking)
			wantEqual(t, "nil stays null", strings.Contains(string(sent[0]), `"extra":null`), !isTicking)
		})
	}
}

func TestBadArgumentsAreNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		for _, tool := range []string{"pay", "send", "pay"} { // before and after the tools are known
			for _, arguments := range []any{[]int{1}, "text", 7, json.RawMessage(`[1]`), json.RawMessage(`{"cut`), time.Now()} {
				outcome := c.Do(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
				wantEnding(t, outcome, ending{classify.FixAndRetry, "invalid_arguments", 0, false})
				wantEqual(t, "names the cause", strings.Contains(outcome.Err().Error(), "must be a JSON object"), true)
			}
			outcome := c.Do(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]any{"c": make(chan int)}})
			wantEnding(t, outcome, ending{classify.Stop, "invalid_arguments", outcome.Attempts, false})
			wantEqual(t, "names the cause", strings.Contains(outcome.Err().Error(), "cannot be encoded as JSON"), true)
			wantEqual(t, "requests", len(server.Requests(tool)), 0)
		}
	})
}

func TestGivingUpKeepsTheVerdictWaitAndKey(t *testing.T) {
	longWait := errorText(`{"code":"rate_limited","retry_after":3600}`)
	for name, test := range map[string]struct {
		step     clienttest.Step
		cancelIn time.Duration
		attempts int
		reason   error
		within   time.Duration
	}{
		"attempts":  {clienttest.Fail("rate_limited"), time.Hour, 5, retry.ErrAttempts, 2 * time.Minute},
		"long wait": {longWait, time.Hour, 1, retry.ErrDeadline, 0},
		"cancelled": {clienttest.Fail("rate_limited"), time.Millisecond, 1, context.Canceled, time.Millisecond},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, nil)
			server.Script("pay", times(9, test.step)...)
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(test.cancelIn, cancel).Stop()
			start := time.Now()
			outcome := c.Do(ctx, call("pay", ""))
			wantEnding(t, outcome, ending{classify.RetrySameCall, "rate_limited", test.attempts, false})
			wantEqual(t, "reason", errors.Is(outcome.Err(), test.reason), true)
			wantEqual(t, "key", outcome.Key, server.Keys("pay")[0])
			wantEqual(t, "has a wait", outcome.Wait > 0, true)
			wantEqual(t, "prompt", time.Since(start) <= test.within, true)
		})
	}
}

func TestLongWaitHoldsNoOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", errorText(`{"code":"rate_limited","retry_after":3600}`))
		c.Do(t.Context(), call("pay", ""))
		wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(1))
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))

		server.Script("send", clienttest.Status(http.StatusTooManyRequests, time.Hour))
		c.Do(t.Context(), call("send", ""))
		wantEnding(t, c.Do(t.Context(), call("read", "")), succeeded(1))
	})
}

func TestEndedContextSendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for range 2 { // before and after the tools are known
			_, err := c.CallTool(ctx, call("send", ""))
			wantEqual(t, "is Canceled", errors.Is(err, context.Canceled), true)
			wantEnding(t, c.Do(ctx, call("send", "")), ending{classify.Stop, "canceled", 0, false})
			c.Do(t.Context(), call("read", ""))
		}
		wantEqual(t, "requests", len(server.Requests("send")), 0)
	})
}

func TestCallToolKeepsTheSDKContract(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", errorText("No such city."), clienttest.Reject(&jsonrpc.Error{Code: -32600, Message: "closed"}))

		result, err := c.CallTool(t.Context(), call("send", ""))
		if err != nil || !result.IsError || textOf(result) != "No such city." {
			t.Errorf("a tool's failure gave %v, %v", result, err)
		}
		result, err = c.CallTool(t.Context(), call("send", ""))
		if wire, ok := errors.AsType[*jsonrpc.Error](err); result != nil || !ok || wire.Code != -32600 {
			t.Errorf("a rejected request gave %v, %v", result, err)
		}
		result, err = c.CallTool(t.Context(), call("sned", ""))
		if err != nil || !result.IsError || !strings.Contains(textOf(result), "nearest are: send") {
			t.Errorf("an unknown tool gave %v, %v", result, err)
		}

		server.Script("pay", clienttest.LoseReply(), errorText("BUDGET_TOO_LOW: raise it"))
		result, err = c.CallTool(t.Context(), call("pay", ""))
		if err != nil || !strings.Contains(textOf(result), "raise it\nThis call may have run") {
			t.Errorf("a failure in doubt gave %q, %v", textOf(result), err)
		}
	})
}

func TestResourcesAndPromptsAreRetried(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		bubble(t, version, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: version})
			server.MCP().AddResource(&mcp.Resource{Name: "a", URI: "test://a"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
				return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "hello"}}}, nil
			})
			server.MCP().AddPrompt(&mcp.Prompt{Name: "p"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
				return &mcp.GetPromptResult{Description: "hello"}, nil
			})
			countMethods(server.MCP(), func(method string, n int) error {
				if n == 1 && (method == "resources/read" || method == "prompts/get" || method == "tools/list") {
					return &jsonrpc.Error{Code: -32000, Message: "later", Data: json.RawMessage(`{"code":"service_unavailable"}`)}
				}
				return nil
			})
			c := client.Wrap(dial(t, server), nil)

			if resource, err := c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "test://a"}); err != nil || resource.Contents[0].Text != "hello" {
				t.Errorf("ReadResource = %v, %v", resource, err)
			}
			if prompt, err := c.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "p"}); err != nil || prompt.Description != "hello" {
				t.Errorf("GetPrompt = %v, %v", prompt, err)
			}
			if list, err := c.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 4 {
				t.Errorf("ListTools = %v, %v", list, err)
			}
			_, resourceErr := c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "test://b"})
			_, promptErr := c.GetPrompt(t.Context(), nil)
			for _, err := range []error{resourceErr, promptErr} {
				if failure, ok := errors.AsType[*client.Error](err); !ok || failure.Outcome.Class != classify.FixAndRetry {
					t.Errorf("an unknown name gave %v", err)
				}
			}
		})
	}
}

func TestHookSeesEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts []client.Attempt
		server, c := wrap(t, &client.Options{OnAttempt: func(_ context.Context, a client.Attempt) { attempts = append(attempts, a) }})
		server.Script("pay", clienttest.Status(http.StatusTooManyRequests, 45*time.Second))
		c.Do(t.Context(), call("pay", ""))
		if len(attempts) != 2 || !attempts[0].Again || attempts[0].Wait < 45*time.Second || attempts[1].Again || attempts[1].Name != "pay" {
			t.Fatalf("attempts = %v", attempts)
		}
	})
}

func TestMaxInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, &client.Options{MaxInFlight: 2})
		server.AddTool(clienttest.Tool{Name: "slow", Run: func(json.RawMessage) map[string]any {
			time.Sleep(time.Second)
			return nil
		}})
		start := time.Now()
		inParallel(10, func(int) { wantEqual(t, "error", c.Do(t.Context(), call("slow", "")).Err(), nil) })
		wantEqual(t, "time", time.Since(start), 5*time.Second)
	})
}

func TestWrapCloseEndsWaitsAndLeavesTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, nil)
		session := dial(t, server)
		c := client.Wrap(session, nil)
		server.Script("pay", clienttest.Fail("wait_busy"))
		time.AfterFunc(time.Millisecond, func() { _ = c.Close() })
		waiting := c.Do(t.Context(), call("pay", ""))
		wantEnding(t, waiting, ending{classify.RetrySameCall, "wait_busy", 1, false})
		wantEqual(t, "reason", waiting.GaveUp, client.ErrClosed)
		wantEnding(t, c.Do(t.Context(), call("pay", "")), ending{classify.Stop, "client_closed", 0, false})
		_, err := session.CallTool(t.Context(), call("pay", ""))
		wantEqual(t, "the session's error", err, nil)
	})
}

func TestWrapCloseLetsASendFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.AddTool(clienttest.Tool{Name: "send", Run: func(json.RawMessage) map[string]any {
			_ = c.Close()
			time.Sleep(time.Second)
			return nil
		}})
		server.Script("send", clienttest.Fail("wait_busy"))
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(2))
	})
}

func TestNilInputsDoNotPanic(t *testing.T) {
	for _, session := range []client.Session{nil, (*mcp.ClientSession)(nil)} {
		wantEnding(t, client.Wrap(session, nil).Do(t.Context(), nil), ending{classify.Stop, "no_session", 0, false})
	}
	for _, dial := range []dialFunc{nil, func(context.Context) (*mcp.ClientSession, error) { return nil, nil }} {
		if _, err := client.Connect(t.Context(), dial, nil); err == nil {
			t.Error("Connect made a client without a session")
		}
	}
	var zero client.Outcome
	if zero.Err() == nil || !zero.ForModel().IsError || zero.JobID() != "" || zero.Replayed() {
		t.Error("the zero outcome passes for a success")
	}
}

func TestJobID(t *testing.T) {
	for text, want := range map[string]string{
		`{"job_id":"j_1"}`:                           "j_1",
		`{"data":{"job_id":9007199254740993}}`:       "9007199254740993",
		`{"data":{"job":{"id":"j_3"}}}`:              "j_3",
		`{"job_id":"two\nlines"}`:                    "",
		`{"job_id":"sk_live_4eC39HqLyjWDarjtT1zdp"}`: "",
		`{"job_id":"https://host/jobs/1"}`:           "",
		`job_id: 4`:                                  "",
	} {
		outcome := client.Outcome{Result: &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}}
		wantEqual(t, text, outcome.JobID(), want)
	}
}
