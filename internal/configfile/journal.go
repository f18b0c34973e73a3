package configfile

import (
	"fmt"
	"time"

	"github.com/mcpretry/mcpretry/internal/document"
)

// A Journal says where a journal is kept. At most one of SQLite and Postgres is set, and
// with neither it is in memory.
type Journal struct {
	SQLite       string // a path
	Postgres     string // a connection string, which is a secret
	ReplayWindow time.Duration
	// At is the file and line that name it.
	At string
}

// IsDurable reports whether there is a database to open. J may be nil.
func (j *Journal) IsDurable() bool { return j != nil && j.SQLite+j.Postgres != "" }

// Format prints the journal without its address, for every verb.
func (j Journal) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "the journal of %s", j.At) }

func (r *resolver) journal() *Journal {
	r.variables = r.newVariables()
	r.variables.forOwnSettings()
	for _, member := range r.members(r.topSettings(), "a mapping") {
		if fold(member.Key) != "journal" || member.Value.IsAbsent() {
			continue
		}
		j := &Journal{At: fmt.Sprintf("%s:%d", r.path, member.Line)}
		r.fields(member.Value, fieldSet{
			"sqlite":        func(n *document.Node) { j.SQLite = r.pathFrom(r.folder, n) },
			"postgres":      func(n *document.Node) { j.Postgres = r.word(n, "a connection string") },
			"replay_window": func(n *document.Node) { j.ReplayWindow = r.duration(n) },
		})
		if j.SQLite != "" && j.Postgres != "" {
			r.failf(member.Line, `a journal is in "sqlite" or in "postgres", not in both`)
		}
		return j
	}
	return nil
}
