package ledger

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/identity"
)

// A Write is a tool call that may change something, as the ledger needs to know it.
type Write struct {
	Run string // empty for none
	// Operation is the ID of the write's entry, if InOperation.
	Operation   string
	InOperation bool

	// Server may be unknown if the write is not going to be sent.
	Server identity.ServerID
	// Source names the client. Its doubts hold its own repeats even if it has since been led to
	// another server, because its caller cannot know that.
	Source string
	// Setup is the folder and the settings of the server's process, if they are known. An equal write
	// to another setup may be a repeat, or another project's, and so counts as a rewording.
	Setup string

	Tool      string
	Arguments idempotency.Arguments
	// Digest is that of the arguments less their key, and GivenKey is that key, or "".
	Digest, GivenKey string
	// KeyArgument is where a given key would be.
	KeyArgument string
	// Round is the state that the write carries if it continues one that asked for input.
	Round *string

	// Key is for a write that repeats none, and is empty if the tool takes none.
	Key string
	// ReplayWindow is how long the server remembers a key.
	ReplayWindow time.Duration
	// Idempotent means that a repeat changes nothing more.
	Idempotent bool
	// FollowsJob means that the call ends only with the job that it starts.
	FollowsJob bool
	// NeedsPerson means that a model is not believed about the write.
	NeedsPerson bool

	// Began is when the call began, and Until when it stops waiting for another process.
	Began, Until time.Time
}

// hasOwnKey reports whether the write's key is its caller's.
func (w *Write) hasOwnKey() bool { return w.Key != "" && w.Key == w.GivenKey }

// areTwins reports whether equal writes that began at these times are separate intents. The later
// one may have got to its send first.
func areTwins(began, other time.Time) bool { return began.Sub(other).Abs() <= twinGap }

// lifetime returns how long the write, if it is left in doubt, bears on an equal one.
func (w *Write) lifetime() time.Duration {
	switch {
	case w.InOperation:
		return 0
	case w.Run == "":
		return ShortHold
	case w.Key != "":
		return max(LongHold, w.ReplayWindow)
	default:
		return LongHold
	}
}

// isFor reports whether an entry may be that of a write to server.
func isFor(e idempotency.Entry, server identity.ServerID) bool {
	// The digest is made last, as it is the costly part.
	isElsewhere := e.Address != "" && server.Place() != "" && e.Address != server.Place()
	return e.BelongsTo(server.Name()) && !isElsewhere
}

// A plain write's ID is also its index. It is made of digests of the run, the tool and the
// arguments, and then a random part. The entries that can bear on a write are therefore next to
// one another in any store, however many others there are.
const (
	idPrefix = "doubt_"

	runLength       = 12
	toolLength      = 5
	argumentsLength = 5
	randomLength    = 6
	idLength        = len(idPrefix) + runLength + toolLength + argumentsLength + randomLength

	operationLength = 16
)

// IsPlain reports whether id has the form of a plain write's, which no operation may have.
func IsPlain(id string) bool { return len(id) == idLength && strings.HasPrefix(id, idPrefix) }

// DoubtID returns the ID under which an entry's doubt is shown. A plain write's is its own. An
// operation's own may name a customer, and so is replaced by a digest.
func DoubtID(id string) string {
	if IsPlain(id) {
		return id
	}
	return idPrefix + short(operationLength, id)
}

// NamesOperation reports whether id has the form that [DoubtID] gives an operation's doubt.
func NamesOperation(id string) bool {
	return len(id) == len(idPrefix)+operationLength && strings.HasPrefix(id, idPrefix)
}

func runPrefix(run string) string { return idPrefix + short(runLength, run) }

func runPrefixOf(plainID string) string { return plainID[:len(idPrefix)+runLength] }

func toolPrefix(run, tool string) string { return runPrefix(run) + short(toolLength, tool) }

func (w *Write) argumentsPrefix() string {
	return toolPrefix(w.Run, w.Tool) + short(argumentsLength, w.Digest)
}

func (w *Write) newID() string {
	return w.argumentsPrefix() + strings.ToLower(rand.Text()[:randomLength])
}

// short returns a digest of text in so many lower-case letters and digits.
func short(length int, text string) string {
	sum := sha256.Sum256([]byte(text))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10])[:length])
}
