package recipes

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// NewSession returns an ordinary go-sdk session whose calls are classified and
// retried, for a framework that wants to hold the session itself.
func NewSession(ctx context.Context, endpoint string) (*mcp.ClientSession, error) {
	mcpClient := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil)
	mcpClient.AddSendingMiddleware(client.Middleware(&client.Options{ForModel: true, HideKey: true}))
	return mcpClient.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint:   endpoint,
		HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)},
	}, nil)
}
