package runstate

import (
	"crypto/sha256"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// guardPause is how long the guard stops a call. Whatever made it fail may have been
// mended by then, from outside the run.
const guardPause = time.Minute

// A streak is a call's latest failures, all alike and with no progress between them.
type streak struct {
	failure [sha256.Size]byte
	count   int
	last    time.Time
	at      Moment
	// writesElsewhere is the caller's count of the run's writes to other servers.
	writesElsewhere uint64
}

// Blocks reports whether the call has failed alike limit times with no progress since.
func (s *Store) Blocks(call Call, limit int, writesElsewhere uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.streak(call, writesElsewhere)
	return k.count >= limit && time.Since(k.last) < guardPause
}

// streak returns the call's streak, or none if a write has succeeded since.
func (s *Store) streak(call Call, writesElsewhere uint64) streak {
	k, _ := s.failures.Peek(call)
	wrote, _ := s.writes.Peek(call.Run)
	if wrote > k.at || writesElsewhere != k.writesElsewhere {
		return streak{}
	}
	return k
}

// NoteFailure counts a failure of the call, given as its code and its words.
func (s *Store) NoteFailure(call Call, failure string, writesElsewhere uint64) {
	fingerprint := sha256.Sum256([]byte(withoutIDs(failure)))
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.streak(call, writesElsewhere)
	if k.failure != fingerprint {
		k = streak{failure: fingerprint, writesElsewhere: writesElsewhere}
	}
	k.count++
	k.last, k.at = time.Now(), s.tick()
	s.failures.Add(call, k)
	if _, ok := s.writes.Get(call.Run); !ok {
		s.writes.Add(call.Run, 0)
	}
}

// NoteSuccess ends the call's streak.
func (s *Store) NoteSuccess(call Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures.Remove(call)
}

// maxCompared is how much of a long failure's start, and of its end, is compared.
const maxCompared = 16 << 10

var (
	uuidOrTime = regexp.MustCompile(`(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d\d:\d\d:\d\d(?:\.\d+)?`)
	longWord   = regexp.MustCompile(`[[:alnum:]]{8,}`)
)

// withoutIDs removes the request IDs and times that make one failure look like many. Short
// numbers stay, because "2 checks fail" after "3 checks fail" is progress.
func withoutIDs(text string) string {
	if len(text) > 2*maxCompared {
		text = text[:maxCompared] + text[len(text)-maxCompared:]
	}
	return longWord.ReplaceAllStringFunc(uuidOrTime.ReplaceAllString(text, ""), func(word string) string {
		const fewestInAnID = 3
		digits := len(word) - len(strings.Map(dropDigit, word))
		if digits >= fewestInAnID {
			return ""
		}
		return word
	})
}

func dropDigit(r rune) rune {
	if unicode.IsDigit(r) {
		return -1
	}
	return r
}
