package signin

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/zalando/go-keyring"

	"github.com/mcpretry/mcpretry/internal/userdir"
)

const (
	keyringService = "mcpretry"
	// keyringPatience gives the user time to unlock the keyring.
	keyringPatience = 20 * time.Second
	keySize         = 32

	// lockPatience outlasts a refresh, so it ends only the wait for a process that is suspended.
	lockPatience = 2 * requestTimeout
	lockPoll     = 5 * time.Millisecond

	tokenSuffix = ".json"
)

// A store holds one grant, in the file SERVER-CLIENT.json. The keyring holds only the key that
// seals it, because keyrings limit a secret to less than the size of many tokens, and because
// a server that needs no sign-in then never makes the keyring ask the user anything.
type store struct {
	dir, name   string
	usesKeyring bool
	err         error // why there is no dir
}

// A sealedFile is the form of a grant's file if there is a keyring.
type sealedFile struct {
	Sealed []byte `json:"sealed"`
}

func newStore(serverURL string, opts *Options) *store {
	// An entry that asks for fewer scopes must not get another's token. A URL may hold a secret.
	client := fmt.Sprintf("%q %q", opts.ClientID, slices.Sorted(slices.Values(opts.Scopes)))
	s := &store{
		dir:  cmp.Or(opts.Dir, os.Getenv("MCPRETRY_TOKEN_DIR")),
		name: fmt.Sprintf("%.16x-%.8x", sha256.Sum256([]byte(serverURL)), sha256.Sum256([]byte(client))),
	}
	if s.usesKeyring = s.dir == ""; s.usesKeyring {
		s.dir, s.err = userdir.State("tokens")
	}
	return s
}

func (s *store) path(suffix string) string { return filepath.Join(s.dir, s.name+suffix) }

func (s *store) modified() (at time.Time, exists bool) {
	info, err := os.Stat(s.path(tokenSuffix))
	if err != nil || s.err != nil {
		return time.Time{}, false
	}
	return info.ModTime(), true
}

func (s *store) makeDir() error {
	if s.err != nil {
		return s.err
	}
	return os.MkdirAll(s.dir, 0o700)
}

// lock must be held to read or write the grant. The system releases it if the process dies.
func (s *store) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(s.path(".lock"))
	_, err = lock.TryLockContext(ctx, lockPoll)
	return func() { _ = lock.Close() }, err
}

// read returns the grant, or nil if there is none that this process can open. A sign-in then
// replaces it. Earlier, if not nil, spares the keyring a question.
func (s *store) read(earlier *grant) *grant {
	text, _ := os.ReadFile(s.path(tokenSuffix)) // nothing is not JSON either
	var g grant
	var file sealedFile
	if json.Unmarshal(text, &file) == nil && file.Sealed != nil {
		if earlier != nil {
			g.key = earlier.key
		}
		if text = s.open(g.key, file.Sealed); text == nil {
			g.key = s.keyInKeyring()
			text = s.open(g.key, file.Sealed)
		}
	}
	if json.Unmarshal(text, &g) != nil || g.AccessToken == "" {
		return nil
	}
	g.modified, _ = s.modified()
	return &g
}

// open returns what was sealed for this store with key, or nil.
func (s *store) open(key, sealed []byte) []byte {
	aead, ok := cipherOf(key)
	if !ok {
		return nil
	}
	text, _ := aead.Open(nil, nil, sealed, []byte(s.name)) // on failure it is nil
	return text
}

func cipherOf(key []byte) (aead cipher.AEAD, ok bool) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, false
	}
	aead, err = cipher.NewGCMWithRandomNonce(block)
	return aead, err == nil
}

// write replaces the file in one step, so that a crash leaves the old grant or the new one.
func (s *store) write(g *grant) error {
	text, _ := json.Marshal(g) // strings and times always encode
	if aead, ok := cipherOf(g.key); ok {
		text, _ = json.Marshal(sealedFile{aead.Seal(nil, nil, text, []byte(s.name))})
	}
	draft, err := os.OpenFile(s.path(".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	err = os.Rename(draft.Name(), s.path(tokenSuffix))
	g.modified, _ = s.modified()
	return err
}

// removeAll removes the server's grants for every client.
func (s *store) removeAll(ctx context.Context) (found bool, err error) {
	server, _, _ := strings.Cut(s.name, "-")
	files, err := os.ReadDir(s.dir)
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	for _, file := range files {
		if name, isGrant := strings.CutSuffix(file.Name(), tokenSuffix); isGrant && strings.HasPrefix(name, server) {
			each := store{dir: s.dir, name: name, usesKeyring: s.usesKeyring}
			found, err = true, errors.Join(err, each.remove(ctx))
		}
	}
	return found, cmp.Or(s.err, err)
}

func (s *store) remove(ctx context.Context) error {
	// Without the lock, a refresh that is under way would bring the grant back.
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	s.askKeyring(func() (string, error) { return "", keyring.Delete(keyringService, s.name) })
	return os.Remove(s.path(tokenSuffix))
}

func (s *store) keyInKeyring() []byte {
	return s.askKeyring(func() (string, error) { return keyring.Get(keyringService, s.name) })
}

// newKey puts a new key in the keyring and returns it, or returns nil if there is no keyring.
func (s *store) newKey() []byte {
	key := make([]byte, keySize)
	rand.Read(key)
	text := hex.EncodeToString(key)
	return s.askKeyring(func() (string, error) { return text, keyring.Set(keyringService, s.name, text) })
}

// askKeyring returns the key that ask gives in hex, or nil if it fails. A locked keyring waits
// for the user without end, and has no way to be cancelled.
func (s *store) askKeyring(ask func() (string, error)) []byte {
	if !s.usesKeyring {
		return nil
	}
	answer := make(chan []byte, 1)
	go func() {
		defer close(answer)
		if text, err := ask(); err == nil {
			key, _ := hex.DecodeString(text) // a damaged key opens nothing
			answer <- key
		}
	}()
	select {
	case key := <-answer:
		return key
	case <-time.After(keyringPatience):
		return nil
	}
}
