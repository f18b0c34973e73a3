package recipes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// CallSkill sends an AdCP request to an A2A agent, and sends it again under the
// same key while the task fails with a transient error or the reply is lost. The
// agent must honour the key. It returns the last task, if there was one.
func CallSkill(ctx context.Context, agent *a2aclient.Client, policy retry.Policy, skill, key string, input any) (*a2a.Task, error) {
	arguments, err := idempotency.Freeze(input)
	if err != nil {
		return nil, err
	}
	request := map[string]any{"skill": skill, "input": arguments.WithKey(idempotency.KeyArgument, key)}

	var task *a2a.Task
	err = retry.Do(ctx, policy, func(ctx context.Context) (retry.Answer, error) {
		// A failed task is final, so each attempt is a new message and a new task.
		message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewDataPart(request))
		reply, err := agent.SendMessage(ctx, &a2a.SendMessageRequest{Message: message})
		if _, lost := errors.AsType[*url.Error](err); lost {
			return retry.Answer{Kind: retry.Fault}, err // it may have run, but the key makes a resend safe
		} else if err != nil {
			return retry.Answer{Kind: retry.Failed}, err
		}
		var verdict classify.Verdict
		if task, verdict, err = classifyReply(skill, reply); err != nil {
			return retry.Answer{Kind: retry.Failed}, err
		}
		switch verdict.Class {
		case classify.Success:
			return retry.Answer{Kind: retry.Succeeded}, nil
		case classify.RetrySameCall:
			return retry.Answer{Kind: retry.Busy, Wait: verdict.Wait}, fmt.Errorf("%s: %v", skill, verdict)
		default:
			return retry.Answer{Kind: retry.Failed}, fmt.Errorf("%s: %v", skill, verdict)
		}
	})
	return task, err
}

func classifyReply(skill string, reply a2a.SendMessageResult) (*a2a.Task, classify.Verdict, error) {
	task, ok := reply.(*a2a.Task)
	if !ok {
		return nil, classify.Verdict{}, errors.New("the agent answered with a message, not a task")
	}
	encoded, err := json.Marshal(task)
	if err != nil {
		return task, classify.Verdict{}, err
	}
	verdict, err := new(classify.Rules).ClassifyJSON(skill, encoded)
	return task, verdict, err
}
