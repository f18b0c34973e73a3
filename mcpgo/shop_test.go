package mcpgo_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// The shop's tools. Only the first takes a key, and only the last is read-only.
const (
	keyed   = "charge"
	unkeyed = "ship"
	read    = "balance"
)

const (
	keyedSchema = `{"type":"object","properties":{"order":{"type":"string"},"idempotency_key":{"type":"string"}},"required":["idempotency_key"]}`
	plainSchema = `{"type":"object","properties":{"order":{"type":"string"}}}`
	// lostMark in a reply makes the wire lose it.
	lostMark = "lose-this-reply"
)

// A fault is what one call meets.
type fault int

const (
	none fault = iota
	busy
	lostReply
	progressThenBusy
	questionThenBusy
	hang
)

// A shop is the work behind the tools, whichever SDK serves them.
type shop struct {
	mu        sync.Mutex
	name      string
	script    []fault
	choose    func() fault // for when the script has run out
	keys      []string     // of each call, in order
	paid      map[string]bool
	ran       map[string]int // by order
	cancelled int
}

func newShop(script ...fault) *shop {
	return &shop{name: "shop", script: script, choose: func() fault { return none }, paid: map[string]bool{}, ran: map[string]int{}}
}

// A caller is what a tool can do to its client. Only the go-sdk server asks.
type caller struct{ progress, ask func() }

func (s *shop) serve(ctx context.Context, arguments json.RawMessage, to caller) (text string, isError bool) {
	var call struct {
		Order string `json:"order"`
		Key   string `json:"idempotency_key"`
	}
	_ = json.Unmarshal(arguments, &call)

	switch s.arrive(call.Key) {
	case none:
		return s.run(call.Order, call.Key), false
	case lostReply:
		return s.run(call.Order, call.Key) + lostMark, false
	case progressThenBusy:
		s.run(call.Order, call.Key)
		to.progress()
		time.Sleep(time.Millisecond) // mcp-go's server may otherwise send the answer first
	case questionThenBusy:
		s.run(call.Order, call.Key)
		to.ask()
	case hang:
		select {
		case <-ctx.Done():
			s.locked(func() { s.cancelled++ })
		case <-time.After(time.Hour):
		}
		return lostMark, true
	}
	return "wait_busy: the till is in use", true
}

func (s *shop) arrive(key string) fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = append(s.keys, key)
	if len(s.script) == 0 {
		return s.choose()
	}
	next := s.script[0]
	s.script = s.script[1:]
	return next
}

func (s *shop) run(order, key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key == "" || !s.paid[key] {
		s.ran[order]++
	}
	s.paid[key] = true
	return fmt.Sprintf("done %s. ", order)
}

func (s *shop) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// books returns how often each order has run, and the key of each call.
func (s *shop) books() (ran map[string]int, keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.ran), slices.Clone(s.keys)
}

var shopTools = map[string]json.RawMessage{keyed: []byte(keyedSchema), unkeyed: []byte(plainSchema), read: []byte(plainSchema)}

func (s *shop) onMCPGo() *server.MCPServer {
	srv := server.NewMCPServer(s.name, "1")
	for name, schema := range shopTools {
		tool := mcp.NewToolWithRawSchema(name, "", schema)
		tool.Annotations.ReadOnlyHint = new(name == read)
		srv.AddTool(tool, func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			arguments, _ := json.Marshal(request.Params.Arguments)
			text, isError := s.serve(ctx, arguments, caller{
				progress: func() {
					_ = srv.SendNotificationToClient(ctx, "notifications/progress",
						map[string]any{"progressToken": request.Params.Meta.ProgressToken, "progress": 1})
				},
			})
			return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewTextContent(text)}, IsError: isError}, nil
		})
	}
	return srv
}

func (s *shop) onGoSDK() *sdk.Server {
	srv := sdk.NewServer(&sdk.Implementation{Name: s.name, Version: "1"}, nil)
	for name, schema := range shopTools {
		tool := &sdk.Tool{Name: name, InputSchema: schema, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: name == read}}
		srv.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			text, isError := s.serve(ctx, request.Params.Arguments, caller{
				progress: func() {
					_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken(), Progress: 1})
				},
				ask: func() {
					_, _ = request.Session.Elicit(ctx, &sdk.ElicitParams{Message: "Sure?", RequestedSchema: json.RawMessage(plainSchema)})
				},
			})
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: isError}, nil
		})
	}
	return srv
}
