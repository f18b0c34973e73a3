package classify_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/classify"
)

func TestAdCP(t *testing.T) {
	padded := func(size int) string {
		const frame = `{"code":"RATE_LIMITED","message":""}`
		return frame[:len(frame)-2] + strings.Repeat("<", size-len(frame)) + `"}`
	}
	for _, test := range []struct{ envelope, want string }{
		{`{"code":"RATE_LIMITED","retry_after":4.1}`, "retry RATE_LIMITED 5s throttle"},
		{`{"code":"RATE_LIMITED","retry_after":0}`, "retry RATE_LIMITED 1s throttle"},
		{`{"code":"RATE_LIMITED","retry_after":1e9}`, "retry RATE_LIMITED 1h0m0s throttle"},
		{`{"code":"RATE_LIMITED","recovery":"someday"}`, "stop RATE_LIMITED"},
		{`{"code":"RATE_LIMITED","recovery":["transient"]}`, "stop RATE_LIMITED"},
		{`{"code":"SERVICE_UNAVAILABLE"}`, "retry SERVICE_UNAVAILABLE may-have-run"},
		{`{"code":"IDEMPOTENCY_IN_FLIGHT"}`, "retry IDEMPOTENCY_IN_FLIGHT in-flight"},
		{`{"code":"BUDGET_TOO_LOW","recovery":"transient"}`, "fix BUDGET_TOO_LOW"},
		{`{"code":"CONFLICT","recovery":"transient"}`, "fix CONFLICT"},
		{`{"code":"IDEMPOTENCY_EXPIRED","recovery":"correctable"}`, "stop IDEMPOTENCY_EXPIRED may-have-run"},
		{`{"code":"AUTH_STEP_UP","recovery":"correctable"}`, "stop AUTH_STEP_UP"},
		{`{"code":"X_KILN_HOT","recovery":"transient"}`, "retry X_KILN_HOT may-have-run"},
		{`{"code":"X_KILN_HOT","recovery":"correctable"}`, "fix X_KILN_HOT"},
		{`{"code":"X_KILN_NOT_FOUND"}`, "stop X_KILN_NOT_FOUND"},
		{`{"code":"OVERLOADED"}`, "stop OVERLOADED"},
		{`{"code":503,"recovery":"transient"}`, "fix"},
		{`"RATE_LIMITED"`, "fix"},
		{`{"code":"VALIDATION_ERROR","recovery":"correctable","details":{"side":"request"}}`, "fix VALIDATION_ERROR"},
		{`{"code":"VALIDATION_ERROR","recovery":"correctable","details":{"side":"response"}}`, "stop VALIDATION_ERROR may-have-run"},
		{`{"details":{"side":"response"},` + padded(4097)[1:], "stop may-have-run"},
		{padded(4096), "retry RATE_LIMITED throttle"},
		{padded(4097), "fix"},
	} {
		t.Run(test.envelope[:min(len(test.envelope), 60)], func(t *testing.T) {
			wrapped := `{"adcp_error":` + test.envelope + `}`
			check(t, nil, fromWire(t, `{"isError":true,"structuredContent":`+wrapped+`}`), test.want)
			v := check(t, nil, failedText(wrapped), test.want)
			if valid := v.Code != ""; (v.AdCP() != nil) != valid {
				t.Errorf("AdCP() = %v", v.AdCP())
			}
		})
	}
}

func TestAdCPFieldsReachTheCaller(t *testing.T) {
	v := check(t, nil, rpcError(-32000, "outer", `{"adcp_error":{"code":"BUDGET_TOO_LOW","message":"m","field":"f",
		"suggestion":"s","recovery":"correctable","retry_after":2,"details":{"min":{"micros":9007199254740993}}}}`),
		"fix BUDGET_TOO_LOW -32000 2s")
	want := &classify.AdCPError{
		Code: "BUDGET_TOO_LOW", Message: "m", Field: "f", Suggestion: "s", Recovery: "correctable", RetryAfter: 2 * time.Second,
		Details: map[string]any{"min": map[string]any{"micros": json.Number("9007199254740993")}},
	}
	if !reflect.DeepEqual(v.AdCP(), want) {
		t.Errorf("got %+v, want %+v", v.AdCP(), want)
	}
}
