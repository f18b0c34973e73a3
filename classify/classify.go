package classify

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// A Response is a server's answer to one call: a tool result, or else a
// protocol error, an HTTP failure or both. Classifying does not change it.
type Response struct {
	// Tool is the name of the tool called. It selects per-tool rules, and shows
	// that "Failed to create the card" speaks of a call to create_card.
	Tool string
	// Arguments are the call's arguments: a map, a struct, a [json.RawMessage]
	// or nil. Wording that only repeats them is no evidence. They are read only
	// for what looks like a failure, and only in part if they are large.
	Arguments any
	// Write says that the tool is not a read. Many servers leave isError out, so
	// a write's result that is nothing but an error is a failure, whose verdict
	// is always Inferred. A read's is not, since an error can be its data.
	Write bool
	// Result is the tool's result.
	Result *mcp.CallToolResult
	// Error is a JSON-RPC error.
	Error *jsonrpc.Error

	// Status, Header and Body are an HTTP answer from the MCP endpoint itself.
	// They count only if Status is neither 0 nor 2xx.
	Status int
	Header http.Header
	Body   []byte
}

// Classify returns the verdict on a response. A Response that holds no answer
// at all is [Stop], with the code empty_response.
//
// A read's success is not looked at and allocates nothing, unless the rules ask
// for that. Of a write's, only the start is read.
func (r *Rules) Classify(response Response) Verdict {
	t := r.forTool(response.Tool)
	if response.isFlagged() || t.matchUnflagged(response.Result) {
		return t.classifyFailure(response)
	}
	mayFail := response.Write || t.readsFail
	if !mayFail || !isOnlyError(response) {
		return Verdict{Class: Success}
	}
	// The server has not said that the call failed, let alone that it was refused.
	v := t.classifyFailure(response)
	v.Inferred = true
	v.detail.reason += "; the result lacks isError, but is nothing but an error"
	return v
}

// isFlagged reports whether the protocol itself says that the call has not succeeded.
func (r *Response) isFlagged() bool {
	return r.Result == nil || r.Error != nil || r.failedHTTP() || r.Result.IsError || needsInput(r.Result)
}

func (r *Response) failedHTTP() bool { return r.Status != 0 && r.Status/100 != 2 }

func needsInput(result *mcp.CallToolResult) bool {
	return result.NeedsInput() || len(result.InputRequests) > 0
}

func (t *table) classifyFailure(response Response) Verdict {
	f := failure{fallback: Stop, echo: echoOf(response.Arguments)}
	t.runReaders(response, &f)
	switch {
	case response.failedHTTP():
		t.readEndpoint(response, &f)
	case response.Error != nil:
		f.protocol = true
		t.readRPCError(response.Error, &f)
	case response.Result == nil:
		f.add("the lack of an answer", evidence{code: codeEmptyResponse})
	case needsInput(response.Result):
		f.add("resultType", readInputRequest(response.Result))
	default:
		f.fallback = FixAndRetry
		t.readResult(response.Result, &f)
		f.protocol = f.relayed
	}
	return t.judge(&f)
}

// A failure is the evidence from all readers, with its circumstances.
type failure struct {
	evidence
	parts    []any         // the reply's texts and JSON values, whole
	text     string        // the failure as the server wrote it
	fallback Class         // the class if nothing else decides
	echo     wording.Echo  // recognises the call's arguments
	bodyWait time.Duration // a wait in a body that the text passes on

	foundInText bool // no field of the response gave a code or a status, so any is from a text
	protocol    bool // a JSON-RPC error, direct or relayed, with no HTTP failure
	endpoint    bool // status is the MCP endpoint's own
	retryAfter  bool // the endpoint sent Retry-After
}

func (t *table) readResult(result *mcp.CallToolResult, f *failure) {
	f.parts = append(f.parts, result.StructuredContent, map[string]any{"meta": map[string]any(result.Meta)})
	f.add("structuredContent", t.readValue(result.StructuredContent))
	f.add("_meta", t.readValue(map[string]any(result.Meta)))
	t.readTexts("the text", resultTexts(result), f)
}

func (t *table) readRPCError(err *jsonrpc.Error, f *failure) {
	var number evidence
	number.setNumber(err.Code)
	f.rpc = err.Code // the real number outranks any that the error quotes
	f.parts = append(f.parts, err.Data)
	f.add("error.data", t.readValue(err.Data))
	t.readTexts("error.message", []string{err.Message}, f)
	// Some SDKs put the text of an exception in data, beside a fixed message.
	f.fill(evidence{accounts: []string{asString(err.Data)}})
	f.fill(number)
	if f.place == "" && err.Code != 0 {
		f.place = "error.code"
	}
}

func (t *table) readTexts(place string, texts []string, f *failure) {
	foundBefore := f.named() || f.status != 0
	for _, text := range texts {
		f.parts = append(f.parts, text)
		f.add("JSON in "+place, t.readJSONText(text, f.echo))
	}
	for _, text := range texts {
		f.add("the start of "+place, t.readPrefix(text, f.echo))
	}
	f.foundInText = !foundBefore

	var all strings.Builder
	for _, text := range texts {
		all.WriteString(clip(text, max(0, maxMessageBytes-all.Len())))
		all.WriteByte('\n')
	}
	f.text = cmp.Or(f.text, strings.TrimSpace(all.String()))
}

// readInputRequest reads a result that asks for input. One that asks for
// nothing is how a server sheds load.
func readInputRequest(result *mcp.CallToolResult) evidence {
	if len(result.InputRequests) == 0 && result.RequestState == "" {
		return evidence{code: codeLoadShedding}
	}
	return evidence{code: codeInputRequired}
}

func resultTexts(result *mcp.CallToolResult) []string {
	var texts []string
	for _, content := range firstItems(result.Content) {
		if item, ok := content.(*mcp.TextContent); ok && item != nil && item.Text != "" {
			texts = append(texts, item.Text)
		}
	}
	return texts
}
