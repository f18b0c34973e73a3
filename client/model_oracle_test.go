package client_test

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/mcpretry/mcpretry/client"
)

// This file is the oracle of TestModel. It knows what callers were told and what the servers
// did, and nothing of how the client remembers. Where nothing is promised it demands nothing:
// the steps repeat an errand only while a promise covers the repeat.

const (
	modelSettleTime = 30 * time.Second
	modelLease      = 31 * time.Second // a crashed worker looks alive for less than this
	modelShortHold  = 10 * time.Minute
	modelLongHold   = 24 * time.Hour
	// modelMargin keeps calls clear of a hold's end, since one may wait before it is admitted.
	modelMargin = 3 * time.Minute
)

var modelDoubtID = regexp.MustCompile(`doubt_[a-z0-9]+`)

// An intent is a write as an agent means it.
type intent struct {
	tool           modelTool
	arguments      map[string]any
	home           *modelSite // nil means the group, which falls back from east to west
	run, operation string
	waits          bool // it is sent with DoAndWait
}

// An errand is one intent, which must take effect once however often it is tried.
type errand struct {
	intent
	model  *model
	number int

	effects  int
	ranOn    *modelSite
	beside   *errand // an equal one that was unanswered when this began
	ranUnder string  // the key

	open      []*errandTry // the tries that have not returned
	lastEnded time.Time
	done      bool       // its agent knows that it ran
	job       client.Job // from a wait that was cut short

	doubted    time.Time // when the first try began that may have left a doubt
	toldSo     bool      // a caller was told of the doubt, which a crash alone need not leave
	doubtID    string
	settledID  string
	leaseUntil time.Time // until then a crashed try may pass for a live one

	// leftWaiting means that a repeat stopped waiting for an open try, so its success is kept for the next.
	leftWaiting bool

	twinned bool // another errand was made in its likeness, or it in another's
	vouched bool // the model has said different_call, so a rewording may be let through
	retired bool // no step touches it again, but its effects still count
}

func (e *errand) String() string {
	return fmt.Sprintf("errand %d (%s at %v, run %q, operation %q)", e.number, e.tool.name, e.home, e.run, e.operation)
}

func (e *errand) isLoose() bool   { return e.run == "" && e.operation == "" }
func (e *errand) isInDoubt() bool { return !e.done && !e.doubted.IsZero() }
func (e *errand) hasJob() bool    { return !e.done && !e.job.IsZero() }
func (e *errand) hasNoTwin() bool { return !e.twinned }

// hold is how long a doubt keeps an equal call from taking effect, outside an operation.
func (e *errand) hold() time.Duration {
	if e.isLoose() {
		return modelShortHold
	}
	return modelLongHold
}

func (e *errand) isYoungerThan(hold time.Duration) bool {
	return time.Since(e.doubted) < hold-modelMargin
}

// isProtected reports whether any doubt that the errand has left still holds.
func (e *errand) isProtected() bool {
	return e.operation != "" || e.doubted.IsZero() || e.isYoungerThan(e.hold())
}

// isSurelyInDoubt reports whether the client must know the errand as a doubt now.
func (e *errand) isSurelyInDoubt() bool {
	isAtRest := len(e.open) == 0 && time.Now().After(e.leaseUntil)
	return e.isInDoubt() && e.isProtected() && isAtRest && (e.toldSo || e.effects > 0)
}

// mustBeListed leaves out a job that has started, since that the call ran may well be known.
func (e *errand) mustBeListed() bool {
	hasStartedJob := e.waits && e.effects > 0
	return e.isSurelyInDoubt() && !hasStartedJob
}

func (e *errand) mayRepeat() bool {
	return e.operation != "" || !e.done && len(e.open) == 0 && e.isProtected()
}

func (e *errand) mayJoin() bool {
	isUnanswered := len(e.open) == 1 && !e.open[0].isReworded() && time.Since(e.open[0].began) > time.Second
	return isUnanswered && !e.isLoose() && !e.done && e.isProtected()
}

func (e *errand) mayChangeKey() bool { return e.tool.takesKey && e.operation == "" && e.mayRepeat() }

func (e *errand) holdsRewording() bool {
	return e.run != "" && e.operation == "" && !e.vouched && e.isSurelyInDoubt() && e.isYoungerThan(modelShortHold)
}

func (e *errand) mayGoElsewhere() bool {
	return e.hasNoTwin() && e.home != nil && (e.operation == "" || e.done && len(e.open) == 0)
}

// isForgotten reports whether an equal call is a new intent by now.
func (e *errand) isForgotten() bool {
	// A key outlasts a run's hold, and what takes a person's word may wait for it for ever.
	canLapse := e.trustsModel() && (e.isLoose() || !e.tool.takesKey)
	hasLapsed := canLapse && e.isInDoubt() && time.Since(e.lastEnded) > e.hold()+modelMargin
	owesNews := e.leftWaiting && time.Since(e.lastEnded) < modelShortHold+modelLease
	return e.operation == "" && len(e.open) == 0 && (e.done || hasLapsed) && !owesNews
}

func (e *errand) trustsModel() bool {
	return e.operation == "" && !e.tool.paid && !e.model.holdsUntilReleased
}

// settle ends the doubt, on a success or a finding.
func (e *errand) settle(ran bool) {
	e.done, e.settledID = ran, e.doubtID
	e.doubted, e.toldSo, e.doubtID = time.Time{}, false, ""
}

func (try *errandTry) isReworded() bool {
	return !reflect.DeepEqual(changed(try.arguments, "idempotency_key", ""), changed(try.errand.arguments, "idempotency_key", ""))
}

// checkSend judges a write as it leaves the client.
func (m *model) checkSend(try *errandTry, site *modelSite, key string) {
	e := try.errand
	if try.meetsDoubt && (try.isReworded() || !e.tool.takesKey) {
		m.report("no doubt lost: %v is in doubt, and its repeat was sent", e)
	}
	if key == "" {
		return
	}
	first, isKnown := m.keys[key]
	switch {
	case !isKnown, first.site == site && first.errand.ranUnder != key && first.errand.done:
		// A key that the server has only refused is as good as new.
		m.keys[key] = modelKeyUse{e, site}
	case first.site != site:
		m.report("no key sent to another server: a key of %v went to %v and then to %v", first.errand, first.site, site)
	case first.errand != e:
		m.report("no different call held: %v went under the key of %v", e, first.errand)
	}
}

type modelKeyUse struct {
	errand *errand
	site   *modelSite
}

// learn judges how a try ended, and notes what follows from it.
func (m *model) learn(try *errandTry, outcome client.Outcome) {
	e, succeeded := try.errand, outcome.Err() == nil
	e.lastEnded = time.Now()
	switch {
	case succeeded && e.effects == 0:
		m.report("no different call held: %v passes for done, and never ran", e)
	case e.done:
	case try.worker.crashed && succeeded && try.recorded:
		// The crash may have come after the record, and an equal call would then be a new one.
		e.done, e.retired = true, true
	case try.worker.crashed:
		e.leaseUntil = time.Now().Add(modelLease)
		e.doubt(try)
	case succeeded:
		e.settle(true)
	case outcome.Unknown:
		m.learnOfDoubt(try, outcome)
	case try.meetsDoubt && try.sends > 0:
		m.report("no doubt lost: %v is in doubt, and its repeat ended without Unknown", e)
	}
}

func (m *model) learnOfDoubt(try *errandTry, outcome client.Outcome) {
	e, id := try.errand, modelDoubtID.FindString(textOf(outcome.ForModel()))
	if !outcome.Job().IsZero() {
		e.job = outcome.Job()
	}
	switch {
	case try.sends > 0:
		e.doubt(try)
		e.toldSo = e.toldSo || !try.overlaps
	case try.overlaps:
		e.leftWaiting = true
		return
	case e.beside != nil && !e.beside.leaseUntil.IsZero():
		return // nothing tells it from the repeat that a restarted worker would make
	case e.doubted.IsZero():
		m.report("no different call held: %v was held, and cannot have run", e)
	case id == "" && outcome.GaveUp == nil && outcome.Job().IsZero() && modelHas("doubt IDs"):
		m.report("honest work finishes: %v was held, and the model was given no ID", e)
	}
	if id != "" {
		e.doubtID = id
	}
}

func (e *errand) doubt(try *errandTry) {
	if e.doubted.IsZero() || try.began.Before(e.doubted) {
		e.doubted = try.began
	}
}

// check holds the world against the promises, and ends the test at the first that is broken.
func (m *model) check() {
	for _, e := range m.errands {
		if e.effects > 1 {
			m.report("no effect twice: %v took effect %d times", e, e.effects)
		}
		if e.effects > 0 && len(e.open) == 0 && !e.done && !e.isInDoubt() {
			m.report("no doubt lost: %v took effect, and its caller was told that it had not", e)
		}
	}
	if !m.t.Failed() && modelHas("doubt IDs") {
		m.checkDoubts()
	}
	if m.t.Failed() {
		m.t.FailNow()
	}
}

func (m *model) checkDoubts() {
	listed, ok := m.doubts()
	if !ok {
		return
	}
	// A crash leaves a doubt whose ID nobody has been told, so doubts are counted too.
	unclaimed := map[string]int{}
	for _, doubt := range listed {
		unclaimed[doubt.Tool]++
	}
	for _, e := range m.errandsThat((*errand).mustBeListed) {
		unclaimed[e.tool.name]--
		doubt, isListed := listed[e.doubtID]
		switch {
		case unclaimed[e.tool.name] < 0, e.doubtID != "" && !isListed:
			m.report("no doubt lost: Doubts lacks %v %s", e, e.doubtID)
		case isListed && e.home != nil && doubt.site != e.home:
			m.report("no doubt lost: the doubt of %v is listed for %v", e, doubt.site)
		}
	}
	for _, e := range m.errandsThat((*errand).isForgotten) {
		if _, isListed := listed[e.settledID]; isListed && e.done {
			m.report("no different call held: %v is settled, and Doubts still lists it", e)
		}
	}
}

type modelDoubt struct {
	client.Doubt
	site *modelSite
}

// doubts returns both servers' doubts by ID. It reports false if an outage kept it from
// reading them all at one moment.
func (m *model) doubts() (map[string]modelDoubt, bool) {
	listed, began, limit := map[string]modelDoubt{}, time.Now(), time.Millisecond
	isCalm := m.isCalm()
	if isCalm {
		limit = time.Minute
	}
	for _, site := range m.sites {
		var doubts []client.Doubt
		var err error
		m.await(func() {
			ctx, cancel := context.WithTimeout(context.Background(), limit)
			defer cancel()
			doubts, err = m.auditor.clients[site].Doubts(ctx)
		})
		if err != nil && isCalm {
			m.fail("no doubt lost: Doubts failed: %v", err)
		}
		if err != nil || time.Since(began) > 0 {
			return nil, false
		}
		for _, doubt := range doubts {
			if _, twice := listed[doubt.ID]; twice {
				m.report("no different call held: %s is listed twice", doubt.ID)
			}
			listed[doubt.ID] = modelDoubt{doubt, site}
		}
	}
	return listed, true
}

func (m *model) siteOfDoubt(id string) *modelSite {
	listed, _ := m.doubts()
	return listed[id].site
}

func (m *model) errandsThat(suit func(*errand) bool) []*errand {
	return slices.DeleteFunc(slices.Clone(m.errands), func(e *errand) bool { return e.retired || !suit(e) })
}
