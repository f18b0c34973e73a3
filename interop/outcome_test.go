package interop

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

type arguments = map[string]any

func call(t *testing.T, c *client.Client, tool string, args arguments) client.Outcome {
	return c.Do(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
}

// An ending is what a test expects of an outcome. An empty code and zero
// attempts match any.
type ending struct {
	class    classify.Class
	code     string
	attempts int
	unknown  bool
}

func expect(t *testing.T, got client.Outcome, want ending) {
	t.Helper()
	if got.Class != want.class || got.Unknown != want.unknown ||
		want.code != "" && got.Code != want.code || want.attempts != 0 && got.Attempts != want.attempts {
		t.Errorf("got %v (unknown: %t), want %+v\nexplanation: %s\nresult: %s\ncause: %v",
			got, got.Unknown, want, got.Explain(), textOf(got.Result), got.Cause())
	}
}

func expectModelReads(t *testing.T, outcome client.Outcome, want string) {
	t.Helper()
	if got := textOf(outcome.ForModel()); !strings.Contains(got, want) {
		t.Errorf("the model reads %q, want it to hold %q", got, want)
	}
}

func textOf(result *mcp.CallToolResult) string {
	if result == nil {
		return ""
	}
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func preset(t *testing.T, name string) *classify.Rules {
	t.Helper()
	rules, err := classify.New(classify.Preset(name))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}
