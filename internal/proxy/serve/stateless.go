package serve

import (
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// postStateless serves a request of protocol 2026-07-28 or later, which a host cancels by
// hanging up.
func (h *handler) postStateless(w http.ResponseWriter, r *http.Request, frame rpc.Frame) {
	if frame.Batch {
		refuse(w, http.StatusBadRequest, "this protocol version has no batches")
		return
	}
	if m := frame.Messages[0]; m.IsRequest() {
		if code, reason := checkHeaders(r.Header, m); code != 0 {
			writeJSON(w, http.StatusBadRequest, rpc.Failure(m.ID, code, reason).Line())
			return
		}
	}
	out := newReply(r)
	out.stateless = true
	notify := func(m rpc.Message) { out.send(m) }
	h.shared.Take(r.Context(), proxy.Post{Frame: frame, Header: paramHeaders(r.Header), Notify: notify, Answer: out.answer})
	out.write(w, r, frame)
}

// checkHeaders returns the error, or 0, for a request whose headers do not repeat its body. The
// server cannot check that itself, because it gets headers of the proxy's making.
func checkHeaders(header http.Header, m rpc.Message) (code int64, reason string) {
	repeats := func(name, text string) bool {
		values := header.Values(name)
		return len(values) == 1 && rpc.HeaderMatches(values[0], text)
	}
	switch name, hasName := rpc.NameIn(m); {
	case rpc.VersionIn(m.Params) == "":
		return jsonrpc.CodeInvalidParams, "_meta must have " + mcp.MetaKeyProtocolVersion
	case !repeats(rpc.VersionHeader, rpc.VersionIn(m.Params)):
		return mcp.CodeHeaderMismatch, "the " + rpc.VersionHeader + " header does not match _meta"
	case !repeats(rpc.MethodHeader, m.Method):
		return mcp.CodeHeaderMismatch, "the " + rpc.MethodHeader + " header does not match the body"
	case hasName && !repeats(rpc.NameHeader, name) && !mayOmitName(header, m):
		return mcp.CodeHeaderMismatch, "the " + rpc.NameHeader + " header does not match the body"
	default:
		return 0, ""
	}
}

// mayOmitName allows for hosts that know tasks but not their header, as servers do.
func mayOmitName(header http.Header, m rpc.Message) bool {
	return strings.HasPrefix(m.Method, "tasks/") && header.Values(rpc.NameHeader) == nil
}

// paramHeaders returns the only headers of a host's that a server gets.
func paramHeaders(header http.Header) http.Header {
	params := http.Header{}
	for name, values := range header {
		if strings.HasPrefix(name, rpc.ParamHeaderPrefix) {
			params[name] = values
		}
	}
	return params
}

// statusOf returns the status that the protocol gives an answer.
func statusOf(answer rpc.Message, stateless bool) int {
	switch code := answer.ErrorCode(); {
	case code == mcp.CodeUnsupportedProtocolVersion:
		return http.StatusBadRequest
	case !stateless:
		return http.StatusOK
	case code == jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case code == jsonrpc.CodeInvalidParams, code == mcp.CodeHeaderMismatch, code == mcp.CodeMissingRequiredClientCapabilities:
		return http.StatusBadRequest
	default:
		return http.StatusOK
	}
}
