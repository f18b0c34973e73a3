//go:build !unix

package wrap

import (
	"io/fs"
	"os"
)

// keepOwner does nothing, since here a new file gets its rights from its folder.
func keepOwner(*os.File, fs.FileInfo) error { return nil }
