// Package feedback words a failed call for a model. What the server has said is untrusted, so it
// is cleaned, capped, masked and set apart.
package feedback

import (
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

// A Failure is a failed call, as far as a model is told of it.
type Failure struct {
	classify.Verdict
	Result *mcp.CallToolResult // may be nil
	Cause  error               // may be nil
	// Printable means that Cause is in this module's own words, or in the program's for the model.
	Printable bool
	// Key is the call's, which is never shown.
	Key string
	// Nearest names the tools closest to one that the server does not have.
	Nearest []string
	Aliases Aliases
	// Advice says what to do next.
	Advice string
	// Redact removes the secrets that the program knows of. It may be nil.
	Redact func(string) string
}

// Text says what went wrong and what to do next. The server's words stand between tags that they
// cannot close.
func (f *Failure) Text() string {
	lines := []string{f.headline()}
	if quoted := f.serverText(); quoted != "" {
		lines = append(lines, "<server_text>", quoted, "</server_text>")
	}
	if len(f.Nearest) > 0 {
		lines = append(lines, "There is no such tool. The nearest are: "+strings.Join(f.Nearest, ", ")+".")
	}
	return strings.Join(append(lines, f.Advice), "\n")
}

// ShowsKey reports whether text gives a key away. A very short key of the caller's is in many texts
// by chance.
func ShowsKey(text, key string) bool {
	const shortestRare = 8
	if len(key) >= shortestRare {
		return strings.Contains(text, key)
	}
	return key != "" && text == key
}

func (f *Failure) headline() string {
	headline := "The call failed"
	if f.Code != "" {
		headline += " (" + f.Code + ")"
	}
	if f.Printable {
		headline += ": " + strings.TrimSuffix(f.Cause.Error(), ".")
	}
	return headline + "."
}

func (f *Failure) serverText() string {
	message, limit := f.wholeMessage(), maxMessage
	if f.AdCP() != nil {
		message, limit = f.Message(), maxAdCPMessage
	}
	message, suggestion := f.Aliases.apply(message), f.Aliases.apply(f.Suggestion())
	var lines []string
	for _, part := range []struct {
		label, text string
		limit       int
	}{{"", message, limit}, {"field: ", f.Field(), maxField}, {"suggestion: ", suggestion, maxSuggestion}} {
		if text := f.quote(part.text, part.limit); text != "" {
			lines = append(lines, part.label+text)
		}
	}
	if f.AdCP() == nil {
		lines = append(lines, f.structuredDetail(strings.Join(lines, "\n"))...)
	}
	for _, link := range f.consentLinks() {
		lines = append(lines, "link: "+link)
	}
	return strings.Join(lines, "\n")
}

// wholeMessage prefers the server's whole text to the message within it. A call
// to fix needs it, as it often lists what is valid. So does masking: the message
// of "password: hunter2" is the bare secret.
func (f *Failure) wholeMessage() string {
	message, text := f.Message(), resultText(f.Result)
	if wire := delivery.WireError(f.Cause); wire != nil {
		text = wire.Message
	}
	isJSON := strings.HasPrefix(text, "{")
	switch {
	case text == "", isJSON && f.Class != classify.FixAndRetry:
		return message
	case isJSON, strings.Contains(text, message):
		return text
	default:
		return message + "\n" + text
	}
}

// quote makes text safe to stand between the tags: with no "<" it can open or
// close none.
func (f *Failure) quote(text string, limit int) string {
	if f.Redact != nil {
		text = f.Redact(text)
	}
	if ShowsKey(text, f.Key) {
		text = strings.ReplaceAll(text, f.Key, "[key]")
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
