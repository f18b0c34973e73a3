package once

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// replayMarker is true in the _meta of a replayed result, or in the data of a replayed error.
const replayMarker = "replayed"

// An answer is what a call gets, and what that means for its key.
type answer struct {
	result mcp.Result
	err    error
	fate   fate
}

func (a answer) unpack() (mcp.Result, error) { return a.result, a.err }

// A fate is how a handler has ended. It is stored as the Code of the key's entry.
type fate string

const (
	succeeded fate = "succeeded"
	failed    fate = "failed"
	asked     fate = "input_required" // the call goes on in another round
	notRun    fate = "not_run"
	unknown   fate = "outcome_unknown"
)

func fateOf(result mcp.Result, err error) fate {
	switch r, _ := result.(*mcp.CallToolResult); {
	case err != nil, r != nil && r.IsError:
		return failed
	case r == nil:
		// Another middleware has answered, as with a task.
		return succeeded
	case r.RequestState != "", len(r.InputRequests) > 0:
		return asked
	case r.InputRequests != nil:
		// To ask for nothing is how the protocol sheds load.
		return notRun
	default:
		return succeeded
	}
}

// A stored answer is a JSON object. It has one of the first three members, unless it was too large.
const (
	resultMember = "result"
	otherMember  = "other" // a result of a type that go-sdk does not have
	errorMember  = "error"
	roundMember  = "round" // a digest of the state that the reply to a request for input must carry
)

// encode returns the answer as it is stored, with its content if that fits in so many bytes.
func (a answer) encode(limit int) string {
	stored, member, content := rpc.JSON("{}"), resultMember, rpc.Encode(a.result)
	switch result, isToolResult := a.result.(*mcp.CallToolResult); {
	case a.err != nil:
		member, content = errorMember, rpc.Encode(onTheWire(a.err))
	case !isToolResult:
		member = otherMember
	case a.fate == asked:
		stored = stored.With(roundMember, rpc.Encode(digestOf(result.RequestState)))
	}
	if len(content) <= limit {
		stored = stored.With(member, content)
	}
	// PostgreSQL would refuse such bytes, which a handler can pass on as raw JSON.
	return strings.ToValidUTF8(string(stored), "\ufffd")
}

// onTheWire returns what go-sdk sends of an error.
func onTheWire(err error) *jsonrpc.Error {
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	switch {
	case !ok:
		return &jsonrpc.Error{Message: err.Error()}
	case error(wire) == err: //nolint:errorlint // go-sdk drops the data of one that is wrapped
		return wire
	default:
		return &jsonrpc.Error{Code: wire.Code, Message: err.Error()}
	}
}

// replay returns the answer of a key that is done.
func replay(e idempotency.Entry) answer {
	stored, result, wire := rpc.JSON(e.Notes), new(mcp.CallToolResult), new(jsonrpc.Error)
	switch {
	case stored.Get(resultMember).Decode(result) == nil:
		// go-sdk has rounded any large number there.
		_ = stored.Get(resultMember, "_meta").Decode(&result.Meta) // there may be none
	case stored.Get(otherMember) != "":
		return answer{result: &otherResult{json: stored.Get(otherMember).WithMeta(replayMarker, "true")}}
	case stored.Get(errorMember).Decode(wire) == nil:
		// Data that is no object has no place for the marker.
		if data := rpc.JSON(wire.Data); data == "" || data.IsObject() {
			wire.Data = json.RawMessage(data.With(replayMarker, "true"))
		}
		return answer{err: wire}
	case fate(e.Code) == failed, fate(e.Code) == asked:
		return replayOfDoubt(e.ID)
	case e.Server != owner:
		// The store is at its first schema, and has not even kept whether the call failed.
		return replayOfDoubt(e.ID)
	default:
		// The result was too large or too old, or an operator has said that the call ran.
		result = textResult("This call succeeded earlier and was not run again. Its result was not kept.")
	}
	result.Meta = withEntry(result.Meta, replayMarker, true)
	return answer{result: result}
}

// replayOfDoubt returns the answer to a repeat of a call whose outcome is not known.
func replayOfDoubt(id string) answer {
	a := inDoubt(id).answer()
	a.result.SetMeta(mcp.Meta{replayMarker: true})
	return a
}

// An otherResult is the replay of a result of a type that go-sdk does not have.
type otherResult struct {
	mcp.ResultBase
	json rpc.JSON
}

func (r *otherResult) MarshalJSON() ([]byte, error) {
	text := r.json
	for name, value := range r.Meta {
		text = text.WithMeta(name, rpc.Encode(value))
	}
	return []byte(text), nil
}
