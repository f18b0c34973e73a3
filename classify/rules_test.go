package classify_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/classify"
)

func TestUsersRulesComeFirst(t *testing.T) {
	retry, stop := classify.Rule{Class: classify.RetrySameCall}, classify.Rule{Class: classify.Stop}
	rules := newRules(t, classify.Codes{"conflict": retry, "rate_limit_error": retry, "-32001": retry, "429": stop, "4001": stop})
	checkTexts(t, rules, map[string]string{
		`{"code":"CONFLICT","retryable":false}`:                            "retry CONFLICT",
		`{"adcp_error":{"code":"CONFLICT","recovery":"terminal"}}`:         "retry CONFLICT",
		`{"type":"rate_limit_error","details":{"code":"quota_exhausted"}}`: "stop quota_exhausted",
		`{"code":"bad_input","category":"conflict"}`:                       "fix bad_input",
		`{"status":429,"retryable":true}`:                                  "stop http_429",
		`{"code":4001,"retryable":true}`:                                   "stop 4001",
		`{"code":32001}`:                                                   "fix 32001",
		"MCP error -32001: slow":                                           "retry -32001",
	})
	check(t, rules, classify.Response{Status: 429}, "stop http_429")
	check(t, rules, classify.Response{Status: 500, Body: []byte("conflict")}, "retry conflict may-have-run")
}

func TestLayersAndTools(t *testing.T) {
	codes := classify.Codes{"kiln_hot": {Class: classify.FixAndRetry}, "kiln_wet": {Class: classify.Stop}}
	rules := newRules(t,
		classify.ForTool("fire", classify.Codes{"kiln_hot": {Class: classify.RetrySameCall, Wait: time.Minute}}),
		codes,
		nil,
		ruleFile("codes: {KilnHot: stop}"),
	)
	clear(codes) // the rules hold a copy
	hot, wet := failedText("kiln_hot"), failedText("kiln_wet")
	check(t, rules, hot, "stop kiln_hot")
	hot.Tool, wet.Tool = "fire", "fire"
	check(t, rules, hot, "retry kiln_hot 1m0s")
	check(t, rules, wet, "stop kiln_wet")
	check(t, nil, wet, "fix")
}

func TestNewRejects(t *testing.T) {
	stop := classify.Rule{Class: classify.Stop}
	for want, layer := range map[string]classify.Layer{
		"the class must be":        classify.Codes{"a": {}},
		`code "b": the class`:      classify.Codes{"b": {Class: classify.Success}},
		"the wait must be":         classify.Codes{"a": {Class: classify.RetrySameCall, Wait: -1}},
		"only to retry-same-call":  classify.Codes{"a": {Class: classify.Stop, Throttle: true}},
		"in_flight cannot go with": classify.Codes{"a": {Class: classify.RetrySameCall, InFlight: true, MayHaveRun: true}},
		"cannot be a code":         classify.Codes{"a b": stop},
		"two rules for one code":   classify.Codes{"a_b": stop, "AB": stop},
		"need its name":            classify.ForTool(""),
		"a Reader is nil":          classify.Reader(nil),
		"lie within":               classify.ForTool("a", classify.ForTool("b")),
		`did you mean "prose"`:     classify.Preset("porse"),
		"absent.yaml":              classify.File("absent.yaml"),
	} {
		if _, err := classify.New(layer); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestReader(t *testing.T) {
	for want, finding := range map[string]classify.Finding{
		"stop forbidden":              {},
		"retry busy 2s throttle":      {Code: "busy", Wait: 2 * time.Second},
		"retry kiln_hot may-have-run": {Code: "kiln_hot", Hint: classify.RetrySameCall},
		"fix not_found":               {Code: "not_found", Hint: classify.Success, Wait: -1},
		"stop forbidden 1s":           {Code: "not a code", Wait: time.Second},
	} {
		rules := newRules(t, classify.Reader(func(classify.Response) classify.Finding { return finding }))
		check(t, rules, failedText("[forbidden] no"), want)
		check(t, rules, unflaggedText("fine"), "success")
	}
	panics := classify.Reader(func(classify.Response) classify.Finding { panic("bug") })
	check(t, newRules(t, panics), failedText("[forbidden] no"), "stop forbidden")
}

func TestOwnPatterns(t *testing.T) {
	rules := newRules(t, classify.Preset("prose"), ruleFile(`
patterns:
  - {match: ^Too many requests, class: stop}
  - {match: ^the kiln is warming, unless: cracked, class: retry-same-call, wait: 5s, code: warming}
  - {match: '^fault <(?P<name>.+)>', code: $name}
`))
	checkTexts(t, rules, map[string]string{
		"Too many requests": "stop",
		"Error executing tool fire: the kiln is warming":       "retry warming 5s",
		"the kiln is warming; try again in 2 minutes":          "retry warming 2m0s",
		"the kiln is warming, and cracked":                     "fix",
		"MCP error -32600: the kiln is warming":                "retry warming -32600 5s",
		`{"code":"bad_input","message":"the kiln is warming"}`: "fix bad_input",
		`{"retryable":false,"message":"the kiln is warming"}`:  "stop warming",
		"fault <forbidden>":                                    "stop forbidden",
		"fault <private words>":                                "fix",
	})
}

func TestProsePreset(t *testing.T) {
	checkTexts(t, newRules(t, classify.Preset("prose")), map[string]string{
		"list kilns: rate limit reached, retry after 1m30s":                            "retry rate_limited 1m30s throttle",
		"GET https://example.com/k: 403 API rate limit exceeded":                       "retry rate_limited throttle",
		"You have exceeded a secondary rate limit":                                     "retry rate_limited throttle",
		"Request failed with status code 502":                                          "retry http_502 may-have-run",
		"Payment captured. Receipt email failed: rate limit exceeded":                  "retry rate_limited may-have-run throttle",
		"Sent 3 of 5 messages: rate limit exceeded":                                    "retry rate_limited may-have-run throttle",
		"Rate limit exceeded: free-models-per-day":                                     "stop quota_exceeded",
		"Kiln API error: 401":                                                          "stop http_401",
		"An error occurred (SlowDown) when calling the Put operation":                  "retry slow_down throttle",
		"rpc error: code = DeadlineExceeded desc = slow":                               "retry DeadlineExceeded may-have-run",
		"dial tcp 127.0.0.1:1: connect: connection refused":                            "retry network_error may-have-run",
		"The operation timed out.":                                                     "retry timeout may-have-run",
		"Too many requests: you exceeded your current quota":                           "stop quota_exceeded",
		"Your API key is invalid":                                                      "stop unauthorized",
		"MCP error -32602: Output validation error: no":                                "stop invalid_output -32602 may-have-run",
		"MCP error -32603: Unknown tool: glaze":                                        "fix tool_not_found -32603 may-have-run",
		`{"type":"invalid_request_error","message":"Your credit balance is too low."}`: "stop invalid_request_error",

		// Words that only look like a reason to resend.
		"No kiln is called 'rate limit exceeded'": "fix",
		"Unknown glaze: too many requests":        "fix",
		"kiln not found: timed out":               "fix not_found",
		"Rate limited is not a valid state":       "fix",
		"Invalid arguments: rate limit exceeded":  "fix invalid_params",
		"Request timeout: must be under a minute": "fix",
		"MCP error -32600: The server is busy":    "stop -32600",
		"MCP error -32602: timeout exceeded":      "fix -32602",
	})
}

func TestLoneErrorWithNoText(t *testing.T) {
	rules := newRules(t, classify.Preset("unflagged"), ruleFile("unflagged: [{match: small}]"))
	for structured, want := range map[string]string{
		`{"error":"The kiln is cold."}`:           "fix inferred",
		`{"error":0.02}`:                          "success",
		`{"error":""}`:                            "success",
		`{"error":"The kiln is cold.","job":"j"}`: "success",
		`{"size":"small"}`:                        "success",
	} {
		t.Run(structured, func(t *testing.T) {
			check(t, rules, fromWire(t, `{"content":[],"structuredContent":`+structured+`}`), want)
		})
	}
}

func TestOwnUnflaggedMatchers(t *testing.T) {
	rules := newRules(t, ruleFile(`
tools:
  fire:
    unflagged:
      - match: '^Error: '
      - when: {meta.state: 2}
`))
	for text, want := range map[string]string{
		"Error: EACCES: no":      "stop EACCES",
		`{"meta":{"state":2.0}}`: "fix",
		`{"meta":{"state":3}}`:   "success",
	} {
		response := unflaggedText(text)
		check(t, rules, response, "success")
		response.Tool = "fire"
		check(t, rules, response, want)
	}
}

func TestDescribe(t *testing.T) {
	rules := newRules(t, ruleFile(`codes: {wait_busy: stop}
patterns: [{match: hot, code: busy}]
tools: {fire: {unflagged: [{when: {ok: false}, has: why}]}}`))
	table := strings.Join(strings.Fields(rules.Describe()), " ")
	for _, want := range []string{
		"Unflagged errors for tool fire: rules.yaml:3 ok is false; has why Your codes: wait_busy stop rules.yaml:1",
		"rules.yaml:2 busy hot",
		"read_busy retry-same-call, wait 1s, throttle Sume",
		"*_not_found fix-and-retry",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("the table lacks %q", want)
		}
	}
	if n := strings.Count(table, "wait_busy"); n != 1 {
		t.Errorf("an overridden code is listed %d times", n)
	}
}
