package wrap

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/document"
)

// Backups is the folder that keeps files as they were before each change. A copy beside the file
// would take its secrets past a project's .gitignore.
type Backups string

// pathOf names a backup by the bytes that took its place, so it is found only while they stand.
func (b Backups) pathOf(verb string, after *document.Document) string {
	return filepath.Join(string(b), fmt.Sprintf("before-%s-%.8x-%s", verb, sha256.Sum256(after.Bytes), filepath.Base(after.Path)))
}

// original returns the file as it was before it was wrapped, or nil if anything has changed it
// since. Only this can tell where a key stood that had to be deleted.
func (b Backups) original(wrapped *configfile.File) *configfile.File {
	data, _ := os.ReadFile(b.pathOf("wrap", wrapped.Document)) // a missing one lists no server
	doc, err := document.Parse(wrapped.Path, data)
	if err != nil || bytes.Equal(data, wrapped.Bytes) {
		return nil
	}
	original, _ := configfile.From(doc)
	return original
}

// Save backs up a file and then replaces it in one step. Verb is wrap or unwrap. It returns the
// path of the backup.
func (b Backups) Save(verb string, before, after *document.Document) (string, error) {
	target, err := filepath.EvalSymlinks(before.Path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(target)
	if err != nil {
		return "", err
	}
	backup := b.pathOf(verb, after)
	if err := WriteFile(backup, before.Bytes, 0o600); err != nil {
		return "", fmt.Errorf("%s was not changed, since it cannot be backed up: %w", before.Path, err)
	}
	return backup, replace(target, after.Bytes, func(next *os.File) error {
		// Some hosts write to their file all the time.
		if current, err := os.ReadFile(target); err != nil || !bytes.Equal(current, before.Bytes) {
			return fmt.Errorf("%s has been changed meanwhile, and was left alone; try again", before.Path)
		}
		return errors.Join(keepOwner(next, info), next.Chmod(info.Mode().Perm()))
	})
}

// WriteFile writes a whole file or nothing, and makes any missing folder private.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replace(path, data, func(next *os.File) error { return next.Chmod(mode) })
}

// replace writes data to a new file, and gives that the path if finish accepts it.
func replace(path string, data []byte, finish func(*os.File) error) error {
	next, err := os.CreateTemp(filepath.Dir(path), ".mcpretry-*")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	_, err = next.Write(data)
	if err = errors.Join(err, next.Sync(), finish(next), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
