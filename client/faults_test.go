package client_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// A fault is one way for an attempt to go wrong.
type fault struct {
	name       string
	step       clienttest.Step
	class      classify.Class
	mayHaveRun bool
	code       string // checked if set
}

// answer replies with a body in which $ID is the request's id.
func answer(status int, body string, header ...string) clienttest.Step {
	return clienttest.Handle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ ID json.RawMessage }
		_ = json.NewDecoder(r.Body).Decode(&request)
		if strings.HasPrefix(body, "{") {
			w.Header().Set("Content-Type", "application/json")
		}
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "$ID", string(request.ID)))
	}))
}

func cutOff(contentType, start string) clienttest.Step {
	return clienttest.AfterRunning(clienttest.Handle(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, start)
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})))
}

func rpcError(id string, code int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no"}}`, id, code)
}

// httpFaults are the faults that need HTTP. Their answers carry retryAfter.
func httpFaults(retryAfter string) []fault {
	const (
		again, fix, stop = classify.RetrySameCall, classify.FixAndRetry, classify.Stop
		sse, half        = "text/event-stream", `{"jsonrpc":"2.0","id":1,"result":{"cont`
	)
	ran := clienttest.AfterRunning
	return []fault{
		{"400 text", answer(400, "bad"), fix, false, ""},
		{"400 invalid params", answer(400, rpcError("$ID", -32602)), fix, false, ""},
		{"400 null id", answer(400, rpcError("null", -32602)), fix, false, ""},
		{"401", answer(401, "", "WWW-Authenticate", `Bearer error="invalid_token"`), stop, false, "invalid_token"},
		{"401 JSON-RPC", answer(401, rpcError("$ID", -32001)), stop, false, ""},
		{"402", answer(402, `{"error":{"code":"insufficient_funds"}}`), stop, false, "insufficient_funds"},
		{"403 scope", answer(403, "", "WWW-Authenticate", `Bearer error="insufficient_scope"`), stop, false, "insufficient_scope"},
		{"408", answer(408, ""), again, true, ""},
		{"409", answer(409, ""), fix, false, ""},
		{"413", answer(413, ""), fix, false, ""},
		{"429", answer(429, "", "Retry-After", retryAfter), again, false, ""},
		{"429 JSON-RPC", answer(429, rpcError("$ID", -32000), "Retry-After", retryAfter), again, false, ""},
		{"429 quota", answer(429, `{"error":{"code":"insufficient_quota"}}`), stop, false, "insufficient_quota"},
		{"500", ran(answer(500, rpcError("$ID", -32603))), again, true, ""},
		{"500 with a busy code", ran(answer(500, `{"code":"rate_limited"}`)), again, true, ""},
		{"502", ran(answer(502, "<html>")), again, true, ""},
		{"503", ran(answer(503, "")), again, true, ""},
		{"503 Retry-After", answer(503, "", "Retry-After", retryAfter), again, false, ""},
		{"504", ran(answer(504, "")), again, true, ""},
		{"529 Retry-After", answer(529, "", "Retry-After", retryAfter), again, false, ""},
		{"200 HTML", ran(answer(200, "<html>")), again, true, "bad_response"},
		{"202", ran(answer(202, "")), again, true, "bad_response"},
		{"200 null id", answer(200, rpcError("null", -32600)), stop, false, ""},
		{"200 wrong id", ran(answer(200, `{"jsonrpc":"2.0","id":-7,"result":{}}`)), again, true, "bad_response"},
		{"200 unknown content", ran(answer(200, `{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"video"}]}}`)), stop, true, "bad_response"},
		{"lost reply", clienttest.LoseReply(), again, true, "connection_lost"},
		{"truncated JSON", ran(answer(200, half)), again, true, ""},
		{"truncated event", ran(answer(200, "data: "+half, "Content-Type", sse)), again, true, ""},
		{"JSON cut off", cutOff("application/json", half), again, true, ""},
		{"event cut off", cutOff(sse, "data: "+half), again, true, ""},
		{"cut after headers", cutOff(sse, ""), again, true, ""},
	}
}

// toolFaults are the faults that any transport can carry.
func toolFaults() []fault {
	reject := func(code int64, message string) clienttest.Step {
		return clienttest.Reject(&jsonrpc.Error{Code: code, Message: message})
	}
	ran := clienttest.AfterRunning
	return []fault{
		{"busy", clienttest.Fail("rate_limited"), classify.RetrySameCall, false, "rate_limited"},
		{"unavailable", ran(clienttest.Fail("SERVICE_UNAVAILABLE")), classify.RetrySameCall, true, "SERVICE_UNAVAILABLE"},
		{"hang", ran(clienttest.Hang()), classify.RetrySameCall, true, "timeout"},
		{"load shedding", reject(-32603, "the server is busy, retry later"), classify.RetrySameCall, false, "load_shedding"},
		{"-32004", ran(reject(-32004, "no")), classify.RetrySameCall, true, "connection_lost"},
		{"-32603", ran(reject(-32603, "boom")), classify.Stop, true, ""},
		{"-32001", ran(reject(-32001, "no")), classify.Stop, true, ""},
		{"-32005 posing as a 429", reject(-32005, `sending "tools/call": Too Many Requests`), classify.RetrySameCall, true, ""},
	}
}
