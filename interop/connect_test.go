package interop

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/retry"
)

type dialer = func(context.Context) (*mcp.ClientSession, error)

var (
	quickRetries = retry.Policy{InitialWait: 10 * time.Millisecond, MaxWait: 100 * time.Millisecond}
	testClient   = &mcp.Implementation{Name: "interop", Version: "1"}
)

func overStdio(p program) dialer {
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		return mcp.NewClient(testClient, nil).Connect(ctx, &mcp.CommandTransport{Command: p.command(ctx)}, nil)
	}
}

// overHTTP offers the given protocol version, or the latest if it is empty.
func overHTTP(url string, base http.RoundTripper, version string) dialer {
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		return mcp.NewClient(testClient, nil).Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint:   url,
			HTTPClient: &http.Client{Transport: client.HTTPTransport(base)},
			// Otherwise that stream and the next call race to discover a restart.
			DisableStandaloneSSE: true,
		}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	}
}

func connect(t *testing.T, dial dialer, opts client.Options) *client.Client {
	t.Helper()
	if opts.Retry == (retry.Policy{}) {
		opts.Retry = quickRetries
	}
	c, err := client.Connect(t.Context(), dial, &opts)
	if err != nil {
		t.Fatalf("Connect: %v", err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// A roundTripper is a function that serves as an HTTP transport.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
