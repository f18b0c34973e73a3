package engine

import (
	"context"
	"maps"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/session"
)

// Middleware returns sending middleware that does for each session what an Engine does around one.
func Middleware(opts *Options) mcp.Middleware {
	opts = opts.withDefaults()
	sessions := &sessionStates{opts: opts, memory: newMemory(opts)}
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			sdk, _ := req.GetSession().(*mcp.ClientSession)
			params := req.GetParams()
			if params == nil && method == session.MethodListTools {
				params = new(mcp.ListToolsParams)
			}
			if sdk == nil || !isHandled(method, params) {
				return next(ctx, method, req)
			}

			state := sessions.stateOf(sdk)
			if isNested(ctx, params, sdk) {
				if failure := state.core.vetRepeat(ctx, params, identity.ServerID{}); failure != nil {
					return nil, delivery.Unsent{Report: failure}
				}
				return next(ctx, method, req)
			}
			return state.core.serve(ctx, connection{
				Source: session.Borrow(session.NewConn(nextHandler{next, sdk}, sdk, state.session)),
				middleware: &middlewareSession{
					seat:     func() string { return sessions.seatOf(sdk, state) },
					listMeta: protocolMeta(params),
				},
			}, params)
		}
	}
}

func isHandled(method string, params mcp.Params) bool {
	switch method {
	case session.MethodCallTool, session.MethodListTools, session.MethodReadResource, session.MethodGetPrompt:
		return session.MethodOf(params) == method
	default:
		return false
	}
}

// protocolMeta returns the entries that go-sdk adds above middleware, which a listing needs
// too. The session's own ListTools would add them, but its cache may hold schemas whose keys
// are hidden.
func protocolMeta(params mcp.Params) mcp.Meta {
	meta := maps.Clone(params.GetMeta())
	maps.DeleteFunc(meta, func(key string, _ any) bool { return !strings.HasPrefix(key, "io.modelcontextprotocol/") })
	return meta
}

// sessionStates keeps each session's state for as long as the session is reachable.
type sessionStates struct {
	opts   *Options
	memory memory
	states sync.Map // weak.Pointer[mcp.ClientSession] to *sessionState

	mu sync.Mutex
	// seats holds, by a server's name, the latest session of each server that gives it.
	seats map[string][]seat
}

type sessionState struct {
	core    *core
	session *session.State

	seating sync.Once
	seat    string
}

type seat struct {
	sdk   weak.Pointer[mcp.ClientSession]
	state *session.State
}

func (s *sessionStates) stateOf(sdk *mcp.ClientSession) *sessionState {
	key := weak.Make(sdk)
	found, ok := s.states.Load(key)
	if !ok {
		state := &sessionState{core: newCore(s.opts, s.memory), session: session.NewState(sdk)}
		if found, ok = s.states.LoadOrStore(key, state); !ok {
			runtime.AddCleanup(sdk, s.states.Delete, any(key))
		}
	}
	return found.(*sessionState)
}

// seatOf tells apart the sessions whose servers give one name and show no address.
func (s *sessionStates) seatOf(sdk *mcp.ClientSession, state *sessionState) string {
	state.seating.Do(func() { state.seat = "#" + strconv.Itoa(s.takeSeat(sdk, state.session)) })
	return state.seat
}

// takeSeat gives a session the place of one that has ended, or else a new place.
func (s *sessionStates) takeSeat(sdk *mcp.ClientSession, state *session.State) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	name, own := state.ServerID("").Own, seat{weak.Make(sdk), state}
	var others []*session.Conn
	for _, taken := range s.seats[name] {
		if other := taken.sdk.Value(); other != nil {
			others = append(others, session.NewConn(other, other, taken.state))
		} else {
			others = append(others, nil)
		}
	}
	if i := session.FirstEnded(others); i >= 0 {
		s.seats[name][i] = own
		return i
	}
	if s.seats == nil {
		s.seats = map[string][]seat{}
	}
	s.seats[name] = append(s.seats[name], own)
	return len(others)
}

// A nextHandler makes the rest of the middleware chain look like a session.
type nextHandler struct {
	next mcp.MethodHandler
	sdk  *mcp.ClientSession
}

func (h nextHandler) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	return handle[*mcp.CallToolResult](ctx, h, params)
}

func (h nextHandler) ListTools(ctx context.Context, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	return handle[*mcp.ListToolsResult](ctx, h, params)
}

func (h nextHandler) ReadResource(ctx context.Context, params *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error) {
	return handle[*mcp.ReadResourceResult](ctx, h, params)
}

func (h nextHandler) GetPrompt(ctx context.Context, params *mcp.GetPromptParams) (*mcp.GetPromptResult, error) {
	return handle[*mcp.GetPromptResult](ctx, h, params)
}

func handle[R mcp.Result](ctx context.Context, h nextHandler, params mcp.Params) (R, error) {
	result, err := h.next(ctx, session.MethodOf(params), &mcp.ClientRequest[mcp.Params]{Session: h.sdk, Params: params})
	typed, _ := result.(R)
	return typed, err
}
