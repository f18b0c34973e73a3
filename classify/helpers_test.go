package classify_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

// brief writes a verdict as the tests' tables do, such as "retry wait_busy 1s throttle".
func brief(v classify.Verdict) string {
	class, _, _ := strings.Cut(v.Class.String(), "-")
	words := []string{class}
	add := func(word string, present bool) {
		if present {
			words = append(words, word)
		}
	}
	add(v.Code, v.Code != "")
	add(fmt.Sprint(v.RPCCode), v.RPCCode != 0)
	add(v.Wait.String(), v.Wait != 0)
	add("may-have-run", v.MayHaveRun)
	add("in-flight", v.InFlight)
	add("throttle", v.Throttle)
	add("inferred", v.Inferred)
	return strings.Join(words, " ")
}

func check(t *testing.T, rules *classify.Rules, response classify.Response, want string) classify.Verdict {
	t.Helper()
	v := rules.Classify(response)
	if got := brief(v); got != want {
		t.Errorf("got %q, want %q (%s)", got, want, v.Explain())
	}
	return v
}

// checkTexts checks the verdict on a failed result with each text.
func checkTexts(t *testing.T, rules *classify.Rules, wants map[string]string) {
	t.Helper()
	for text, want := range wants {
		t.Run(text, func(t *testing.T) { check(t, rules, failedText(text), want) })
	}
}

func failedText(texts ...string) classify.Response {
	result := &mcp.CallToolResult{IsError: true}
	for _, text := range texts {
		result.Content = append(result.Content, &mcp.TextContent{Text: text})
	}
	return classify.Response{Result: result}
}

func failedWith(structured any) classify.Response {
	return classify.Response{Result: &mcp.CallToolResult{IsError: true, StructuredContent: structured}}
}

func unflaggedText(text string) classify.Response {
	response := failedText(text)
	response.Result.IsError = false
	return response
}

func rpcError(code int64, message, data string) classify.Response {
	return classify.Response{Error: &jsonrpc.Error{Code: code, Message: message, Data: json.RawMessage(data)}}
}

// fromWire decodes a result as a session would.
func fromWire(t *testing.T, result string) classify.Response {
	t.Helper()
	response := classify.Response{Result: new(mcp.CallToolResult)}
	if err := json.Unmarshal([]byte(result), response.Result); err != nil {
		t.Fatal(err)
	}
	return response
}

func newRules(t testing.TB, layers ...classify.Layer) *classify.Rules {
	t.Helper()
	rules, err := classify.New(layers...)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func ruleFile(text string) classify.Layer { return classify.Text("rules.yaml", []byte(text)) }
