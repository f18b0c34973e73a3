package proxy

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/pause"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

// relistenPause spaces the tries to get a subscription back.
const relistenPause = time.Second

// listen relays subscriptions/listen, which from protocol 2026-07-28 stays open for as long as
// the host wants notifications. If the server restarts, it is asked again, and the host is told
// that the lists may have changed.
func (b *backend) listen(r *request) wire.Message {
	// The server names a subscription by the ID of its request, which is not the host's.
	notify := func(m wire.Message) {
		m.Params = wire.ParseObject(m.Params).WithMeta(mcp.MetaKeySubscriptionID, r.ID).JSON()
		r.notify(m)
	}
	var acknowledged atomic.Bool
	out := b.outgoing(r)
	out.Related = func(from *upstream.Conn, m wire.Message) {
		if m.Method != wire.Acknowledged || !acknowledged.Swap(true) {
			b.host.pass(from, m, notify)
			return
		}
		granted := wire.ParseObject(m.Params).Object("notifications")
		for _, list := range allLists() {
			if granted.IsTrue(list + "ListChanged") {
				notify(listChanged(list))
			}
		}
	}

	var result wire.Object
	for {
		outcome, cause := b.sendOnce(r.ctx, out)
		if outcome.Class == classify.Success {
			result = wire.ParseObject(out.Result())
			break
		}
		_, refused := errors.AsType[upstream.Refusal](cause)
		refusedForGood := refused && outcome.Class != classify.RetrySameCall
		if refusedForGood || !acknowledged.Load() || b.lifetime.Err() != nil {
			return requestFailure(r, b.server, outcome, cause)
		}
		if !pause.For(r.ctx, relistenPause) {
			break
		}
	}
	return r.success(result.WithMeta(mcp.MetaKeySubscriptionID, r.ID))
}
