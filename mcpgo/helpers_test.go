package mcpgo_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	mcpclient "github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/mcpgo"
)

// forPeers runs test for both SDKs, each wire and both protocols, where suits allows.
func forPeers(t *testing.T, suits func(peer) bool, test func(*testing.T, peer)) {
	for _, goSDK := range []bool{false, true} {
		for _, p := range []peer{{}, {http: true}, {http: true, bare: true}} {
			for _, modern := range []bool{false, true} {
				p.goSDK, p.modern = goSDK, modern
				if suits(p) {
					t.Run(fmt.Sprintf("%+v", p), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, p) }) })
				}
			}
		}
	}
}

func anyPeer(peer) bool     { return true }
func overHTTP(p peer) bool  { return p.http }
func overStdio(p peer) bool { return !p.http }

func (p peer) version() string {
	if p.modern {
		return mcp.LATEST_PROTOCOL_VERSION
	}
	return mcp.LATEST_LEGACY_PROTOCOL_VERSION
}

// agreeing answers every elicitation.
type agreeing struct{}

func (agreeing) Elicit(context.Context, mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	return &mcp.ElicitationResult{ElicitationResponse: mcp.ElicitationResponse{Action: mcp.ElicitationResponseActionAccept, Content: map[string]any{}}}, nil
}

// start returns a client on a wrapped transport that has finished its handshake.
func (p peer) start(t *testing.T, wrapped transport.Interface) *mcpclient.Client {
	t.Helper()
	c := mcpclient.NewClient(wrapped, mcpclient.WithElicitationHandler(agreeing{}))
	t.Cleanup(func() { _ = c.Close() })
	if err := c.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	p.initialize(t, c)
	return c
}

func (p peer) initialize(t *testing.T, c *mcpclient.Client) {
	t.Helper()
	hello, err := c.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{
		ProtocolVersion: p.version(), ClientInfo: mcp.Implementation{Name: "agent", Version: "1"},
	}})
	if err != nil || hello.ProtocolVersion != p.version() {
		t.Fatalf("the handshake gave %+v, %v; want protocol %s", hello, err, p.version())
	}
}

// connect returns a client of the shop that has listed its tools.
func (p peer) connect(t *testing.T, s *shop, opts *client.Options) (*mcpclient.Client, *site) {
	t.Helper()
	inner, site := p.open(t, s)
	c := p.start(t, mcpgo.Wrap(inner, opts))
	if _, err := c.ListTools(t.Context(), mcp.ListToolsRequest{}); err != nil {
		t.Fatal(err)
	}
	return c, site
}

// An ending is all that a caller gets from a tool call.
type ending struct {
	client.Outcome
	result *mcp.CallToolResult
	err    error
}

func call(ctx context.Context, c *mcpclient.Client, tool, order string) (e ending) {
	ctx = mcpgo.OnOutcome(ctx, func(outcome client.Outcome) { e.Outcome = outcome })
	e.result, e.err = c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name: tool, Arguments: map[string]any{"order": order}, Meta: &mcp.Meta{ProgressToken: order},
	}})
	return e
}

func (e ending) text() string {
	var text strings.Builder
	if e.result != nil {
		for _, item := range e.result.Content {
			text.WriteString(mcp.GetTextFromContent(item))
		}
	}
	return text.String()
}

func (e ending) wantSuccess(t *testing.T, attempts int) {
	t.Helper()
	if e.err != nil || e.result.IsError || e.Class != classify.Success || e.Attempts != attempts {
		t.Fatalf("got %v after %d attempts (%q, %v), want success after %d", e.Outcome, e.Attempts, e.text(), e.err, attempts)
	}
}

func (e ending) wantStop(t *testing.T, code string, unknown bool) {
	t.Helper()
	if e.Class != classify.Stop || e.Code != code || e.Unknown != unknown {
		t.Fatalf("got %v (%v), want stop %s with Unknown %t", e.Outcome, e.Cause(), code, unknown)
	}
}

func (s *shop) wantRuns(t *testing.T, order string, runs, calls int) {
	t.Helper()
	if ran, keys := s.books(); ran[order] != runs || len(keys) != calls {
		t.Fatalf("the order ran %d times in %d calls, want %d in %d", ran[order], len(keys), runs, calls)
	}
}
