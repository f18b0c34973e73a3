package proxy

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/pause"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// relistenPause spaces the tries to get a subscription back.
const relistenPause = time.Second

// listen relays subscriptions/listen, which from protocol 2026-07-28 stays open for as long as
// the host wants notifications. If the server restarts, it is asked again, and the host is told
// that the lists may have changed.
func (b *backend) listen(r *request) rpc.Message {
	// The server names a subscription by the ID of its request, which is not the host's.
	var acknowledged atomic.Bool
	toHost := r.notify
	r.notify = func(m rpc.Message) {
		news := []rpc.Message{m}
		if m.Method == rpc.Acknowledged && acknowledged.Swap(true) {
			news = nil
			for _, list := range allLists() {
				if m.Params.Get("notifications", list+"ListChanged").IsTrue() {
					news = append(news, listChanged(list))
				}
			}
		}
		for _, m := range news {
			m.Params = m.Params.WithMeta(mcp.MetaKeySubscriptionID, r.ID)
			toHost(m)
		}
	}

	for {
		result, outcome, cause := b.sendOnce(r.ctx, r)
		_, refused := errors.AsType[*rpc.Refusal](cause)
		refusedForGood := refused && outcome.Class != classify.RetrySameCall
		switch {
		case outcome.Class == classify.Success:
		case refusedForGood, !acknowledged.Load(), b.life.Err() != nil:
			return r.failure(outcome, cause)
		case pause.For(r.ctx, max(relistenPause, outcome.Wait)):
			continue
		}
		return r.success(result.WithMeta(mcp.MetaKeySubscriptionID, r.ID))
	}
}
