package mcpgo

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// maxRedirects is the limit of both net/http and mcp-go.
const maxRedirects = 10

// HTTPClient returns a client for [transport.WithHTTPBasicClient] and
// [transport.WithHTTPClient] that sends through [client.HTTPTransport]. Without it
// mcp-go drops Retry-After, and the status of an answer that has a JSON-RPC error.
// A nil base means [http.DefaultTransport].
//
// Like the client that it replaces, it follows a redirect only to the same scheme, host
// and port, so that your headers and tokens go nowhere else.
func HTTPClient(base http.RoundTripper) *http.Client {
	return &http.Client{Transport: client.HTTPTransport(base), CheckRedirect: stayAtOrigin}
}

func stayAtOrigin(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	switch {
	case next.URL.Scheme != first.Scheme, !strings.EqualFold(next.URL.Host, first.Host):
		return transport.ErrCrossOriginRedirect
	case len(via) >= maxRedirects:
		return transport.ErrTooManyRedirects
	default:
		return nil
	}
}

// headerFor returns the caller's headers for a request with the given params. From
// 2026-07-28 some headers repeat the body, and mcp-go has made those before the engine
// added a key or asked for a listing.
func (r *request) headerFor(method string, params json.RawMessage) http.Header {
	header := r.message.Header.Clone()
	if header.Get(mcp.HeaderMethod) == "" {
		return header
	}
	if method != r.message.Method {
		maps.DeleteFunc(header, func(name string, _ []string) bool {
			return name == mcp.HeaderName || strings.HasPrefix(name, mcp.HeaderParamPrefix)
		})
	}
	version, _ := r.params.GetMeta()[mcp.MetaKeyProtocolVersion].(string)
	for name, value := range mcp.StandardHeaders(version, mcp.MCPMethod(method), params) {
		header.Set(name, value)
	}
	if method == string(mcp.MethodToolsCall) {
		for name, value := range r.transport.mirrored.headers(header.Get(mcp.HeaderName), params) {
			header.Set(name, value)
		}
	}
	return header
}

// mirroredTools holds the tools that want an argument repeated in a header, which may be
// the key that HideKey keeps from mcp-go.
type mirroredTools struct {
	byName sync.Map // the tool's name as a header has it, to its *mcp.Tool
}

func (m *mirroredTools) learn(listing object) {
	tools, _ := arrayOf(listing["tools"]) // the engine reports a malformed listing
	for _, raw := range tools {
		tool := new(mcp.Tool)
		if json.Unmarshal(raw, tool) != nil {
			continue
		}
		name, _ := mcp.EncodeHeaderValue(tool.Name)
		if bytes.Contains(raw, []byte("x-mcp-header")) {
			m.byName.Store(name, tool)
		} else {
			m.byName.Delete(name)
		}
	}
}

func (m *mirroredTools) headers(name string, params json.RawMessage) map[string]string {
	tool, ok := m.byName.Load(name)
	if !ok {
		return nil
	}
	return mcp.GenerateParamHeaders(tool.(*mcp.Tool), params)
}
