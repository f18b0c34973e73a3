package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

// maxRewordings bounds the rewordings that one doubt remembers as held, and as let through.
const maxRewordings = 32

// notes is what the ledger keeps with a plain write's entry, as JSON in its Notes.
type notes struct {
	// Source and NeedsPerson are as in [Write].
	Source      string `json:"source,omitempty"`
	NeedsPerson bool   `json:"needs_person,omitempty"`
	// Began is when the latest try's call began, which may be long before it was stored.
	Began time.Time `json:"began,omitzero"`
	// OwnName is a digest of the name that the server gave itself, which the entry lacks if the
	// user has given it another.
	OwnName string `json:"own_name,omitempty"`
	// Setup is a digest of the write's.
	Setup string `json:"setup,omitempty"`
	// Shape is how a rewording is recognised. Only a write in a run has one.
	Shape *shape `json:"shape,omitempty"`
	// Held has the digests of the rewordings that were held, and Different those of them that
	// the model has since called different.
	Held      []string `json:"held,omitempty"`
	Different []string `json:"different,omitempty"`

	// Round is the digest of the state that the write's continuation will carry.
	Round string `json:"round,omitempty"`
	// Refused means that the server has said so, and the key is kept only as a precaution.
	Refused bool `json:"refused,omitempty"`
	// KeyIsSpent means that the key is likely to bring back only the failure that left the write in
	// doubt. It is the one note that an operation has too.
	KeyIsSpent bool `json:"key_is_spent,omitempty"`
	// Awaited means that a repeat has found the write unanswered, and has yet to hear its end.
	Awaited bool `json:"awaited,omitempty"`
}

// of returns the notes with all that they say of one try replaced by what holds for w.
func (n notes) of(w *Write) notes {
	n.Source, n.NeedsPerson, n.OwnName, n.Began = w.Source, w.NeedsPerson, digestOrNone(w.Server.Own), w.Began
	n.Setup, n.Round, n.Refused = digestOrNone(w.Setup), "", false
	return n
}

func digestOrNone(text string) string {
	if text == "" {
		return ""
	}
	return short(digestLength, text)
}

// namesAnotherServer reports whether the server now calls itself something else. The user's name
// for it may be unchanged, but nothing says that it still has the key.
func (n notes) namesAnotherServer(w *Write) bool {
	return n.OwnName != "" && w.Server.Own != "" && n.OwnName != digestOrNone(w.Server.Own)
}

func (n notes) String() string {
	text, _ := json.Marshal(n) // its types all encode
	return string(text)
}

// notesOf returns an entry's notes. Their slices and shape are shared, and must not be changed.
func (l *Ledger) notesOf(e idempotency.Entry) notes {
	n, ok := l.notes.Get(e.Notes)
	if !ok {
		_ = json.Unmarshal([]byte(e.Notes), &n) // a journal whose schema has yet to be migrated keeps none
		l.notes.Add(e.Notes, n)
	}
	return n
}

// annotate changes the notes of an entry, if it is still there, and returns the entry.
func (l *Ledger) annotate(ctx context.Context, id string, change func(*notes)) (idempotency.Entry, error) {
	ctx, cancel := detached(ctx, settleTimeout)
	defer cancel()
	return l.journal.Update(ctx, id, func(stored idempotency.Entry) (idempotency.Entry, error) {
		n := l.notesOf(stored)
		change(&n)
		stored.Notes = n.String()
		return stored, nil
	})
}

// withLatest returns a new list of the last few of list and then more.
func withLatest(list []string, more ...string) []string {
	joined := slices.Concat(list, more)
	return joined[max(0, len(joined)-maxRewordings):]
}
