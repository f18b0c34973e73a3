package recipes

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/retry"
)

func openAITurn(turn int, call *toolCall) object {
	reason, message := "stop", object{"role": "assistant", "content": finalAnswer}
	if call != nil {
		reason = "tool_calls"
		message = object{"role": "assistant", "tool_calls": []object{{
			"id": fmt.Sprint("call_", turn), "type": "function", "function": object{"name": call.name, "arguments": call.arguments},
		}}}
	}
	return object{"object": "chat.completion", "choices": []object{{"finish_reason": reason, "message": message}}}
}

// The Anthropic SDK's runner deals with these before they reach the session.
var rawConversations = []conversation{{
	name:       "arguments that are not JSON go back to the model",
	calls:      []toolCall{{charge.name, `{"cents": 5`}},
	modelReads: "arguments must be a JSON object",
}, {
	name:       "an invented tool gets suggestions",
	calls:      []toolCall{{"charge_card", `{}`}},
	sent:       1,
	modelReads: "The nearest are: charge",
}}

// connectTools returns a client for the recipes that call the tools themselves.
func connectTools(ctx context.Context, endpoint string) (*client.Client, error) {
	return client.Connect(ctx, func(ctx context.Context) (*mcp.ClientSession, error) {
		return mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint:   endpoint,
			HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)},
		}, nil)
	}, &client.Options{HideKey: true, Retry: retry.Policy{InitialWait: time.Millisecond}})
}

func TestRunOpenAI(t *testing.T) {
	t.Parallel()
	for _, c := range append(rawConversations, conversations...) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			m := startModel(t, c.calls, openAITurn)
			api := openai.NewClient(option.WithBaseURL(m.url), option.WithAPIKey("not-a-key"))

			c.check(t, m, func(endpoint string) (string, error) {
				tools, err := connectTools(t.Context(), endpoint)
				if err != nil {
					return "", err
				}
				defer tools.Close()
				return RunOpenAI(t.Context(), &api, tools, openai.ChatCompletionNewParams{
					Model:    "mock",
					Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Go ahead.")},
				})
			})
		})
	}
}
