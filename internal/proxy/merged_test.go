package proxy_test

import (
	"testing"

	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/proxy"
)

func named(prefix string, reach *dial.Target) *proxy.Server {
	server := quick(reach)
	server.Prefix = prefix
	return server
}

func TestSeveralServersAreOfferedAsOne(t *testing.T) {
	t.Parallel()
	shop, files, late := newFake(t), newFake(t), newFake(t)
	files.on("tools/list", func(in *incoming) {
		if in.Get("params.cursor").Exists() {
			in.reply(`{"tools":[{"name":"a.b"}],"nextCursor":"2"}`) // its pages go round in a circle
		} else {
			in.reply(`{"tools":[{"name":"ls"}],"nextCursor":"2"}`)
		}
	})
	late.on("tools/list", replying(`{"tools":[{"name":"x"}]}`))
	late.restart(true)
	h := greeted(t, named("shop", shop.overHTTP()), named("late", late.overHTTP()), named("files", files.overStdio()))

	tools := h.ask("tools/list", `{}`).Get("result.tools")
	wantJSON(t, "the names", tools.Get("#.name"), `["shop__send","shop__read","shop__pay","files__ls","files__a_b_2e7336dc","mcpretry_resolve"]`)
	wantJSON(t, "a keyed tool's required arguments", tools.Get("2.inputSchema.required"), `["z"]`)
	h.ask("tools/call", `{"name":"files__a_b_2e7336dc","arguments":{"n":1}}`)
	wantJSON(t, "the call", files.await("tools/call", 1).Get("params"), `{"name":"a.b","arguments":{"n":1}}`)
	wantFailure(t, h.ask("tools/call", `{"name":"late__x"}`), "This is temporary")
	wantFailure(t, h.ask("tools/call", `{"name":"send"}`), "The nearest are: shop__send")
	shop.on("tools/call", rejecting(`{"code":-32602,"message":"unknown tool sned"}`))
	wantFailure(t, h.ask("tools/call", `{"name":"shop__sned"}`), "The nearest are: shop__")
	wantJSON(t, "the error", h.ask("resources/list", `{}`).Get("error.code"), `-32601`)

	late.restart(false)
	h.hear("notifications/tools/list_changed")
	shop.restart(true)
	wantJSON(t, "the names, with those of a server that has left", h.ask("tools/list", `{}`).Get("result.tools.#.name"),
		`["shop__send","shop__read","shop__pay","late__x","files__ls","files__a_b_2e7336dc","mcpretry_resolve"]`)
}

func TestServerWithoutAHandshakeIsOfferedToo(t *testing.T) {
	t.Parallel()
	modern := newFake(t)
	modern.on("initialize", rejecting(`{"code":-32022,"message":"unsupported","data":{"supported":["2026-07-28"]}}`))
	modern.on("server/discover", replying(`{"supportedVersions":["2026-07-28"]}`))
	h := greeted(t, named("old", newFake(t).overHTTP()), named("new", modern.overHTTP()))
	if answer := h.ask("tools/call", `{"name":"new__send"}`); textOf(answer) != "done" {
		t.Fatalf("got %s", answer)
	}
	if version := modern.await("tools/call", 1).header.Get("Mcp-Protocol-Version"); version != "2026-07-28" {
		t.Errorf("the call was of version %q", version)
	}
}
