package once_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/once"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

func TestARepeatIsReplayedAndAnotherCallRefused(t *testing.T) {
	const large = 1<<53 - 1
	s := new(shop)
	session := connect(t, s.server(once.Options{}), nil)
	first := want(t, session, under("k", large), ran)
	respelled := &mcp.CallToolParams{Name: "order", Arguments: json.RawMessage(`{"idempotency\u005fkey":"k", "n":9007199254740991}`)}
	second := want(t, session, respelled, replayed)
	if a, b := jsonOf([]any{first.Content, first.StructuredContent}), jsonOf([]any{second.Content, second.StructuredContent}); a != b {
		t.Errorf("%s was replayed as %s", a, b)
	}
	want(t, session, under("k", 2), reused)
	want(t, session, &mcp.CallToolParams{Name: "other\x00", Arguments: under("k", large).Arguments}, reused)
	s.wantRuns(t, 1)
}

func TestAReplayKeepsEveryDigit(t *testing.T) {
	const id = `{"id":12345678901234567891}`
	handle := once.Middleware(nil)(func(context.Context, string, mcp.Request) (mcp.Result, error) {
		return &mcp.CallToolResult{Meta: mcp.Meta{"a": json.RawMessage(id)}, StructuredContent: json.RawMessage(id)}, nil
	})
	for range 2 {
		params := &mcp.CallToolParamsRaw{Name: "order", Arguments: json.RawMessage(`{"idempotency_key":"k"}`)}
		if result, err := handle(t.Context(), "tools/call", &mcp.CallToolRequest{Params: params}); err != nil || strings.Count(jsonOf(result), id) != 2 {
			t.Errorf("got %s, %v", jsonOf(result), err)
		}
	}
}

func TestACallWithoutAKey(t *testing.T) {
	for _, params := range []*mcp.CallToolParams{{Name: "order", Arguments: order{1}}, under(nil, 1), under("", 1)} {
		s := new(shop)
		session := connect(t, s.server(once.Options{}), nil)
		want(t, session, params, ran)
		want(t, session, params, ran)
		want(t, connect(t, s.server(once.Options{RequireKey: true}), nil), params, "fix-and-retry missing_idempotency_key")
		s.wantRuns(t, 2)
	}
}

func TestOnlyWritesWithoutAKeyOfTheirOwnAreOfferedOne(t *testing.T) {
	type keyed struct {
		Key string `json:"idempotency_key"`
	}
	server := new(shop).server(once.Options{RequireKey: true})
	echo := func(_ context.Context, _ *mcp.CallToolRequest, in keyed) (*mcp.CallToolResult, keyed, error) {
		return nil, in, nil
	}
	mcp.AddTool(server, &mcp.Tool{Name: "own"}, echo)
	mcp.AddTool(server, &mcp.Tool{Name: "read", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return nil, order{}, nil
		})
	session := connect(t, server, nil)

	// These come before any listing, as on a replica that has served none.
	want(t, session, &mcp.CallToolParams{Name: "read"}, ran)
	if got := want(t, session, &mcp.CallToolParams{Name: "own", Arguments: keyed{"k"}}, ran); jsonOf(got.StructuredContent) != jsonOf(keyed{"k"}) {
		t.Errorf("the tool got %s", jsonOf(got.StructuredContent))
	}
	for range 2 {
		for tool, err := range connect(t, server, nil).Tools(t.Context(), nil) {
			if err != nil {
				t.Fatal(err)
			}
			schema := jsonOf(tool.InputSchema)
			isOffered := strings.Contains(schema, "UUID") && strings.Contains(schema, `"required":["n","idempotency_key"]`)
			if isOffered != (tool.Name == "order") || isOffered != (tool.Meta != nil) {
				t.Errorf("%s is listed as %s", tool.Name, jsonOf(tool))
			}
		}
	}
}

func TestHowAHandlerEnds(t *testing.T) {
	panics := func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { panic("CANARY") }
	hangs := func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	large := func(isError bool) work {
		return func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{IsError: isError, Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat("a ", 1<<19)}}}, nil
		}
	}
	for name, c := range map[string]struct {
		work          work
		first, repeat string
		runs          int64
	}{
		"failure":          {failWith(errors.New("no receipt")), "fix-and-retry", "fix-and-retry, replayed", 1},
		"the SDK's words":  {failWith(errors.New(`validating "arguments": upstream`)), "fix-and-retry invalid_params", "fix-and-retry invalid_params, replayed", 1},
		"busy":             {failWith(fmt.Errorf("wrapped: %w", once.Busy(time.Second))), "retry-same-call busy", "retry-same-call busy", 2},
		"not run":          {failWith(once.NotRun(errors.New("no such item"))), "fix-and-retry call_not_run", "fix-and-retry call_not_run", 2},
		"not run, for nil": {failWith(once.NotRun(nil)), "fix-and-retry call_not_run", "fix-and-retry call_not_run", 2},
		"may have run":     {failWith(once.MayHaveRun(fmt.Errorf("HTTP 429: %w", once.Busy(0)))), doubt, doubtAgain, 1},
		"panic":            {panics, doubt, doubtAgain, 1},
		"time limit":       {hangs, doubt, doubtAgain, 1},
		"large result":     {large(false), ran, replayed, 1},
		"large failure":    {large(true), "fix-and-retry", doubtAgain, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log bytes.Buffer
				s := &shop{work: c.work}
				session := connect(t, s.server(once.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}), nil)
				want(t, session, under("k", 1), c.first)
				if repeat := want(t, session, under("k", 1), c.repeat); len(jsonOf(repeat)) > 1000 {
					t.Error("a large result was kept")
				}
				s.wantRuns(t, c.runs)
				if strings.Contains(log.String(), "CANARY") || strings.Contains(log.String(), "in doubt") != (c.first == doubt) {
					t.Errorf("logged: %s", &log)
				}
			})
		})
	}
}

func TestAProtocolErrorIsReplayed(t *testing.T) {
	s := &shop{work: failWith(&jsonrpc.Error{Code: -32050, Message: "no", Data: json.RawMessage(`{"a":1}`)})}
	session := connect(t, s.server(once.Options{}), nil)
	for _, data := range []string{`{"a":1}`, `{"a":1,"replayed":true}`} {
		_, err := session.CallTool(t.Context(), under("k", 1))
		if wire, ok := errors.AsType[*jsonrpc.Error](err); !ok || wire.Code != -32050 || wire.Message != "no" || string(wire.Data) != data {
			t.Errorf("got %s, want the data %s", jsonOf(wire), data)
		}
	}
	s.wantRuns(t, 1)
}

func TestArgumentsThatTheSDKRefusesLeaveTheKeyFree(t *testing.T) {
	s := new(shop)
	session := connect(t, s.server(once.Options{}), nil)
	want(t, session, under("k", "one"), "fix-and-retry invalid_params")
	want(t, session, under("k", 1), ran)
	s.wantRuns(t, 1)
}

func TestAHandlerOutlastsItsCallerAndRepeatsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &shop{work: func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			time.Sleep(time.Minute) // This takes many renewals of the lease.
			return nil, ctx.Err()
		}}
		server := s.server(once.Options{})
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := connect(t, server, nil).CallTool(impatient, under("k", 1)); err == nil {
			t.Fatal("the first call was answered")
		}
		var repeats sync.WaitGroup
		for range 5 {
			session := connect(t, server, nil)
			want(t, session, under("k", 2), reused)
			repeats.Go(func() { want(t, session, under("k", 1), replayed) })
		}
		repeats.Wait()
		s.wantRuns(t, 1)
	})
}

func TestRoundsOfInputShareAKey(t *testing.T) {
	var isBusy atomic.Bool
	s := &shop{work: func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		state := req.Params.RequestState
		if isBusy.Swap(false) {
			return nil, once.Busy(0)
		}
		if state == "++" {
			return nil, nil
		}
		question := &mcp.ElicitParams{Message: "Sure?", RequestedSchema: json.RawMessage(`{"type":"object"}`)}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": question}, RequestState: state + "+"}, nil
	}}
	session := connect(t, s.server(once.Options{}), &mcp.ClientOptions{MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}})
	for i, step := range []struct {
		state, wantState string
		busy             bool
		runs             int64
	}{
		{"", "+", false, 1}, {"", "+", false, 1},
		{"+", "", true, 2}, {"", "+", false, 2},
		{"+", "++", false, 3}, {"+", "++", false, 3}, {"", "++", false, 3},
		{"++", "", false, 4}, {"++", "", false, 4}, {"", "", false, 4},
	} {
		params := under("k", 1)
		params.RequestState = step.state
		isBusy.Store(step.busy)
		result, err := session.CallTool(t.Context(), params)
		asks := step.wantState != ""
		if err != nil || result.RequestState != step.wantState || result.NeedsInput() != asks || asks != (len(result.InputRequests) == 1) || result.IsError != step.busy {
			t.Fatalf("step %d: %s, %v", i, jsonOf(result), err)
		}
		s.wantRuns(t, step.runs)
	}
}

// go-sdk has no tasks of its own, so a middleware makes them.
func TestATaskIsMadeOnce(t *testing.T) {
	type task struct {
		mcp.ResultBase
		ResultType string `json:"resultType"`
		TaskID     int    `json:"taskId"`
	}
	made := 0
	handle := once.Middleware(nil)(func(_ context.Context, method string, _ mcp.Request) (mcp.Result, error) {
		if method == "tools/call" {
			made++
		}
		return &task{ResultType: "task", TaskID: made}, nil
	})
	for _, want := range []string{`{"resultType":"task","taskId":1}`, `{"resultType":"task","taskId":1,"_meta":{"replayed":true}}`} {
		params := &mcp.CallToolParamsRaw{Name: "order", Arguments: json.RawMessage(`{"idempotency_key":"k"}`)}
		if result, err := handle(t.Context(), "tools/call", &mcp.CallToolRequest{Params: params}); err != nil || jsonOf(result) != want {
			t.Errorf("got %s, %v; want %s", jsonOf(result), err, want)
		}
	}
}

// A header is a name and a value, which it adds to every request.
type header [2]string

func (h header) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(h[0], h[1])
	return http.DefaultTransport.RoundTrip(r)
}

func TestCallersWithNoNameAreToldApart(t *testing.T) {
	for _, name := range []string{"Cookie", "Api-Key", "X-Auth-Token", "X-Forwarded-User", "X-Tenant-Id", "Authorization"} {
		s := new(shop)
		server, isSSE := s.server(once.Options{}), name == "Authorization"
		handler := stateless(server)
		if isSSE {
			handler = mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
		}
		web := httptest.NewServer(handler)
		for _, user := range [][3]string{{"ada", ran, replayed}, {"bob", reused, reused}} {
			httpClient := &http.Client{Transport: header{name, user[0]}}
			var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: web.URL, HTTPClient: httpClient}
			if isSSE {
				transport = &mcp.SSEClientTransport{Endpoint: web.URL, HTTPClient: httpClient}
			}
			session, err := newSDK(nil).Connect(t.Context(), transport, nil)
			if err != nil {
				t.Fatal(err)
			}
			want(t, session, under("k", 1), user[1])
			want(t, session, under("k", 1), user[2])
			_ = session.Close()
		}
		web.Close()
		s.wantRuns(t, 1)
	}
}

func TestNoCallerGetsAnothersResult(t *testing.T) {
	var upstreamKeys sync.Map
	s := &shop{work: func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if _, seen := upstreamKeys.LoadOrStore(once.Key(ctx), true); seen || once.Key(ctx) == "" {
			t.Errorf("the upstream's key is %q", once.Key(ctx))
		}
		return nil, nil
	}}
	verify := func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		user, _, _ := strings.Cut(token, ".")
		return &auth.TokenInfo{UserID: user, Expiration: time.Now().Add(time.Hour)}, nil
	}
	connectAs := func(token string, transport func(*http.Client) mcp.Transport) *mcp.ClientSession {
		session, err := newSDK(nil).Connect(t.Context(), transport(&http.Client{Transport: header{"Authorization", "Bearer " + token}}), nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = session.Close() })
		return session
	}
	server, mux := s.server(once.Options{}), http.NewServeMux()
	mux.Handle("/mcp", stateless(server))
	mux.Handle("/sse", mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil))
	web := httptest.NewServer(auth.RequireBearerToken(verify, nil)(mux))
	t.Cleanup(web.Close)

	streamable := func(c *http.Client) mcp.Transport {
		return &mcp.StreamableClientTransport{Endpoint: web.URL + "/mcp", HTTPClient: c}
	}
	for _, step := range [][2]string{{"ada.1", ran}, {"bob.1", ran}, {"ada.2", replayed}, {".1", ran}, {".1", replayed}, {".2", reused}} {
		want(t, connectAs(step[0], streamable), under("k", 1), step[1])
	}
	sse := func(c *http.Client) mcp.Transport {
		return &mcp.SSEClientTransport{Endpoint: web.URL + "/sse", HTTPClient: c}
	}
	for _, step := range [][2]string{{"ada.3", replayed}, {"cy.1", ran}, {"di.1", ran}} {
		want(t, connectAs(step[0], sse), under("k", 1), step[1])
	}
	s.wantRuns(t, 5)
}

// A flakyStore counts its uses, and fails those that fails picks: before they take effect, or after.
type flakyStore struct {
	idempotency.MemoryStore
	uses  atomic.Int64
	fails func(use int64) bool
	lands bool
}

var errStore = errors.New("the database is away")

func (s *flakyStore) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	if s.fails(s.uses.Add(1)) {
		return idempotency.Entry{}, errStore
	}
	return s.MemoryStore.Get(ctx, id)
}

func (s *flakyStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if !s.fails(s.uses.Add(1)) {
		return s.MemoryStore.Swap(ctx, id, revision, next)
	}
	if s.lands {
		_, _ = s.MemoryStore.Swap(ctx, id, revision, next)
	}
	return false, errStore
}

func TestAStoreThatFails(t *testing.T) {
	const unavailable = "retry-same-call idempotency_store_unavailable"
	for name, c := range map[string]struct {
		from, to      int64 // the uses that fail
		first, repeat string
		runs          int64
	}{
		"never":         {0, 0, ran, replayed, 1},
		"always":        {1, 1000, unavailable, unavailable, 0},
		"at the claim":  {1, 1, unavailable, ran, 1},
		"at the answer": {2, 4, ran, replayed, 1},
	} {
		for _, lands := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", lands), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s, store := new(shop), &flakyStore{lands: lands, fails: func(use int64) bool { return c.from <= use && use <= c.to }}
					session := connect(t, s.server(once.Options{Store: store}), nil)
					want(t, session, under("k", 1), c.first)
					if uses := store.uses.Load(); name == "never" && uses != 2 {
						t.Errorf("a call used the store %d times, want 2", uses)
					}
					want(t, session, under("k", 1), c.repeat)
					s.wantRuns(t, c.runs)
				})
			})
		}
	}
}

// To the store, a server that can no longer reach it has crashed.
func TestAnOperatorResolvesAKeyThatACrashLeftInDoubt(t *testing.T) {
	for finding, c := range map[idempotency.State]struct {
		repeat string
		runs   int64
	}{idempotency.Done: {replayed, 1}, idempotency.Refused: {ran, 2}} {
		synctest.Test(t, func(t *testing.T) {
			var id string
			s := &shop{work: func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				id = once.Key(ctx)
				return nil, nil
			}}
			store := &flakyStore{fails: func(use int64) bool { return use > 1 }}
			first, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, _ = connect(t, s.server(once.Options{Store: store}), nil).CallTool(first, under("k", 1))

			journal := idempotency.Journal{Store: &store.MemoryStore}
			if err := journal.Resolve(t.Context(), id, finding); !errors.Is(err, idempotency.ErrRunning) {
				t.Errorf("while the lease lasts: %v", err)
			}
			session := connect(t, s.server(once.Options{Store: journal.Store}), nil)
			want(t, session, under("k", 1), doubtAgain)
			want(t, session, under("starts the sweeps", "one"), "fix-and-retry invalid_params")
			time.Sleep(7 * 24 * time.Hour)
			want(t, session, under("k", 1), doubtAgain)

			if err := journal.Resolve(t.Context(), id, finding); err != nil {
				t.Fatal(err)
			}
			want(t, session, under("k", 1), c.repeat)
			s.wantRuns(t, c.runs)
		})
	}
}

func TestAnswersExpireWithoutFurtherCalls(t *testing.T) {
	for _, store := range []idempotency.Store{nil, new(idempotency.MemoryStore)} {
		synctest.Test(t, func(t *testing.T) {
			session := connect(t, new(shop).server(once.Options{Store: store, Retention: time.Minute}), nil)
			want(t, session, under("k", 1), ran)
			time.Sleep(24 * time.Hour)
			want(t, session, under("k", 1), replayed)
			time.Sleep(2 * time.Hour)
			want(t, session, under("k", 1), ran)
		})
	}
}

// A service that is both a server and a client may have one database for both.
func TestKeysShareAStoreWithAJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		journal := &idempotency.Journal{Store: new(idempotency.MemoryStore)}
		claim, _ := journal.Begin(t.Context(), idempotency.Operation{ID: "once_a_year"})
		if _, err := journal.Record(t.Context(), claim, idempotency.Report{State: idempotency.Done}); err != nil {
			t.Fatal(err)
		}
		s := &shop{work: failWith(once.MayHaveRun(nil))}
		want(t, connect(t, s.server(once.Options{Store: journal.Store}), nil), under("k", 1), doubt)
		time.Sleep(48 * time.Hour)

		if entry, err := journal.Get(t.Context(), "once_a_year"); entry.State != idempotency.Done {
			t.Errorf("the operation has been swept: %v", err)
		}
		c := client.Wrap(connect(t, new(shop).bareServer(), nil), &client.Options{Journal: journal})
		defer c.Close()
		if doubts, err := c.Doubts(t.Context()); len(doubts) > 0 || err != nil {
			t.Errorf("the client's doubts are %v, %v", doubts, err)
		}
	})
}

// A firstSchema keeps what the first schema of sqlstore does.
type firstSchema struct{ idempotency.MemoryStore }

func (s *firstSchema) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	e, err := s.MemoryStore.Get(ctx, id)
	return idempotency.Entry{ID: e.ID, Tool: e.Tool, Digest: e.Digest, State: e.State, Started: e.Started, Revision: e.Revision}, err
}

func TestAStoreThatKeepsNoAnswerMakesNoSuccessOfAFailure(t *testing.T) {
	s := &shop{work: failWith(errors.New("no receipt"))}
	session := connect(t, s.server(once.Options{Store: new(firstSchema)}), nil)
	want(t, session, under("k", 1), "fix-and-retry")
	want(t, session, under("k", 1), doubtAgain)
	s.wantRuns(t, 1)
}

func TestKeysInSQLiteOutlastTheServer(t *testing.T) {
	s, path := new(shop), filepath.Join(t.TempDir(), "keys.db")
	for _, verdict := range []string{ran, replayed} {
		store, err := sqlstore.OpenSQLite(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		want(t, connect(t, s.server(once.Options{Store: store}), nil), under("k", 1), verdict)
		_ = store.Close()
	}
	s.wantRuns(t, 1)
}

// The client is stuck with the name of the store that it was first shown.
func TestMemoryThatIsFullRunsNoKeyThatItMayHaveForgotten(t *testing.T) {
	s := new(shop)
	server := s.bareServer()
	server.AddReceivingMiddleware(once.InSmallMemory(10, 1000))
	session := connect(t, server, nil)
	list, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	pinned := under(fmt.Sprint("k.once-at.", list.Tools[0].Meta["mcpretry/key-store"]), 1)
	want(t, session, pinned, ran)
	for n := range 25 {
		want(t, session, under(n, 1), ran)
		// The answer goes before its key does.
		if n == 12 && !strings.Contains(jsonOf(want(t, session, pinned, replayed)), "not kept") {
			t.Error("an old answer was kept")
		}
	}
	want(t, session, pinned, doubt)
	if want(t, session, under(24, 1), replayed).StructuredContent == nil {
		t.Error("the latest answer was not kept")
	}
	s.wantRuns(t, 26)
}

func TestMemoryThatIsFullKeepsARunningKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(shop)
		s.work = func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if s.runs.Load() == 1 {
				time.Sleep(time.Minute)
			}
			return nil, nil
		}
		server := s.bareServer()
		server.AddReceivingMiddleware(once.InSmallMemory(3, 1000))
		session := connect(t, server, nil)
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() { want(t, session, under("slow", 1), ran) })
		synctest.Wait()
		for n := range 20 {
			want(t, session, under(n, 1), ran)
		}
		want(t, session, under("slow", 1), replayed)
		s.wantRuns(t, 21)
	})
}
