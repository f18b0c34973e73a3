package configfile

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// hostsFolder matches the folders in which hosts keep a user's own file, away from the home folder.
var hostsFolder = regexp.MustCompile(`/(?:(?:Code|Code - \w+|VSCodium)/User|\.codeium|\.copilot|\.cline|\.config/(?:zed|opencode)|Roaming/Zed)(?:/|$)`)

var errNoWorkspace = errors.New("this would give the server your whole home folder, since the file belongs to no project; start from a project's folder, or name a folder here")

// projectOf returns the folder that a file's own belongs to: the one above an editor's, and
// otherwise itself.
func projectOf(folder string) string {
	if slices.Contains([]string{".vscode", ".cursor", ".roo", ".gemini", ".codex", ".zed"}, filepath.Base(folder)) {
		return filepath.Dir(folder)
	}
	return folder
}

// A workspace is the folder that a file's servers work in.
type workspace struct {
	path string
	// isTooWide means that it holds all of the user's files, which no server gets unless the
	// file names that folder outright.
	isTooWide bool
}

// workspaceOf returns the workspace for a file in folder. A user's own file serves whichever
// project a host has open, and the nearest that we have to that is the working folder.
func workspaceOf(folder string) (workspace, error) {
	home, _ := os.UserHomeDir() // without one, no folder is the same as it
	project := projectOf(folder)
	if !isSameFolder(project, home) && !hostsFolder.MatchString(filepath.ToSlash(folder)) {
		return workspace{path: project}, nil
	}
	working, err := os.Getwd()
	// A desktop host starts its children in the home folder or at the root.
	isTooWide := isSameFolder(working, home) || isSameFolder(working, filepath.Dir(home)) || working == filepath.Dir(working)
	return workspace{working, isTooWide}, err
}

func isSameFolder(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
