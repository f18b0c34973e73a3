// Package userdir says where a user's processes keep what must outlast them.
package userdir

import (
	"os"
	"path/filepath"
	"runtime"
)

// State returns the path of a file or folder in mcpretry's part of the user's state folder.
func State(name string) (string, error) {
	folder, err := stateFolder()
	return filepath.Join(folder, "mcpretry", name), err
}

func stateFolder() (string, error) {
	switch folder := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(folder):
		return folder, nil
	case runtime.GOOS == "windows":
		return os.UserCacheDir() // the local application data, which does not roam
	case runtime.GOOS == "darwin":
		return os.UserConfigDir() // Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
