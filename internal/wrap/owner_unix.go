//go:build unix

package wrap

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives a file the owner of another, who under sudo could otherwise not read it.
func keepOwner(file *os.File, of fs.FileInfo) error {
	owner := of.Sys().(*syscall.Stat_t)
	if err := file.Chown(int(owner.Uid), int(owner.Gid)); int(owner.Uid) != os.Getuid() {
		return err
	}
	return nil // the user's own file may have a group that they are not in
}
