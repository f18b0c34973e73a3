// Package endpoint dials a streamable HTTP server for the examples.
package endpoint

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// A Dial is what client.Connect takes.
type Dial = func(context.Context) (*mcp.ClientSession, error)

// Dialer dials url, sending token, if there is one, as a bearer token.
func Dialer(url, token string) Dial {
	httpClient := &http.Client{
		Transport: client.HTTPTransport(bearer(token)),
		// The token must not follow a redirect to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	mcpClient := mcp.NewClient(&mcp.Implementation{Name: "example", Version: "1"}, nil)
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		return mcpClient.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: httpClient}, nil)
	}
}

// FromEnv dials the server that the two environment variables name. If the
// first is not set, it serves standIn on loopback instead, until stop is called.
func FromEnv(urlVariable, tokenVariable string, standIn func() *clienttest.Server) (dial Dial, isStandIn bool, stop func()) {
	if url := os.Getenv(urlVariable); url != "" {
		return Dialer(url, os.Getenv(tokenVariable)), false, func() {}
	}
	server := standIn()
	local := httptest.NewServer(server)
	return Dialer(local.URL, ""), true, func() {
		server.Close()
		local.Close()
	}
}

type bearer string

func (token bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	if token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+string(token))
	}
	return http.DefaultTransport.RoundTrip(req)
}
