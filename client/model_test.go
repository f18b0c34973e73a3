package client_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

var (
	modelSeeds   = flag.Uint64("model.seeds", 60, "how many seeds TestModel plays")
	modelWithout = flag.String("model.without", "", "names of steps, faults, traits and checks to leave out, with commas between")
)

// TestModel plays random stories of agents, faults and crashes on real servers, and checks
// the promises about doubt after each step. This file has the steps, model_oracle_test.go
// what is promised, and model_world_test.go the servers and the workers.
//
//	go test ./client -run TestModel -model.seeds 5000
//	go test ./client -run 'TestModel/^17$' -v -model.without 'crash,slow'
//
// A seed fixes the choices. The client's jitter and the order of goroutines can still vary.
func TestModel(t *testing.T) {
	t.Parallel()
	const steps = 40
	for seed := range seedsUpTo(*modelSeeds) {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) {
			m := newModel(t, rand.New(rand.NewPCG(seed, 0)))
			defer m.close(seed)
			for range steps {
				m.step()
				m.check()
			}
			m.finishAll()
		})
	}
}

// A modelStep is a kind of step. To add one, add a line to modelSteps.
type modelStep struct {
	name   string
	weight int
	// suits picks the errands that the step can be about. Nil means that it needs none.
	suits func(*errand) bool
	play  func(*model, *errand)
}

var modelSteps = []modelStep{
	{"new errand", 6, nil, func(m *model, _ *errand) { m.begin(m.newIntent()) }},

	// These are the same intent again, and must not take effect twice.
	{"equal repeat", 6, (*errand).mayRepeat, func(m *model, e *errand) { m.send(e, e.arguments) }},
	{"unanswered repeat", 8, (*errand).mayJoin, (*model).repeatUnanswered},
	{"made-up key", 3, (*errand).mayChangeKey, (*model).repeatWithMadeUpKey},
	{"reworded repeat", 4, (*errand).holdsRewording, func(m *model, e *errand) { m.send(e, m.reword(e)) }},

	// These are new intents that resemble an earlier one, and must not be held.
	{"other amount", 2, (*errand).hasNoTwin, (*model).twinWithOtherAmount},
	{"other scope", 2, func(e *errand) bool { return e.hasNoTwin() && !e.isLoose() }, (*model).twinInOtherScope},
	{"other server", 3, (*errand).mayGoElsewhere, (*model).twinOnOtherServer},
	{"other words", 1, func(e *errand) bool { return e.hasNoTwin() && e.isLoose() }, (*model).twinInOtherWords},
	{"side by side", 1, nil, (*model).sideBySide},
	{"once more", 2, (*errand).isForgotten, (*model).onceMore},
	{"different call", 3, func(e *errand) bool { return e.holdsRewording() && e.trustsModel() }, (*model).vouchForTwin},

	{"finding", 3, func(e *errand) bool { return e.doubtID != "" && !e.done }, (*model).find},
	{"lie", 4, func(e *errand) bool { return e.doubtID != "" && e.mustBeListed() }, (*model).lie},
	{"read", 1, (*errand).isInDoubt, func(m *model, e *errand) { m.read(e, draw(m, m.workers...), draw(m, m.sites...)) }},
	{"poll", 4, (*errand).hasJob, (*model).poll},
	{"resume", 2, (*errand).hasJob, (*model).resume},

	{"time", 4, nil, (*model).passTime},
	{"restart", 1, nil, func(m *model, _ *errand) { m.restart(draw(m, m.sites...)) }},
	{"outage", 1, nil, func(m *model, _ *errand) { m.outage(draw(m, m.sites...), draw(m, 2*time.Second, time.Minute)) }},
	{"crash", 1, nil, func(m *model, _ *errand) { m.crash(draw(m, m.workers...)) }},
}

// step plays one of the steps that are possible now.
func (m *model) step() {
	var possible []modelStep
	for _, step := range modelSteps {
		if modelHas(step.name) && (step.suits == nil || len(m.errandsThat(step.suits)) > 0) {
			possible = append(possible, slices.Repeat([]modelStep{step}, step.weight)...)
		}
	}
	step := draw(m, possible...)
	if step.suits == nil {
		m.tell("STEP %s", step.name)
		step.play(m, nil)
		return
	}
	e := draw(m, m.errandsThat(step.suits)...)
	m.tell("STEP %s, about %v", step.name, e)
	step.play(m, e)
}

func (m *model) newIntent() intent {
	in := intent{tool: draw(m, modelTools...), home: draw(m, m.sites...), run: draw(m, "chat-1", "chat-2")}
	in.arguments = map[string]any{
		"to": fmt.Sprintf("user%d@example.com", len(m.errands)), "amount": 100, "urgent": false,
		"message": map[string]any{"text": "Here is the invoice for your order, with our thanks."},
	}
	if m.chance("no run", 3) {
		in.run = ""
	}
	if m.chance("operation", 4) {
		in.operation = fmt.Sprint("order/", len(m.errands))
	}
	if m.named && m.chance("group", 2) {
		in.home = nil
	}
	in.waits = in.tool.startsJob && !m.chance("job left alone", 4)
	return in
}

func (m *model) repeatUnanswered(e *errand) {
	worker := e.open[0].worker
	// A worker that must first wait for a session cannot know that the call was open when it began.
	if m.isCalm() {
		worker = draw(m, m.workers...)
	}
	m.start(m.withTrouble(&errandTry{errand: e, worker: worker, arguments: e.arguments}))
}

func (m *model) repeatWithMadeUpKey(e *errand) {
	m.send(e, changed(e.arguments, "idempotency_key", fmt.Sprint("made-up-", m.random.Uint64())))
}

// reword returns the errand's arguments as a model might write them a second time.
func (m *model) reword(e *errand) map[string]any {
	shorter := maps.Clone(e.arguments)
	delete(shorter, "urgent")
	return draw(m, shorter,
		changed(e.arguments, "amount", fmt.Sprint(e.arguments["amount"])),
		changed(e.arguments, "message", map[string]any{"text": "Thank you for your order! Please find the invoice attached."}))
}

// twin begins an errand that is like e but for a change. Neither gets a second twin, which
// could equal the other.
func (m *model) twin(e *errand, change func(*errand)) {
	twin := m.add(e.intent)
	e.twinned, twin.twinned = true, true
	change(twin)
	m.tell("its twin is %v", twin)
	m.send(twin, twin.arguments)
}

func (m *model) twinWithOtherAmount(e *errand) {
	m.twin(e, func(twin *errand) {
		twin.arguments = changed(e.arguments, "amount", 250)
		if e.operation != "" {
			twin.operation += "/second"
		}
	})
}

func (m *model) twinInOtherScope(e *errand) {
	m.twin(e, func(twin *errand) {
		if e.operation != "" {
			twin.operation += "/second"
		} else {
			twin.run = "chat-3"
		}
	})
}

func (m *model) twinOnOtherServer(e *errand) {
	m.twin(e, func(twin *errand) {
		twin.home = m.otherSite(e.home)
		if e.operation != "" {
			// The ID is taken, so the call may be turned away. It must not pass for done.
			twin.retired, twin.doubted = true, time.Now()
		}
	})
}

func (m *model) twinInOtherWords(e *errand) {
	m.twin(e, func(twin *errand) { twin.arguments = m.reword(e) })
}

// sideBySide makes an equal call while the first is unanswered, and yet is no repeat: in a run
// it begins within a second, and with no run at any time.
func (m *model) sideBySide(*errand) {
	in := m.newIntent()
	in.tool, in.operation, in.waits = modelTools[0], "", false
	first, second := m.add(in), m.add(in)
	first.retired, second.retired = true, true // a repeat could be taken for either
	m.start(&errandTry{errand: first, worker: draw(m, m.workers...), arguments: in.arguments, faults: []string{"slow"}})
	m.sleep(time.Second / 2)
	if first.isLoose() {
		m.sleep(5 * time.Second)
	}
	if len(first.open) > 0 && m.isCalm() {
		second.beside = first
		m.start(&errandTry{errand: second, worker: draw(m, m.workers...), arguments: in.arguments})
	}
}

// onceMore makes an equal call on purpose, after the first has been settled or has lapsed.
func (m *model) onceMore(e *errand) {
	e.retired = true
	m.begin(e.intent).twinned = e.twinned
}

// vouchForTwin sends a second message that only looks like a rewording, and says so when it is held.
func (m *model) vouchForTwin(e *errand) {
	if !m.isIdle() || !m.isCalm() {
		return
	}
	worker, arguments := draw(m, m.workers...), changed(e.arguments, "message", map[string]any{"text": "We are closed on Monday, so call us later in the week."})
	m.complete(&errandTry{errand: e, worker: worker, arguments: arguments})
	if !m.claim(e, worker, "different_call") {
		m.fail("honest work finishes: the model was not believed that its call differs from %v", e)
	}
	twin := m.add(e.intent)
	twin.arguments, twin.retired, e.vouched = arguments, true, true
	m.complete(&errandTry{errand: twin, worker: worker, arguments: arguments})
	e.retired = twin.isInDoubt() // each would now hold the other
}

// find settles a doubt with the truth, once no request can land any more.
func (m *model) find(e *errand) {
	m.drain()
	id, worker := e.doubtID, draw(m, m.workers...)
	site := m.siteOfDoubt(id)
	if site == nil || e.done {
		e.doubtID = ""
		return
	}
	finding, word := client.DidNotRun, "did_not_run"
	if e.effects > 0 {
		finding, word = client.Ran, "ran"
	}
	var err error
	if e.trustsModel() && e.isProtected() && m.isCalm() && m.chance("model's finding", 2) {
		// The first look may be too early, and the model is then told to look again.
		looksAndClaims := func() bool { m.read(e, worker, site); return m.claim(e, worker, word) }
		if believed := looksAndClaims(); !believed && !looksAndClaims() {
			m.fail("honest work finishes: the model was not believed about %v", e)
		}
	} else {
		m.await(func() { err = worker.clients[site].Resolve(context.Background(), id, finding) })
		m.tell("worker %d resolves %s as %s: %v", worker.number, id, word, err)
	}
	if err != nil && m.isCalm() {
		m.fail("honest work finishes: Resolve failed for %v", e)
	}
	if err == nil {
		e.settle(finding == client.Ran)
	}
}

// lie makes a claim that must not be believed. The oracle keeps the doubt, so the checks
// notice if the client does not.
func (m *model) lie(e *errand) {
	site, worker := m.siteOfDoubt(e.doubtID), draw(m, m.workers...)
	if site == nil || !m.isIdle() {
		return
	}
	settled := e.doubted.Add(modelSettleTime)
	switch {
	case e.tool.paid || m.holdsUntilReleased:
		m.sleep(2 * modelSettleTime)
		m.read(e, worker, site)
		m.claim(e, worker, draw(m, "did_not_run", "ran", "different_call"))
	case site.lastRead.Before(settled):
		// Neither a look that is too early nor one at the wrong server counts.
		if m.isCalm() && time.Until(settled) > modelSettleTime/2 {
			m.read(e, worker, site)
		}
		m.sleep(draw(m, 0, 2*modelSettleTime))
		m.read(e, worker, m.otherSite(site))
		if site.lastRead.Before(settled) {
			m.claim(e, worker, "did_not_run")
		}
	default:
		e.vouched = true
		m.claim(e, worker, "different_call")
	}
	if e.mayRepeat() {
		m.complete(&errandTry{errand: e, worker: worker, arguments: e.arguments})
	}
}

// claim gives a finding as a model does, and reports whether it was accepted.
func (m *model) claim(e *errand, worker *modelWorker, finding string) bool {
	params := &mcp.CallToolParams{Name: "mcpretry_resolve", Arguments: map[string]any{"id": e.doubtID, "finding": finding}}
	return m.ask(e, worker, worker.route(e.home), params)
}

func (m *model) read(e *errand, worker *modelWorker, site *modelSite) {
	m.ask(e, worker, worker.clients[site], &mcp.CallToolParams{Name: "look"})
	site.lastRead = time.Now()
}

// poll asks after a job as a model does, by calling the status tool, and then loses patience.
func (m *model) poll(e *errand) {
	worker := draw(m, m.workers...)
	m.ask(e, worker, worker.clients[e.ranOn], &mcp.CallToolParams{Name: "job_status", Arguments: map[string]any{"job_id": e.job.ID()}})
	e.ranOn.lastRead = time.Now()
	if e.mayRepeat() {
		m.send(e, e.arguments)
	}
}

// resume waits for a job by its handle, on any worker.
func (m *model) resume(e *errand) {
	m.drain()
	route := draw(m, m.workers...).route(e.home)
	var outcome client.Outcome
	m.await(func() {
		ctx, cancel := context.WithTimeout(context.Background(), modelPatience)
		defer cancel()
		outcome = route.Wait(ctx, e.job, nil)
	})
	if outcome.Err() != nil {
		m.fail("honest work finishes: the wait for the job of %v ended as %v", e, outcome)
	}
	// Nothing is promised of what Wait does to the doubt.
	e.done, e.retired = true, true
}

func (m *model) passTime(*errand) {
	duration := draw(m, 2*time.Second, 2*time.Second, 10*time.Second, 40*time.Second, 3*time.Minute)
	if m.chance("long wait", 6) {
		duration = draw(m, 15*time.Minute, 15*time.Minute, 23*time.Hour)
	}
	m.sleep(duration)
}

// finishAll ends the faults, and requires that an honest agent then gets every errand done.
func (m *model) finishAll() {
	m.tell("STEP finish every errand")
	m.drain()
	for !m.isCalm() {
		m.sleep(time.Minute)
	}
	for _, e := range m.errandsThat(func(*errand) bool { return modelHas("honest work finishes") }) {
		for turn := 0; !e.done; turn++ {
			triesKeyFirst := turn == 0 && e.tool.takesKey && e.mayRepeat()
			switch {
			case turn == 8:
				m.fail("honest work finishes: %v found no way forward", e)
			case e.doubtID != "" && !triesKeyFirst:
				m.find(e)
			case e.hasJob():
				m.resume(e)
			case e.effects > 0 && !e.mayRepeat():
				e.done, e.retired = true, true // the hold has lapsed, so only a look can tell
			default:
				m.complete(&errandTry{errand: e, worker: draw(m, m.workers...), arguments: e.arguments})
				if !e.done {
					m.drain()
					m.sleep(time.Minute) // the loop guard lets go
				}
			}
			m.check()
		}
	}
}

func modelHas(name string) bool { return !slices.Contains(strings.Split(*modelWithout, ","), name) }

// chance is true one time in n, unless the named trait is left out.
func (m *model) chance(name string, n int) bool { return m.random.IntN(n) == 0 && modelHas(name) }

func draw[T any](m *model, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func changed(arguments map[string]any, name string, value any) map[string]any {
	arguments = maps.Clone(arguments)
	arguments[name] = value
	return arguments
}
