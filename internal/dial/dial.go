// Package dial is the one place that knows how to reach a server: which transport, with which
// HTTP client, and what to try if that is refused. client.Open, config files, the command and the
// proxy all dial through it.
package dial

import (
	"context"
	"net/http"
	"net/url"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/stdio"
)

// A Target says where a server is. Set Command or URL.
type Target struct {
	// Command returns a new child each time. The context lasts as long as the child's session.
	Command func(context.Context) *exec.Cmd

	// URL is the endpoint. If it refuses streamable HTTP, the older SSE transport is tried.
	URL string
	// SSE skips the try of streamable HTTP.
	SSE bool
	// Transport carries the requests to URL, and adds the credentials. It must not retry. It may
	// be nil.
	Transport http.RoundTripper
	// NoStream spares go-sdk's session the stream on which a server speaks unasked.
	NoStream bool
}

// ParseURL reads a server's endpoint. It returns no error, which would quote the URL.
func ParseURL(text string) (*url.URL, bool) {
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Host == "" {
		return nil, false
	}
	return endpoint, endpoint.Scheme == "http" || endpoint.Scheme == "https"
}

// A Func is what client.Connect takes.
type Func = func(context.Context) (*mcp.ClientSession, error)

// Dialer returns a dial that makes go-sdk's sessions with the target. Sdk may be nil.
func (t Target) Dialer(sdk *mcp.Client) Func {
	if sdk == nil {
		sdk = mcp.NewClient(&mcp.Implementation{Name: "mcpretry", Version: "1"}, nil)
	}
	if t.Command != nil {
		newChild := func(ctx context.Context) mcp.Transport { return Stdio(t.Command(ctx)) }
		return (&childDialer{sdk: sdk, newTransport: newChild}).dial
	}
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		connect := func(transport mcp.Transport) (*mcp.ClientSession, error) { return sdk.Connect(ctx, transport, nil) }
		return OverHTTP(ctx, t, connect, func(web *http.Client) (*mcp.ClientSession, error) {
			return connect(&mcp.StreamableClientTransport{Endpoint: t.URL, HTTPClient: web, DisableStandaloneSSE: t.NoStream})
		})
	}
}

// OverHTTP makes one session with the target's URL, by whichever transport the server speaks.
// Older and streamable each connect and make the handshake. Ctx is the dial's [delivery.Attempt].
func OverHTTP[S any](ctx context.Context, t Target, older func(mcp.Transport) (S, error), streamable func(*http.Client) (S, error)) (S, error) {
	web := delivery.NewClient(t.Transport)
	sse := &mcp.SSEClientTransport{Endpoint: t.URL, HTTPClient: web}
	if t.SSE {
		return older(sse)
	}
	session, err := streamable(web)
	if err == nil || !delivery.MetOlderTransport(ctx) {
		return session, err
	}
	session, olderErr := older(sse)
	if hadNoStream := olderErr != nil && delivery.MetOlderTransport(ctx); hadNoStream {
		// The server is of neither kind, and its first answer says more.
		return session, err
	}
	return session, olderErr
}

// Stdio returns the transport that starts cmd, and speaks to it over its standard streams.
func Stdio(cmd *exec.Cmd) mcp.Transport {
	return delivery.Observe(stdio.Transport{Command: cmd}, delivery.NameOfCommand(cmd))
}
