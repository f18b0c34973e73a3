package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// This file is the world of TestModel: two servers, the workers that call them, and what goes wrong.

const (
	modelLag      = 20 * time.Second // how late a request can land, which is within the settling time
	modelJobTime  = 90 * time.Second
	modelPatience = 20 * time.Minute // no call has a reason to take this long
)

var errModelCrash = errors.New("the worker has crashed")

type modelTool struct {
	name                      string
	takesKey, paid, startsJob bool
}

var modelTools = []modelTool{
	{name: "send"},
	{name: "post"},
	{name: "order", takesKey: true},
	{name: "pay", paid: true},
	{name: "render", startsJob: true},
	{name: "publish", startsJob: true, takesKey: true},
}

// faults returns what can meet a write at the site, by name.
func (s *modelSite) faults() map[string]clienttest.Step {
	slow := clienttest.Progress(0, modelLag, clienttest.Step{})
	return map[string]clienttest.Step{
		"lost reply":   clienttest.LoseReply(),
		"lost request": clienttest.Handle(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })),
		"late commit":  clienttest.Handle(http.HandlerFunc(s.commitLate)),
		"500 before":   clienttest.Status(500, 0),
		"500 after":    clienttest.AfterRunning(clienttest.Status(500, 0)),
		"429":          clienttest.Status(429, 2*time.Second),
		"throttle":     clienttest.Fail("rate_limited"),
		"bad input":    clienttest.Fail("invalid_input"),
		"slow":         slow,
		"slow reply":   clienttest.AfterRunning(slow),
		"hang":         clienttest.Hang(),
	}
}

// A model is one story. The test's goroutine holds mu except within await, so a step sees a
// world that stands still. Every other goroutine takes mu to touch any type of this test.
type model struct {
	t      *testing.T
	mu     sync.Mutex
	random *rand.Rand
	began  time.Time
	story  []string

	named              bool // the clients have Options.Name; the servers always call themselves the same
	holdsUntilReleased bool
	store              idempotency.Store // nil means no journal, and so one worker that never crashes

	sites   []*modelSite
	workers []*modelWorker
	auditor *modelWorker // lists the doubts, so that the checks teach the workers nothing
	hired   []*modelWorker
	upAt    time.Time // when the latest outage ends

	errands []*errand
	keys    map[string]modelKeyUse
	pending int // the tries and late requests that are under way
}

func newModel(t *testing.T, random *rand.Rand) *model {
	m := &model{t: t, random: random, began: time.Now(), keys: map[string]modelKeyUse{}}
	m.mu.Lock()
	m.named, m.holdsUntilReleased = !m.chance("no names", 3), m.chance("HoldUntilReleased", 6)
	if !m.chance("no journal", 5) && modelHas("journal") {
		m.store = new(idempotency.MemoryStore)
	}
	m.tell("names %v, journal %v, HoldUntilReleased %v", m.named, m.store != nil, m.holdsUntilReleased)
	m.sites = []*modelSite{m.newSite("east"), m.newSite("west")}
	m.auditor = m.newWorker()
	m.workers = []*modelWorker{m.auditor}
	if m.store != nil {
		m.workers = []*modelWorker{m.newWorker(), m.newWorker()}
	}
	m.sleep(0)
	return m
}

func (m *model) close(seed uint64) {
	if m.t.Failed() || testing.Verbose() {
		m.t.Logf("the story of seed %d:\n%s", seed, strings.Join(m.story, "\n"))
	}
	for _, worker := range m.hired {
		worker.cancel()
	}
	m.mu.Unlock()
	for _, site := range m.sites {
		site.server.Close()
	}
	for _, worker := range m.hired {
		worker.close()
	}
	time.Sleep(time.Hour) // late requests and the last records end
}

func (m *model) tell(format string, args ...any) {
	m.story = append(m.story, fmt.Sprintf("%12v  ", time.Since(m.began).Round(time.Millisecond))+fmt.Sprintf(format, args...))
}

// report notes a broken promise from any goroutine. The text starts with the promise's name.
func (m *model) report(format string, args ...any) {
	if promise, _, _ := strings.Cut(format, ":"); modelHas(promise) && !m.t.Failed() {
		m.tell("BROKEN "+format, args...)
		m.t.Errorf(format, args...)
	}
}

// fail is report for a step, and ends the story.
func (m *model) fail(format string, args ...any) {
	m.report(format, args...)
	m.t.SkipNow() // a test that has failed stays failed
}

// await lets the world move while work runs, and until all else is waiting too. It then
// replaces the workers that have crashed.
func (m *model) await(work func()) {
	func() {
		m.mu.Unlock()
		defer m.mu.Lock() // so that a panic in the client is reported as itself
		work()
		synctest.Wait()
	}()
	for i, worker := range m.workers {
		if worker.crashed {
			m.workers[i] = m.newWorker()
			m.sleep(0)
		}
	}
}

func (m *model) sleep(duration time.Duration) { m.await(func() { time.Sleep(duration) }) }

func (m *model) isIdle() bool { return m.pending == 0 }

// isCalm reports whether every client has had time to find its server again.
func (m *model) isCalm() bool { return time.Since(m.upAt) > 2*time.Minute }

// drain waits until no request can land, and no crashed worker looks alive.
func (m *model) drain() {
	for !m.isIdle() {
		m.sleep(5 * time.Second)
	}
	for _, e := range m.errands {
		m.sleep(max(time.Until(e.lastEnded.Add(modelLag+time.Second)), time.Until(e.leaseUntil)))
	}
}

// A modelSite is a server.
type modelSite struct {
	model    *model
	name     string
	server   *clienttest.Server
	scripted map[string]int // by tool, the number of the request that meets the latest fault
	jobs     map[string]time.Time
	lastRead time.Time
}

func (s *modelSite) String() string {
	if s == nil {
		return "the group"
	}
	return s.name
}

func (m *model) newSite(name string) *modelSite {
	s := &modelSite{model: m, name: name, scripted: map[string]int{}, jobs: map[string]time.Time{}}
	sdk := newSDKClient(nil)
	sdk.AddSendingMiddleware(s.watch)
	s.server = clienttest.NewServer(&clienttest.Options{Client: sdk, ProtocolVersion: draw(m, stateful, stateless)})
	for _, tool := range modelTools {
		s.server.AddTool(clienttest.Tool{Name: tool.name, TakesKey: tool.takesKey, Run: s.takeEffect})
	}
	s.server.AddTool(clienttest.Tool{Name: "look", ReadOnly: true})
	s.server.AddTool(clienttest.Tool{Name: "job_status", ReadOnly: true, Run: s.jobStatus})
	return s
}

func (m *model) otherSite(site *modelSite) *modelSite {
	return m.sites[1-slices.Index(m.sites, site)]
}

func (m *model) restart(site *modelSite) {
	m.outage(site, 0)
	m.await(site.server.Restart)
}

func (m *model) outage(site *modelSite, duration time.Duration) {
	m.tell("%v is down for %v", site, duration)
	if upAt := time.Now().Add(duration); upAt.After(m.upAt) {
		m.upAt = upAt
	}
	m.await(func() { site.server.Outage(duration) })
}

func (s *modelSite) takeEffect(arguments json.RawMessage) map[string]any {
	var stamp struct {
		Errand int
		Key    string `json:"idempotency_key"`
	}
	_ = json.Unmarshal(arguments, &stamp) // watch wrote it
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	e := s.model.errands[stamp.Errand]
	e.effects++
	e.ranOn, e.ranUnder = s, stamp.Key
	s.model.tell("  errand %d takes effect on %v", e.number, s)
	if !e.tool.startsJob {
		return map[string]any{"receipt": e.number}
	}
	id := fmt.Sprint(s.name, len(s.jobs))
	s.jobs[id] = time.Now().Add(modelJobTime)
	return map[string]any{"job_id": id, "state": "running"}
}

func (s *modelSite) jobStatus(arguments json.RawMessage) map[string]any {
	var job map[string]string
	_ = json.Unmarshal(arguments, &job) // any other shape is an unknown job
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	end, isKnown := s.jobs[job["job_id"]]
	if !isKnown {
		s.model.report("no key sent to another server: %v was asked about the job %s", s, arguments)
	}
	if time.Now().Before(end) {
		return map[string]any{"state": "running"}
	}
	return map[string]any{"state": "done"}
}

// commitLate drops the connection, and serves the request all the same a while later.
func (s *modelSite) commitLate(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // it is in memory
	ctx, cancel := context.WithTimeout(context.Background(), 3*modelLag)
	late := r.Clone(ctx)
	late.Body = io.NopCloser(bytes.NewReader(body))
	s.model.locked(func() { s.model.pending++ })
	time.AfterFunc(modelLag, func() {
		defer s.model.locked(func() { s.model.pending-- })
		defer cancel()
		defer func() { _ = recover() }() // it met an outage or a fault, which abort by a panic
		s.server.ServeHTTP(httptest.NewRecorder(), late)
	})
	panic(http.ErrAbortHandler)
}

func (m *model) locked(work func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	work()
}

// watch is the sending middleware beneath every client of the site.
func (s *modelSite) watch(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		try, isTry := ctx.Value(errandTryKey{}).(*errandTry)
		params, isCall := req.GetParams().(*mcp.CallToolParams)
		if !isTry || !isCall {
			return next(ctx, method, req)
		}
		var err error
		s.model.locked(func() { params, err = s.depart(try, *params) })
		if err != nil {
			return nil, err
		}
		defer s.model.locked(func() { try.recorded = false })
		return next(ctx, method, &mcp.ClientRequest[mcp.Params]{Session: req.GetSession().(*mcp.ClientSession), Params: params})
	}
}

// depart lays a try's next fault in the way of its write. It stamps the write with its errand,
// unseen by the client, so that the effects of equal calls can be told apart.
func (s *modelSite) depart(try *errandTry, params mcp.CallToolParams) (*mcp.CallToolParams, error) {
	if try.burnFuse(); try.worker.crashed {
		return nil, errModelCrash
	}
	if params.Name != try.errand.tool.name {
		return &params, nil
	}
	var arguments map[string]any
	encoded, err := json.Marshal(params.Arguments)
	if err := errors.Join(err, json.Unmarshal(encoded, &arguments)); err != nil {
		return nil, err
	}
	params.Arguments = changed(arguments, "errand", try.errand.number)
	key, _ := arguments[idempotency.KeyArgument].(string)

	// A fault whose request never arrived is still waiting, and is not added to.
	fault, arrived := "no new fault", len(s.server.Requests(params.Name))
	if try.sends < len(try.faults) && s.scripted[params.Name] <= arrived {
		fault, s.scripted[params.Name] = try.faults[try.sends], arrived+1
		s.server.Script(params.Name, s.faults()[fault])
	}
	try.sends++
	s.model.tell("  errand %d goes to %v with key %.13q: %v", try.errand.number, s, key, fault)
	s.model.checkSend(try, s, key)
	return &params, nil
}

// A modelWorker is one process. It is also that process's way to the shared store.
type modelWorker struct {
	idempotency.Store
	model   *model
	number  int
	clients map[*modelSite]*client.Client
	group   *client.Group
	all     []*client.Client
	ctx     context.Context
	cancel  context.CancelFunc
	crashed bool
}

// A modelRoute is a client or a group.
type modelRoute interface {
	Do(context.Context, *mcp.CallToolParams) client.Outcome
	DoAndWait(context.Context, *mcp.CallToolParams, *client.WaitOptions) client.Outcome
	Wait(context.Context, client.Job, *client.WaitOptions) client.Outcome
}

func (m *model) newWorker() *modelWorker {
	w := &modelWorker{Store: m.store, model: m, number: len(m.hired), clients: map[*modelSite]*client.Client{}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	m.hired = append(m.hired, w)

	job := &client.JobDescription{ID: "job_id", StatusTool: "job_status", State: "state", Succeeded: []string{"done"}, PollInterval: 25 * time.Second}
	opts := client.Options{
		Lazy: true, AttemptTimeout: modelLag + 5*time.Second, Retry: retry.Policy{MaxAttempts: 3}, HoldUntilReleased: m.holdsUntilReleased,
		Tools: map[string]client.Tool{"pay": {Paid: new(true)}, "render": {Job: job}, "publish": {Job: job}},
	}
	if m.store != nil {
		opts.Journal = &idempotency.Journal{Store: w}
	}
	// A decorator hides the server, so only a name can tell the outer client which it is.
	isWrapped, isDecorated := m.chance("wrapped", 3), m.named && m.chance("decorated", 3)
	m.tell("worker %d starts: wrapped %v, decorated %v", w.number, isWrapped, isDecorated)
	for _, site := range m.sites {
		if m.named {
			opts.Name = site.name
		}
		c, err := client.Connect(w.ctx, site.server.Dial, &opts)
		if err != nil {
			m.t.Fatal(err)
		}
		w.all = append(w.all, c)
		if isWrapped {
			inheriting := opts
			inheriting.Journal, inheriting.Tools = nil, nil
			c = client.Wrap(c, &inheriting)
		}
		if isDecorated {
			c = client.Wrap(struct{ client.Session }{c}, &opts)
		}
		w.clients[site], w.all = c, append(w.all, c)
	}
	if m.named {
		var err error
		if w.group, err = client.NewGroup([]client.Member{{Client: w.clients[m.sites[0]], Fallback: w.clients[m.sites[1]]}}, nil); err != nil {
			m.t.Fatal(err)
		}
	}
	return w
}

func (w *modelWorker) route(home *modelSite) modelRoute {
	if home == nil {
		return w.group
	}
	return w.clients[home]
}

func (w *modelWorker) close() {
	if w.group != nil {
		_ = w.group.Close() // its servers are gone
	}
	for _, c := range w.all {
		_ = c.Close() // its server is gone
	}
}

// crash ends a worker's writes to the store, its sends and its calls.
func (m *model) crash(w *modelWorker) {
	if m.store != nil && !w.crashed {
		m.tell("  worker %d crashes", w.number)
		w.crashed = true
		w.cancel()
	}
}

// Swap stores a write although its context ends meanwhile, as a database may.
func (w *modelWorker) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	w.model.mu.Lock()
	defer w.model.mu.Unlock()
	if try, ok := ctx.Value(errandTryKey{}).(*errandTry); ok {
		try.burnFuse()
	}
	if w.crashed {
		return false, errModelCrash
	}
	for _, e := range w.model.errands {
		for _, try := range e.open {
			try.recorded = try.recorded || try.worker == w
		}
	}
	swapped, err := w.Store.Swap(context.WithoutCancel(ctx), id, revision, next)
	return swapped, errors.Join(err, ctx.Err())
}

// An errandTry is one call of Do or DoAndWait for an errand.
type errandTry struct {
	errand    *errand
	worker    *modelWorker
	arguments map[string]any

	faults   []string // one for each send in turn
	deadline time.Duration
	fuse     int // counts down the try's sends and writes to the store; blow comes just before the last
	blow     func()
	cancel   context.CancelFunc

	began      time.Time
	meetsDoubt bool // the errand was surely in doubt when it began
	overlaps   bool // another try of the errand was open at some time
	sends      int
	recorded   bool // its worker has written to the store since its last reply
}

type errandTryKey struct{}

func (try *errandTry) burnFuse() {
	if try.fuse--; try.fuse == 0 {
		try.blow()
	}
}

func (m *model) add(in intent) *errand {
	m.errands = append(m.errands, &errand{intent: in, model: m, number: len(m.errands)})
	return m.errands[len(m.errands)-1]
}

func (m *model) begin(in intent) *errand {
	e := m.add(in)
	m.send(e, e.arguments)
	return e
}

// send starts a try on any worker, with any trouble.
func (m *model) send(e *errand, arguments map[string]any) {
	m.start(m.withTrouble(&errandTry{errand: e, worker: draw(m, m.workers...), arguments: arguments}))
	m.sleep(draw(m, 0, 2*time.Second, 2*time.Second, 8*time.Second))
}

func (m *model) withTrouble(try *errandTry) *errandTry {
	faults := slices.Sorted(maps.Keys(m.sites[0].faults()))
	for range draw(m, 0, 1, 1, 2) {
		// Three in a row use up the attempts.
		if fault := draw(m, faults...); modelHas(fault) {
			try.faults = append(try.faults, slices.Repeat([]string{fault}, draw(m, 1, 3))...)
		}
	}
	switch {
	case try.errand.waits && m.chance("deadline", 3):
		try.deadline = modelJobTime / 9
	case m.chance("deadline", 5):
		try.deadline = draw(m, 500*time.Millisecond, 10*time.Second, 40*time.Second)
	case m.chance("crash", 7):
		try.fuse, try.blow = draw(m, 1, 2, 3, 3, 4, 5), func() { m.crash(try.worker) }
	case m.chance("cancel", 10):
		try.fuse, try.blow = draw(m, 1, 1, 2, 3), func() { m.tell("  errand %d is canceled", try.errand.number); try.cancel() }
	}
	return try
}

// start makes the call on a goroutine of its own, and returns when that has to wait.
func (m *model) start(try *errandTry) {
	e := try.errand
	try.began, try.meetsDoubt = time.Now(), e.isSurelyInDoubt()
	e.open = append(e.open, try)
	for _, open := range e.open {
		open.overlaps = open.overlaps || len(e.open) > 1
	}
	ctx := client.WithRun(context.WithValue(try.worker.ctx, errandTryKey{}, try), e.run)
	if e.operation != "" {
		ctx = client.WithOperation(ctx, e.operation)
	}
	if try.deadline == 0 {
		try.deadline = modelPatience
	}
	ctx, try.cancel = context.WithTimeout(ctx, try.deadline)
	route, params := try.worker.route(e.home), &mcp.CallToolParams{Name: e.tool.name, Arguments: try.arguments}
	if e.home == nil {
		params.Name = "east__" + params.Name
	}
	m.tell("worker %d tries %v within %v: %v", try.worker.number, e, try.deadline, try.arguments)
	m.pending++
	go func() {
		defer try.cancel()
		var outcome client.Outcome
		if e.waits {
			outcome = route.DoAndWait(ctx, params, nil)
		} else {
			outcome = route.Do(ctx, params)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.pending--
		try.fuse = 0
		e.open = slices.DeleteFunc(e.open, func(open *errandTry) bool { return open == try })
		m.tell("  errand %d ends on worker %d: %v", e.number, try.worker.number, outcome)
		if time.Since(try.began) >= modelPatience {
			m.report("honest work finishes: a try of %v never returned", e)
		}
		m.learn(try, outcome)
	}()
	m.sleep(0)
}

// complete makes a try with no trouble of its own, and waits for its end.
func (m *model) complete(try *errandTry) {
	for m.start(try); slices.Contains(try.errand.open, try); {
		m.sleep(time.Second)
	}
}

// ask makes a call that is no write in the errand's run, and reports whether it succeeded.
func (m *model) ask(e *errand, worker *modelWorker, route modelRoute, params *mcp.CallToolParams) bool {
	var outcome client.Outcome
	m.await(func() {
		ctx, cancel := context.WithTimeout(client.WithRun(worker.ctx, e.run), modelPatience)
		defer cancel()
		outcome = route.Do(ctx, params)
	})
	m.tell("worker %d calls %s %v on %q: %v", worker.number, params.Name, params.Arguments, outcome.Server(), outcome)
	return outcome.Err() == nil
}
