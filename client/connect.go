package client

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/session"
)

// Connect returns a client that owns its session. It calls dial now, and again whenever the
// session has died or fails a health check: once for all concurrent callers, and with the
// waits of Options.Retry. When those are used up the server counts as down. Calls then fail
// at once, unsent, until a probe finds that it is back. A failure is an [*Error].
//
// Ctx bounds only the wait for the first session; see also [Options.Lazy]. The context that
// dial gets has ctx's values and lasts as long as its session, so it suits
// [os/exec.CommandContext]. Dial must make a new transport each time.
func Connect(ctx context.Context, dial func(context.Context) (*mcp.ClientSession, error), opts *Options) (*Client, error) {
	if dial == nil {
		return nil, errorOf(delivery.Stopped(CodeNoSession, errNilDial))
	}
	connected, err := engine.Connect(ctx, func(ctx context.Context) (conn.Live, error) {
		sdk, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		if sdk == nil {
			return nil, session.ErrNil
		}
		return conn.SDK{ClientSession: sdk}, nil
	}, opts.forEngine())
	if err != nil {
		return nil, err
	}
	return &Client{connected}, nil
}

// Adapt is how this module's proxy and its adapter for mcp-go get a client on a connection that is
// not go-sdk's. It names an internal type, so it is of no use to any other module.
func Adapt(opts *Options, build func(*engine.Options) *engine.Engine) *Client {
	return &Client{build(opts.forEngine())}
}

var errNilDial = errors.New("the dial function is nil")
