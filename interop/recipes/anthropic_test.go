package recipes

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func anthropicTurn(turn int, call *toolCall) object {
	reason, block := "end_turn", object{"type": "text", "text": finalAnswer}
	if call != nil {
		reason = "tool_use"
		block = object{"type": "tool_use", "id": fmt.Sprint("toolu_", turn), "name": call.name, "input": json.RawMessage(call.arguments)}
	}
	return object{"id": fmt.Sprint("msg_", turn), "type": "message", "role": "assistant", "stop_reason": reason, "content": []object{block}}
}

func TestRunAnthropic(t *testing.T) {
	t.Parallel()
	for _, c := range conversations {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			m := startModel(t, c.calls, anthropicTurn)
			api := anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithoutOpenTelemetry(),
				option.WithBaseURL(m.url), option.WithAPIKey("not-a-key"))

			c.check(t, m, func(endpoint string) (string, error) {
				session, err := NewSession(t.Context(), endpoint)
				if err != nil {
					return "", err
				}
				defer session.Close()
				message, err := RunAnthropic(t.Context(), &api, session, anthropic.BetaToolRunnerParams{
					BetaMessageNewParams: anthropic.BetaMessageNewParams{
						Model:     "mock",
						MaxTokens: 1024,
						Messages:  []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock("Go ahead."))},
					},
				})
				if err != nil {
					return "", err
				}
				return message.Content[0].Text, nil
			})
		})
	}
}
