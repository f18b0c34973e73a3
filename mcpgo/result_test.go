package mcpgo_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/mcpgo"
)

const (
	oddTool    = `{"name":"odd","inputSchema":{"type":"object"},"annotations":"not an object"}`
	oddListing = `{"future":1,"tools":[` + oddTool + `,{"name":"charge","execution":{"taskSupport":"optional"},"inputSchema":%s}]}`
	hologram   = `{"type":"hologram","depth":12345678901234567890}`
)

// exchange sends one request through the adapter to a server that is no SDK's, and so can
// answer anything. It returns what mcp-go would get, and the params that the server got.
func exchange(t *testing.T, opts *client.Options, method, params, answer string) (result, received string, err error) {
	synctest.Test(t, func(t *testing.T) {
		wrapped := mcpgo.Wrap(overPipes(t, func(_ context.Context, stdin io.ReadCloser, stdout io.WriteCloser) {
			for decoder := json.NewDecoder(stdin); ; {
				var request struct {
					ID, Params json.RawMessage
					Method     string
				}
				if decoder.Decode(&request) != nil {
					return
				}
				member := `"result":` + fmt.Sprintf(oddListing, keyedSchema)
				if request.Method != "tools/list" {
					received, member = string(request.Params), answer
				}
				fmt.Fprintf(stdout, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, member)
			}
		}), opts)
		defer wrapped.Close()
		if err := wrapped.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		var response *transport.JSONRPCResponse
		response, err = wrapped.SendRequest(t.Context(), transport.JSONRPCRequest{
			JSONRPC: "2.0", ID: mcp.NewRequestId(1), Method: method, Params: json.RawMessage(params),
		})
		if err == nil {
			result = string(response.Result)
		}
	})
	return result, received, err
}

func wantJSON(t *testing.T, got, want string) {
	t.Helper()
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		return value
	}
	if !reflect.DeepEqual(decode(got), decode(want)) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestUnknownFieldsPassBothWays(t *testing.T) {
	for _, test := range []struct{ method, params, result string }{
		{"tools/call", `{"name":"odd","future":[1],"arguments":{"n":12345678901234567890},"_meta":{"n":12345678901234567890}}`, `{"future": 1.50,"content":[` + hologram + `]}`},
		{"tools/call", `{"name":"odd","task":{"ttl":1000}}`, `{"task":{"taskId":"t1","status":"working"}}`},
		{"tools/call", `{"name":"odd"}`, `{"resultType":"input_required","inputRequests":{"a":{"method":"future/ask"}}}`},
		{"tools/call", `{"name":"odd","arguments":{},"inputResponses":{"a":{"role":"assistant","content":"plain"}}}`, `{"content":[]}`},
		{"prompts/get", `{"name":"p","inputResponses":{"a":{"future":1}}}`, `{"resultType":"input_required","inputRequests":{"b":{"method":"future/ask"}}}`},
		{"resources/read", `{"uri":"a:b","future":1}`, `{"contents":[` + hologram + `],"future":1}`},
		{"prompts/get", `{"name":"p","arguments":{"a":"b"}}`, `{"messages":[{"role":"user","content":` + hologram + `}]}`},
		{"vendor/other", `{"a":1}`, `{"b":2}`},
	} {
		result, received, err := exchange(t, nil, test.method, test.params, `"result":`+test.result)
		if err != nil || result != test.result {
			t.Errorf("%s gave %s, %v; want %s", test.method, result, err, test.result)
		}
		wantJSON(t, received, test.params)
	}
}

func TestHideKeyChangesOnlyTheKey(t *testing.T) {
	result, _, _ := exchange(t, nil, "tools/list", `{}`, "")
	if result != fmt.Sprintf(oddListing, keyedSchema) {
		t.Errorf("the listing is %s", result)
	}
	result, _, _ = exchange(t, &client.Options{HideKey: true}, "tools/list", `null`, "")
	wantJSON(t, result, fmt.Sprintf(oddListing, `{"type":"object","properties":{"order":{"type":"string"}},"required":[]}`))
}

func TestFailureKeepsItsFieldsUnlessItIsForAModel(t *testing.T) {
	const secret = "hunter2hunter2"
	failure := `{"isError":true,"future":"` + secret + `","content":[` + hologram + `,{"type":"text","text":"INSUFFICIENT_CREDITS: password=` + secret + `"}]}`

	result, _, _ := exchange(t, nil, "tools/call", `{"name":"odd"}`, `"result":`+failure)
	wantJSON(t, result, failure)

	result, _, _ = exchange(t, &client.Options{ForModel: true}, "tools/call", `{"name":"odd"}`, `"result":`+failure)
	parsed, err := mcp.ParseCallToolResult(new(json.RawMessage(result)))
	if err != nil || !parsed.IsError || strings.Contains(result, secret) || !strings.Contains(result, "Do not retry") {
		t.Errorf("the model reads %s (%v)", result, err)
	}
}

func TestProtocolErrorKeepsItsDataAndMCPGosType(t *testing.T) {
	_, _, err := exchange(t, nil, "tools/call", `{"name":"odd"}`,
		`"error":{"code":-32050,"message":"no","data":{"code":"INSUFFICIENT_CREDITS"}}`)
	failure, ok := errors.AsType[*client.Error](err)
	if !ok || failure.Outcome.Code != "INSUFFICIENT_CREDITS" || failure.Outcome.RPCCode != -32050 {
		t.Errorf("got %v", err)
	}

	_, _, err = exchange(t, nil, "prompts/get", `{"name":"p"}`, `"error":{"code":-32602,"message":"no such prompt"}`)
	if !errors.Is(err, mcp.ErrInvalidParams) {
		t.Errorf("got %v", err)
	}
}

func TestMalformedResultMayHaveRun(t *testing.T) {
	for _, malformed := range []string{`null`, `7`, `{"isError":"yes"}`} {
		_, _, err := exchange(t, nil, "tools/call", `{"name":"charge"}`, `"result":`+malformed)
		failure, ok := errors.AsType[*client.Error](err)
		if !ok {
			t.Fatalf("%s gave %v", malformed, err)
		}
		ending{Outcome: failure.Outcome}.wantStop(t, client.CodeBadResponse, true)
	}
}

func TestTextOfAMalformedResultReachesTheCaller(t *testing.T) {
	result, _, err := exchange(t, nil, "tools/call", `{"name":"charge"}`, `"result":{"content":"three apples"}`)
	if err != nil || !strings.Contains(result, "three apples") || !strings.Contains(result, `"isError":true`) {
		t.Errorf("got %s, %v", result, err)
	}
}
