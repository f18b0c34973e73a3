// Package resend decides whether a call may be sent, and what its failures
// leave in doubt. It is a pure state machine: the engine asks [State.Before]
// ahead of each send, tells [State.After] what came of it, and reads the class
// and the doubt from [State.Outcome].
//
// Four things hold in every state that it can reach, and a test visits them all:
//
//  1. No effect happens twice.
//  2. A call that may have run and did not succeed is unknown.
//  3. A write in doubt is never fix-and-retry, since the repaired call would
//     carry a new key.
//  4. The key never changes after a send that may have run, and never goes to
//     another server.
package resend

import (
	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/identity"
)

// A History is what is known of all of a call's sends so far. It only rises,
// unless the program itself looks into the matter.
type History uint8

const (
	// Untouched means that no send had an effect.
	Untouched History = iota
	// Unproven means that the sends seem to have had no effect, but nobody has
	// said so. That is too little for a resend, and too little for an alarm.
	Unproven
	// InDoubt means that a send may have had its effect.
	InDoubt
	// Done means that a send succeeded.
	Done
)

// A Target is where the next send would go, and what is known of the tool there.
type Target struct {
	Server      identity.ServerID
	KeyArgument string // empty if the tool takes no key
	KeyMayFail  bool   // the server may have forgotten the call's key, or may not honour it
	ReadOnly    bool
	Idempotent  bool
	// NamedAsRead means that only the tool's name says that it changes nothing.
	NamedAsRead bool
}

// A State is what the machine knows of one call. The zero value is a new call.
type State struct {
	history History
	// The key, if there is one, belongs to this server and travels in this argument.
	server      identity.ServerID
	keyArgument string
	// addedDoubt means that one of this call's own sends, and not only an earlier call's,
	// may have had the effect.
	addedDoubt bool

	target Target // of the latest send
	last   Answer
}

// Resume returns the state of a call that continues an earlier one, whose sends
// went to server with a key in keyArgument, or with none if that is empty.
func Resume(history History, server identity.ServerID, keyArgument string) State {
	return State{history: history, server: server, keyArgument: keyArgument}
}

// A Permit is the decision ahead of a send.
type Permit uint8

const (
	// Hold forbids the send.
	Hold Permit = iota
	// Send allows it, under the call's key if it has one.
	Send
	// SendUnderNewKey allows it once the call's key is replaced. If the target
	// takes no key, the call then goes without.
	SendUnderNewKey
)

// Before decides whether the call may go to target.
func (s State) Before(target Target) (State, Permit) {
	s.target = target
	keyFits := !s.server.Differs(target.Server) && s.keyArgument == target.KeyArgument
	switch {
	case !s.IsSafeToSend():
		return s, Hold
	case keyFits:
		// More may be known of the server by now.
		s.server = target.Server
		return s, Send
	case s.history == Untouched, target.ReadOnly:
		// Nothing depends on the old key, and it would mean nothing here.
		s.server, s.keyArgument = target.Server, target.KeyArgument
		return s, SendUnderNewKey
	default:
		// The tool has changed. A new key would not cover the earlier sends, and the old
		// one will not cover this, so from now on the call has none.
		s.keyArgument = ""
		return s, Send
	}
}

// IsSafeToSend reports whether a send to the latest target can repeat no effect.
func (s State) IsSafeToSend() bool {
	switch {
	case s.history == Untouched:
		// There is no effect to repeat.
		return true
	case s.target.ReadOnly:
		return true
	case s.server.Differs(s.target.Server):
		// Another server knows neither the key nor what the first one did.
		return false
	case s.history == Unproven && s.target.NamedAsRead:
		// Two weak signs agree: the tool seems to be a read, and it seems to have refused.
		return true
	case s.target.Idempotent:
		return true
	default:
		return s.keyIsLive()
	}
}

// keyIsLive reports whether the earlier sends carried a key that the target honours.
func (s State) keyIsLive() bool {
	return s.keyArgument != "" && s.keyArgument == s.target.KeyArgument && !s.target.KeyMayFail
}

// After takes in the answer to a send, or the reason why none was made.
func (s State) After(answer Answer) State {
	s.last = answer
	added := answer.History()
	s.history = max(s.history, added)
	// A failure that the server only replays is no new send of the work.
	s.addedDoubt = s.addedDoubt || added == InDoubt && !answer.Replayed
	return s
}

// WantsResend reports whether the last answer calls for another send, and that
// would be safe as far as is known now.
func (s State) WantsResend() bool {
	switch {
	case s.last.Class != classify.RetrySameCall:
		return false
	case s.last.Replayed:
		// The server has stored this failure under the key, and will only repeat it.
		return false
	default:
		return s.IsSafeToSend()
	}
}

// Learn takes in what is known from outside the call's own sends: from the
// journal, or from an inner client. It can only raise the history.
func (s State) Learn(history History) State {
	s.history = max(s.history, history)
	return s
}

// Clear takes the program's word that a call in doubt did not run. The call keeps
// its key, in case a send is still on its way.
func (s State) Clear() State {
	if s.history == InDoubt {
		s.history = Unproven
	}
	return s
}

// History returns what is known of the call's sends.
func (s State) History() History { return s.history }

// AddedDoubt reports whether a send since [Resume] may have had its effect unseen.
func (s State) AddedDoubt() bool { return s.addedDoubt }

// Server returns the server that the call's key and its history belong to.
func (s State) Server() identity.ServerID { return s.server }

// KeyArgument returns the argument that carries the call's key, or "".
func (s State) KeyArgument() string { return s.keyArgument }

// Target returns what [State.Before] was last asked about.
func (s State) Target() Target { return s.target }

// IsHarmless reports whether the caller may repeat the call whatever became of it.
func (s State) IsHarmless() bool { return s.target.ReadOnly || s.target.NamedAsRead }

// Outcome returns the class of a call that ends now, and whether it may have run.
func (s State) Outcome() (class classify.Class, unknown bool) {
	if s.history == Done {
		return classify.Success, false
	}
	class, unknown = s.last.Class, s.history == InDoubt
	if s.invitesHarm() {
		return classify.Stop, unknown
	}
	return class, unknown
}

// invitesHarm reports whether a caller who acted on the last answer's class
// could repeat an effect, or would ask in vain.
func (s State) invitesHarm() bool {
	inDoubt := s.history == InDoubt && !s.IsHarmless()
	switch s.last.Class {
	case classify.FixAndRetry:
		// A repaired call carries a new key. A continuation keeps the old one.
		return inDoubt && !s.last.AsksForInput
	case classify.RetrySameCall:
		unsafeRepeat := inDoubt && !s.IsSafeToSend()
		return unsafeRepeat || s.last.Replayed
	default:
		return false
	}
}
