package recipes

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

const (
	fakePassword = "tangerine-Otter-417"
	resolveTool  = "mcpretry_resolve"
)

// A conversation is a case that every model SDK's recipe must get through.
type conversation struct {
	name  string
	calls []toolCall
	// steps is what the server does with the calls that reach it.
	steps []clienttest.Step
	// sent and ran count the calls that reach the server and that take effect.
	sent, ran int
	// modelReads is part of the last call's result.
	modelReads string
}

// The server's tool "charge" takes a key, and "email" does not.
var (
	charge = toolCall{"charge", `{"cents": 500}`}
	email  = toolCall{"email", `{}`}
)

var conversations = []conversation{{
	name:  "a busy server is hidden from the model",
	calls: []toolCall{charge},
	steps: []clienttest.Step{clienttest.Fail("wait_busy")},
	sent:  2, ran: 1, modelReads: "job_id",
}, {
	name:  "a lost reply with a key is replayed",
	calls: []toolCall{charge},
	steps: []clienttest.Step{clienttest.LoseReply()},
	sent:  2, ran: 1, modelReads: "replayed",
}, {
	name:  "a lost reply without a key is not resent",
	calls: []toolCall{email},
	steps: []clienttest.Step{clienttest.LoseReply()},
	sent:  1, ran: 1, modelReads: "may have run",
}, {
	name:  "the model's repeat of that call is held",
	calls: []toolCall{email, email},
	steps: []clienttest.Step{clienttest.LoseReply()},
	sent:  1, ran: 1, modelReads: "call_in_doubt",
}, {
	name:  "the model can report a finding",
	calls: []toolCall{email, {resolveTool, `{"id": "doubt_1", "finding": "ran"}`}},
	steps: []clienttest.Step{clienttest.LoseReply()},
	sent:  1, ran: 1, modelReads: "no_such_doubt",
}, {
	name:  "a rejected request goes to the model",
	calls: []toolCall{charge},
	steps: []clienttest.Step{clienttest.Reject(&jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "cents is too high"})},
	sent:  1, modelReads: "cents is too high",
}, {
	name:  "a thrown password is masked",
	calls: []toolCall{email},
	steps: []clienttest.Step{clienttest.Reject(&jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "login failed: password=" + fakePassword})},
	sent:  1, modelReads: "login failed",
}, {
	name:  "a model that repeats a failing call is stopped",
	calls: slices.Repeat([]toolCall{charge}, 5),
	steps: slices.Repeat([]clienttest.Step{clienttest.Fail("BUDGET_TOO_LOW")}, 5),
	sent:  3, modelReads: "repeated_call",
}}

// check starts the MCP server, lets run hold the conversation, and checks what
// the server and the model saw.
func (c conversation) check(t *testing.T, m *model, run func(endpoint string) (answer string, err error)) {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: charge.name, TakesKey: true})
	server.AddTool(clienttest.Tool{Name: email.name})
	tool := c.calls[0].name
	server.Script(tool, c.steps...)
	endpoint := httptest.NewServer(server)
	defer endpoint.Close()
	defer server.Close()

	if answer, err := run(endpoint.URL); err != nil || answer != finalAnswer {
		t.Fatalf("the run ended with %q, %v", answer, err)
	}
	if sent, ran := len(server.Requests(tool)), server.Executions(tool); sent != c.sent || ran != c.ran {
		t.Errorf("%d calls were sent and %d ran, want %d and %d", sent, ran, c.sent, c.ran)
	}

	requests := m.seen()
	if len(requests) != len(c.calls)+1 {
		t.Fatalf("the model had %d turns, want %d", len(requests), len(c.calls)+1)
	}
	for _, name := range []string{charge.name, email.name, resolveTool} {
		if !strings.Contains(requests[0], name) {
			t.Errorf("the model was not offered %s: %s", name, requests[0])
		}
	}
	if result := lastMessage(t, requests[len(c.calls)]); !strings.Contains(result, c.modelReads) {
		t.Errorf("the model read %s, want it to hold %q", result, c.modelReads)
	}
	for _, hidden := range append([]string{fakePassword, idempotency.KeyArgument}, server.Keys(tool)...) {
		if strings.Contains(strings.Join(requests, "\n"), hidden) {
			t.Errorf("%q reached the model", hidden)
		}
	}
}
