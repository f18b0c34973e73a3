package classify_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/classify"
)

func TestEndpointAnswers(t *testing.T) {
	const date = "Date: Mon, 01 Jan 2001 00:00:00 GMT"
	rpcBody := func(code int) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":"No."}}`, code)
	}
	for _, test := range []struct {
		status              int
		headers, body, want string
	}{
		{429, "", "", "retry http_429 throttle"},
		{429, "Retry-After: 7", "<html>Wait</html>", "retry http_429 7s throttle"},
		{429, "Retry-After: 99999999999999999999", "", "retry http_429 8760h0m0s throttle"},
		{429, "Retry-After: Mon, 01 Jan 2001 00:00:30 GMT\nDate: Mon, 01 Jan 2001 00:00:00 GMT", "", "retry http_429 30s throttle"},
		{429, "WWW-Authenticate: Bearer", "", "retry http_429 throttle"},
		{429, "", rpcBody(-32603), "retry http_429 -32603 throttle"},
		{429, "", rpcBody(-32600), "retry http_429 -32600 throttle"},
		{429, "", `{"code":"kiln_hot","retryable":true}`, "retry kiln_hot throttle"},
		{429, "", `{"error":{"code":"insufficient_quota"}}`, "stop insufficient_quota"},
		{429, "", `{"details":{"error_code":"enforced_spend_limit_reached"}}`, "stop enforced_spend_limit_reached"},

		{503, "Retry-After: 2", "", "retry http_503 2s throttle"},
		{503, "Retry-After: 0", `{"code":"service_unavailable"}`, "retry service_unavailable throttle"},
		{503, "Retry-After: 2", `{"code":"upstream_timeout"}`, "retry upstream_timeout 2s may-have-run"},
		{503, "Retry-After: soon", "", "retry http_503 may-have-run"},
		{503, "", "", "retry http_503 may-have-run"},
		{503, "", `{"code":"overloaded"}`, "retry overloaded throttle"},
		{529, "Retry-After: 2", "", "retry http_529 2s throttle"},
		{529, "", "", "retry http_529 may-have-run"},

		{500, "", rpcBody(-32603), "retry http_500 -32603 may-have-run"},
		{500, "", `{"code":"internal_error"}`, "retry internal_error may-have-run"},
		{500, "", `{"code":"rate_limited"}`, "retry rate_limited may-have-run throttle"},
		{500, "", `{"code":"idempotency_key_in_use"}`, "retry idempotency_key_in_use may-have-run"},
		{500, "", rpcBody(-32602), "fix http_500 -32602 may-have-run"},
		{500, "", `{"retryable":false}`, "stop http_500 may-have-run"},
		{500, "", "Invalid API key", "stop unauthorized may-have-run inferred"},
		{502, "Retry-After: 2", "", "retry http_502 2s may-have-run"},
		{504, "", `{"status":429}`, "retry http_504 may-have-run"},
		{408, "", "", "retry http_408 may-have-run"},
		{499, "", "", "stop http_499 may-have-run"},
		{499, "", `{"code":"bad_input"}`, "fix bad_input may-have-run"},
		{522, "", "", "retry http_522 may-have-run"},
		{501, "", "", "stop http_501"},
		{505, "", "", "stop http_505"},

		{401, "", "", "stop http_401"},
		{401, `WWW-Authenticate: Bearer realm="a", error="invalid_token"`, "", "stop invalid_token"},
		{402, "", `{"code":"kiln_fee","retryable":true}`, "stop kiln_fee"},
		{403, "WWW-Authenticate: Bearer error=insufficient_scope", rpcBody(-32602), "stop insufficient_scope -32602"},
		{403, "", `{"code":"userRateLimitExceeded"}`, "retry userRateLimitExceeded throttle"},
		{403, "Retry-After: 9", "", "retry http_403 9s throttle"},
		{403, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 978307260\n" + date, "", "retry http_403 1m0s throttle"},
		{403, "X-RateLimit-Remaining: 0", `{"code":"forbidden"}`, "retry forbidden throttle"},
		{403, "X-RateLimit-Remaining: 0", `{"code":"missing_scope"}`, "stop missing_scope"},
		{403, "X-RateLimit-Remaining: 7\nX-RateLimit-Reset: 60", "", "stop http_403"},
		{403, "", `{"message":"API rate limit exceeded for this installation"}`, "retry rate_limited throttle inferred"},
		{401, "Retry-After: 9", "Too many requests", "stop http_401 9s"},

		{429, "Retry-After-Ms: 250\nRetry-After: 1", "", "retry http_429 250ms throttle"},
		{429, "X-RateLimit-Reset: 12", "", "retry http_429 12s throttle"},
		{429, "X-RateLimit-Reset: 978307205000\n" + date, "", "retry http_429 5s throttle"},
		{429, "X-RateLimit-Reset: 2001-01-01T00:00:08Z\n" + date, "", "retry http_429 8s throttle"},
		{429, "X-RateLimit-Reset: 600\nRetry-After: 2", "", "retry http_429 2s throttle"},
		{429, "X-RateLimit-Remaining: 7\nX-RateLimit-Reset: 3600", "", "retry http_429 throttle"},
		{429, "RateLimit: limit=9, remaining=0, reset=5", "", "retry http_429 5s throttle"},
		{429, "RateLimit: \"day\";r=70;t=600\nRateLimit: \"burst\";r=0;t=4", "", "retry http_429 4s throttle"},
		{429, `RateLimit: "burst";t=9;r=0, "day";t=600;r=70`, "", "retry http_429 9s throttle"},
		{429, "RateLimit: reset=5, limit=9, remaining=0", "", "retry http_429 5s throttle"},
		{429, "", "You exceeded your current quota.", "stop quota_exceeded inferred"},
		{503, "X-RateLimit-Remaining: 7\nX-RateLimit-Reset: 60", "", "retry http_503 may-have-run"},

		{424, "", "", "retry http_424 may-have-run"},
		{424, "", rpcBody(-32010), "retry http_424 -32010 may-have-run"},
		{424, "", `{"code":"busy"}`, "retry busy may-have-run throttle"},
		{529, "", `{"error":{"type":"overloaded_error"}}`, "retry overloaded_error throttle"},

		{302, "", "", "stop http_302"},
		{404, "", "404 page not found", "stop http_404"},
		{404, "", `{"code":"route_not_found"}`, "stop route_not_found"},
		{404, "", `{"code":"tool_not_found"}`, "fix tool_not_found"},
		{405, "", "", "stop http_405"},
		{415, "", "", "stop http_415"},

		{400, "", "", "fix http_400"},
		{400, "", rpcBody(-32600), "stop http_400 -32600"},
		{400, `WWW-Authenticate: Bearer error="invalid_request"`, "", "stop invalid_request"},
		{400, "", `{"code":"ThrottlingException"}`, "retry ThrottlingException throttle"},
		{409, "", `{"adcp_error":{"code":"IDEMPOTENCY_IN_FLIGHT"}}`, "retry IDEMPOTENCY_IN_FLIGHT in-flight"},
		{409, "", "A call is outstanding for this Idempotency-Key", "retry idempotency_in_progress in-flight inferred"},
		{413, "", "", "fix http_413"},
		{413, "", `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"too large"}}`, "fix http_413 -32600"},
		{422, "", "", "fix http_422"},
	} {
		t.Run(fmt.Sprint(test.status, test.headers, test.body), func(t *testing.T) {
			response := classify.Response{Status: test.status, Header: http.Header{}, Body: []byte(test.body)}
			for line := range strings.Lines(test.headers) {
				name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
				response.Header.Add(name, value)
			}
			if v := check(t, nil, response, test.want); v.Status != test.status {
				t.Errorf("Status = %d", v.Status)
			}
		})
	}
}

func TestEndpointStatusBesideAProtocolError(t *testing.T) {
	response := rpcError(-32603, "It broke.", "")
	response.Status = http.StatusInternalServerError
	check(t, nil, response, "retry http_500 -32603 may-have-run")
	response.Status = http.StatusOK
	check(t, nil, response, "stop -32603 may-have-run")
}

func TestWordsCannotClearAnEndpointFault(t *testing.T) {
	response := classify.Response{Status: http.StatusServiceUnavailable, Body: []byte("Too many requests")}
	check(t, newRules(t, classify.Preset("prose")), response, "retry http_503 may-have-run")
}

func TestOneRuleSaysThatA503ProvesNothing(t *testing.T) {
	rules := newRules(t, ruleFile(`codes:
  http_503: {class: retry-same-call, may_have_run: true}
  kiln_full: retry-same-call`))
	for _, body := range []string{"", `{"code":"busy"}`, `{"code":"kiln_full"}`, `{"code":"idempotency_key_in_use"}`, "Too many requests"} {
		response := classify.Response{Status: 503, Header: http.Header{"Retry-After": {"2"}}, Body: []byte(body)}
		if v := new(classify.Rules).Classify(response); v.MayHaveRun {
			t.Errorf("%q without the rule: got %s", body, brief(v))
		}
		if v := rules.Classify(response); v.Class != classify.RetrySameCall || !v.MayHaveRun || v.Wait != 2*time.Second {
			t.Errorf("%q: got %s", body, brief(v))
		}
	}
	check(t, rules, failedText(`{"status":503,"code":"busy"}`), "retry busy may-have-run throttle")
}
