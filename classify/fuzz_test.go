package classify_test

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/redact"
)

var safeCode = regexp.MustCompile(`^[\w.:/-]{0,64}$`)

// checkFailure checks what holds of every verdict on a failure.
func checkFailure(t *testing.T, v classify.Verdict) {
	t.Helper()
	switch {
	case v.Class < classify.RetrySameCall || v.Class > classify.Stop:
		t.Fatalf("a failure has the class %v", v.Class)
	case !safeCode.MatchString(v.Code) || redact.HasKeyShape(v.Code):
		t.Fatalf("unsafe code %q", v.Code)
	case v.Wait < 0, v.InFlight && (v.MayHaveRun || v.Throttle), v.Class != classify.RetrySameCall && (v.InFlight || v.Throttle):
		t.Fatalf("contradictory verdict %s", brief(v))
	}
}

func FuzzClassify(f *testing.F) {
	for _, seed := range []string{
		`{"error":{"code":"busy","type":"billing","status":429,"retryable":true,"details":[{"retryDelay":"1s"}]}}`,
		`{"adcp_error":{"code":"RATE_LIMITED","recovery":"transient","retry_after":2.5,"details":{}}}`,
		`{"errors":[{"extensions":{"code":4001}}],"retry_at":"2030-01-01T00:00:00Z","ok":false}`,
		`{"jsonrpc":"2.0","error":{"code":-32603,"data":{"code":"idempotency_key_in_use"}}}`,
		`{"result":{"isError":true,"content":[{"text":"MCP error -32602: CODE[a]: b"}]}}`,
		`{"status":{"state":"failed","message":{"parts":[{"data":{"code":"busy"}}]}}}`,
		"Error executing tool a: HTTP error 429: - {'code': 'x'}",
		"get: rate limit exceeded, retry after 3s",
		"Error creating a (502): x failed. Done",
		`Bearer error="invalid_token"`,
	} {
		f.Add(seed, 503)
	}
	rules := newRules(f, classify.Preset("prose"), classify.Preset("unflagged"))
	f.Fuzz(func(t *testing.T, text string, number int) {
		checkFailure(t, rules.Classify(failedText(text)))
		checkFailure(t, rules.Classify(failedWith(json.RawMessage(text))))
		checkFailure(t, rules.Classify(rpcError(int64(number), text, text)))

		status := 300 + int(uint(number)%300)
		header := http.Header{"Retry-After": {text}, "Www-Authenticate": {text}}
		v := rules.Classify(classify.Response{Status: status, Header: header, Body: []byte(text)})
		checkFailure(t, v)
		if (status == 500 || status == 502 || status == 504) && !v.MayHaveRun {
			t.Fatalf("a body cleared the doubt of a %d", status)
		}
		rateLimit := status == 403 && v.Throttle
		if 401 <= status && status <= 403 && v.Class != classify.Stop && !rateLimit {
			t.Fatalf("a body turned a %d into %v", status, v.Class)
		}

		if v := new(classify.Rules).Classify(unflaggedText(text)); v.Class != classify.Success {
			t.Fatalf("a success became %v", v)
		}
		if v := rules.Classify(unflaggedText(text)); resendsAnyWrite(v) {
			t.Fatalf("a result without isError resends a write: %s", brief(v))
		}
		if v, err := rules.ClassifyJSON("", []byte(text)); err == nil && v.Class != classify.Success {
			checkFailure(t, v)
		}
	})
}

func FuzzRuleFile(f *testing.F) {
	file, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(file))
	f.Add(`{"codes":{"429":{"class":"stop"}}}`)
	f.Add("tools: &a {bake: *a}")
	f.Add("\xff\xfe{\x00}\x00")
	f.Fuzz(func(t *testing.T, file string) {
		rules, err := classify.New(ruleFile(file))
		if err != nil {
			if !strings.Contains(err.Error(), "rules.yaml:") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		for _, text := range []string{"oven_cold", "closed", "upstream said 429"} {
			response := failedText(text)
			response.Tool = "bake"
			checkFailure(t, rules.Classify(response))
		}
	})
}

// Whatever the text, inference adds caution and nothing else.
func FuzzInference(f *testing.F) {
	for _, seed := range []string{
		`list: API error: 429 Too Many Requests - {"error":{"code":"insufficient_quota","message":"retry after 2s"}}`,
		`('Connection aborted.', RemoteDisconnected('Remote end closed connection'))`,
		"Traceback (most recent call last):\n  File \"a.py\"\nhttpx.ReadTimeout: timed out\nexit code 1",
		`Error code: 503 - {'error': {'message': b'overloaded', 'status': 429}} (SQLSTATE 40P01)`,
		`{"code":"kiln_cracked","message":"Sent 1 of 2. rpc error: code = Unavailable desc = «x»"}`,
	} {
		f.Add(seed, "429", -32603)
	}
	stated := newRules(f, classify.Preset("codes-only"))
	table := strings.ToLower(stated.Describe())
	f.Fuzz(func(t *testing.T, text, argument string, number int) {
		endpoint := classify.Response{Status: 400 + int(uint(number)%200), Body: []byte(text)}
		for _, response := range []classify.Response{failedText(text), rpcError(int64(number), text, ""), endpoint} {
			response.Arguments = map[string]any{"query": argument}
			before, v := stated.Classify(response), new(classify.Rules).Classify(response)
			checkFailure(t, v)
			ownCode := v.Code == before.Code || strings.HasPrefix(v.Code, "http_") || strings.Contains(table, strings.ToLower(v.Code))
			switch {
			case before.Inferred:
				t.Fatalf("codes-only inferred %s", brief(before))
			case before.MayHaveRun && !v.MayHaveRun:
				t.Fatalf("%s cleared the doubt of %s", brief(v), brief(before))
			case resendsAnyWrite(v) && !resendsAnyWrite(before):
				t.Fatalf("%s resends what %s does not", brief(v), brief(before))
			case v.Inferred && !ownCode:
				t.Fatalf("the inferred code %q is not the table's", v.Code)
			}
		}
	})
}

func resendsAnyWrite(v classify.Verdict) bool {
	return v.Class == classify.RetrySameCall && !v.MayHaveRun && !v.Inferred
}
