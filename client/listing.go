package client

import (
	"context"
	"maps"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

const (
	maxListFaults = 3
	maxListPages  = 1000
	listTimeout   = 30 * time.Second // for a page, unless Options.AttemptTimeout is set
	// A failed listing is not repeated for a second, then two, up to this.
	maxListPause = 32 * time.Second
)

// relist returns a list that meets need, as the one seen did not. Callers that
// arrive during a listing wait for that one. It returns nil only if ctx ends.
func (e *engine) relist(ctx context.Context, link link, seen *toolList, need listNeed, trigger mcp.Params) *toolList {
	catalog := &e.catalog
	select {
	case catalog.turn <- struct{}{}:
		defer func() { <-catalog.turn }()
	case <-ctx.Done():
		return nil
	}

	list := catalog.current.Load()
	if _, ok := list.meets(need); ok {
		return list
	}
	listedMeanwhile := list != nil && list.version > orEmpty(seen).version && !list.expired && list.failure == nil && list.connID >= need.connID
	if !listedMeanwhile && !e.listTools(ctx, link, need.connID, link.listMeta(trigger)) {
		return nil
	}
	return catalog.update(func(l *toolList) { l.noteUnlisted(need.name) })
}

// listTools reads every page into the catalog. It reports false if ctx ended.
func (e *engine) listTools(ctx context.Context, link link, connID uint64, meta mcp.Meta) bool {
	maxFaults := maxListFaults
	if last := e.catalog.current.Load(); last != nil && last.failure != nil && last.failedOn >= connID {
		maxFaults = 1 // or a broken tools/list would slow every call
	}

	tools, lifetime := map[string]toolFacts{}, listLifetime
	visited := map[string]bool{}
	for cursor := ""; !visited[cursor] && len(visited) < maxListPages; {
		call := call{private: true, maxFaults: maxFaults}
		call.begin(e, link, &mcp.ListToolsParams{Meta: maps.Clone(meta), Cursor: cursor})
		call.attempts(ctx)
		if ctx.Err() != nil {
			return false
		}
		if call.outcome.Class != classify.Success {
			if lacksListing(&call.outcome) {
				break
			}
			e.catalog.update(func(l *toolList) { l.noteFailure(call.outcome, connID) })
			return true
		}
		if cursor == "" {
			connID = call.conn.id
		}
		page := call.result.(*mcp.ListToolsResult)
		addPage(tools, page)
		lifetime = min(lifetime, lifetimeOf(page))
		visited[cursor], cursor = true, page.NextCursor
	}
	e.catalog.update(func(l *toolList) { e.catalog.replace(l, tools, lifetime, connID) })
	return true
}

// lacksListing reports whether the server says that it has no tools/list.
func lacksListing(o *Outcome) bool {
	return o.RPCCode == jsonrpc.CodeMethodNotFound
}

func (l *toolList) noteFailure(listing Outcome, connID uint64) {
	listing.Unknown, listing.MayHaveRun = false, false // the doubt was about the listing
	if listing.Class != classify.RetrySameCall {
		listing.Class = classify.Stop // nothing in the tool call could fix it
	}
	l.failure, l.failedOn = &Error{listing}, connID
	l.retryAt = time.Now().Add(max(min(time.Second<<min(l.failures, 6), maxListPause), min(listing.Wait, listLifetime)))
	l.failures++
}
