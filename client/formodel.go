package client

import (
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// Caps, in bytes, on the server's text. AdCP's specification sets its two.
const (
	maxMessage     = 2048
	maxAdCPMessage = 256
	maxSuggestion  = 512
	maxField       = 128
)

// ForModel returns what to put in the conversation. A success is the server's
// result, with one more text item if it may be that of an earlier call. A failure is a result with IsError and one short text that
// says what went wrong, with any detail from the structured content, and what to do
// next.
//
// The server's words stand between <server_text> tags that they cannot close.
// They are capped, lose control and invisible characters, and have credentials
// masked.
func (o Outcome) ForModel() *mcp.CallToolResult {
	if o.Class == classify.Success {
		return withAdvice(o.Result, o.Advice())
	}
	lines := []string{o.headline()}
	if quoted := o.serverText(); quoted != "" {
		lines = append(lines, "<server_text>", quoted, "</server_text>")
	}
	if nearest := o.more().nearest; len(nearest) > 0 {
		lines = append(lines, "There is no such tool. The nearest are: "+strings.Join(nearest, ", ")+".")
	}
	lines = append(lines, o.Advice())
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: strings.Join(lines, "\n")}}}
}

// withAdvice returns result, or a copy of it that ends with the advice if there is any.
func withAdvice(result *mcp.CallToolResult, advice string) *mcp.CallToolResult {
	if advice == "" || result == nil {
		return result
	}
	advised := *result
	advised.Content = append(slices.Clip(result.Content), &mcp.TextContent{Text: advice})
	return &advised
}

func (o *Outcome) headline() string {
	headline := "The call failed"
	if o.Code != "" {
		headline += " (" + o.Code + ")"
	}
	if o.more().printable {
		headline += ": " + o.Cause().Error()
	}
	return headline + "."
}

func (o *Outcome) serverText() string {
	message, limit := o.wholeMessage(), maxMessage
	if o.AdCP() != nil {
		message, limit = o.Message(), maxAdCPMessage
	}
	message, suggestion := o.more().aliases.apply(message), o.more().aliases.apply(o.Suggestion())
	var lines []string
	for _, part := range []struct {
		label, text string
		limit       int
	}{{"", message, limit}, {"field: ", o.Field(), maxField}, {"suggestion: ", suggestion, maxSuggestion}} {
		if text := o.quote(part.text, part.limit); text != "" {
			lines = append(lines, part.label+text)
		}
	}
	if o.AdCP() == nil {
		lines = append(lines, o.structuredDetail(strings.Join(lines, "\n"))...)
	}
	for _, link := range o.consentLinks() {
		lines = append(lines, "link: "+link)
	}
	return strings.Join(lines, "\n")
}

// wholeMessage prefers the server's whole text to the message within it. A call
// to fix needs it, as it often lists what is valid. So does masking: the message
// of "password: hunter2" is the bare secret.
func (o *Outcome) wholeMessage() string {
	message, text := o.Message(), resultText(o.Result)
	if wire := delivery.WireError(o.Cause()); wire != nil {
		text = wire.Message
	}
	isJSON := strings.HasPrefix(text, "{")
	switch {
	case text == "", isJSON && o.Class != classify.FixAndRetry:
		return message
	case isJSON, strings.Contains(text, message):
		return text
	default:
		return message + "\n" + text
	}
}

// quote makes text safe to stand between the tags: with no "<" it can open or
// close none.
func (o *Outcome) quote(text string, limit int) string {
	if redact := o.more().redact; redact != nil {
		text = redact(text)
	}
	if o.showsKey(text) {
		text = strings.ReplaceAll(text, o.Key, "[key]")
	}
	text = strings.ReplaceAll(untrusted.Clean(text, limit), "<", "&lt;")
	return strings.TrimSpace(untrusted.Clean(text, limit))
}

// resultText joins a result's text items, stopping once there is more than a
// model will be shown.
func resultText(result *mcp.CallToolResult) string {
	if result == nil {
		return ""
	}
	var texts []string
	size := 0
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok && text != nil && size < maxMessage {
			texts = append(texts, text.Text)
			size += len(text.Text) + 1
		}
	}
	return strings.Join(texts, "\n")
}
