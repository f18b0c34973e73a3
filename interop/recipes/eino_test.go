package recipes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	einomodel "github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// An einoModel is a chat model that asks for one of its calls on each turn. It keeps
// each request as a model API would get it.
type einoModel struct {
	*model
	calls []toolCall
	tools []object
}

func (m einoModel) WithTools(tools []*schema.ToolInfo) (einomodel.ToolCallingChatModel, error) {
	for _, info := range tools {
		params, err := info.ToJSONSchema()
		if err != nil {
			return nil, err
		}
		m.tools = append(m.tools, object{"name": info.Name, "parameters": params})
	}
	return m, nil
}

func (m einoModel) Generate(_ context.Context, messages []*schema.Message, _ ...einomodel.Option) (*schema.Message, error) {
	request, err := json.Marshal(object{"tools": m.tools, "messages": messages})
	turn := len(m.requests)
	m.requests = append(m.requests, string(request))
	if turn == len(m.calls) {
		return schema.AssistantMessage(finalAnswer, nil), err
	}
	function := schema.FunctionCall{Name: m.calls[turn].name, Arguments: m.calls[turn].arguments}
	return schema.AssistantMessage("", []schema.ToolCall{{ID: fmt.Sprint("call_", turn), Function: function}}), err
}

func (einoModel) Stream(context.Context, []*schema.Message, ...einomodel.Option) (*schema.StreamReader[*schema.Message], error) {
	return nil, errors.ErrUnsupported
}

func runEino(ctx context.Context, chatModel einomodel.ToolCallingChatModel, tools *client.Client, messages []*schema.Message) (*schema.Message, error) {
	config, err := EinoTools(ctx, tools)
	if err != nil {
		return nil, err
	}
	agent, err := react.NewAgent(ctx, &react.AgentConfig{ToolCallingModel: chatModel, ToolsConfig: config})
	if err != nil {
		return nil, err
	}
	return agent.Generate(client.WithRun(ctx, rand.Text()), messages)
}

func TestEinoAgent(t *testing.T) {
	t.Parallel()
	for _, c := range slices.Concat(rawConversations, conversations) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			m := einoModel{model: new(model), calls: c.calls}
			c.check(t, m.model, func(endpoint string) (string, error) {
				tools, err := connectTools(t.Context(), endpoint)
				if err != nil {
					return "", err
				}
				defer tools.Close()
				answer, err := runEino(t.Context(), m, tools, []*schema.Message{schema.UserMessage("Go ahead.")})
				if err != nil {
					return "", err
				}
				return answer.Content, nil
			})
		})
	}
}

func TestEinoRunEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: email.name, Run: func(json.RawMessage) object { cancel(); return nil }})
	server.Script(email.name, clienttest.AfterRunning(clienttest.Hang()))
	tools, err := client.Connect(ctx, server.Dial, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tools.Close()
	config, err := EinoTools(ctx, tools)
	if err != nil {
		t.Fatal(err)
	}

	_, err = config.Tools[0].(tool.InvokableTool).InvokableRun(ctx, email.arguments)
	if failure, ok := errors.AsType[*client.Error](err); !ok || !failure.Outcome.Unknown || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation that leaves doubt", err)
	}
}
