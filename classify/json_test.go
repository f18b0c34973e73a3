package classify_test

import (
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
)

func checkJSON(t *testing.T, data, want string) {
	t.Helper()
	v, err := new(classify.Rules).ClassifyJSON("", []byte(data))
	if got := brief(v); err != nil || got != want {
		t.Errorf("%.200s: got %q, %v; want %q", data, got, err, want)
	}
}

func TestClassifyJSON(t *testing.T) {
	for data, want := range map[string]string{
		`{"content":[{"type":"hologram"}]}`:                                                      "success",
		`{"jsonrpc":"2.0","id":1,"result":{"contents":[]},"error":null}`:                         "success",
		`{"id":1,"result":{"isError":true,"content":[{"text":"[busy] x"}]}}`:                     "retry busy throttle",
		`{"is_error":true,"structured_content":{"code":"forbidden"}}`:                            "stop forbidden",
		`{"isError":true,"_meta":{"arcade":{"errorKind":"TOOL_RUNTIME_RETRY","canRetry":true}}}`: "fix TOOL_RUNTIME_RETRY",
		`{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"m"}}`:                         "fix -32602",
		`{"jsonrpc":"2.0","id":1,"error":{"code":"forbidden"}}`:                                  "stop forbidden",
		`{"resultType":"deferred"}`:                                                              "stop bad_response may-have-run",
		`{"jsonrpc":"2.0","id":1,"error":"no"}`:                                                  "stop may-have-run",
		"\ufeff" + `{"content":[]}`:                                                              "success",
	} {
		checkJSON(t, data, want)
	}
}

func TestClassifyJSONRejects(t *testing.T) {
	for _, data := range []string{
		``, `null`, `[]`, `"planted"`, `{}`, `{"content":planted}`, `{"content":[]} {}`, `{"result":"planted"}`,
		`{"isError":"planted"}`, `{"jsonrpc":"2.0","id":1,"method":"planted"}`,
	} {
		v, err := new(classify.Rules).ClassifyJSON("", []byte(data))
		if err == nil || strings.Contains(err.Error(), "planted") || v.Class != 0 {
			t.Errorf("%s: got %v, %v", data, v, err)
		}
	}
}

func TestA2ATasks(t *testing.T) {
	const busy = `{"parts":[{"text":"Later."},{"data":{"code":"not_found"}},{"kind":"data","data":{"adcp_error":{"code":"RATE_LIMITED"}}}]}`
	for task, want := range map[string]string{
		`{"status":{"state":"completed"},"artifacts":[` + busy + `]}`:                      "success",
		`{"status":{"state":"TASK_STATE_WORKING"}}`:                                        "success",
		`{"artifactUpdate":{"artifact":{}}}`:                                               "success",
		`{"status":{"state":"failed"}}`:                                                    "fix",
		`{"status":{"state":"failed"},"artifacts":[null,` + busy + `]}`:                    "retry RATE_LIMITED throttle",
		`{"statusUpdate":{"status":{"state":"TASK_STATE_FAILED","message":` + busy + `}}}`: "retry RATE_LIMITED throttle",
		`{"status":{"state":"failed","message":{"parts":[{"text":"AUTH_INVALID: no"}]}}}`:  "stop AUTH_INVALID",
		`{"task":{"status":{"state":"TASK_STATE_REJECTED"}}}`:                              "stop",
		`{"status":{"state":"auth-required","message":` + busy + `}}`:                      "stop auth_required",
		`{"status":{"state":"TASK_STATE_INPUT_REQUIRED"}}`:                                 "fix input_required",
		`{"status":{"state":"canceled"}}`:                                                  "stop canceled may-have-run",
		`{"status":{"state":"unknown"}}`:                                                   "stop unknown_task_state may-have-run",
	} {
		checkJSON(t, task, want)
		checkJSON(t, `{"jsonrpc":"2.0","id":1,"result":`+task+`}`, want)
	}
}
