package dial

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

// maxSilentDials is more than one because a first start may be spent on a download.
const maxSilentDials = 2

// A childDialer dials a child, and may start it more than once in a dial.
//
// go-sdk starts a session with server/discover, and makes the handshake only if that is refused.
// An older child may instead exit, ignore the request, or answer it without an ID. Such a child
// is started again, and is sent the handshake first.
type childDialer struct {
	sdk          *mcp.Client
	newTransport func(context.Context) mcp.Transport
	// silentDials counts the dials in a row that ran out of time without a word from the child.
	silentDials atomic.Int32
}

func (d *childDialer) dial(ctx context.Context) (*mcp.ClientSession, error) {
	// Nothing else tells a child that has gone silent for good from one that is slow to start.
	silentDials := d.silentDials.Swap(0)
	if silentDials >= maxSilentDials {
		if session, err := d.shakeHands(ctx); !refusesVersion(err) {
			return session, err
		}
	}

	watch := &discoveryWatch{base: d.newTransport(ctx)}
	session, err := d.sdk.Connect(ctx, watch, nil)
	switch {
	case err == nil:
		return session, nil
	case ctx.Err() != nil:
		if !watch.answeredAny.Load() {
			d.silentDials.Store(silentDials + 1)
		}
		return nil, err
	case !watch.started(), watch.answeredHandshake.Load():
		// The failure has nothing to do with server/discover.
		return nil, err
	}

	session, err = d.shakeHands(ctx)
	if refusesVersion(err) {
		// The server is a new one after all. It may only be slow to answer, so it is not watched again.
		return d.sdk.Connect(ctx, d.newTransport(ctx), nil)
	}
	return session, err
}

func (d *childDialer) shakeHands(ctx context.Context) (*mcp.ClientSession, error) {
	latestWithHandshake := rpc.SessionVersions()[0]
	return d.sdk.Connect(ctx, d.newTransport(ctx), &mcp.ClientSessionOptions{ProtocolVersion: latestWithHandshake})
}

func refusesVersion(err error) bool {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && refusal.Code == mcp.CodeUnsupportedProtocolVersion
}
