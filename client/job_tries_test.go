package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// Workers that share a journal try one operation at random times, which often overlap, and meet
// random mishaps. The checks in jobWorld.check and jobWorker.Swap hold whatever the order.
func TestRandomTriesOfAJob(t *testing.T) {
	t.Parallel()
	const seeds, tries = 100, 6
	for seed := range seedsUpTo(seeds) {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			w := newJobWorld(t, random)
			var workers sync.WaitGroup
			for range tries {
				w.befall(random)
				try := randomJobTry(random)
				workers.Go(func() { w.make(try) })
				time.Sleep(oneOf(random, 0, time.Second, 20*time.Second, 2*time.Minute))
			}
			workers.Wait()
			w.collect()
			if t.Failed() {
				t.Log("\n" + strings.Join(w.story, "\n"))
			}
		})
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

const (
	worldsJob = "r1"
	// Every worker can follow this answer. The others take a description, and to a worker that
	// has none they show an ID and no ID.
	sellersAnswer = `{"status":"submitted","task_id":"r1"}`
	usualAnswer   = `{"job_id":"r1"}`
	ownAnswer     = `{"render":{"id":"r1"}}`
)

// A jobWorld is a server with one job to give, and the journal that its workers share.
type jobWorld struct {
	t      *testing.T
	server *clienttest.Server
	began  time.Time

	answer, statusTool string
	lastStatus         string
	takes, keptFor     time.Duration // how long the job runs, and how long the server knows it
	window             time.Duration
	keepsDetails       bool // the store keeps the optional fields

	mu        sync.Mutex
	store     idempotency.MemoryStore
	submitted time.Time
	handle    client.Job
	hasJob    bool // a worker has told the journal of the job, whether or not the store keeps that
	story     []string
}

func newJobWorld(t *testing.T, random *rand.Rand) *jobWorld {
	const succeeds = `{"status":"completed","result":"film"}`
	w := &jobWorld{
		t:            t,
		server:       newServer(t, &clienttest.Options{ProtocolVersion: oneOf(random, stateful, stateless)}),
		began:        time.Now(),
		answer:       oneOf(random, sellersAnswer, usualAnswer, ownAnswer),
		statusTool:   "look",
		lastStatus:   oneOf(random, succeeds, succeeds, `{"status":"failed"}`, `{"status":"failed","error":{"code":"invalid_input"}}`, `{"status":"failed","error":{"code":"rate_limited"}}`),
		takes:        oneOf(random, time.Second, time.Minute, 4*time.Minute),
		keptFor:      oneOf(random, 90*time.Second, 24*time.Hour, 24*time.Hour),
		window:       oneOf(random, time.Minute, 24*time.Hour),
		keepsDetails: oneOf(random, true, true, false),
	}
	if w.answer == sellersAnswer {
		w.statusTool = "get_task_status"
	}
	takesKey := oneOf(random, true, false)
	w.server.AddTool(clienttest.Tool{Name: "render", TakesKey: takesKey, Run: w.submit})
	w.server.AddTool(clienttest.Tool{Name: w.statusTool, ReadOnly: true, Try: w.status})
	w.tell("answer %s, key %v for %v, details %v; after %v %s, known for %v", w.answer, takesKey, w.window, w.keepsDetails, w.takes, w.lastStatus, w.keptFor)
	return w
}

func (w *jobWorld) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprint(time.Since(w.began), ": ", fmt.Sprintf(format, args...)))
}

func (w *jobWorld) submit(json.RawMessage) map[string]any {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tell("the job starts")
	if !w.submitted.IsZero() {
		w.t.Error("the job was submitted again")
	}
	w.submitted = time.Now()
	return returning(w.answer)(nil)
}

func (w *jobWorld) status(arguments json.RawMessage) (map[string]any, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !strings.Contains(string(arguments), worldsJob), w.isForgotten():
		return nil, errors.New("not_found: no such job")
	case !w.hasEnded():
		return returning(`{"status":"working"}`)(nil), nil
	default:
		return returning(w.lastStatus)(nil), nil
	}
}

func (w *jobWorld) isForgotten() bool { return time.Since(w.submitted) >= w.keptFor }

func (w *jobWorld) hasEnded() bool {
	return !w.submitted.IsZero() && time.Since(w.submitted) >= w.takes
}

func (w *jobWorld) hasFailed() bool { return w.hasEnded() && strings.Contains(w.lastStatus, "failed") }

func (w *jobWorld) hasSucceeded() bool { return w.hasEnded() && !w.hasFailed() }

// befall prepares a mishap for the next submission or poll, or lets one happen now.
func (w *jobWorld) befall(random *rand.Rand) {
	scripted := func(name string, step clienttest.Step) mishap {
		return mishap{name, func(server *clienttest.Server, tool string) { server.Script(tool, step) }}
	}
	mishap := oneOf(random,
		scripted("nothing", clienttest.Step{}),
		scripted("slow reply", clienttest.AfterRunning(clienttest.Progress(0, 25*time.Second, clienttest.Step{}))),
		scripted("lost reply", clienttest.LoseReply()),
		scripted("500 after the work", clienttest.AfterRunning(answer(500, ""))),
		scripted("hang", clienttest.Hang()),
		scripted("busy", clienttest.Fail("rate_limited")),
		scripted("401", answer(401, "")),
		mishap{"outage", func(server *clienttest.Server, _ string) { server.Outage(time.Minute) }},
		mishap{"restart", func(server *clienttest.Server, _ string) { server.Restart() }},
	)
	tool := oneOf(random, "render", w.statusTool)
	mishap.befall(w.server, tool)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tell("%s: %s", tool, mishap.name)
}

// A jobTry is what one worker does, and how that is cut short.
type jobTry struct {
	method    string
	described bool
	lasts     time.Duration
	crashes   bool // at its end the client is closed and reaches the journal no more
	badUse    int  // this use of the store fails, counting from 1
}

func randomJobTry(random *rand.Rand) jobTry {
	return jobTry{
		method:    oneOf(random, "Do", "DoAndWait", "DoAndWait", "DoAndWait", "Wait"),
		described: oneOf(random, true, true, false),
		lasts:     oneOf(random, 0, 5*time.Second, 40*time.Second, 5*time.Minute),
		crashes:   oneOf(random, true, false, false),
		badUse:    oneOf(random, 0, 0, 0, 1+random.IntN(4)),
	}
}

// A jobWorker is one try's way to the shared store.
type jobWorker struct {
	jobTry
	world   *jobWorld
	uses    atomic.Int64
	crashed atomic.Bool
	cutOff  atomic.Bool // a use of the store has failed
}

func (k *jobWorker) seesJobs() bool { return k.described || k.world.answer == sellersAnswer }

func (k *jobWorker) reach() error {
	if k.uses.Add(1) == int64(k.badUse) || k.crashed.Load() {
		k.cutOff.Store(true)
		return errDisk
	}
	return nil
}

func (k *jobWorker) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	if err := k.reach(); err != nil {
		return idempotency.Entry{}, err
	}
	return k.world.store.Get(ctx, id)
}

func (k *jobWorker) List(ctx context.Context, after string, limit int) ([]idempotency.Entry, error) {
	return k.world.store.List(ctx, after, limit)
}

func (k *jobWorker) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if err := k.reach(); err != nil {
		return false, err
	}
	w := k.world
	w.mu.Lock()
	defer w.mu.Unlock()
	kept := next
	if !w.keepsDetails {
		kept = requiredFields(next)
	}
	if won, err := w.store.Swap(ctx, id, revision, kept); !won {
		return false, err
	}
	w.tell("  journal: %s %q %q", next.State, next.Code, next.JobID)

	namesJob := strings.HasSuffix(next.JobID, worldsJob)
	if w.keepsDetails && w.hasJob && !namesJob {
		w.t.Error("the journal has lost the job's ID")
	}
	w.hasJob = w.hasJob || namesJob && next.Code != ""
	return true, nil
}

// requiredFields returns what every store keeps of an entry.
func requiredFields(e *idempotency.Entry) *idempotency.Entry {
	return &idempotency.Entry{ID: e.ID, Tool: e.Tool, Digest: e.Digest, Key: e.Key, State: e.State, Started: e.Started, Revision: e.Revision}
}

func (k *jobWorker) connect() *client.Client {
	w := k.world
	opts := client.Options{
		Journal:        &idempotency.Journal{Store: k, ReplayWindow: w.window},
		AttemptTimeout: 30 * time.Second,
		Retry:          retry.Policy{MaxAttempts: 2, InitialWait: 5 * time.Second},
	}
	if k.described && w.answer != sellersAnswer {
		opts.Tools = map[string]client.Tool{"render": {Job: &client.JobDescription{
			ID: "render.id|job_id", StatusTool: w.statusTool, State: "status", Result: "result", Error: "error",
			Succeeded: []string{"completed"}, Failed: []string{"failed"}, PollInterval: 30 * time.Second,
		}}}
	}
	return connectLazily(w.t, "renderer", w.server.Dial, opts)
}

// make makes one try on a new worker, and checks its outcome.
func (w *jobWorld) make(try jobTry) client.Outcome {
	worker := &jobWorker{jobTry: try, world: w}
	c := worker.connect()
	defer c.Close()
	ctx, cancel := context.WithCancel(client.WithOperation(w.t.Context(), "op"))
	defer cancel()
	end := time.AfterFunc(try.lasts, func() {
		if try.crashes {
			worker.crashed.Store(true)
			_ = c.Close()
		} else {
			cancel()
		}
	})
	defer end.Stop()

	w.mu.Lock()
	handle, hadJob, wasSubmitted := w.handle, w.hasJob, !w.submitted.IsZero()
	if try.method == "Wait" && handle.IsZero() {
		worker.method = "DoAndWait"
	}
	w.tell("%+v begins", worker.jobTry)
	w.mu.Unlock()

	var o client.Outcome
	switch worker.method {
	case "Do":
		o = c.Do(ctx, call("render", ""))
	case "DoAndWait":
		o = c.DoAndWait(ctx, call("render", ""), nil)
	case "Wait":
		o = c.Wait(ctx, handle, nil)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.tell("%+v ends: %v, job %q", worker.jobTry, o, o.JobID())
	if o.Job().ID() == worldsJob {
		w.handle = o.Job()
	}
	w.check(worker, o, hadJob, wasSubmitted)
	return o
}

// check judges an outcome by the truth, and by what was known when its try began.
func (w *jobWorld) check(worker *jobWorker, o client.Outcome, hadJob, wasSubmitted bool) {
	// Do succeeds once the server has the call, and so claims nothing of the job.
	saysFinished := o.Class == classify.Success && worker.method != "Do"
	// A worker learns of a job from an answer that it can read, or from an entry that names it.
	journalNamesJob := hadJob && w.keepsDetails
	canKnow := journalNamesJob || worker.seesJobs() && o.Code != client.CodeAlreadyDone
	if saysFinished && canKnow && !w.hasSucceeded() {
		w.t.Errorf("%s says that a job has succeeded which has not: %v", worker.method, o)
	}

	saysNoEffect := o.Class != classify.Success && !o.Unknown
	if saysNoEffect && wasSubmitted && !w.hasFailed() {
		w.t.Errorf("%s has dropped the doubt: %v", worker.method, o)
	}

	canReadID := journalNamesJob && !worker.cutOff.Load()
	if canReadID && o.JobID() != worldsJob {
		w.t.Errorf("%s gives the job's ID as %q: %v", worker.method, o.JobID(), o)
	}
}

// collect checks that a patient worker learns how a job ended that the journal can name.
func (w *jobWorld) collect() {
	time.Sleep(5 * time.Minute)
	if !w.hasJob || !w.keepsDetails || w.isForgotten() {
		return
	}
	// Each sign-out that is still scripted ends one wait.
	for range 7 {
		o := w.make(jobTry{method: "DoAndWait", described: true, lasts: time.Hour})
		if o.Code == "http_401" {
			continue
		}
		if w.hasSucceeded() && (o.Result == nil || textOf(o.Result) != "film") {
			w.t.Errorf("the result was not collected: %v", o)
		}
		return
	}
}
