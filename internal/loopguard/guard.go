// Package loopguard notices when a model goes round in a loop: the same call fails in the same
// way again and again, and nothing changes in between.
//
// It holds digests, never arguments, and forgets the oldest when it is full.
package loopguard

import (
	"crypto/sha256"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/mcpretry/mcpretry/internal/identity"
)

const (
	capacity = 10_000
	// pause is how long the guard stops a call. Whatever made it fail may have been mended by
	// then, from outside the run.
	pause = time.Minute
)

// A Call identifies the calls in a run that count as the same.
type Call struct {
	Run, Operation string
	Server         identity.ServerID
	Digest         string
}

// A Guard is safe for concurrent use. Get one from [New].
type Guard struct {
	mu      sync.Mutex
	streaks *simplelru.LRU[Call, streak]
	writes  *simplelru.LRU[string, uint64] // by run, the count of the writes that have succeeded
}

// A streak is a call's latest failures, all alike and with no progress between them.
type streak struct {
	failure [sha256.Size]byte
	count   int
	last    time.Time
	writes  uint64 // the run's count, here and elsewhere, at the first failure
}

// New returns a guard that has seen no failure.
func New() *Guard {
	g := new(Guard)
	// These fail only for a size below 1.
	g.streaks, _ = simplelru.NewLRU[Call, streak](capacity, nil)
	g.writes, _ = simplelru.NewLRU[string, uint64](capacity, nil)
	return g
}

// Blocks reports whether the call has failed alike limit times with no progress since.
// WritesElsewhere is the caller's count of the run's writes that other guards have seen.
func (g *Guard) Blocks(call Call, limit int, writesElsewhere uint64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	k := g.streak(call, writesElsewhere)
	return k.count >= limit && time.Since(k.last) < pause
}

// streak returns the call's streak, or an empty one if a write has succeeded since.
func (g *Guard) streak(call Call, writesElsewhere uint64) streak {
	k, _ := g.streaks.Peek(call)
	writesHere, _ := g.writes.Peek(call.Run)
	if writes := writesHere + writesElsewhere; writes != k.writes {
		return streak{writes: writes}
	}
	return k
}

// NoteFailure counts a failure of the call, given as its code and its words.
func (g *Guard) NoteFailure(call Call, failure string, writesElsewhere uint64) {
	fingerprint := sha256.Sum256([]byte(withoutIDs(failure)))
	g.mu.Lock()
	defer g.mu.Unlock()
	k := g.streak(call, writesElsewhere)
	if k.failure != fingerprint {
		k.failure, k.count = fingerprint, 0
	}
	k.count++
	k.last = time.Now()
	g.streaks.Add(call, k)
	if _, ok := g.writes.Get(call.Run); !ok {
		g.writes.Add(call.Run, 0)
	}
}

// NoteSuccess ends the call's streak.
func (g *Guard) NoteSuccess(call Call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.streaks.Remove(call)
}

// NoteWrite ends every streak in a run, since what made its calls fail may have changed.
func (g *Guard) NoteWrite(run string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// Only a run that has had a failure has a count, so others take no room.
	if count, ok := g.writes.Peek(run); ok {
		g.writes.Add(run, count+1)
	}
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
