package engine

import (
	"context"
	"maps"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/session"
)

// Middleware returns sending middleware that does for each session what an Engine does around one.
func Middleware(opts *Options) mcp.Middleware {
	opts = opts.withDefaults()
	sessions := &sessionStates{opts: opts, memory: newMemory(opts, nil)}
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			sdk, _ := req.GetSession().(*mcp.ClientSession)
			params := req.GetParams()
			if params == nil && method == rpc.ListTools {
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
				Source: session.Borrow(session.NewConn(nextHandler{conn.SDK{ClientSession: sdk}, next}, state.session)),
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
	case rpc.CallTool, rpc.ListTools, rpc.ReadResource, rpc.GetPrompt:
		return conn.MethodOf(params) == method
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
		state := &sessionState{core: newCore(s.opts, s.memory), session: session.NewState(conn.Of(sdk))}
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
			others = append(others, session.NewConn(conn.Of(other), taken.state))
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

// A nextHandler is a session whose requests go down the rest of the middleware chain.
type nextHandler struct {
	conn.SDK
	next mcp.MethodHandler
}

func (h nextHandler) RoundTrip(ctx context.Context, params mcp.Params) (mcp.Result, error) {
	method := conn.MethodOf(params)
	if !isHandled(method, params) {
		// Any other request would lack what go-sdk adds above middleware.
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound}
	}
	return conn.OneOf(h.next(ctx, method, &mcp.ClientRequest[mcp.Params]{Session: h.ClientSession, Params: params}))
}
