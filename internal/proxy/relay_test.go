package proxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/internal/dial"
)

const busy = `{"isError":true,"content":[{"type":"text","text":"rate_limited: slow down"}]}`

func TestWhatIsNotKnownPassesUnchanged(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		h := startHost(t, quick(reach))
		wantJSON(t, "the server's handshake", h.ask("initialize", hostHello).Get("result"), serverHello)
		wantJSON(t, "the host's handshake", f.await("initialize", 1).Get("params"), hostHello)

		for i, c := range []struct{ method, params, result string }{
			{"tools/call", `{"x":1.50,"name":"send","arguments":{"b":"<é>","a":12345678901234567890},"_meta":{"n":9007199254740993}}`,
				`{"content":[{"type":"video","frames":1e400}],"x":{"b":1,"a":2}}`},
			{"tools/call", `{"name":"send"}`, `{"content":7}`},
			{"tools/call", `{"name":"send","arguments":{},"task":{"ttl":60000}}`, `{"task":{"taskId":"t1","status":"working"}}`},
			{"tools/call", `{"name":"send"}`, `{"resultType":"task","taskId":"t2","status":"working"}`},
			{"tools/call", `{"name":"send"}`, `{"resultType":"input_required","inputRequests":{"q":{"method":"x/ask"}}}`},
			{"tasks/result", `{"taskId":"t1"}`, busy},
			{"resources/read", `{"uri":"x://1","x":[]}`, `{"contents":[{"odd":true}]}`},
			{"prompts/get", `{"name":"p","arguments":{"n":1}}`, `{"messages":"odd"}`},
			{"vendor/thing", `[1,2]`, `"text"`},
		} {
			f.on(c.method, replying(c.result))
			// An ID comes back as it was written, even one that no float holds.
			id := fmt.Sprintf("1844674407370955161%d", i)
			h.send(request(id, c.method, c.params))
			wantJSON(t, c.method+"'s result", h.answer(id).Get("result"), c.result)
			sent := f.received(c.method)
			wantJSON(t, c.method+"'s params", sent[len(sent)-1].Get("params"), c.params)
		}

		const failure = `{"code":-31999,"message":"no","data":{"b":1,"a":2}}`
		f.on("vendor/thing", rejecting(failure))
		wantJSON(t, "the error", h.ask("vendor/thing", `{}`).Get("error"), failure)
		h.send(`{"jsonrpc":"2.0","method":"vendor/news","params":{"n":1}}`)
		wantJSON(t, "the notification", f.await("vendor/news", 1).Get("params"), `{"n":1}`)
		if version := f.await("vendor/news", 1).header.Get("Mcp-Protocol-Version"); reach.URL != "" && version != "2025-06-18" {
			t.Errorf("the version header is %q, want the server's choice", version)
		}
	})
}

func TestKeyIsHiddenAddedAndKeptAcrossARestart(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		h := greeted(t, quick(reach))
		hidden := strings.NewReplacer(`,"idempotency_key"]`, `]`, `"idempotency_key":{},`, ``).Replace(serverTools)
		tools := h.ask("tools/list", `{}`).Get("result.tools").Array()
		for i, want := range gjson.Get(hidden, "tools").Array() {
			wantJSON(t, "a listed tool", tools[i], want.Raw)
		}

		f.on("tools/call", func(in *incoming) { f.restart(false); in.hangUp() }, replying(`{"content":[]}`))
		wantJSON(t, "the result", h.ask("tools/call", `{"name":"pay","arguments":{"z":1}}`).Get("result"), `{"content":[]}`)
		first, second := f.await("tools/call", 1).Get("params.arguments"), f.await("tools/call", 2).Get("params.arguments")
		if first.Get("idempotency_key").Str == "" || first.Raw != second.Raw {
			t.Errorf("the attempts carried %s and %s, want one key", first, second)
		}
		wantJSON(t, "the second handshake", f.await("initialize", 2).Get("params"), hostHello)
		f.await("notifications/initialized", 2)
		h.hear("notifications/tools/list_changed")
	})
}

func TestWriteInDoubtIsHeldDespiteARead(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		h := greeted(t, quick(reach))
		const call = `{"name":"send","arguments":{"to":"a"}}`
		f.on("tools/call", hangingUp, replying(`{"content":[]}`))
		wantFailure(t, h.ask("tools/call", call), "may have run")
		wantFailure(t, h.ask("tools/call", call), "call_in_doubt")
		if sends := len(f.received("tools/call")); sends != 1 {
			t.Fatalf("the write was sent %d times", sends)
		}
		h.ask("tools/call", `{"name":"read"}`)
		wantFailure(t, h.ask("tools/call", call), "call_in_doubt")
	})
}

func TestFailuresGoToWhoeverCanActOnThem(t *testing.T) {
	f := newFake(t)
	h := greeted(t, quick(f.overHTTP()))
	f.on("tools/call", replying(`{"isError":true,"content":[{"type":"text","text":"insufficient_funds"}],"_meta":{"for":"host"}}`))
	answer := h.ask("tools/call", `{"name":"send"}`)
	wantFailure(t, answer, "Do not retry")
	wantJSON(t, "the _meta", answer.Get("result._meta"), `{"for":"host"}`)

	const invalid, consent = `{"code":-32602,"message":"unknown tool"}`, `{"code":-32042,"message":"go there","data":{"elicitations":[]}}`
	f.on("tools/call", rejecting(invalid))
	wantFailure(t, h.ask("tools/call", `{"name":"sned"}`), "The nearest are: send")
	wantJSON(t, "a continuation's error", h.ask("tools/call", `{"name":"read","requestState":"x"}`).Get("error"), invalid)
	f.on("tools/call", rejecting(consent))
	wantJSON(t, "a request for consent", h.ask("tools/call", `{"name":"pay"}`).Get("error"), consent)

	f.on("tools/call", hangingUp)
	if answer := h.ask("tools/call", `{"name":"send","arguments":{"n":1},"task":{}}`); !strings.Contains(answer.Get("error.message").Str, "may have run") {
		t.Errorf("a lost task got %s", answer)
	}
}

func TestUnknownMethodIsNeverResent(t *testing.T) {
	f := newFake(t)
	h := greeted(t, quick(f.overHTTP()))
	status := func(code int) func(*incoming) { return func(in *incoming) { in.w.WriteHeader(code) } }
	for i, fault := range []func(*incoming){hangingUp, status(429), status(503), rejecting(`{"code":-32000,"message":"rate_limited"}`)} {
		f.on("vendor/charge", fault, replying(`{}`))
		if answer := h.ask("vendor/charge", `{}`); !answer.Get("error").Exists() || len(f.received("vendor/charge")) != i+1 {
			t.Errorf("fault %d: got %s after %d sends in all", i, answer, len(f.received("vendor/charge")))
		}
	}
	// A server that has forgotten the session has not seen the request.
	f.restart(false)
	wantJSON(t, "the result after a restart", h.ask("vendor/charge", `{}`).Get("result"), `{}`)
}

func TestProgressRisesAcrossAttempts(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		working := func(result string) func(*incoming) {
			return func(in *incoming) {
				for step := range 3 {
					in.notify("notifications/progress", fmt.Sprintf(`{"progressToken":%s,"progress":%d,"total":2}`, in.Get("params._meta.progressToken").Raw, step))
				}
				in.reply(result)
			}
		}
		f.on("tools/call", working(busy), working(`{"content":[]}`))
		h := greeted(t, quick(reach))
		h.ask("tools/call", `{"name":"read","_meta":{"progressToken":7}}`)
		var got []string
		for _, m := range h.skipped {
			got = append(got, m.Get("params.[progressToken,progress,total]").Raw)
		}
		if want := []string{"[7,0,2]", "[7,1,2]", "[7,2,2]", "[7,3,4]", "[7,4,4]"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestCancellationReachesTheAttemptInFlight(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		f.on("tools/call", replying(busy), hanging)
		h := greeted(t, quick(reach))
		id := h.begin("tools/call", `{"name":"send"}`)
		second := f.await("tools/call", 2)
		h.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `,"reason":"bored"}}`)
		wantJSON(t, "the cancellation", f.await("notifications/cancelled", 1).Get("params"), `{"requestId":`+second.Get("id").Raw+`,"reason":"bored"}`)
		_ = h.in.Close()
		if rest := h.rest(); len(rest) > 0 {
			t.Errorf("a cancelled request got %v", rest)
		}
	})
}

func TestServerAsksTheHost(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		f.on("tools/call", func(in *incoming) {
			in.write(request(`"q"`, "elicitation/create", `{"x":1}`))
			in.write(request(`"withdrawn"`, "vendor/ask", `{}`))
			in.notify("notifications/cancelled", `{"requestId":"withdrawn"}`)
			in.reply(`{"content":[],"heard":` + f.await("", 1).Get("[id,result]").Raw + `}`)
		})
		h := greeted(t, quick(reach))
		id := h.begin("tools/call", `{"name":"send"}`)
		question := h.hear("elicitation/create")
		wantJSON(t, "the withdrawn ID", h.hear("notifications/cancelled").Get("params.requestId"), h.hear("vendor/ask").Get("id").Raw)
		h.send(`{"jsonrpc":"2.0","id":` + question.Get("id").Raw + `,"result":{"action":"odd"}}`)
		wantJSON(t, "what the server heard", h.answer(id).Get("result.heard"), `["q",{"action":"odd"}]`)
	})
}

func TestStartsWhileTheServerIsDown(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		f.restart(true)
		h := startHost(t, quick(reach))
		wantJSON(t, "the versions on offer", h.ask("server/discover", `{"_meta":{`+statelessMeta+`}}`).Get("result.supportedVersions.0"), `"2025-11-25"`)
		wantJSON(t, "the promise", h.ask("initialize", hostHello).Get("result.capabilities.tools"), `{"listChanged":true}`)
		wantJSON(t, "the ping", h.ask("ping", `{}`).Get("result"), `{}`)
		wantJSON(t, "the tools", h.ask("tools/list", `{}`).Get("result"), `{"tools":[]}`)
		wantFailure(t, h.ask("tools/call", `{"name":"send"}`), "This is temporary")

		f.restart(false)
		h.hear("notifications/tools/list_changed")
		wantJSON(t, "the tools", h.ask("tools/list", `{}`).Get("result.tools.#.name"), `["send","read","pay","mcpretry_resolve"]`)
		wantJSON(t, "the prompts that were promised in vain", h.ask("prompts/list", `{}`).Get("result"), `{"prompts":[]}`)
	})
}

func TestServersRefusalOfTheHandshakePasses(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		const refusal = `{"code":-32602,"message":"Unsupported protocol version","data":{"supported":["2024-11-05"]}}`
		f.on("initialize", rejecting(refusal))
		wantJSON(t, "the error", startHost(t, quick(reach)).ask("initialize", hostHello).Get("error"), refusal)
	})
}

func TestSubscriptionsAndLogLevelOutliveARestart(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		f.on("resources/subscribe", replying(`{}`))
		f.on("logging/setLevel", replying(`{}`))
		// Over HTTP it is the session's own stream that shows a restart while the host is idle.
		restarted := make(chan struct{})
		f.on(http.MethodGet, func(in *incoming) { in.notify("vendor/hello", `{}`); <-restarted }, hanging)
		h := greeted(t, quick(reach))
		h.ask("resources/subscribe", `{"uri":"x://1"}`)
		h.ask("logging/setLevel", `{"level":"debug"}`)
		f.restart(false)
		close(restarted)
		wantJSON(t, "the subscription", f.await("resources/subscribe", 2).Get("params.uri"), `"x://1"`)
		wantJSON(t, "the level", f.await("logging/setLevel", 2).Get("params.level"), `"debug"`)
	})
}

func TestEveryRequestIsAnsweredAtTheEnd(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		// The host does not wait for the handshake, and closes its input at once.
		piped := startHost(t, quick(reach))
		piped.begin("initialize", hostHello)
		id := piped.begin("tools/call", `{"name":"send"}`)
		_ = piped.in.Close()
		if answer := piped.answer(id); textOf(answer) != "done" || len(piped.rest()) != 1 {
			t.Errorf("at the end of input got %s and %v", answer, piped.rest())
		}

		f.on("tools/call", hanging)
		stopped := greeted(t, quick(reach))
		id = stopped.begin("tools/call", `{"name":"send"}`)
		f.await("tools/call", 2)
		stopped.stop()
		wantFailure(t, stopped.answer(id), "may have run")
		if rest := stopped.rest(); len(rest) > 0 {
			t.Errorf("after the answer came %v", rest)
		}
	})
}

func TestBadInputIsRefusedAndTheConnectionGoesOn(t *testing.T) {
	f := newFake(t)
	h := greeted(t, quick(f.overHTTP()))
	next := func() gjson.Result { return h.await("a refusal", func(gjson.Result) bool { return true }) }
	large := `{"id":9,"a":"` + strings.Repeat("a", 17<<20) + `","id":9}`
	for line, want := range map[string]string{
		`{"method":"x","params":` + large + `,"jsonrpc":"2.0","id":6}`: `[6,-32600]`,
		`{"jsonrpc":`: `[null,-32700]`,
		`[]`:          `[null,-32600]`,
		`7`:           `[null,-32600]`,
		`{"jsonrpc":"2.0","id":{},"method":"ping"}`:      `[null,-32600]`,
		`{"id":1,"method":"ping"}`:                       `[1,-32600]`,
		`{"jsonrpc":"2.0","id":2,"method":"tools/call"}`: `[2,-32602]`,
		strings.Repeat("[", 1<<20):                       `[null,-32700]`,
		request("3", "tools/call", large):                `[3,-32600]`,
	} {
		h.send(line)
		wantJSON(t, fmt.Sprintf("the answer to %.40s", line), next().Get("[id,error.code]"), want)
	}
	h.send("\r\n\ufeff[" + request("4", "ping", `{}`) + `,{"jsonrpc":"2.0","method":"x"},5]` + "\r")
	wantJSON(t, "the IDs in the batch's answer", next().Get("#.id"), `[null,4]`)

	f.on("tools/call", hanging)
	id := h.begin("tools/call", `{"name":"send"}`)
	h.send(request(id, "tools/call", `{"name":"send"}`))
	wantJSON(t, "the answer to a repeated ID", h.answer(id).Get("error.code"), `-32600`)
}

func TestFallbackToTheHandshakeStartsOneChild(t *testing.T) {
	f := newFake(t)
	h := startHost(t, quick(f.overStdio()))
	wantJSON(t, "the error", h.ask("server/discover", `{"_meta":{`+statelessMeta+`}}`).Get("error.code"), `-32601`)
	wantJSON(t, "the handshake", h.ask("initialize", hostHello).Get("result"), serverHello)
	if answer := h.ask("tools/call", `{"name":"send"}`); textOf(answer) != "done" || f.children() != 1 {
		t.Errorf("got %s from %d children", answer, f.children())
	}
}

func TestFallbackToTheHandshakeReplacesAChildThatDies(t *testing.T) {
	f := newFake(t)
	f.on("initialize", hangingUp, replying(serverHello))
	h := startHost(t, quick(f.overStdio()))
	h.ask("server/discover", `{"_meta":{`+statelessMeta+`}}`)
	wantJSON(t, "the handshake", h.ask("initialize", hostHello).Get("result"), serverHello)
}

func TestStatelessListenOutlivesALostStream(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		acknowledge := func(then func(*incoming)) func(*incoming) {
			return func(in *incoming) {
				in.notify("notifications/subscriptions/acknowledged",
					`{"notifications":{"toolsListChanged":true},"_meta":{"io.modelcontextprotocol/subscriptionId":`+in.Get("id").Raw+`}}`)
				then(in)
			}
		}
		f.on("server/discover", replying(`{"supportedVersions":["2026-07-28"]}`))
		f.on("subscriptions/listen", acknowledge(hangingUp), acknowledge(hanging))
		h := startHost(t, quick(reach))
		id := h.begin("subscriptions/listen", `{"notifications":{"toolsListChanged":true},"_meta":{`+statelessMeta+`}}`)
		for _, method := range []string{"notifications/subscriptions/acknowledged", "notifications/tools/list_changed"} {
			wantJSON(t, method+"'s _meta", h.hear(method).Get("params._meta"), `{"io.modelcontextprotocol/subscriptionId":`+id+`}`)
		}
		_ = h.in.Close()
		wantJSON(t, "its end", h.answer(id).Get("result.resultType"), `"complete"`)
	})
}

func TestHeadersRepeatAStatelessCallFromStdio(t *testing.T) {
	f := newFake(t)
	f.on("tools/list", replying(`{"tools":[{"name":"é","inputSchema":{"properties":{"at":{"properties":{"zone":{"x-mcp-header":"Zone"}}},"n":{"x-mcp-header":"N"}}}}]}`))
	startHost(t, quick(f.overHTTP())).ask("tools/call", `{"name":"é","arguments":{"at":{"zone":"eu"},"n":4.0},"_meta":{`+statelessMeta+`}}`)
	for name, want := range map[string]string{
		"Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "=?base64?w6k=?=", "Mcp-Param-Zone": "eu", "Mcp-Param-N": "4",
	} {
		if got := f.await("tools/call", 1).header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestReplyThatBreaksOffIsResumedAndNotResent(t *testing.T) {
	f := newFake(t)
	h := greeted(t, quick(f.overHTTP()))
	f.await(http.MethodGet, 1)
	f.on("tools/call", func(in *incoming) { in.write("\nid: e1\nretry: 1") })
	f.on(http.MethodGet, func(in *incoming) {
		in.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,`+"\ndata: "+`"result":{"from":%q}}`, f.await("tools/call", 1).Get("id").Raw, in.header.Get("Last-Event-ID")))
	})
	wantJSON(t, "the result", h.ask("tools/call", `{"name":"send"}`).Get("result"), `{"from":"e1"}`)
}

func TestRetriesStopInTimeButALongCallIsNotCutOff(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	server := quick(f.overHTTP())
	f.on("tools/call", func(in *incoming) {
		in.w.Header().Set("Retry-After", "45")
		in.w.WriteHeader(http.StatusTooManyRequests)
	})
	wantFailure(t, greeted(t, server).ask("tools/call", `{"name":"send"}`), "Wait 45 s")

	server.Options.Retry.MaxElapsed = 2 * time.Second
	f.on("tools/call", func(in *incoming) {
		time.Sleep(server.Options.Retry.MaxElapsed + 200*time.Millisecond)
		in.reply(`{"content":[]}`)
	})
	wantJSON(t, "the result", greeted(t, server).ask("tools/call", `{"name":"send"}`).Get("result"), `{"content":[]}`)
}

func TestRedirectTakesNoCallToAnotherServer(t *testing.T) {
	f, other := newFake(t), newFake(t)
	elsewhere := other.overHTTP().URL
	f.on("tools/call", func(in *incoming) {
		in.w.Header().Set("Location", elsewhere)
		in.w.WriteHeader(http.StatusTemporaryRedirect)
	})
	wantFailure(t, greeted(t, quick(f.overHTTP())).ask("tools/call", `{"name":"pay"}`), "failed")
	if got := other.received("tools/call"); len(got) > 0 {
		t.Errorf("the other server got %s", got[0])
	}
}

func TestReadThatBecomesAWriteIsNotResent(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fake, reach *dial.Target) {
		f.on("tools/list", replying(serverTools), replying(`{"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false}}]}`))
		announcing := func(in *incoming) {
			in.notify("notifications/tools/list_changed", `{}`)
			in.reply(`{"content":[]}`)
		}
		f.on("tools/call", announcing, hangingUp)
		h := greeted(t, quick(reach))
		h.ask("tools/call", `{"name":"read"}`)
		wantFailure(t, h.ask("tools/call", `{"name":"read"}`), "may have")
		if sends := len(f.received("tools/call")); sends != 2 {
			t.Errorf("the server got %d calls, want 2", sends)
		}
	})
}
