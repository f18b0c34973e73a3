package proxy_test

import (
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/internal/dial"
)

func TestCallEndsInDoubtBeforeTheHostGivesUp(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		for _, progressRenews := range []bool{false, true} {
			server := quick(reach)
			server.HostTimeout = func(name string) (time.Duration, bool) {
				return map[string]time.Duration{"host": time.Second}[name], progressRenews
			}
			h := greeted(t, server)
			h.ask("tools/list", "{}")
			const call = `{"name":"send","arguments":{"to":"a"}}`
			f.on("tools/call", hanging, replying(`{"content":[]}`))
			answer := h.ask("tools/call", call)
			wantFailure(t, answer, "timeout")
			wantFailure(t, answer, "may have run")
			wantFailure(t, h.ask("tools/call", call), "call_in_doubt")
		}
	})
}
