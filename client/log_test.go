package client_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

func logTo(out *bytes.Buffer) *slog.Logger {
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.MessageKey {
			return slog.Attr{}
		}
		return a
	}}))
}

func TestOneRecordPerAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		server, c := wrap(t, &client.Options{Logger: logTo(&out), Retry: retry.Policy{MaxAttempts: 2}})
		server.Script("pay", clienttest.Fail("wait_busy"), clienttest.Fail("wait_busy"), clienttest.Fail("tool_not_found"),
			clienttest.Reject(&jsonrpc.Error{Code: -32600}))
		for range 4 {
			c.Do(t.Context(), call("pay", ""))
		}
		wantEqual(t, "log", out.String(), `level=INFO class=retry-same-call code=wait_busy
level=WARN class=retry-same-call code=wait_busy
level=INFO class=fix-and-retry code=tool_not_found
level=WARN class=stop code="" rpc_code=-32600
level=DEBUG class=success code=""
`)
	})
}

func TestAuditRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		server, c := wrap(t, &client.Options{Name: "bank", Logger: logTo(&out), Audit: true, Retry: once.Retry})
		key := c.Do(t.Context(), call("pay", "")).Key
		server.Script("pay", clienttest.Progress(0, time.Second, clienttest.Fail("timeout")))
		ctx := client.WithOperation(client.WithRun(t.Context(), "jane's chat"), "jane's order")
		c.Do(ctx, call("pay", `{"idempotency_key":"short1"}`))

		varying := regexp.MustCompile(`(call|wait)=\S+`)
		wantEqual(t, "log", varying.ReplaceAllString(out.String(), "$1"),
			`level=DEBUG class=success code="" server=bank tool=pay call attempt=1 duration=0s job_id=job_1 key_prefix=`+key[:8]+`
level=WARN class=retry-same-call code=timeout unknown=true server=bank tool=pay call run=`+digestOf("jane's chat")+
				` operation=`+digestOf("jane's order")+` attempt=1 duration=1s wait gave_up="retry: out of attempts" key_prefix=sho
`)
	})
}

func digestOf(id string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))[:12] }

type failingMarshaler struct{ secret string }

func (f failingMarshaler) MarshalJSON() ([]byte, error) { return nil, errors.New(f.secret) }

func TestNoSecretInLogsErrorsOrPrintedValues(t *testing.T) {
	for _, secret := range []string{"sk_live_" + "51Hq8xTZbW3vN7cYd2LmKp9R", "ghp_" + "16C7e42F292c6912E7710c838347Ae178B4a", "correct horse battery"} {
		bubble(t, secret[:3], func(t *testing.T) {
			var out bytes.Buffer
			show := func(value any) {
				for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
					fmt.Fprintf(&out, verb+"\n", value)
				}
				encoded, _ := json.Marshal(value)
				out.Write(encoded)
				logTo(&out).Info("", "value", value)
				slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
			}
			server, c := wrap(t, &client.Options{
				Logger: logTo(&out), Audit: true, Retry: retry.Policy{MaxAttempts: 1},
				OnAttempt: func(_ context.Context, a client.Attempt) { show(a) },
			})
			plant := func(text string) string { return strings.ReplaceAll(text, "SECRET", secret) }
			steps := []clienttest.Step{
				clienttest.Reply(&mcp.CallToolResult{StructuredContent: map[string]any{"job_id": secret, "token": secret}}),
				clienttest.Fail(secret),
				errorText(secret),
				errorText(plant("SECRET: no")),
				errorText(plant("[SECRET] no")),
				errorText(plant(`{"error":"SECRET"}`)),
				errorText(plant(`{"code":"rate_limited","message":"SECRET","field":"SECRET","suggestion":"SECRET"}`)),
				errorText(plant(`{"adcp_error":{"code":"BUDGET_TOO_LOW","message":"SECRET","details":{"a":"SECRET"}}}`)),
				errorText(plant(`{"adcp_error":{"code":"SECRET","recovery":"SECRET"}}`)),
				clienttest.Reject(&jsonrpc.Error{Code: -32603, Message: secret, Data: json.RawMessage(plant(`{"code":"SECRET"}`))}),
				answer(403, secret, "WWW-Authenticate", plant(`Bearer error="SECRET"`)),
				answer(200, "", "Content-Type", secret),
				answer(200, plant(`{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"SECRET"}]}}`)),
				clienttest.LoseReply(),
			}
			server.Script("pay", steps...)
			var outcomes []client.Outcome
			for range steps {
				outcomes = append(outcomes, c.Do(t.Context(), call("pay", plant(`{"card":"SECRET"}`))))
			}
			for _, arguments := range []any{secret, json.RawMessage(secret), failingMarshaler{secret}, map[string]any{"a": failingMarshaler{secret}}} {
				outcomes = append(outcomes, c.Do(t.Context(), &mcp.CallToolParams{Name: "send", Arguments: arguments}))
			}
			ctx, cancel := context.WithCancelCause(t.Context())
			cancel(errors.New(secret))
			outcomes = append(outcomes, c.Do(ctx, call("pay", "")))
			_, err := c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "test://" + secret})
			show(err)

			for _, outcome := range outcomes {
				show(outcome)
				show(&outcome)
				show(outcome.Verdict)
				for err := outcome.Err(); err != nil; err = errors.Unwrap(err) {
					show(err)
				}
			}
			for _, forbidden := range append(server.Keys("pay"), secret, "localhost") {
				if at := strings.Index(out.String(), forbidden); at >= 0 {
					t.Errorf("leaked: %s", out.String()[max(0, at-200):at+len(forbidden)])
				}
			}
			wantEqual(t, "something was logged", strings.Contains(out.String(), "code=BUDGET_TOO_LOW"), true)
		})
	}
}

func TestEchoedKeyIsNoCode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", clienttest.Fail("my_own_key"))
		wantEqual(t, "code", c.Do(t.Context(), call("pay", `{"idempotency_key":"my_own_key"}`)).Code, "")
		server.Script("pay", clienttest.Status(401, 0))
		wantEqual(t, "code", c.Do(t.Context(), call("pay", `{"idempotency_key":"1"}`)).Code, "http_401")
	})
}
