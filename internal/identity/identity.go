// Package identity says which server a session leads to. A key, a doubt and a job each belong
// to one server, and all three ask this package.
package identity

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
)

// A ServerID is what is known of which server this is. Any part may be unknown, and the zero
// value knows nothing.
type ServerID struct {
	// Given is the name that the user has given the server. It is their word that every address
	// which they dial under that name is one server.
	Given string
	// Own is the name that the server gives itself. Many keep their SDK's default, so it tells
	// two servers apart but never shows that they are one.
	Own string
	// Address is where the session leads: a URL's host and path, or a command. It holds no secret.
	Address string
}

// Name returns what logs and the journal call the server.
func (id ServerID) Name() string { return cmp.Or(id.Given, id.Own) }

// Differs reports whether the two are known to be different servers. What is unknown of either
// is no difference, since a call that is wrongly held does less harm than one that runs twice.
func (id ServerID) Differs(other ServerID) bool {
	return conflict(id.Name(), other.Name()) || conflict(id.Own, other.Own) || conflict(id.place(), other.place())
}

func conflict(a, b string) bool { return a != "" && b != "" && a != b }

// place returns the address if it counts.
func (id ServerID) place() string {
	if id.Given != "" {
		return ""
	}
	return id.Address
}

// Place returns the digest of the address that a journal keeps beside the name. It is empty if
// the address is unknown or does not count.
func (id ServerID) Place() string {
	if id.place() == "" {
		return ""
	}
	return digest("", id.place())
}

// Fingerprint returns the form in which a job's handle names the server. Users store handles,
// so it never changes.
func (id ServerID) Fingerprint() string { return digest(id.Name(), id.place()) }

// HasFingerprint reports whether a handle may be this server's. It may have been made where the
// address was unknown.
func (id ServerID) HasFingerprint(fingerprint string) bool {
	return fingerprint == id.Fingerprint() || fingerprint == digest(id.Name(), "")
}

func digest(name, address string) string {
	sum := sha256.Sum256([]byte(address + "\x00" + name))
	return hex.EncodeToString(sum[:12])
}
