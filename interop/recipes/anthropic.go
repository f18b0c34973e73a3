package recipes

import (
	"context"
	"crypto/rand"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicmcp "github.com/anthropics/anthropic-sdk-go/v2/mcp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// RunAnthropic lets the Anthropic SDK's tool runner use the tools of a session
// from [NewSession], and returns the model's last message.
func RunAnthropic(ctx context.Context, api *anthropic.Client, session *mcp.ClientSession, params anthropic.BetaToolRunnerParams) (*anthropic.BetaMessage, error) {
	var tools []anthropic.BetaTool
	for listed, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		tool, err := anthropicmcp.NewBetaTool(listed, session)
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	ctx = client.WithRun(ctx, rand.Text())
	return api.Beta.Messages.NewToolRunner(tools, params).RunToCompletion(ctx)
}
