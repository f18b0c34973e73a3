package ledger

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

// A relation is how an earlier write bears on a new one. Of several, the highest counts.
type relation uint8

const (
	unrelated relation = iota
	// mayHaveCrashed is a write of another process that would hold this one if it were in doubt.
	// It looks unanswered, as it also does for a while after that process has crashed.
	mayHaveCrashed
	// leftKey is an equal write that seemed refused, and has left its key in case it was not.
	leftKey
	// reworded is a write that this one rewords, and that is in doubt as far as its caller knows.
	reworded
	// unheard is an equal write that has succeeded, after a repeat had stopped waiting for it.
	unheard
	// unanswered is an equal write that is still under way.
	unanswered
	// inDoubt is an equal write that may have run, or whose job has not been seen to end.
	inDoubt
	// sameKey is such a write whose key this one's caller has named.
	sameKey
	// continued is the write whose request for input this one answers.
	continued
)

// A search looks for the earlier write that bears most on a new one.
type search struct {
	*Ledger
	write *Write
	shape func() *shape
	// alive has the IDs of other processes' writes that have shown that they had not crashed.
	// They were only unanswered when this one began, whatever has become of them since.
	alive []string
}

func (l *Ledger) newSearch(w *Write) *search {
	return &search{Ledger: l, write: w, shape: sync.OnceValue(func() *shape { return shapeOf(w) })}
}

func (s *search) find(ctx context.Context) (found idempotency.Entry, best relation, _ error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	prefix := s.write.argumentsPrefix()
	if s.write.Run != "" {
		// A rewording has other arguments.
		prefix = toolPrefix(s.write.Run, s.write.Tool)
	}
	for entry, err := range s.under(ctx, prefix) {
		if err != nil {
			return idempotency.Entry{}, unrelated, err
		}
		if how := s.relationTo(entry); how > best {
			found, best = entry, how
		}
	}
	return found, best, nil
}

func (s *search) relationTo(e idempotency.Entry) relation {
	w := s.write
	age, isEqual := time.Since(e.LastActive()), s.equals(e)
	isOpen := e.State == idempotency.Pending || e.HasOpenJob()
	switch {
	case age >= max(e.Lifetime, w.lifetime()), slices.Contains(s.alive, e.ID):
		return unrelated
	case s.isHealthyHere(e) && s.isSeparateFrom(e, isEqual):
		return unrelated
	case !isEqual && !s.holdsAsRewording(e, isOpen, age):
		return unrelated
	}
	n := s.notesOf(e)
	isOwnDoubt := isOpen && n.Source == w.Source
	if !isOwnDoubt && !isFor(e, w.Server) {
		return unrelated
	}

	switch {
	case e.State == idempotency.Pending && e.Running():
		return s.relationToRunning(e, isEqual)
	case !isEqual:
		return reworded
	case isOpen && w.hasOwnKey() && w.Key == e.Key:
		return sameKey
	case isOpen:
		return inDoubt
	case s.isUnheard(e) && age < ShortHold:
		return unheard
	case e.State == idempotency.Refused:
		return s.relationToRefused(e, n)
	default:
		return unrelated
	}
}

// isSeparateFrom reports whether the write is another intent than one that is still going well.
func (s *search) isSeparateFrom(e idempotency.Entry, isEqual bool) bool {
	if isEqual {
		return s.isTwin(e)
	}
	return !s.wasGivenUpOn(e)
}

// wasGivenUpOn reports whether a write had been unanswered for so long when this one began that its
// caller has likely timed out, and told the model of a failure.
func (s *search) wasGivenUpOn(e idempotency.Entry) bool {
	return e.State == idempotency.Pending && s.write.Began.Sub(s.beginningOf(e)) >= callersPatience
}

func (s *search) beginningOf(e idempotency.Entry) time.Time {
	return cmp.Or(s.notesOf(e).Began, e.Started)
}

// isTwin reports whether the write is a separate intent from an equal one that is under way.
func (s *search) isTwin(e idempotency.Entry) bool {
	return s.write.Run == "" || areTwins(s.write.Began, s.beginningOf(e))
}

// isHealthyHere reports whether a call of this ledger is sending an entry's write or following
// its job, and nothing has put it in doubt.
func (l *Ledger) isHealthyHere(e idempotency.Entry) bool {
	isLocal, hasDoubt := l.senderOf(e)
	return isLocal && !hasDoubt && (e.HasOpenJob() || e.State == idempotency.Pending && e.Running())
}

// holdsAsRewording reports whether an entry holds a write that does not equal it. That takes a recent
// write whose caller has had no answer, and that says the same in other words.
func (s *search) holdsAsRewording(e idempotency.Entry, isOpen bool, age time.Duration) bool {
	lacksAnswer := isOpen || s.isUnheard(e)
	return lacksAnswer && age < ShortHold && s.rewords(e)
}

// senderOf reports whether a call of this ledger is at work on an entry, and whether any attempt
// is known to have ended in doubt.
func (l *Ledger) senderOf(e idempotency.Entry) (isLocal, hasDoubt bool) {
	local, isLocal := l.sending.Load(e.ID)
	return isLocal, !e.Doubted.IsZero() || isLocal && local.(*sender).inDoubt.Load()
}

// relationToRunning judges an unanswered write that this one equals or rewords.
func (s *search) relationToRunning(e idempotency.Entry, isEqual bool) relation {
	w := s.write
	isLocal, hasDoubt := s.senderOf(e)
	// A write that began after this one is none that this one repeats.
	isLater := e.Started.After(w.Began)
	switch {
	case isEqual && (hasDoubt || !s.isTwin(e)):
		return unanswered
	case hasDoubt, !isEqual && s.wasGivenUpOn(e):
		return reworded
	case isLocal, isLater, isEqual && w.Idempotent:
		return unrelated
	default:
		return mayHaveCrashed
	}
}

// relationToRefused judges an equal write that did not run, as far as anyone knows.
func (s *search) relationToRefused(e idempotency.Entry, n notes) relation {
	w := s.write
	switch {
	case n.Round != "" && w.Round != nil && n.Round == roundDigest(*w.Round):
		return continued
	case n.Round != "", e.Key == "", n.namesAnotherServer(w):
		return unrelated
	case w.hasOwnKey() && w.Key != e.Key:
		// A new key is how a caller gets past a failure that the server has stored.
		return unrelated
	default:
		return leftKey
	}
}

func roundDigest(state string) string { return short(16, state) }

// equals reports whether the write is the very one that an entry's was.
func (s *search) equals(e idempotency.Entry) bool {
	if e.Digest != s.write.Digest {
		return false
	}
	setup := s.notesOf(e).Setup
	return setup == "" || s.write.Setup == "" || setup == digestOrNone(s.write.Setup)
}

// rewords reports whether the write says in other words what an entry's did.
func (s *search) rewords(e idempotency.Entry) bool {
	n := s.notesOf(e)
	return n.Shape != nil && !n.Shape.differs(s.shape()) && !slices.Contains(n.Different, s.write.Digest)
}
