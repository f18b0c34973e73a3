// Package toolcache keeps what is known of each of a server's tools.
//
// A list holds for the session that it was read on, for five minutes or the
// server's shorter lifetime, and until the server announces a change. It is read in
// the background, so a call need not wait for it longer than it can afford.
//
// That is good enough for a first send. But a server need not announce a change, so a
// call that may have run is resent only on the word of a list that was read since, or
// whose lifetime the server has stated; see [Cache.NextReading].
package toolcache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/pause"
)

const (
	listLifetime = 5 * time.Minute
	// maxMissing bounds the names that are remembered as looked for in vain.
	maxMissing = 256
	// A listing on a mere hunch, such as for an unknown name, is paid for with a pause
	// of hunchCost for each of its pages. Up to hunchCredit of that may be owed.
	hunchCost   = time.Second
	hunchCredit = 10 * time.Second
)

// A Generation rises when the server's tools may have changed.
type Generation struct {
	Session uint64 // counts the sessions
	Changes uint64 // counts the changes that the server has announced
	Reading uint64 // counts the cache's own listings; in a query, zero accepts any
}

func (g Generation) before(other Generation) bool {
	return cmp.Or(cmp.Compare(g.Session, other.Session), cmp.Compare(g.Changes, other.Changes), cmp.Compare(g.Reading, other.Reading)) < 0
}

// An Entry is what the cache knows of one tool.
type Entry struct {
	Facts
	// Listed means that a listing had the tool. If not, the facts are all unset.
	Listed bool
	// Current means that the list is of the caller's generation. Only then may the
	// facts justify a resend.
	Current bool
	// Failure says why no listing could be had, if there is none of that generation.
	Failure *delivery.Report

	// Seller means that the server is an AdCP seller, whose [Declaration] outranks the facts.
	Seller bool
	// These are left for the reader of that declaration to fill in: the argument in which
	// the seller wants a key, whether or not it honours it, and how long it remembers one.
	RequiredKey  string
	ReplayWindow time.Duration
}

// A Cache is safe for concurrent use, and its zero value is empty.
type Cache struct {
	mu      sync.RWMutex
	list    *list           // nil before the first listing
	missing map[string]bool // names that a listing made for their sake lacked
	doubted bool            // a call's failure suggests that the list has changed
	// hunchesPaid is when the listings made on a hunch so far are paid for.
	hunchesPaid time.Time

	paging *list // the pages that the user has read so far
	listings
	seller
}

// A list is one reading of tools/list.
type list struct {
	tools      map[string]Facts
	generation Generation
	pages      int
	expires    time.Time
	nextCursor string
	// isGuess means that a page has named no lifetime, so that expires is only our own estimate.
	isGuess bool
	// unlistable means that the server has no tools/list, so no name is worth a new one.
	unlistable bool
}

func newList(generation Generation) *list {
	return &list{tools: map[string]Facts{}, generation: generation, expires: time.Now().Add(listLifetime)}
}

func (l *list) add(page *mcp.ListToolsResult) {
	addTools(l.tools, page)
	l.pages++
	l.nextCursor = page.NextCursor
	l.isGuess = l.isGuess || page.TTLMs <= 0
	// Zero is also what a server that says nothing sends, so it cannot mean "list
	// before every call".
	if ttl := page.TTLMs; ttl > 0 && int64(ttl) < time.Until(l.expires).Milliseconds() {
		l.expires = time.Now().Add(time.Duration(ttl) * time.Millisecond)
	}
}

// addTools adds a page's tools. If a name comes twice, nobody knows which entry a call would reach.
func addTools(tools map[string]Facts, page *mcp.ListToolsResult) {
	for _, tool := range page.Tools {
		if tool == nil {
			continue
		}
		facts := Declared(tool)
		if other, comesTwice := tools[tool.Name]; comesTwice {
			facts = Agreed(facts, other)
		}
		tools[tool.Name] = facts
	}
}

// Peek returns what is known of a tool now, and whether a new listing would add nothing.
func (c *Cache) Peek(name string, generation Generation, now time.Time) (entry Entry, fresh bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entry(name, generation), c.reasonToList(name, generation, now) == noReason
}

func (c *Cache) entry(name string, generation Generation) Entry {
	var entry Entry
	if c.list != nil {
		entry.Facts, entry.Listed = c.list.tools[name]
		_, entry.Seller = c.list.tools[CapabilitiesTool]
		entry.Current = !c.list.generation.before(generation)
	}
	if !entry.Current {
		entry.Failure = c.failure
	}
	return entry
}

type reason uint8

const (
	noReason reason = iota
	outdated        // there is no list, or it is too old
	hunch           // the list is valid, but something suggests that it has changed
)

func (c *Cache) reasonToList(name string, generation Generation, now time.Time) reason {
	if c.list == nil || c.list.generation.before(generation) || !now.Before(c.list.expires) {
		return outdated
	}
	_, listed := c.list.tools[name]
	isNewName := !listed && !c.missing[name] && !c.list.unlistable
	canAfford := c.hunchesPaid.Sub(now) < hunchCredit
	mayHaveChanged := isNewName || c.doubted
	if mayHaveChanged && canAfford {
		return hunch
	}
	return noReason
}

// NextReading returns the [Generation].Reading from which a list can speak for a send that has just
// been made. That is zero if the server vouches for the present list.
func (c *Cache) NextReading() uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.list != nil && !c.list.isGuess && time.Now().Before(c.list.expires) {
		return 0
	}
	return c.readings + 1
}

// Doubt makes the next call list again, within the allowance for hunches.
func (c *Cache) Doubt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.doubted = true
}

// Names returns the names of the listed tools.
func (c *Cache) Names() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.list == nil {
		return nil
	}
	return slices.Collect(maps.Keys(c.list.tools))
}

// NotePage learns from a page that the user asked for. Pages read in order from the
// first to the last are a whole listing.
func (c *Cache) NotePage(cursor string, page *mcp.ListToolsResult, generation Generation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.list != nil {
		// The page may have been asked for long ago, so it counts as no later a reading.
		generation.Reading = c.list.generation.Reading
		if c.list.generation == generation {
			addTools(c.list.tools, page)
		}
	}
	if cursor == "" {
		c.paging = newList(generation)
	}
	follows := c.paging != nil && c.paging.nextCursor == cursor && c.paging.generation == generation
	if !follows || isOverLimit(c.paging.pages, len(c.paging.tools)) {
		c.paging = nil
		return
	}
	if c.paging.add(page); page.NextCursor == "" {
		c.replace(c.paging)
		c.paging = nil
	}
}

// replace makes l the list, unless a later session's has come first.
func (c *Cache) replace(l *list) {
	if c.list != nil && l.generation.before(c.list.generation) {
		return
	}
	c.list, c.missing, c.doubted = l, nil, false
	c.failure, c.failures = nil, 0
}

// A Query asks for a tool.
type Query struct {
	Name       string
	Generation Generation
	// Page reads one page of the server's list.
	Page func(ctx context.Context, cursor string) (*mcp.ListToolsResult, *delivery.Report)
	// FirstWait is the pause after a first failure.
	FirstWait time.Duration
	// Until is when the caller goes on without an answer.
	Until time.Time
	// Patient callers wait until then even for a server that is slow to list.
	Patient bool
}

// Get returns what is known of a tool, after a listing if one is needed and comes in
// time. The listing has the values of ctx, and ends with lifetime at the latest.
func (c *Cache) Get(ctx, lifetime context.Context, q Query) Entry {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lifetime, cancel)()
	for lifetime.Err() == nil && c.waitOnce(ctx, lifetime, q) {
		continue
	}
	entry, _ := c.Peek(q.Name, q.Generation, time.Now())
	return entry
}

// waitOnce waits for one listing, or for the pause after a failed one. It reports whether
// the caller still lacks a list and can wait again.
func (c *Cache) waitOnce(ctx, lifetime context.Context, q Query) bool {
	if ctx.Err() != nil {
		return false
	}
	c.mu.Lock()
	running, retryAt := c.next(ctx, lifetime, q)
	c.mu.Unlock()
	switch {
	case running == nil && retryAt.IsZero():
		return false
	case running == nil:
		return pause.Until(ctx, retryAt)
	case !running.await(ctx, q):
		return false
	}
	c.noteMissing(q.Name, running)
	return running.list == nil || running.list.generation.before(q.Generation)
}

// noteMissing remembers that a listing lacked name, so that the name costs one
// listing and not one for each call.
func (c *Cache) noteMissing(name string, made *listing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.list == nil || c.list != made.list || len(c.missing) >= maxMissing {
		return
	}
	if _, listed := c.list.tools[name]; !listed {
		if c.missing == nil {
			c.missing = map[string]bool{}
		}
		c.missing[name] = true
	}
}
