package recipes

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
	"github.com/eino-contrib/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// EinoTools returns a server's tools for Eino's ToolsNode or one of its agents. Give the
// client [client.Options.HideKey], and each conversation [client.WithRun].
func EinoTools(ctx context.Context, tools *client.Client) (compose.ToolsNodeConfig, error) {
	config := compose.ToolsNodeConfig{
		// Eino would end the run at a name that the model has invented.
		UnknownToolsHandler: func(ctx context.Context, name, arguments string) (string, error) {
			return callForModel(ctx, tools, name, arguments)
		},
	}
	// Within any run, the list has the tool with which a model settles a doubt.
	for listed, err := range tools.Tools(client.WithRun(ctx, "listing"), nil) {
		if err != nil {
			return compose.ToolsNodeConfig{}, err
		}
		info, err := einoInfo(listed)
		if err != nil {
			return compose.ToolsNodeConfig{}, fmt.Errorf("the schema of %q: %w", listed.Name, err)
		}
		config.Tools = append(config.Tools, einoTool{tools, info})
	}
	return config, nil
}

func einoInfo(listed *mcp.Tool) (*schema.ToolInfo, error) {
	encoded, err := json.Marshal(listed.InputSchema)
	if err != nil {
		return nil, err
	}
	params := new(jsonschema.Schema)
	if err := json.Unmarshal(encoded, params); err != nil {
		return nil, err
	}
	return &schema.ToolInfo{Name: listed.Name, Desc: listed.Description, ParamsOneOf: schema.NewParamsOneOfByJSONSchema(params)}, nil
}

// An einoTool is one of the server's tools, as a [tool.InvokableTool].
type einoTool struct {
	tools *client.Client
	info  *schema.ToolInfo
}

func (t einoTool) Info(context.Context) (*schema.ToolInfo, error) { return t.info, nil }

func (t einoTool) InvokableRun(ctx context.Context, arguments string, _ ...tool.Option) (string, error) {
	return callForModel(ctx, t.tools, t.info.Name, arguments)
}

// callForModel turns every failure into text for the model, since an error ends Eino's run.
func callForModel(ctx context.Context, tools *client.Client, name, arguments string) (string, error) {
	outcome := tools.Do(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if ctx.Err() != nil && outcome.Err() != nil {
		return "", outcome.Err()
	}
	return textOf(outcome.ForModel()), nil
}
