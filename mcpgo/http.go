package mcpgo

import (
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/mcpretry/mcpretry/internal/delivery"
)

// maxRedirects is the limit of both net/http and mcp-go.
const maxRedirects = 10

// HTTPClient returns a client for [transport.WithHTTPBasicClient] and
// [transport.WithHTTPClient] that sends through [client.HTTPTransport]. Without it
// mcp-go drops Retry-After, and the status of an answer that has a JSON-RPC error.
// It keeps cookies. A nil base means [http.DefaultTransport].
//
// Like the client that it replaces, it follows a redirect only to the same scheme, host
// and port, so that your headers and tokens go nowhere else.
func HTTPClient(base http.RoundTripper) *http.Client {
	web := delivery.NewClient(base)
	web.CheckRedirect = stayAtOrigin
	return web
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
