package proxy_test

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/serve"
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
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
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
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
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
			onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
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

var doubtID = regexp.MustCompile(`doubt_[a-z0-9]+`)

func resolving(failure gjson.Result, finding string) string {
	return fmt.Sprintf(`{"name":"mcpretry_resolve","arguments":{"id":%q,"finding":%q}}`, doubtID.FindString(textOf(failure)), finding)
}

func TestModelSettlesADoubtAfterALook(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prefix  string
		servers func(shop, other *proxy.Server) []*proxy.Server
	}{
		"one server":      {"", func(shop, _ *proxy.Server) []*proxy.Server { return []*proxy.Server{shop} }},
		"several servers": {"shop__", func(shop, other *proxy.Server) []*proxy.Server { return []*proxy.Server{other, shop} }},
		"a fallback":      {"", func(shop, other *proxy.Server) []*proxy.Server { shop.Fallback = other; return []*proxy.Server{shop} }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.on("tools/call", hangingUp, replying(done))
			shop := named("shop", f.overHTTP())
			shop.Options.SettleTime = time.Millisecond
			h := greeted(t, c.servers(shop, named("other", newFake(t).overHTTP()))...)
			write := `{"name":"` + c.prefix + `send"}`

			didNotRun := resolving(h.ask("tools/call", write), "did_not_run")
			wantFailure(t, h.ask("tools/call", didNotRun), "Look again")
			h.ask("tools/call", `{"name":"`+c.prefix+`read"}`)
			if answer := h.ask("tools/call", didNotRun); answer.Get("result.isError").Bool() {
				t.Fatalf("got %s", answer)
			}
			wantJSON(t, "the repeat", h.ask("tools/call", write).Get("result"), done)
		})
	}
}

func TestRepeatOfAnUnansweredWriteSharesItsAnswer(t *testing.T) {
	t.Parallel()
	const odd = `{"type":"video","frames":1e400}`
	f := newFake(t)
	f.on("tools/call", hanging, replying(done))
	h := greeted(t, quick(f.overStdio()))
	first := h.begin("tools/call", `{"name":"send"}`)
	open := f.await("tools/call", 1)
	time.Sleep(1100 * time.Millisecond) // equal calls that are closer together are both meant
	repeat := h.begin("tools/call", `{"name":"send"}`)
	wantJSON(t, "a call behind the repeat", h.ask("tools/call", `{"name":"read"}`).Get("result"), done)

	open.reply(`{"content":[` + odd + `]}`)
	wantJSON(t, "the first answer", h.answer(first).Get("result.content"), "["+odd+"]")
	answer := h.answer(repeat)
	if wantJSON(t, "the repeat's first item", answer.Get("result.content.0"), odd); !strings.Contains(textOf(answer), "done once") {
		t.Errorf("got %s", answer)
	}
}

func TestPersonIsAskedAboutAPaidCall(t *testing.T) {
	const didNotRun = `{"action":"accept","content":{"finding":"did_not_run"}}`
	paid := func(t *testing.T) *host {
		f := newFake(t)
		f.on("server/discover", replying(`{"supportedVersions":["2026-07-28"]}`))
		f.on("tools/call", hangingUp, replying(done))
		server := quick(f.overHTTP())
		server.Options.Tools = map[string]client.Tool{"send": {Paid: new(true)}}
		return startHost(t, server)
	}
	t.Run("in a session", func(t *testing.T) {
		h := paid(t)
		h.ask("initialize", strings.Replace(hostHello, `"tasks"`, `"elicitation"`, 1))
		h.ask("tools/call", `{"name":"send"}`)
		for _, c := range []struct{ answer, want string }{{`{"action":"decline"}`, "may have run"}, {didNotRun, "done"}} {
			repeat := h.begin("tools/call", `{"name":"send"}`)
			h.send(`{"jsonrpc":"2.0","id":` + h.hear("elicitation/create").Get("id").Raw + `,"result":` + c.answer + `}`)
			if text := textOf(h.answer(repeat)); !strings.Contains(text, c.want) {
				t.Errorf("after %s got %q", c.answer, text)
			}
		}
	})
	t.Run("in rounds", func(t *testing.T) {
		h := paid(t)
		call := `{"name":"send","_meta":{` + strings.Replace(statelessMeta, `{}`, `{"elicitation":{"form":{}}}`, 1) + `}`
		h.ask("tools/call", call+`}`)
		wantJSON(t, "the question", h.ask("tools/call", call+`}`).Get("result.inputRequests.mcpretry-doubt.method"), `"elicitation/create"`)
		wantJSON(t, "the result", h.ask("tools/call", call+`,"inputResponses":{"mcpretry-doubt":`+didNotRun+`}}`).Get("result"), done)
	})
	t.Run("not if the host cannot ask", func(t *testing.T) {
		h := paid(t)
		h.ask("initialize", hostHello)
		wantFailure(t, h.ask("tools/call", resolving(h.ask("tools/call", `{"name":"send"}`), "did_not_run")), "Only a person")
	})
}

func TestHostsOwnKeyReachesTheServer(t *testing.T) {
	f := newFake(t)
	h := greeted(t, quick(f.overStdio()))
	f.on("tools/call", replying(done), replying(done))
	for n := 1; n <= 2; n++ {
		h.ask("tools/call", `{"name":"pay","arguments":{"z":1,"idempotency_key":"order-77"}}`)
		wantJSON(t, "the key", f.await("tools/call", n).Get("params.arguments.idempotency_key"), `"order-77"`)
	}
}

// A brokenPipe is the output to a host that quits after its handshake.
type brokenPipe struct{ lines atomic.Int32 }

func (b *brokenPipe) Write(line []byte) (int, error) {
	if b.lines.Add(1) > 1 {
		return 0, io.ErrClosedPipe
	}
	return len(line), nil
}

func TestRepeatIsToldOfASuccessThatTheHostQuitBefore(t *testing.T) {
	for schema, isFlagged := range map[string]bool{"": false, `,"outputSchema":{"type":"object"}`: true} {
		f, journal := newFake(t), new(idempotency.Journal)
		listing := replying(`{"tools":[{"name":"send","inputSchema":{}` + schema + `}]}`)
		f.on("tools/list", listing, listing)
		f.on("tools/call", func(in *incoming) { time.Sleep(100 * time.Millisecond); in.reply(done) })
		server := func() *proxy.Server {
			s := quick(f.overStdio())
			s.Options.Journal, s.Options.Name = journal, "shop"
			return s
		}
		input := request("1", "initialize", hostHello) + "\n" + request("2", "tools/call", `{"name":"send"}`) + "\n"
		serve.Stdio(t.Context(), proxy.New([]*proxy.Server{server()}, "test"), "run", strings.NewReader(input), new(brokenPipe))

		repeat := greeted(t, server()).ask("tools/call", `{"name":"send"}`)
		if !strings.Contains(textOf(repeat), "succeeded earlier") || repeat.Get("result.isError").Bool() != isFlagged || len(f.received("tools/call")) != 1 {
			t.Errorf("after %d sends, got %s", len(f.received("tools/call")), repeat)
		}
	}
}

func TestEqualWriteInAnotherFolderIsHeldButSharesNoAnswer(t *testing.T) {
	t.Parallel()
	f, journal := newFake(t), new(idempotency.Journal)
	hostIn := func(folder string) *host {
		s := quick(f.overStdio())
		s.Options.Journal, s.Options.Name, s.Setup = journal, "tasks", folder
		return greeted(t, s)
	}
	const send = `{"name":"send"}`
	first, second := hostIn("/a"), hostIn("/b")
	f.on("tools/call", func(in *incoming) { time.Sleep(1500 * time.Millisecond); in.reply(done) }, replying(done), hangingUp, replying(done))
	slow := first.begin("tools/call", send)
	time.Sleep(1200 * time.Millisecond)
	wantJSON(t, "the other project's result", second.ask("tools/call", send).Get("result"), done)
	first.answer(slow)

	wantFailure(t, first.ask("tools/call", send), "may have run")
	held := second.ask("tools/call", send)
	wantFailure(t, held, "call_in_doubt")
	second.ask("tools/call", resolving(held, "different_call"))
	wantJSON(t, "its result as a different call", second.ask("tools/call", send).Get("result"), done)
}

// A slowStore takes as long over a change as a disk may.
type slowStore struct{ idempotency.MemoryStore }

func (s *slowStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	time.Sleep(20 * time.Millisecond)
	return s.MemoryStore.Swap(ctx, id, revision, next)
}

func TestRepeatIsToldOfASuccessThatItsCancellationCrossed(t *testing.T) {
	t.Parallel()
	f, succeeded := newFake(t), make(chan struct{})
	f.on("tools/call", replying(done), replying(done))
	server := quick(f.overStdio())
	server.Options.Journal = &idempotency.Journal{Store: new(slowStore)}
	var hasCrossed atomic.Bool
	server.Options.OnAttempt = func(ctx context.Context, attempt client.Attempt) {
		if attempt.Method == "tools/call" && !hasCrossed.Swap(true) {
			close(succeeded)
			<-ctx.Done()
		}
	}
	h := greeted(t, server)

	first := h.begin("tools/call", `{"name":"send"}`)
	<-succeeded
	h.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + first + "}}\n" + request(`"repeat"`, "tools/call", `{"name":"send"}`))

	repeat := h.answer(`"repeat"`)
	if sends := len(f.received("tools/call")); sends != 1 || !strings.Contains(textOf(repeat), "succeeded earlier") {
		t.Errorf("the write was sent %d times, and the repeat got %s", sends, repeat)
	}
}
