package resend_test

import (
	"fmt"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// A world is the machine together with the truth about a model server, which the machine
// never sees. The walk tries every answer that an honest server could give, on either of two
// servers, while tools change, keys expire and the caller repeats the call.
type world struct {
	state resend.State
	ended bool

	effects int // so far, on both servers
	allowed int // one, unless the tool only reads
	// possible means that some answer could have come after the tool's work, so the caller
	// must be told. Hinted means the same of an answer that only seemed to be a refusal.
	possible, hinted bool
	succeeded        bool

	keyServer   identity.ServerID // where the current key belongs
	keyArgument string
	keyStored   bool // the server has run the call under that key, and remembers
	keyExpired  bool
	ranOn       identity.ServerID // the server that had the last effect
}

type reply struct {
	resend.Answer
	canFollowWork bool
	mustBeTold    bool
}

func everyReply() []reply {
	replies := []reply{{Answer: resend.Answer{Class: classify.Success}, canFollowWork: true}}
	for _, class := range []classify.Class{classify.RetrySameCall, classify.FixAndRetry, classify.Stop} {
		for fate := resend.MayHaveRun; fate <= resend.Unexplained; fate++ {
			for flags := range 16 {
				a := resend.Answer{Class: class, Fate: fate, Begun: flags&1 != 0, Paid: flags&2 != 0, Replayed: flags&4 != 0, AsksForInput: flags&8 != 0}
				if a.AsksForInput && class != classify.FixAndRetry {
					continue
				}
				toolHadNoSay := fate == resend.NeverSent || fate == resend.TurnedAway
				interrupted := a.Begun && (toolHadNoSay || class == classify.RetrySameCall)
				told := fate == resend.MayHaveRun || interrupted || fate == resend.Unexplained && a.Paid
				weak := fate == resend.SeemsRefused || fate == resend.Unexplained || a.Begun
				replies = append(replies, reply{a, told || weak, told})
			}
		}
	}
	return replies
}

func everyTarget(expired bool) (targets []resend.Target) {
	for _, server := range []identity.ServerID{{Own: "a"}, {Own: "b"}} {
		for _, tool := range []resend.Target{
			{}, {KeyArgument: "key"}, {KeyArgument: "other"}, {Idempotent: true}, {ReadOnly: true}, {Idempotent: true, KeyArgument: "key"},
		} {
			tool.Server, tool.KeyMayFail = server, expired
			targets = append(targets, tool)
		}
	}
	return targets
}

type walk struct {
	t       *testing.T
	replies []reply
	from    map[world]step
	queue   []world
}

type step struct {
	before world
	what   fmt.Stringer
}

type note string

func (n note) String() string { return string(n) }

type sending struct {
	target resend.Target
	answer resend.Answer
	ran    bool
}

func (s sending) String() string {
	return fmt.Sprintf("send to %+v; ran %v; %+v", s.target, s.ran, s.answer)
}

func (k *walk) reach(w, before world, what fmt.Stringer) {
	if _, seen := k.from[w]; seen {
		return
	}
	k.from[w] = step{before, what}
	k.queue = append(k.queue, w)

	class, unknown := w.state.Outcome()
	switch {
	case w.effects > w.allowed:
		k.fail(w, "an effect happened twice")
	case w.possible && !w.succeeded && !unknown && w.state.History() != resend.Done:
		k.fail(w, "a call that may have run is not unknown")
	case unknown && !w.possible:
		k.fail(w, "a call is unknown for no reason")
	case w.succeeded != (class == classify.Success):
		k.fail(w, "the class does not say whether the call succeeded")
	}
}

func (k *walk) fail(w world, problem string) {
	path := ""
	for s := k.from[w]; s.what != nil; s = k.from[s.before] {
		path = "\n\t" + s.what.String() + path
	}
	k.t.Fatalf("%s, after:%s", problem, path)
}

// send tries each target and each reply from w.
func (k *walk) send(w world) {
	for _, target := range everyTarget(w.keyExpired) {
		next := w
		var permit resend.Permit
		next.state, permit = w.state.Before(target)
		switch permit {
		case resend.Hold:
			if !w.possible && !w.hinted && !w.succeeded {
				k.fail(w, fmt.Sprintf("a call that has had no effect is held from %+v", target))
			}
			next.state, next.ended = next.state.After(resend.Answer{Class: classify.Stop, Fate: resend.NeverSent}), true
			k.reach(next, w, note("held"))
			continue
		case resend.SendUnderNewKey:
			if (w.possible || w.hinted || w.succeeded) && !target.ReadOnly {
				k.fail(w, fmt.Sprintf("the key changed for %+v after a send that may have run", target))
			}
			next.keyServer, next.keyArgument, next.keyStored, next.keyExpired = target.Server, target.KeyArgument, false, false
			if target.ReadOnly {
				// A tool is read-only for good, so the model has nothing to repeat.
				next.allowed = next.effects + 1
			}
		}
		next.keyArgument = next.state.KeyArgument()
		if next.keyArgument != "" && next.keyServer != target.Server {
			k.fail(w, "a key went to another server")
		}
		if target.ReadOnly && w.effects > 0 {
			continue // nor can it have had an effect before
		}
		for _, r := range k.replies {
			for _, ran := range []bool{false, true} {
				if ran && r.canFollowWork || !ran && r.Class != classify.Success {
					k.answer(w, next, sending{target, r.Answer, ran}, r)
				}
			}
		}
	}
}

func (k *walk) answer(before, w world, s sending, r reply) {
	honoured := w.keyArgument != "" && w.keyArgument == s.target.KeyArgument
	harmless := s.target.ReadOnly || honoured && w.keyStored || s.target.Idempotent && w.ranOn == s.target.Server
	if s.ran && !harmless {
		w.effects, w.ranOn, w.keyStored = w.effects+1, s.target.Server, honoured
	}
	if s.ran && s.target.Idempotent && honoured {
		w.keyStored = true
	}
	w.possible = w.possible || r.mustBeTold
	w.hinted = w.hinted || r.canFollowWork
	w.succeeded = w.succeeded || r.Class == classify.Success
	w.state = w.state.After(r.Answer)
	w.ended = !w.state.WantsResend()
	k.reach(w, before, s)

	class, unknown := w.state.Outcome()
	switch {
	case unknown && class == classify.FixAndRetry && !s.target.ReadOnly && !r.AsksForInput:
		k.fail(w, "a write in doubt is fix-and-retry")
	case r.Replayed && (!w.ended || class == classify.RetrySameCall):
		k.fail(w, "a stored failure is asked for again")
	case r.Class != classify.RetrySameCall && !w.ended:
		k.fail(w, "a final answer is retried")
	case r.Class == classify.RetrySameCall && !r.Replayed && !w.hinted && !w.possible && !w.succeeded && w.ended:
		k.fail(w, "a plain refusal is not retried")
	case unknown && class == classify.RetrySameCall && w.ended:
		k.fail(w, "the caller is told to repeat what the machine would not")
	}
}

// repeat makes the same call again, as a model does within a run or a worker for an operation.
func (k *walk) repeat(w world) {
	history := w.state.History()
	if history < resend.InDoubt {
		return // the caller has been told that nothing happened, so this would be a new intent
	}
	next := w
	next.state, next.ended = resend.Resume(history, w.state.Server(), w.state.KeyArgument()), false
	k.reach(next, w, note("repeat"))
}

func TestEveryReachableStateKeepsThePromises(t *testing.T) {
	k := &walk{t: t, replies: everyReply(), from: map[world]step{}}
	k.reach(world{allowed: 1}, world{}, nil)
	for len(k.queue) > 0 {
		w := k.queue[0]
		k.queue = k.queue[1:]
		// The last answer has no bearing on the next send, so one stands for them all.
		plain := w
		plain.state = forgetAnswer(w.state)
		if plain != w {
			if _, seen := k.from[plain]; !seen {
				k.from[plain] = k.from[w]
				k.queue = append(k.queue, plain)
			}
			continue
		}
		if !w.keyExpired {
			expired := w
			expired.keyExpired, expired.keyStored = true, false
			k.reach(expired, w, note("the key expires"))
		}
		if w.ended {
			k.repeat(w)
		} else {
			k.send(w)
		}
	}
	t.Logf("%d states", len(k.from))
}

func forgetAnswer(s resend.State) resend.State {
	return resend.Resume(s.History(), s.Server(), s.KeyArgument())
}

func TestToolThatIsOnlyNamedAsAReadIsResentOnlyAfterARefusal(t *testing.T) {
	state, _ := resend.State{}.Before(resend.Target{NamedAsRead: true})
	for fate, want := range map[resend.Fate]bool{resend.Refused: true, resend.SeemsRefused: true, resend.MayHaveRun: false} {
		after := state.After(resend.Answer{Class: classify.RetrySameCall, Fate: fate})
		if class, _ := after.Outcome(); after.WantsResend() != want || class != classify.RetrySameCall {
			t.Errorf("after fate %d, WantsResend = %v and the class is %v", fate, after.WantsResend(), class)
		}
	}
}

func TestOnlyTheProgramLowersTheHistory(t *testing.T) {
	for history, cleared := range map[resend.History]resend.History{
		resend.Untouched: resend.Untouched, resend.InDoubt: resend.Unproven, resend.Done: resend.Done,
	} {
		state := resend.Resume(history, identity.ServerID{Own: "a"}, "key")
		if got := state.Learn(resend.Untouched).History(); got != history {
			t.Errorf("Learn lowered %d to %d", history, got)
		}
		if got := state.Clear().History(); got != cleared {
			t.Errorf("Clear made %d into %d", history, got)
		}
	}
}
