package classify_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
)

func TestEndpointAnswers(t *testing.T) {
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
		{502, "Retry-After: 2", "", "retry http_502 2s may-have-run"},
		{504, "", `{"status":429}`, "retry http_504 may-have-run"},
		{408, "", "", "retry http_408 may-have-run"},
		{522, "", "", "retry http_522 may-have-run"},
		{501, "", "", "stop http_501"},
		{505, "", "", "stop http_505"},

		{401, "", "", "stop http_401"},
		{401, `WWW-Authenticate: Bearer realm="a", error="invalid_token"`, "", "stop invalid_token"},
		{402, "", `{"code":"kiln_fee","retryable":true}`, "stop kiln_fee"},
		{403, "WWW-Authenticate: Bearer error=insufficient_scope", rpcBody(-32602), "stop insufficient_scope -32602"},
		{403, "", `{"code":"rate_limited"}`, "stop rate_limited"},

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
