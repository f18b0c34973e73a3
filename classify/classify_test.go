package classify_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

func TestEnvelopeMeansTheSameInEveryPlace(t *testing.T) {
	for envelope, want := range map[string]string{
		// Where the code sits.
		`{"code":"wait_busy"}`:                                                             "retry wait_busy 1s throttle",
		`{"error":{"code":"READ-BUSY"}}`:                                                   "retry READ-BUSY 1s throttle",
		`{"errorCode":"ToolNotFound"}`:                                                     "fix ToolNotFound",
		`{"ok":false,"error":"not_authed"}`:                                                "stop not_authed",
		`{"error":{"error_code":"queue_full"}}`:                                            "retry queue_full throttle",
		`{"Error":{"Code":"SlowDown"}}`:                                                    "retry SlowDown throttle",
		`{"__type":"com.example#ExpiredToken"}`:                                            "stop ExpiredToken",
		`{"type":"https://example.com/p/forbidden"}`:                                       "stop forbidden",
		`{"detail":{"code":"forbidden","message":"No."}}`:                                  "stop forbidden",
		`{"response":{"error_code":"AccessDenied"}}`:                                       "stop AccessDenied",
		`{"errors":[{"extensions":{"code":"THROTTLED"}}]}`:                                 "retry THROTTLED throttle",
		`{"com.example/error":{"code":"overloaded"}}`:                                      "retry overloaded throttle",
		`{"error":{"code":14,"status":"UNAVAILABLE"}}`:                                     "retry UNAVAILABLE may-have-run",
		`{"errors":[{"code":"busy","severity":"warning"},{"code":"NOT_FOUND"}]}`:           "fix NOT_FOUND",
		`{"x402Version":1,"accepts":[]}`:                                                   "stop payment_required",
		`{"mcp/www_authenticate":["Bearer realm=\"error=x\", error=\"invalid_request\""]}`: "stop invalid_request",

		// A specific code outranks a general one.
		`{"type":"invalid_request_error","code":"lock_timeout"}`:                               "retry lock_timeout",
		`{"code":"rate_limit_exceeded","type":"insufficient_quota"}`:                           "stop insufficient_quota",
		`{"code":"rate_limited","category":"billing"}`:                                         "stop billing",
		`{"code":"insufficient_quota","status":429}`:                                           "stop insufficient_quota",
		`{"code":429,"status":"RESOURCE_EXHAUSTED","details":[{"reason":"QUOTA_EXHAUSTED"}]}`:  "stop QUOTA_EXHAUSTED",
		`{"type":"card_error","code":"incorrect_zip"}`:                                         "stop incorrect_zip",
		`{"type":"invalid_request_error","status":401}`:                                        "stop invalid_request_error",
		`{"code":"not_found","status":"timeout"}`:                                              "fix not_found",
		`{"code":"RESOURCE_EXHAUSTED","details":[{"violations":[{"quotaId":"CallsPerDay"}]}]}`: "stop RESOURCE_EXHAUSTED may-have-run",

		// Hints add caution to a known code, and decide an unknown one.
		`{"code":"conflict","retryable":true}`:                   "fix conflict",
		`{"code":"forbidden","recovery":"transient"}`:            "stop forbidden",
		`{"code":"overloaded","retryable":false}`:                "stop overloaded",
		`{"code":"timeout","retryable":false}`:                   "stop timeout may-have-run",
		`{"code":"overloaded","recovery":"correctable"}`:         "fix overloaded",
		`{"code":"kiln_cooling","isRetryable":true}`:             "retry kiln_cooling may-have-run",
		`{"code":"kiln_cooling","canRetry":true,"status":429}`:   "retry kiln_cooling throttle",
		`{"code":"kiln_cooling","retryable":false,"status":429}`: "stop kiln_cooling",
		`{"code":"kiln_cooling","status":403}`:                   "stop kiln_cooling",
		`{"code":"kiln_not_found","retryable":true}`:             "fix kiln_not_found",
		`{"code":"invalid_kiln_api_key"}`:                        "stop invalid_kiln_api_key",

		// Whether the call may have run.
		`{"code":"idempotency_key_in_use"}`:                   "retry idempotency_key_in_use in-flight",
		`{"code":"idempotency_key_in_use","retryable":false}`: "stop idempotency_key_in_use may-have-run",
		`{"code":"overloaded","status":502}`:                  "retry overloaded may-have-run throttle",
		`{"statusCode":"503","retry_after":4}`:                "retry http_503 4s may-have-run",
		`{"code":"internal_error"}`:                           "stop internal_error may-have-run",

		// Waits.
		`{"code":"wait_busy","retry_after":0.2}`:                       "retry wait_busy 1s throttle",
		`{"code":"busy","retryAfter":"8"}`:                             "retry busy 8s throttle",
		`{"code":"busy","retry_after_ms":250}`:                         "retry busy 250ms throttle",
		`{"code":"busy","retry":{"afterMs":1500}}`:                     "retry busy 1.5s throttle",
		`{"code":"busy","details":[{"retryDelay":"2m"}]}`:              "retry busy 2m0s throttle",
		`{"code":"busy","retryDelay":{"seconds":"3","nanos":5e8}}`:     "retry busy 3.5s throttle",
		`{"error":{"code":"busy"},"retry_after_seconds":6}`:            "retry busy 6s throttle",
		`{"code":"busy","retry_after":-5}`:                             "retry busy throttle",
		`{"code":"busy","retry_after":"NaN"}`:                          "retry busy throttle",
		`{"code":"busy","retry_after":1e300}`:                          "retry busy 8760h0m0s throttle",
		`{"code":"busy","retry_at":"2000-01-01T00:00:09Z"}`:            "retry busy 9s throttle",
		`{"code":"busy","retry_at":"1999-01-01T00:00:00Z"}`:            "retry busy throttle",
		`{"code":"busy","retryNotBefore":946684807000}`:                "retry busy 7s throttle",
		`{"code":"busy","retryAfter":"Sat, 01 Jan 2000 00:00:05 GMT"}`: "retry busy 5s throttle",
	} {
		t.Run(envelope, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // the clock stands at the start of 2000
				check(t, nil, failedText(envelope), want)
				check(t, nil, failedText("It failed.", " "+envelope+"\n"), want)
				check(t, nil, failedText("Error executing tool fire: "+envelope), want)
				check(t, nil, failedWith(json.RawMessage(envelope)), want)
				check(t, nil, fromWire(t, `{"isError":true,"structuredContent":`+envelope+`}`), want)
				check(t, nil, fromWire(t, `{"isError":true,"_meta":`+envelope+`}`), want)
				check(t, nil, rpcError(0, "It failed.", envelope), want)

				check(t, nil, unflaggedText(envelope), "success")
				check(t, nil, failedText("No kiln is like "+envelope), "fix")
				check(t, nil, failedText(`{"input":`+envelope+`}`), "fix")
			})
		})
	}
}

func TestNothingButARequestIsStatedGroundForAResend(t *testing.T) {
	checkTexts(t, newRules(t, classify.Preset("codes-only")), map[string]string{
		`{"code":"bad_input","details":{"code":"rate_limited"}}`:           "fix bad_input",
		`{"code":"kiln_cracked","data":{"retryable":true}}`:                "fix kiln_cracked",
		`{"code":"kiln_cracked","recoverable":true}`:                       "fix kiln_cracked",
		`{"code":"kiln_cracked","retry_after":3}`:                          "fix kiln_cracked 3s",
		`{"code":"kiln_cracked","errors":[{"code":"busy"}]}`:               "fix kiln_cracked",
		`{"message":"rate_limited"}`:                                       "fix",
		`{"error":"Invalid transition","status":"busy"}`:                   "fix",
		`{"message":"No answer","reason":"busy"}`:                          "fix",
		`{"error":"Unknown event","type":"timeout"}`:                       "fix",
		`{"code":"kiln_cracked","body":{"error":{"code":"rate_limited"}}}`: "fix kiln_cracked",
		`{"name":"busy"}`:               "fix",
		`{"code":"busy"} is not a kiln`: "fix",
		`{"code":"busy"`:                "fix",
		`[{"code":"busy"}]`:             "fix",
		"Rate limit exceeded":           "fix",
		"There is no kiln named RATE_LIMITED: pick another": "fix",
		"timeout: must be positive":                         "fix",
		"request_timeout: must be positive":                 "fix",
		"rate_limit: must be a number":                      "fix",
		"busy":                                              "fix",
		"RATE_LIMITED is not a state":                       "fix",
		"HTTP 429 is not a status that this mock knows":     "fix",
	})
}

func TestPassedOnAnswers(t *testing.T) {
	const quota = `{"error":{"code":"insufficient_quota"}}`
	checkTexts(t, nil, map[string]string{
		`{"status":429,"body":` + quota + `}`:                        "stop insufficient_quota",
		`{"status":429,"body":` + strconv.Quote(quota) + `}`:         "stop insufficient_quota",
		`{"status":429,"response":{"data":` + quota + `}}`:           "stop insufficient_quota",
		`{"status":429,"cause":{"code":"insufficient_quota"}}`:       "stop insufficient_quota",
		`{"code":"rate_limited","details":` + quota + `}`:            "stop insufficient_quota",
		`{"code":"rate_limited","details":{"type":"billing"}}`:       "retry rate_limited throttle",
		`{"status":429,"code":"monthly_quota_exceeded"}`:             "stop monthly_quota_exceeded",
		`{"name":"AccessDenied","$metadata":{"httpStatusCode":403}}`: "stop AccessDenied",
		`[{"error":{"code":403,"status":"PERMISSION_DENIED"}}]`:      "stop PERMISSION_DENIED",
		`{"code":"rate_limited","retry_after":"30 seconds"}`:         "retry rate_limited 30s throttle",
		`{"code":"rate_limited","retry_after":"PT1M30S"}`:            "retry rate_limited 1m30s throttle",
		`{"code":"rate_limited","retry_after":"250 milliseconds"}`:   "retry rate_limited 250ms throttle",
	})
}

func TestCodesOfSDKsAndDrivers(t *testing.T) {
	checkTexts(t, newRules(t, classify.Preset("codes-only")), map[string]string{
		`{"name":"KilnFault","$metadata":{"httpStatusCode":503}}`:                    "retry http_503 may-have-run",
		`{"Error":{"Code":"KilnFault"},"ResponseMetadata":{"HTTPStatusCode":429}}`:   "retry KilnFault throttle",
		`{"message":"No.","response":{"status":429,"headers":{"retry-after":"3"}}}`:  "retry http_429 3s throttle",
		`{"status":403,"headers":{"x-ratelimit-remaining":0,"x-ratelimit-reset":9}}`: "retry http_403 9s throttle",
		`{"status":403,"headers":{"x-ratelimit-remaining":4,"x-ratelimit-reset":9}}`: "stop http_403",

		`{"message":"No.","metadata":{"status":429}}`: "fix",

		`{"error":{"message":"No.","meta":{"statusCode":502}}}`:             "retry http_502 may-have-run",
		`{"raw":{"statusCode":429,"headers":{"retry-after":"3"}}}`:          "retry http_429 3s throttle",
		`{"isBoom":true,"output":{"statusCode":401}}`:                       "stop http_401",
		`{"message":"No.","output":{"statusCode":500}}`:                     "retry http_500 may-have-run",
		`{"message":"No.","raw":{"statusCode":429}}`:                        "fix",
		`{"message":"No.","meta":{"statusCode":429}}`:                       "fix",
		`{"message":"No.","output":{"statusCode":429,"headers":{"a":"b"}}}`: "fix",
		`{"message":"No.","output":{"statusCode":429}}`:                     "fix",
		`{"message":"No.","meta":{"status":429}}`:                           "fix",

		`{"code":14,"message":"No.","details":[]}`:     "retry 14 may-have-run",
		`{"code":16,"details":"No.","metadata":{}}`:    "stop 16",
		`{"code":2,"message":"No.","details":[]}`:      "stop 2 may-have-run",
		`{"code":14,"message":"No."}`:                  "fix 14",
		"rpc error: code = Unavailable desc = closing": "retry Unavailable may-have-run",
		"rpc error: code = Unknown desc = boom":        "stop Unknown may-have-run",
		"7 PERMISSION_DENIED: no":                      "stop PERMISSION_DENIED",
		"2 BUSY: pots":                                 "fix",

		`{"code":64,"codeName":"WriteConcernFailed"}`: "retry WriteConcernFailed may-have-run",
		`{"code":"40001"}`:                            "retry 40001 may-have-run",
		`{"code":"40P01"}`:                            "retry 40P01 may-have-run",
		`{"sqlstate":"28P01"}`:                        "stop",
		`{"code":40001}`:                              "fix 40001",

		// These also come after work has begun.
		`{"status":"RESOURCE_EXHAUSTED"}`:                 "retry RESOURCE_EXHAUSTED may-have-run throttle",
		`{"status":"RESOURCE_EXHAUSTED","code":429}`:      "retry RESOURCE_EXHAUSTED throttle",
		`{"code":8,"details":[{"retryDelay":"2s"}]}`:      "retry 8 2s throttle",
		`{"error":{"type":"overloaded_error"}}`:           "retry overloaded_error may-have-run throttle",
		`{"code":"slow_down"}`:                            "retry slow_down may-have-run throttle",
		`{"code":"server_is_overloaded","status":503}`:    "retry server_is_overloaded throttle",
		`{"code":"busy","retry_after":"2 days"}`:          "retry busy 48h0m0s throttle",
		`{"code":"request_in_progress","retry_after":""}`: "retry request_in_progress in-flight",

		`{"code":"service_unavailable","additional_data":{"committed_resource_id":"p"}}`: "stop service_unavailable may-have-run",
	})
}

func TestCodeAtTheStartOfText(t *testing.T) {
	checkTexts(t, nil, map[string]string{
		"wait_busy":                                        "retry wait_busy 1s throttle",
		"RATE_LIMITED: later":                              "retry RATE_LIMITED throttle",
		"ThrottlingException: later":                       "retry ThrottlingException throttle",
		"[queue_full] later":                               "retry queue_full throttle",
		"[kiln_cracked] sorry":                             "fix",
		"KILN_CRACKED: sorry":                              "fix",
		"kiln_id: is required":                             "fix",
		"Forbidden: not yours":                             "stop Forbidden",
		"Error: EACCES: cannot open":                       "stop EACCES",
		"Error calling tool 'fire': AUTH_INVALID: no":      "stop AUTH_INVALID",
		"MCP error -32602: no such argument":               "fix -32602",
		"MCP error -32603: it broke":                       "stop -32603 may-have-run",
		"MCP error -32603: RATE_LIMITED: later":            "retry RATE_LIMITED -32603 may-have-run throttle",
		"MCP error -32001: something":                      "stop -32001 may-have-run",
		"HTTP error 502: Bad Gateway":                      "retry http_502 may-have-run",
		"HTTP error 404: Not Found":                        "fix http_404",
		"HTTP error 429: - {'code': 'insufficient_quota'}": "stop insufficient_quota",
		`HTTP error 429: - {"retry_after": 3}`:             "retry http_429 3s throttle",
		"Error executing tool fire":                        "stop tool_crashed may-have-run",
		"Error executing tool fire: ":                      "stop tool_crashed may-have-run",
		"Error calling tool 'fire'":                        "stop tool_crashed may-have-run",
		"An error occurred invoking 'fire'.":               "fix masked_error may-have-run",
		"An error occurred invoking 'fire': no such kiln.": "fix",
		"Error executing tool fire: the kiln is small":     "fix",
	})
}

func TestFirstCodeFoundWins(t *testing.T) {
	response := failedText(`{"code":"busy"}`, "TIMEOUT: slow")
	check(t, nil, response, "retry busy throttle")
	response.Result.Meta = mcp.Meta{"code": "forbidden"}
	check(t, nil, response, "stop forbidden")
	response.Result.StructuredContent = map[string]any{"code": "not_found"}
	check(t, nil, response, "fix not_found")
}

func TestProtocolErrors(t *testing.T) {
	for _, test := range []struct {
		code       int64
		data, want string
	}{
		{-32602, "", "fix -32602"},
		{-32002, "", "fix -32002"},
		{-32600, "", "stop -32600"},
		{-32603, "", "stop -32603 may-have-run"},
		{-32000, "", "stop -32000 may-have-run"},
		{-32000, `{"retry_after":3}`, "retry -32000 3s may-have-run throttle"},
		{-32602, `{"retry_after":3}`, "fix -32602 3s"},
		{-32027, "", "retry -32027 may-have-run"},
		{-32029, "", "retry -32029 throttle"},
		{429, "", "retry http_429 429 throttle"},
		{7, "not JSON", "stop 7 may-have-run"},
		{-32602, `{"code":"backoff_required"}`, "retry backoff_required -32602 throttle"},
		{-32602, `{"retryable":true}`, "fix -32602"},
		{-32603, `{"retryable":true}`, "retry -32603 may-have-run"},
		{-32603, `{"code":"missing_parameter"}`, "fix missing_parameter -32603"},
		{-32603, `{"code":"kiln_cracked"}`, "stop kiln_cracked -32603 may-have-run"},
	} {
		t.Run(fmt.Sprint(test.code, test.data), func(t *testing.T) {
			check(t, nil, rpcError(test.code, "It failed.", test.data), test.want)
		})
	}
}

func TestThrownCodeKeepsTheDoubtOfAnInternalError(t *testing.T) {
	check(t, nil, rpcError(-32603, "missing_scope", ""), "stop missing_scope -32603 may-have-run")
	check(t, nil, rpcError(-32603, `{"code":"busy"}`, ""), "retry busy -32603 may-have-run throttle")
	check(t, nil, rpcError(-32603, "busy", `{"code":"busy"}`), "retry busy -32603 throttle")
	check(t, nil, rpcError(-32603, "HTTP error 429: later", ""), "retry http_429 -32603 may-have-run throttle")
	own := newRules(t, classify.Codes{"kiln_hot": {Class: classify.RetrySameCall}})
	check(t, own, rpcError(-32603, "KILN_HOT: later", ""), "retry KILN_HOT -32603")
}

func TestResultsThatNeedInput(t *testing.T) {
	for result, want := range map[string]string{
		`{"resultType":"input_required"}`:                                                           "retry load_shedding throttle",
		`{"resultType":"input_required","inputRequests":{}}`:                                        "retry load_shedding throttle",
		`{"resultType":"input_required","requestState":"s"}`:                                        "fix input_required",
		`{"resultType":"input_required","inputRequests":{"r":{"method":"roots/list","params":{}}}}`: "fix input_required",
	} {
		check(t, nil, fromWire(t, result), want)
		checkJSON(t, result, want)
	}
}

func TestEmptyResponse(t *testing.T) {
	check(t, new(classify.Rules), classify.Response{}, "stop empty_response may-have-run")
	check(t, nil, classify.Response{Result: &mcp.CallToolResult{IsError: true, Content: []mcp.Content{nil, (*mcp.TextContent)(nil)}}}, "fix")
}

type panickingValue struct{}

func (panickingValue) MarshalJSON() ([]byte, error) { panic("unreadable") }

func TestStructuredContentOfAnyType(t *testing.T) {
	type failure struct {
		Code       string `json:"code"`
		RetryAfter int    `json:"retry_after"`
	}
	for _, value := range []any{
		failure{"busy", 2},
		map[string]any{"error": &failure{"busy", 2}},
		map[string]any{"errors": []failure{{"busy", 2}}},
		map[string]any{"code": "busy", "retry_after": uint8(2)},
		map[string]string{"code": "busy", "retry_after": "2"},
	} {
		check(t, nil, failedWith(value), "retry busy 2s throttle")
	}
	cycle := map[string]any{}
	cycle["error"], cycle["adcp_error"] = cycle, cycle
	check(t, nil, failedWith(cycle), "fix may-have-run") // it cannot be read to its end
	for _, value := range []any{make(chan int), panickingValue{}, 42, json.RawMessage("{")} {
		check(t, nil, failedWith(value), "fix")
	}
}

func TestUnsafeCodeIsNoCode(t *testing.T) {
	for _, code := range []string{
		"two words", "line\nbreak", "büsy", strings.Repeat("long_", 13) + "x", "sk-" + "live-abc", "4242424242424242",
		"0b9d6a52-77aa-4c7e-9d3a-5e1f0c2d4b6a", "a1B2c3D4e5F6g7H8", "https://example.com/private",
	} {
		check(t, nil, failedWith(map[string]any{"code": code}), "fix")
	}
}

func TestHugeAndDeepResponses(t *testing.T) {
	const size = 1 << 20
	for name, ballast := range map[string]string{
		"string":  `"` + strings.Repeat("x", size) + `"`,
		"escapes": `"` + strings.Repeat(`\"\u00e9\\`, size/10) + `"`,
		"list":    "[" + strings.Repeat("{},", size/3) + "0]",
		"rows":    "[" + strings.Repeat(`{"code":"busy","a":["b"]},`, size/26) + "0]",
		"deep":    strings.Repeat("[", size/2) + strings.Repeat("]", size/2),
	} {
		t.Run(name, func(t *testing.T) {
			for _, envelope := range []string{
				`{"dump":` + ballast + `,"code":"forbidden"}`,
				`{"error":{"code":"forbidden","dump":` + ballast + `}}`,
			} {
				inBody := classify.Response{Status: 400, Body: []byte(envelope)}
				for _, response := range []classify.Response{failedText(envelope), failedWith(json.RawMessage(envelope)), inBody} {
					v := check(t, nil, response, "stop forbidden")
					if len(v.Message()) > 16<<10 {
						t.Errorf("kept %d bytes of the message", len(v.Message()))
					}
				}
			}
		})
	}
	deep := strings.Repeat("[", size) + strings.Repeat("]", size)
	checkJSON(t, `{"isError":true,"structuredContent":{"dump":`+deep+`,"code":"forbidden"}}`, "stop forbidden")
	long := strings.Repeat("x", size)
	check(t, nil, failedText(`{"error":{"message":"`+long+`","code":"forbidden"}}`), "stop forbidden")
	check(t, nil, failedText(`{"error":"API error 502: `+long+`"}`), "retry http_502 may-have-run inferred")
	checkJSON(t, `{"isError":true,"content":"`+long+`","structuredContent":{"code":"forbidden"}}`, "stop forbidden")
}

func TestSuccessAllocatesNothing(t *testing.T) {
	response := unflaggedText(`{"code":"busy"}`)
	response.Tool = "fire"
	perTool := classify.ForTool("fire", classify.Codes{"x": {Class: classify.RetrySameCall, Wait: time.Second}})
	for _, rules := range []*classify.Rules{nil, newRules(t, classify.Preset("prose"), perTool)} {
		if n := testing.AllocsPerRun(100, func() { rules.Classify(response) }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	}
}

func BenchmarkClassify(b *testing.B) {
	const passedOn = `Could not list kilns: Shop API error: 429 Too Many Requests - ` +
		`{"status":"error","message":"You have reached your limit. Try again in 2s.","category":"RATE_LIMIT"}`
	for _, bench := range []struct {
		name     string
		response classify.Response
	}{
		{"success", unflaggedText(strings.Repeat("x", 10<<20))},
		{"structured", failedWith(map[string]any{"error": map[string]any{"code": "wait_busy"}})},
		{"JSON text", failedText(`{"error":{"code":"rate_limited","message":"Later.","retry_after":5}}`)},
		{"sentence", failedText("The kiln holds at most twelve pots.")},
		{"status and body", failedText(passedOn)},
		{"10 MB text", failedText(strings.Repeat("The kiln holds at most twelve pots.\n", 10<<20/36))},
		{"10 MB JSON string", failedText(`{"code":"busy","dump":"` + strings.Repeat("x", 10<<20) + `"}`)},
		{"10 MB JSON rows", failedText(`{"code":"busy","dump":[` + strings.Repeat(`{"a":"b"},`, 1<<20) + `0]}`)},
	} {
		b.Run(bench.name, func(b *testing.B) {
			var rules classify.Rules
			b.ReportAllocs()
			for b.Loop() {
				rules.Classify(bench.response)
			}
		})
	}
}
