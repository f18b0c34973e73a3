package classify_test

import (
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

// toolError returns a failed result with the given text.
func toolError(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func ExampleRules_Classify() {
	result := toolError(`{"error": {"code": "rate_limited", "retry_after": 5}}`)

	var rules classify.Rules // the built-in table
	verdict := rules.Classify(classify.Response{Result: result})
	fmt.Println(verdict.Class, verdict.Code, verdict.Wait)
	fmt.Println(verdict.Explain())
	// Output:
	// retry-same-call rate_limited 5s
	// found in JSON in the text; built-in rule for RATE_LIMITED (AdCP)
}

func ExampleRules_Classify_wording() {
	var rules classify.Rules
	verdict := rules.Classify(classify.Response{Result: toolError("Could not list orders: Shop API error: 429")})
	fmt.Println(verdict, verdict.Inferred, verdict.Rule())
	// Output: retry-same-call http_429 true http_429
}

func ExampleRules_Classify_http() {
	var rules classify.Rules
	verdict := rules.Classify(classify.Response{Status: http.StatusBadGateway})
	fmt.Println(verdict, verdict.MayHaveRun)
	// Output: retry-same-call http_502 true
}

func ExampleRules_ClassifyJSON() {
	var rules classify.Rules
	verdict, err := rules.ClassifyJSON("", []byte(`{"id": "t1", "status": {"state": "auth-required"}}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict)
	// Output: stop auth_required
}

func ExampleVerdict_AdCP() {
	result := toolError(`{"adcp_error": {"code": "BUDGET_TOO_LOW", "field": "budget", "details": {"minimum": 250}}}`)

	var rules classify.Rules
	if adcp := rules.Classify(classify.Response{Result: result}).AdCP(); adcp != nil {
		fmt.Println(adcp.Code, adcp.Field, adcp.Details["minimum"])
	}
	// Output: BUDGET_TOO_LOW budget 250
}

func ExampleNew() {
	rules, err := classify.New(
		classify.Preset("prose"),
		classify.Codes{"oven_cold": {Class: classify.RetrySameCall, Wait: 5 * time.Second}},
		classify.ForTool("order", classify.Codes{"oven_cold": {Class: classify.Stop}}),
	)
	if err != nil {
		log.Fatal(err)
	}
	for _, tool := range []string{"bake", "order"} {
		fmt.Println(tool, rules.Classify(classify.Response{Tool: tool, Result: toolError("OVEN_COLD: not yet")}))
	}
	// Output:
	// bake retry-same-call OVEN_COLD
	// order stop OVEN_COLD
}

func ExampleFile() {
	rules, err := classify.New(classify.File("testdata/v1.yaml"))
	if err != nil {
		log.Fatal(err)
	}
	verdict := rules.Classify(classify.Response{Result: toolError("[oven_full] come back later")})
	fmt.Println(verdict, verdict.Wait)
	// Output: retry-same-call oven_full 30s
}

func ExampleText() {
	_, err := classify.New(classify.Text("rules.yaml", []byte("codes:\n  menu_closed: stoq\n")))
	fmt.Println(err)
	// Output: classify: rules.yaml:2: unknown class "stoq" (did you mean "stop"?); want one of: retry-same-call, fix-and-retry, stop
}

func ExamplePreset() {
	rules, err := classify.New(classify.Preset("prose"))
	if err != nil {
		log.Fatal(err)
	}
	verdict := rules.Classify(classify.Response{Result: toolError("Too many requests. Try again in 20 seconds.")})
	fmt.Println(verdict, verdict.Wait, verdict.Inferred)
	// Output: retry-same-call rate_limited 20s false
}

func ExampleReader() {
	readWhy := classify.Reader(func(response classify.Response) classify.Finding {
		if response.Result == nil {
			return classify.Finding{}
		}
		code, _ := response.Result.Meta["com.example/why"].(string)
		return classify.Finding{Code: code}
	})
	rules, err := classify.New(readWhy)
	if err != nil {
		log.Fatal(err)
	}
	result := &mcp.CallToolResult{IsError: true, Meta: mcp.Meta{"com.example/why": "queue_full"}}
	fmt.Println(rules.Classify(classify.Response{Result: result}))
	// Output: retry-same-call queue_full
}
