package client

import (
	"context"
	"iter"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// ListTools lists a page of tools, retrying as needed. The client learns from the page.
func (c *Client) ListTools(ctx context.Context, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	return serve[*mcp.ListToolsResult](ctx, c, orEmpty(params))
}

// Tools yields the tools on every page from params on, as [Client.ListTools] returns them.
// An error ends the sequence, as when the pages go round in a circle or pass 10,000 pages or
// 200,000 tools.
func (c *Client) Tools(ctx context.Context, params *mcp.ListToolsParams) iter.Seq2[*mcp.Tool, error] {
	return c.engine.Tools(ctx, orEmpty(params))
}

// ReadResource reads a resource, retrying as needed. A failure is an [*Error].
func (c *Client) ReadResource(ctx context.Context, params *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error) {
	return serve[*mcp.ReadResourceResult](ctx, c, orEmpty(params))
}

// ListResources lists a page of resources, retrying as needed. A failure is an [*Error].
func (c *Client) ListResources(ctx context.Context, params *mcp.ListResourcesParams) (*mcp.ListResourcesResult, error) {
	return serve[*mcp.ListResourcesResult](ctx, c, orEmpty(params))
}

// ListResourceTemplates lists a page of resource templates, retrying as needed. A failure
// is an [*Error].
func (c *Client) ListResourceTemplates(ctx context.Context, params *mcp.ListResourceTemplatesParams) (*mcp.ListResourceTemplatesResult, error) {
	return serve[*mcp.ListResourceTemplatesResult](ctx, c, orEmpty(params))
}

// GetPrompt gets a prompt, retrying as needed. A failure is an [*Error].
func (c *Client) GetPrompt(ctx context.Context, params *mcp.GetPromptParams) (*mcp.GetPromptResult, error) {
	return serve[*mcp.GetPromptResult](ctx, c, orEmpty(params))
}

// ListPrompts lists a page of prompts, retrying as needed. A failure is an [*Error].
func (c *Client) ListPrompts(ctx context.Context, params *mcp.ListPromptsParams) (*mcp.ListPromptsResult, error) {
	return serve[*mcp.ListPromptsResult](ctx, c, orEmpty(params))
}

// Subscribe asks for a resource's updates, retrying as needed. A client from [Connect]
// renews the subscription when the server restarts, even while it is idle. Updates made
// in between are lost. A failure is an [*Error].
func (c *Client) Subscribe(ctx context.Context, params *mcp.SubscribeParams) error {
	_, err := c.engine.Request(ctx, orEmpty(params))
	return err
}

// Unsubscribe ends a subscription, retrying as needed. Even if it fails, the subscription
// is not renewed. A failure is an [*Error].
func (c *Client) Unsubscribe(ctx context.Context, params *mcp.UnsubscribeParams) error {
	_, err := c.engine.Request(ctx, orEmpty(params))
	return err
}

// SetLoggingLevel sets the level of the server's log messages, retrying as needed. A
// client from [Connect] sets it again on each new session. A failure is an [*Error].
func (c *Client) SetLoggingLevel(ctx context.Context, params *mcp.SetLoggingLevelParams) error {
	_, err := c.engine.Request(ctx, orEmpty(params))
	return err
}
