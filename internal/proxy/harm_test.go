package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/serve"
	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// Nobody is worse off with the proxy than with a direct connection.

const done = `{"content":[{"type":"text","text":"done"}]}`

func TestFailureKeepsItsContentAndGainsOneText(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		items := `{"type":"text","text":"` + strings.Repeat("a < b ", 1000) + `https://x.example/r?token=Zk3Qw8Lm2Xv7Rt5Yb9Nc4Hd6"},{"type":"image","data":"QUJD"},{"type":"video"}`
		f.on("tools/call", replying(`{"content":[`+items+`],"isError":true,"structuredContent":{"n":1.50}}`))
		result := greeted(t, quick(reach)).ask("tools/call", `{"name":"send"}`).Get("result")
		if !strings.HasPrefix(result.Get("content").Raw, "["+items+",") || result.Get("content.#").Int() != 4 {
			t.Errorf("got %s", result)
		}
		if advice := result.Get("content.3.text").Str; !strings.Contains(advice, "The call failed") || strings.Contains(advice, "a < b") {
			t.Errorf("the advice is %q", advice)
		}
		wantJSON(t, "the structured content", result.Get("structuredContent"), `{"n":1.50}`)
	})
}

func TestLargeResultIsAFailureOnlyByItsOwnFlag(t *testing.T) {
	content := `"content":[{"type":"text","text":"` + strings.Repeat("row ", 50_000) + `"}]`
	f := newFake(t)
	h := greeted(t, quick(f.overStdio()))
	for result, isFailure := range map[string]bool{
		`{` + content + `}`:                                          false,
		`{` + content + `,"isError":false}`:                          false,
		`{` + content + `,"structuredContent":{"isError":true}}`:     false,
		`{` + content + `,"isError":true}`:                           true,
		`{"isError" : true,` + content + `}`:                         true,
		`{"_meta":{"isError":false},` + content + `,"isError":true}`: true,
		`{` + content + `,"resultType":"partial"}`:                   true,
	} {
		f.on("tools/call", replying(result))
		got := h.ask("tools/call", `{"name":"read","arguments":{"n":`+strconv.Itoa(len(result))+`}}`).Get("result")
		if isUntouched := got.Raw == result; isUntouched == isFailure {
			t.Errorf("%s: passed on untouched: %v", strings.Replace(result, content, "…", 1), isUntouched)
		}
	}
}

func TestCredentialIsHiddenInEveryFailureAndNothingElse(t *testing.T) {
	const echo = `tulip\u0026garden or tulip%26garden is wrong`
	f := newFake(t)
	server := quick(f.overStdio())
	server.Secrets = redact.Of("tulip&garden")
	h := greeted(t, server)
	flagged := replying(`{"isError":true,"content":[{"type":"text","text":"` + echo + `"}]}`)
	rejected := rejecting(`{"code":-32000,"message":"` + echo + `","data":{"got":"` + echo + `"}}`)
	for i, c := range []struct {
		method string
		step   func(*incoming)
	}{{"tools/call", flagged}, {"tools/call", rejected}, {"resources/read", rejected}, {"vendor/thing", rejected}, {"tasks/result", flagged}} {
		f.on(c.method, c.step)
		answer := h.ask(c.method, fmt.Sprintf(`{"name":"send","arguments":{"n":%d}}`, i)).Raw
		if strings.Contains(answer, "tulip") || !strings.Contains(answer, "[hidden] or [hidden] is wrong") {
			t.Errorf("%s got %s", c.method, answer)
		}
	}
	const success = `{"content":[{"type":"text","text":"` + echo + `"}]}`
	f.on("tools/call", replying(success))
	wantJSON(t, "a success", h.ask("tools/call", `{"name":"read"}`).Get("result"), success)
}

func TestMessagesReachAChildInTheHostsOrder(t *testing.T) {
	t.Parallel()
	const calls = 100
	f := newFake(t)
	// They all have to wait for the listing, which is slower than the line's patience.
	f.on("tools/list", func(in *incoming) { time.Sleep(1200 * time.Millisecond); in.reply(serverTools) })
	f.on("tools/call", hanging)
	h := greeted(t, quick(f.overStdio()))
	for n := range calls {
		h.begin("tools/call", fmt.Sprintf(`{"name":"send","arguments":{"n":%d}}`, n))
	}
	h.send(`{"jsonrpc":"2.0","method":"vendor/last"}`)
	f.await("vendor/last", 1)
	for n, in := range f.received("tools/call") {
		wantJSON(t, "the next call", in.Get("params.arguments.n"), strconv.Itoa(n))
	}
	if got := len(f.received("tools/call")); got != calls {
		t.Errorf("the notification overtook %d calls", calls-got)
	}
}

func TestCallsReachAnEndpointInTheHostsOrder(t *testing.T) {
	const calls = 100
	f := newFake(t)
	h := greeted(t, quick(f.overHTTP()))
	for n := range calls {
		h.begin("tools/call", fmt.Sprintf(`{"name":"send","arguments":{"n":%d}}`, n))
	}
	f.await("tools/call", calls)
	var overtaken int
	for i, got := 1, f.received("tools/call"); i < calls; i++ {
		if got[i].Get("params.arguments.n").Int() < got[i-1].Get("params.arguments.n").Int() {
			overtaken++
		}
	}
	// HTTP has no order among requests, so a server that is starved of time may still mix up a few.
	if overtaken > calls/20 {
		t.Errorf("%d of %d calls were overtaken", overtaken, calls)
	}
}

func TestModelHearsOfANewChildBeforeItWritesThere(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.on("notifications/initialized", func(in *incoming) { in.write(request("1", "roots/list", `{}`)) })
	h := greeted(t, quick(f.overStdio()))
	giveRoots := func() {
		h.send(`{"jsonrpc":"2.0","id":` + h.hear("roots/list").Get("id").Raw + `,"result":{"roots":[]}}`)
	}
	giveRoots()
	h.ask("tools/call", `{"name":"send"}`)

	f.restart(false)
	f.await("initialize", 2)
	write, twin, read := h.begin("tools/call", `{"name":"send"}`), h.begin("tools/call", `{"name":"pay"}`), h.begin("tools/call", `{"name":"read"}`)
	giveRoots()
	wantFailure(t, h.answer(write), "was restarted")
	wantFailure(t, h.answer(twin), "was not sent")
	wantJSON(t, "the read's first text", h.answer(read).Get("result.content.0.text"), `"done"`)
	if calls, answers := len(f.received("tools/call")), len(f.received("")); calls != 2 || answers != 2 {
		t.Errorf("the children got %d calls and %d lists of roots, want 2 of each", calls, answers)
	}
	wantJSON(t, "a write once the model knows", h.ask("tools/call", `{"name":"send"}`).Get("result"), done)
}

func TestModelHearsOnceOfANewSession(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	h := greeted(t, quick(f.overHTTP()))
	h.ask("tools/call", `{"name":"send"}`)
	f.restart(false)
	if answer := h.ask("tools/call", `{"name":"send"}`); answer.Get("result.isError").Bool() || !strings.HasPrefix(textOf(answer), "done\nThe server lost this session") {
		t.Errorf("got %s", answer)
	}
	wantJSON(t, "the next result", h.ask("tools/call", `{"name":"send"}`).Get("result"), done)
}

func TestBusyChildIsKept(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.on("tools/call", hanging, replying(done))
	f.on("ping", hanging)
	server := quick(f.overStdio())
	server.Options.Tools = map[string]client.Tool{"send": {AttemptTimeout: 100 * time.Millisecond}}
	h := greeted(t, server)
	wantFailure(t, h.ask("tools/call", `{"name":"send"}`), "may have run")
	f.await("ping", 2)
	if answer := h.ask("tools/call", `{"name":"read"}`); textOf(answer) != "done" || f.children() != 1 {
		t.Errorf("got %s from %d children", answer, f.children())
	}
}

func TestCookiesGoBackToTheirOwnSession(t *testing.T) {
	f := newFake(t)
	f.on("initialize", func(in *incoming) {
		http.SetCookie(in.w, &http.Cookie{Name: "node", Value: strconv.Itoa(len(f.received("initialize")))})
		in.reply(serverHello)
	})
	s := listen(t, serve.Options{}, quick(f.overHTTP()))
	first := s.greet().session
	s.greet()
	s.sendIn(first)
	if own, other := f.await("tools/call", 1).header.Get("Cookie"), f.await("initialize", 2).header.Get("Cookie"); own != "node=1" || other != "" {
		t.Errorf("the session sent %q, and the next one %q", own, other)
	}
}

func TestCarelessRepliesDoNotEndAChild(t *testing.T) {
	f := newFake(t)
	f.on("notifications/initialized", func(in *incoming) { in.write(`{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"no"}}`) })
	f.on("tools/call",
		func(in *incoming) {
			in.write(`{"jsonrpc":"2.0","id":"` + in.Get("id").Raw + `","result":` + done + `}`)
		},
		replying(`{"content":[{"type":"text","text":"three apples"}],"mean":NaN}`))
	h := greeted(t, quick(f.overStdio()))
	wantJSON(t, "a reply with its ID as a string", h.ask("tools/call", `{"name":"read"}`).Get("result"), done)
	wantFailure(t, h.ask("tools/call", `{"name":"read"}`), "three apples")
	if calls := len(f.received("tools/call")); calls != 2 || f.children() != 1 {
		t.Errorf("%d children got %d calls", f.children(), calls)
	}
}

func TestStreamWaitsAsLongAsItsServerAsks(t *testing.T) {
	for name, stream := range map[string]func() *http.Response{
		"in an event": func() *http.Response {
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(strings.NewReader("retry: 90000\r\r"))}
		},
		"in a refusal": func() *http.Response {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"90"}}, Body: http.NoBody}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var gets atomic.Int32
			greeted(t, quick(&dial.Target{URL: "http://127.0.0.1/mcp", Transport: transportFunc(func(req *http.Request) (*http.Response, error) {
				if req.Method != http.MethodGet {
					return parrot{polite: true}.RoundTrip(req)
				}
				gets.Add(1)
				return stream(), nil
			})}))
			time.Sleep(89 * time.Second)
			early := gets.Load()
			if time.Sleep(time.Minute); early != 1 || gets.Load() != 2 {
				t.Errorf("%s: the stream was asked for %d times in 89 s, and %d in 149 s", name, early, gets.Load())
			}
		})
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestHostThatReadsNothingIsStoppedInTime(t *testing.T) {
	const size, most = 1 << 20, 64 + 16 // calls of that size, with those on their way
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		server := quick(&dial.Target{URL: "http://127.0.0.1/mcp", Transport: transportFunc(func(req *http.Request) (*http.Response, error) {
			calls.Add(1)
			return parrot{`{"jsonrpc":"2.0","id":$ID,"result":{"content":[],"x":"` + strings.Repeat("x", size) + `"}}`, 200, true}.RoundTrip(req)
		})})
		host, unread := proxy.New([]*proxy.Server{server}, "test").Open("run", func(rpc.Message) {}), make(chan struct{})
		take := func(line string, answer func([]rpc.Message)) {
			host.Take(t.Context(), proxy.Post{Frame: rpc.Decode(line), Answer: answer})
			synctest.Wait()
		}
		take(request("0", "initialize", hostHello), func([]rpc.Message) {})
		for n := range 2 * most {
			take(request(strconv.Itoa(n+1), "tools/call", `{"name":"read"}`), func([]rpc.Message) { <-unread })
		}
		if time.Sleep(time.Minute); calls.Load() > most {
			t.Errorf("the server was asked for %d answers that nobody reads", calls.Load())
		}
		close(unread)
		if time.Sleep(time.Minute); calls.Load() < 2*most {
			t.Errorf("only %d calls were made once the host had caught up", calls.Load())
		}
		host.Close()
	})
}

func TestRoomIsBoundedInCountAndInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for size, want := range map[int]int{1: 10, 400: 2, 5000: 1} {
			room, m, entered := proxy.NewRoom(10, 1000), rpc.Message{Method: strings.Repeat("m", size)}, 0
			for room.Enter(m, time.Second) {
				entered++
			}
			if room.Leave(m); entered != want || !room.Enter(m, 0) {
				t.Errorf("%d messages of %d bytes had room, want %d", entered, size, want)
			}
		}
	})
}

func TestUnfinishedCallIsNoSuccessForAnOlderHost(t *testing.T) {
	t.Parallel()
	modern := newFake(t)
	modern.on("initialize", rejecting(`{"code":-32022,"message":"unsupported"}`))
	modern.on("server/discover", replying(`{"supportedVersions":["2026-07-28"]}`))
	h := greeted(t, named("old", newFake(t).overHTTP()), named("new", modern.overHTTP()))

	modern.on("tools/call", replying(`{"resultType":"input_required","requestState":"step-2"}`), replying(done))
	wantJSON(t, "the finished call", h.ask("tools/call", `{"name":"new__send"}`).Get("result"), done)
	wantJSON(t, "the second round's state", modern.await("tools/call", 2).Get("params.requestState"), `"step-2"`)

	modern.on("tools/call", replying(`{"resultType":"input_required","inputRequests":{"q":{"method":"elicitation/create"}}}`))
	wantFailure(t, h.ask("tools/call", `{"name":"new__pay"}`), "unfinished")
	modern.on("tools/call", replying(`{"resultType":"deferred","ticket":"1"}`))
	wantFailure(t, h.ask("tools/call", `{"name":"new__send","arguments":{"n":2}}`), "may have run")
}

func TestKeyThatTheProxyAddsIsRepeatedInItsHeader(t *testing.T) {
	f := newFake(t)
	f.on("tools/list", replying(`{"tools":[{"name":"pay","inputSchema":{"properties":{"n":{"x-mcp-header":"N"},"idempotency_key":{"x-mcp-header":"Key"}}}}]}`))
	listen(t, serve.Options{}, quick(f.overHTTP())).callStateless("pay", `{"n":1}`, "")
	call := f.await("tools/call", 1)
	if key := call.Get("params.arguments.idempotency_key").Str; key == "" || call.header.Get("Mcp-Param-Key") != key || call.header.Get("Mcp-Param-N") != "" {
		t.Errorf("the call %s had the headers %v", call, call.header)
	}
}

func TestFallbackTakesOnlyWhatDidNotRun(t *testing.T) {
	t.Parallel()
	first, second := newFake(t), newFake(t)
	server := named("shop", first.overHTTP())
	server.Fallback = named("spare", second.overHTTP())
	h := greeted(t, server)

	first.on("tools/call", hangingUp, replying(busy))
	wantFailure(t, h.ask("tools/call", `{"name":"send","arguments":{"n":1}}`), "may have run")
	wantJSON(t, "the fallback's result", h.ask("tools/call", `{"name":"send","arguments":{"n":2}}`).Get("result"), done)
	wantJSON(t, "the fallback's first call", second.await("tools/call", 1).Get("params"), `{"name":"send","arguments":{"n":2}}`)
	wantJSON(t, "the first tool's name", h.ask("tools/list", `{}`).Get("result.tools.0.name"), `"send"`)
}

func TestForbiddenToolIsNeitherListedNorCalled(t *testing.T) {
	f := newFake(t)
	server := quick(f.overHTTP())
	server.Options.AllowTool = func(name string) bool { return name != "send" }
	h := greeted(t, server)
	wantJSON(t, "the first tool's name", h.ask("tools/list", `{}`).Get("result.tools.0.name"), `"read"`)
	if wantFailure(t, h.ask("tools/call", `{"name":"send"}`), "tool_not_allowed"); len(f.received("tools/call")) > 0 {
		t.Error("the tool was called")
	}
}
