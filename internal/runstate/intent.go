package runstate

import (
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// maxTwins bounds the equal calls that are remembered apart. Calls made at once are
// separate intents, each with a key of its own.
const maxTwins = 64

// A Record is what a later call takes over from an earlier one.
type Record struct {
	Key         string
	KeyArgument string
	KeyExpires  time.Time
	Server      string // that the call was sent to
	InDoubt     bool
}

// An Intent is one wish to have a call take effect. A call and its repeats share it.
// The zero value is a new one.
type Intent struct {
	record    Record
	doubted   Moment // when a send last left it in doubt
	succeeded bool
}

// An Earlier is a call that the present one repeats or continues.
type Earlier struct {
	Intent *Intent
	Record
	// Looked means that a read-only call has succeeded since the doubt arose, and that
	// no other repeat has used that up.
	Looked  bool
	doubted Moment // as it was before the release was used up
}

// TakeOver returns the earlier call that this one repeats or continues, if there is one, and
// uses up any release. A call in doubt is taken over whatever key the caller has chosen; any other only by a call
// with the same key or none.
func (s *Store) TakeOver(call Call, callersKey string) (Earlier, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hasKey := func(in *Intent) bool { return in.record.Key == callersKey }
	anyOne := func(*Intent) bool { return true }

	intent := take(s.doubts, call, hasKey)
	if intent == nil {
		intent = take(s.doubts, call, anyOne)
	}
	if intent == nil && callersKey == "" {
		intent = take(s.unsent, call, anyOne)
	}
	if intent == nil {
		intent = take(s.unsent, call, hasKey)
	}
	if intent == nil {
		return Earlier{}, false
	}

	read, _ := s.reads.Peek(look{call.Run, intent.record.Server})
	earlier := Earlier{Intent: intent, Record: intent.record, Looked: intent.record.InDoubt && read > intent.doubted, doubted: intent.doubted}
	if earlier.Looked {
		// One look releases one repeat, and not every twin that is sent beside it.
		intent.doubted = s.tick()
	}
	return earlier, true
}

// take returns the first intent that fits, and moves it last so that the next twin
// takes the next one.
func take(table *simplelru.LRU[Call, []*Intent], call Call, fits func(*Intent) bool) *Intent {
	twins, _ := table.Get(call)
	i := slices.IndexFunc(twins, fits)
	if i < 0 {
		return nil
	}
	intent := twins[i]
	table.Add(call, append(slices.Delete(twins, i, i+1), intent))
	return intent
}

// Keep remembers an intent for the call that repeats or continues it. If the record
// is in doubt, only a read that begins after now releases it.
func (s *Store) Keep(call Call, intent *Intent, record Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if intent.succeeded {
		// Another call for the same intent has got through meanwhile.
		return
	}
	// Nor does one call's refusal undo the doubt of another under the same key.
	if record.InDoubt || !intent.record.InDoubt {
		intent.record = record
	}
	s.remove(call, intent)
	table := s.unsent
	if intent.record.InDoubt {
		table, intent.doubted = s.doubts, s.tick()
		if key := (look{call.Run, intent.record.Server}); !s.reads.Contains(key) {
			s.reads.Add(key, 0)
		}
	}
	twins, _ := table.Peek(call)
	twins = append(twins, intent)
	table.Add(call, twins[max(0, len(twins)-maxTwins):])
}

// ReturnRelease gives back the release that [Store.TakeOver] used up, for a repeat that
// certainly did not run.
func (s *Store) ReturnRelease(earlier Earlier) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier.Looked {
		earlier.Intent.doubted = earlier.doubted
	}
}

// Drop forgets an intent whose call was refused, unless another has put it in doubt.
func (s *Store) Drop(call Call, intent *Intent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !intent.record.InDoubt {
		s.remove(call, intent)
	}
}

// Succeed forgets an intent that has had its effect, doubt and all.
func (s *Store) Succeed(call Call, intent *Intent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	intent.succeeded = true
	s.remove(call, intent)
}

// HasSucceeded reports whether any of the calls that share an intent has got through.
func (s *Store) HasSucceeded(intent *Intent) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return intent.succeeded
}

// Clear takes the program's word that an intent need no longer be held. It keeps its key.
func (s *Store) Clear(intent *Intent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	intent.record.InDoubt = false
}

func (s *Store) remove(call Call, intent *Intent) {
	for _, table := range []*simplelru.LRU[Call, []*Intent]{s.doubts, s.unsent} {
		twins, ok := table.Peek(call)
		if !ok {
			continue
		}
		if twins = slices.DeleteFunc(twins, func(other *Intent) bool { return other == intent }); len(twins) > 0 {
			table.Add(call, twins)
		} else {
			table.Remove(call)
		}
	}
}
