package resend

import "github.com/mcpretry/mcpretry/classify"

// A Fate is what the evidence says became of one send.
type Fate uint8

const (
	// MayHaveRun is the zero value, so that it takes evidence to claim any other.
	MayHaveRun Fate = iota
	// NeverSent means that the request reached nothing that could run it.
	NeverSent
	// TurnedAway means that the endpoint refused the request before the tool saw it.
	TurnedAway
	// Refused means that the tool declined, with a code where codes go.
	Refused
	// SeemsRefused means that only the wording of a failure suggests a refusal.
	SeemsRefused
	// Unexplained means that the tool failed and no rule says how.
	Unexplained
)

// An Answer is what came of one send.
type Answer struct {
	Class classify.Class
	Fate  Fate
	// Begun means that the tool had shown signs of work before the answer came: it
	// reported progress, asked a question, or got through an earlier round.
	Begun bool
	// Paid means that the user counts an unexplained failure as one that may have run.
	Paid bool
	// Replayed means that the server says it has given this answer before.
	Replayed bool
	// AsksForInput means that the server waits for the call to be continued.
	AsksForInput bool
}

// History returns what this send alone says of the call.
func (a Answer) History() History {
	switch {
	case a.Class == classify.Success:
		return Done
	case a.Fate == MayHaveRun:
		return InDoubt
	case a.Fate == Unexplained && a.Paid:
		return InDoubt
	case a.Begun:
		return a.historyAfterWork()
	case a.Fate == SeemsRefused, a.Fate == Unexplained:
		return Unproven
	default:
		return Untouched
	}
}

// historyAfterWork judges a refusal that came after the tool had begun.
func (a Answer) historyAfterWork() History {
	switch {
	case a.Fate == NeverSent, a.Fate == TurnedAway:
		// Only the last round was stopped, and the tool had no say on the others.
		return InDoubt
	case a.Class == classify.RetrySameCall:
		// The tool was interrupted, and a resend would start it from the beginning.
		return InDoubt
	default:
		// This is the tool's own last word, as when a build reports progress and fails.
		return Unproven
	}
}
