package idempotency

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// To a store a revision is just text. The journal writes it as three marks,
// "claim.write.server", so that they survive in every store:
//
//   - The claim mark is random, and changes when a worker claims the operation. A
//     worker that still finds its own there knows that no other has joined it,
//     however many writes there have been.
//   - The write mark is random, and changes with every write. An entry that was
//     pruned and made again therefore never matches an old one.
//   - The server tag is a short hash of [Entry.Server], or empty.
//
// The first release wrote 26 random characters. Those read as a new claim with
// no tag, and the three marks fit any column that was sized for them.
const markLength = 8

// resolvedMark takes the claim mark's place once a person has vouched for a refusal.
const resolvedMark = "resolved"

func newMark() string {
	var random [markLength]byte
	rand.Read(random[:])
	return encodeMark(random[:])
}

func encodeMark(data []byte) string {
	return base64.RawURLEncoding.EncodeToString(data)[:markLength]
}

// nextRevision returns the revision under which e is to be written.
func nextRevision(e Entry) string {
	return claimMark(e.Revision) + "." + newMark() + "." + serverTag(e)
}

func claimMark(revision string) string {
	mark, _, _ := strings.Cut(revision, ".")
	return mark[:min(len(mark), markLength)]
}

func withClaimMark(revision, mark string) string {
	_, rest, _ := strings.Cut(revision, ".")
	return mark + "." + rest
}

// serverTag returns the tag of the server that e is bound to, or "".
func serverTag(e Entry) string {
	if e.Server != "" {
		return tagOf(e.Server)
	}
	_, rest, _ := strings.Cut(e.Revision, ".")
	_, tag, _ := strings.Cut(rest, ".")
	return tag
}

func tagOf(storedName string) string {
	sum := sha256.Sum256([]byte(storedName))
	return encodeMark(sum[:])
}

// mayBeSame reports whether two tags, or two addresses, can stand for the same server.
func mayBeSame(a, b string) bool {
	return a == "" || b == "" || a == b
}
