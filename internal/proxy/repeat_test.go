package proxy_test

import (
	"fmt"
	"testing"

	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
)

// cancelAndRepeat gives up on a call once the server has it, and sends it again in the same
// write, as a host that retries after its own timeout does. It returns the repeat's ID.
func cancelAndRepeat(h *host, f *fake, call string) string {
	sent := len(f.received("tools/call"))
	f.on("tools/call", hanging, replying(`{"content":[]}`))
	first := h.begin("tools/call", call)
	f.await("tools/call", sent+1)
	repeat := fmt.Sprintf(`"repeat%d"`, h.lastID)
	h.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + first + "}}\n" + request(repeat, "tools/call", call))
	return repeat
}

func TestRepeatRightAfterACancellationIsTheSameCall(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *upstream.Server) {
		h := greeted(t, quick(reach))
		for n := range 10 {
			unkeyed := fmt.Sprintf(`{"name":"send","arguments":{"n":%d}}`, n)
			wantFailure(t, h.answer(cancelAndRepeat(h, f, unkeyed)), "call_in_doubt")

			h.answer(cancelAndRepeat(h, f, fmt.Sprintf(`{"name":"pay","arguments":{"z":%d}}`, n)))
			sends := f.received("tools/call")
			wantJSON(t, "the repeat of a keyed write", sends[len(sends)-1].Get("params"), sends[len(sends)-2].Get("params").Raw)
		}
	})
}

func TestSecondHandshakeKeepsAWriteInDoubt(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *upstream.Server) {
		h := greeted(t, quick(reach))
		const call = `{"name":"send","arguments":{"to":"a"}}`
		f.on("tools/call", hangingUp, replying(`{"content":[]}`))
		wantFailure(t, h.ask("tools/call", call), "may have run")
		wantJSON(t, "the second handshake", h.ask("initialize", hostHello).Get("result"), serverHello)
		wantFailure(t, h.ask("tools/call", call), "call_in_doubt")
	})
}

func TestFallbackToTheHandshakeKeepsAWriteInDoubt(t *testing.T) {
	for name, discover := range map[string]func(*incoming){
		"a server of both versions": replying(`{"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"fake"}}}`),
		"an older server":           rejecting(`{"code":-32601,"message":"no such method"}`),
	} {
		t.Run(name, func(t *testing.T) {
			onBothTransports(t, func(t *testing.T, f *fake, reach *upstream.Server) {
				f.on("server/discover", discover)
				f.on("tools/call", hangingUp, replying(`{"content":[]}`))
				h := startHost(t, quick(reach))
				wantFailure(t, h.ask("tools/call", `{"name":"send","_meta":{`+statelessMeta+`}}`), "may have run")
				wantJSON(t, "the handshake", h.ask("initialize", hostHello).Get("result"), serverHello)
				wantFailure(t, h.ask("tools/call", `{"name":"send"}`), "call_in_doubt")
			})
		})
	}
}

func TestRepeatInAnotherFormIsTheSameCall(t *testing.T) {
	f := newFake(t)
	h := greeted(t, quick(f.overHTTP()))
	f.on("tools/call", hangingUp)
	wantFailure(t, h.ask("tools/call", `{"name":"send","arguments":{"a":1,"b":2},"requestState":"x"}`), "may have run")
	f.restart(false)
	for _, repeat := range []string{
		`{"name":"send","arguments":{"a":1,"b":2},"requestState":"x"}`,
		`{"name":"send","arguments":{"b":2,"a":1}}`,
		`{"name":"send","arguments":{"a":1,"b":2,"idempotency_key":"made up"}}`,
		`{"name":"send","arguments":{"a":1,"b":2},"task":{}}`,
	} {
		if answer := h.ask("tools/call", repeat); len(f.received("tools/call")) != 1 {
			t.Fatalf("%s was sent, and got %s", repeat, answer)
		}
	}
}
