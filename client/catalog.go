package client

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

const (
	listLifetime     = 5 * time.Minute // unless the server gives a shorter one
	maxUnlistedNames = 256
)

// A toolList is one reading of tools/list. It never changes once published.
type toolList struct {
	// tools also holds, as zero facts, the names that were looked for in vain,
	// so that each costs one listing and not one per call.
	tools   map[string]toolFacts
	connID  uint64 // the session that tools was read from
	version uint64 // counts the listings
	expired bool

	// failure is set if the last listing met a passing fault, on the session
	// failedOn. The tools are then those of an earlier listing, if any.
	failure  *Error
	failedOn uint64
	failures int
	retryAt  time.Time
}

// A listNeed is what a call asks of a toolList.
type listNeed struct {
	name   string
	connID uint64
	after  uint64 // the list's version must be greater
}

// meets returns the tool's facts, and whether they are good enough for need.
func (l *toolList) meets(need listNeed) (toolFacts, bool) {
	switch {
	case l == nil:
		return toolFacts{}, false
	case l.failure != nil:
		return l.tools[need.name], l.failedOn >= need.connID && time.Now().Before(l.retryAt)
	}
	facts, known := l.tools[need.name]
	return facts, known && !l.expired && l.connID >= need.connID && l.version > need.after
}

// A catalog holds the latest toolList. Reading it takes no lock.
type catalog struct {
	current atomic.Pointer[toolList]
	writing sync.Mutex
	expiry  *time.Timer   // spares each call a reading of the clock
	turn    chan struct{} // held by the one call that is listing
}

func (c *catalog) version() uint64 {
	if list := c.current.Load(); list != nil {
		return list.version
	}
	return 0
}

// update publishes a changed copy of the list. The copy shares the old map.
func (c *catalog) update(change func(*toolList)) *toolList {
	c.writing.Lock()
	defer c.writing.Unlock()
	next := *orEmpty(c.current.Load())
	change(&next)
	c.current.Store(&next)
	return &next
}

// replace makes l a complete listing. It is called within update.
func (c *catalog) replace(l *toolList, tools map[string]toolFacts, lifetime time.Duration, connID uint64) {
	unlisted := 0
	for name, facts := range l.tools {
		if _, listed := tools[name]; !listed && !facts.listed && unlisted < maxUnlistedNames/2 {
			tools[name] = facts
			unlisted++
		}
	}
	*l = toolList{tools: tools, connID: connID, version: l.version + 1}
	if c.expiry != nil {
		c.expiry.Stop()
	}
	version, self := l.version, weak.Make(c) // the timer must not keep a dropped client alive
	c.expiry = time.AfterFunc(lifetime, func() {
		if c := self.Value(); c != nil {
			c.expire(version)
		}
	})
}

// expire makes the next call list again, unless that has happened since version.
func (c *catalog) expire(version uint64) {
	c.update(func(l *toolList) {
		if l.version == version {
			l.expired = true
		}
	})
}

// noteUnlisted remembers that a fresh listing lacked name.
func (l *toolList) noteUnlisted(name string) {
	if _, known := l.tools[name]; known || l.failure != nil {
		return
	}
	tools := map[string]toolFacts{name: {}}
	unlisted := 0
	for name, facts := range l.tools {
		if !facts.listed {
			if unlisted++; unlisted >= maxUnlistedNames {
				continue
			}
		}
		tools[name] = facts
	}
	l.tools = tools
}

// notePage learns from a page that the user asked for.
func (c *catalog) notePage(cursor string, page *mcp.ListToolsResult, connID uint64) {
	tools := map[string]toolFacts{}
	addPage(tools, page)
	c.update(func(l *toolList) {
		switch {
		case connID < l.connID:
		case cursor == "" && page.NextCursor == "":
			c.replace(l, tools, lifetimeOf(page), connID)
		case connID == l.connID && l.tools != nil:
			l.tools = maps.Clone(l.tools)
			maps.Copy(l.tools, tools)
		}
	})
}

// noteOutcome expires the list that a call used if its outcome suggests that a
// new listing would differ.
func (c *catalog) noteOutcome(used *toolList, name string, o *Outcome) {
	serverIsBack := used.failure != nil && (o.Result != nil || o.RPCCode != 0) && o.Class != classify.RetrySameCall
	toolChanged := o.Class == classify.FixAndRetry && o.Attempts > 0 && (!used.tools[name].listed ||
		o.RPCCode == jsonrpc.CodeInvalidParams || namesUnknownTool(o.Code) ||
		strings.Contains(strings.ToLower(o.Field()+o.Message()), "idempotency"))
	switch {
	case serverIsBack:
		c.update(func(l *toolList) { l.retryAt = time.Time{} })
	case toolChanged:
		c.expire(used.version)
	}
}

func addPage(tools map[string]toolFacts, page *mcp.ListToolsResult) {
	for _, tool := range page.Tools {
		if tool != nil {
			tools[tool.Name] = declaredFacts(tool)
		}
	}
}

func lifetimeOf(page *mcp.ListToolsResult) time.Duration {
	// Zero is also what a server that says nothing sends, so it cannot mean
	// "list before every call".
	if ttl := page.TTLMs; ttl > 0 && int64(ttl) < listLifetime.Milliseconds() {
		return time.Duration(ttl) * time.Millisecond
	}
	return listLifetime
}

func namesUnknownTool(code string) bool {
	code = strings.ToLower(strings.NewReplacer("_", "", "-", "", ".", "").Replace(code))
	return code == "toolnotfound" || code == "unknowntool"
}
