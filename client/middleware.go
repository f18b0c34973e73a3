package client

import (
	"context"
	"maps"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Middleware returns sending middleware that does for a session what [Wrap]
// does around one, for frameworks that hold the session themselves. Pass it to
// [mcp.Client.AddSendingMiddleware]. Opts may be nil.
//
// Tool calls, listings, resource reads and prompts behave as the methods of
// [Client]; other requests pass through. Each session has its own tools, pacing
// and loop guard. They share the journal, and sessions with servers of the same
// name share the keys of a run, so that those survive a reconnection.
func Middleware(opts *Options) mcp.Middleware {
	sessions := &sessionStates{opts: opts.settled()}
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			session, _ := req.GetSession().(*mcp.ClientSession)
			params := req.GetParams()
			if params == nil && method == methodListTools {
				params = new(mcp.ListToolsParams)
			}
			if session == nil || methodOf(params) != method || isNested(ctx, params, session) {
				return next(ctx, method, req)
			}
			state := sessions.stateOf(session)
			link := &handlerLink{next: next}
			link.conn = conn{session: link, sdk: session, health: &state.health}
			return state.engine.serve(ctx, link, params)
		}
	}
}

// sessionStates keeps each session's state for as long as it is reachable.
type sessionStates struct {
	opts   *Options
	held   heldKeys
	states sync.Map // weak.Pointer[mcp.ClientSession] to *sessionState
}

type sessionState struct {
	engine *engine
	health health
}

func (s *sessionStates) stateOf(session *mcp.ClientSession) *sessionState {
	key := weak.Make(session)
	found, ok := s.states.Load(key)
	if !ok {
		engine := newEngine(s.opts)
		engine.held = &s.held
		if hello := session.InitializeResult(); hello != nil && hello.ServerInfo != nil {
			engine.server = hello.ServerInfo.Name
		}
		if found, ok = s.states.LoadOrStore(key, &sessionState{engine: engine}); !ok {
			runtime.AddCleanup(session, s.states.Delete, any(key))
		}
	}
	return found.(*sessionState)
}

// A handlerLink is the link, and the Session, of one request through Middleware.
type handlerLink struct {
	next mcp.MethodHandler
	conn conn
}

func (l *handlerLink) acquire(context.Context) (*conn, *Error) { return l.conn.ifAlive() }

func (*handlerLink) bind(ctx context.Context) (context.Context, func()) { return ctx, func() {} }

func (*handlerLink) ownsSession() bool { return false }

func (*handlerLink) close() error { return nil }

// listMeta passes on the protocol entries that go-sdk adds above middleware. The
// session's own ListTools would add them too, but its cache may hold schemas
// whose keys are hidden.
func (*handlerLink) listMeta(trigger mcp.Params) mcp.Meta {
	meta := maps.Clone(trigger.GetMeta())
	maps.DeleteFunc(meta, func(key string, _ any) bool { return !strings.HasPrefix(key, "io.modelcontextprotocol/") })
	return meta
}

func (l *handlerLink) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	return handle[*mcp.CallToolResult](ctx, l, params)
}

func (l *handlerLink) ListTools(ctx context.Context, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	return handle[*mcp.ListToolsResult](ctx, l, params)
}

func (l *handlerLink) ReadResource(ctx context.Context, params *mcp.ReadResourceParams) (*mcp.ReadResourceResult, error) {
	return handle[*mcp.ReadResourceResult](ctx, l, params)
}

func (l *handlerLink) GetPrompt(ctx context.Context, params *mcp.GetPromptParams) (*mcp.GetPromptResult, error) {
	return handle[*mcp.GetPromptResult](ctx, l, params)
}

func handle[R mcp.Result](ctx context.Context, l *handlerLink, params mcp.Params) (R, error) {
	result, err := l.next(ctx, methodOf(params), &mcp.ClientRequest[mcp.Params]{Session: l.conn.sdk, Params: params})
	typed, _ := result.(R)
	return typed, err
}
