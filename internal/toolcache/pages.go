package toolcache

import (
	"errors"
	"iter"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A listing stops at these limits.
const (
	maxPages = 10_000
	maxTools = 200_000
)

// ErrEndless ends a listing whose pages go round in a circle, or pass the limits.
var ErrEndless = errors.New("the server's list of tools does not end")

// Pages yields what read returns for each page of tools from cursor on. An error ends the sequence.
func Pages(cursor string, read func(cursor string) (*mcp.ListToolsResult, error)) iter.Seq2[*mcp.ListToolsResult, error] {
	return func(yield func(*mcp.ListToolsResult, error) bool) {
		next, visited, tools := cursor, map[string]bool{}, 0
		for !visited[next] && !isOverLimit(len(visited), tools) {
			visited[next] = true
			page, err := read(next)
			if !yield(page, err) || err != nil || page.NextCursor == "" {
				return
			}
			next, tools = page.NextCursor, tools+len(page.Tools)
		}
		yield(nil, ErrEndless)
	}
}

func isOverLimit(pages, tools int) bool { return pages >= maxPages || tools >= maxTools }
