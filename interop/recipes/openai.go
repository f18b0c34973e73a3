package recipes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/openai/openai-go/v3"

	"github.com/mcpretry/mcpretry/client"
)

const maxTurns = 20

// RunOpenAI lets a model use a server's tools through chat completions, and
// returns its final answer. Give the client [client.Options.HideKey].
func RunOpenAI(ctx context.Context, api *openai.Client, tools *client.Client, params openai.ChatCompletionNewParams) (string, error) {
	// The run comes first, so that the list has the tool with which a model settles a doubt.
	ctx = client.WithRun(ctx, rand.Text())
	var err error
	if params.Tools, err = functions(ctx, tools); err != nil {
		return "", err
	}

	for range maxTurns {
		completion, err := api.Chat.Completions.New(ctx, params)
		if err != nil {
			return "", err
		}
		if len(completion.Choices) == 0 {
			return "", errors.New("the completion is empty")
		}
		message := completion.Choices[0].Message
		if len(message.ToolCalls) == 0 {
			return message.Content, nil
		}
		params.Messages = append(params.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			outcome := tools.Do(ctx, &mcp.CallToolParams{
				Name:      call.Function.Name,
				Arguments: json.RawMessage(call.Function.Arguments),
			})
			params.Messages = append(params.Messages, openai.ToolMessage(textOf(outcome.ForModel()), call.ID))
		}
	}
	return "", errors.New("the model did not finish")
}

// functions describes the server's tools in the terms of the OpenAI API.
func functions(ctx context.Context, tools *client.Client) ([]openai.ChatCompletionToolUnionParam, error) {
	var all []openai.ChatCompletionToolUnionParam
	for tool, err := range tools.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		schema, _ := tool.InputSchema.(map[string]any)
		all = append(all, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name:        tool.Name,
			Description: openai.String(tool.Description),
			Parameters:  schema,
		}))
	}
	return all, nil
}

// textOf flattens a result, since a tool message holds only text.
func textOf(result *mcp.CallToolResult) string {
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	if len(texts) == 0 && result.StructuredContent != nil {
		encoded, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		return string(encoded)
	}
	return strings.Join(texts, "\n")
}
