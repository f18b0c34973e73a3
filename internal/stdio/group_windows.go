package stdio

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// A group is a child and its descendants: a job object. The child joins it just
// after it starts. If it cannot, the job is zero and only the child is ended.
type group struct {
	job windows.Handle
}

func startGroup(cmd *exec.Cmd) (group, error) {
	if err := throughShellIfBatch(cmd); err != nil {
		return group{}, err
	}
	if err := cmd.Start(); err != nil {
		return group{}, err
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return group{}, nil
	}
	_ = cmd.Process.WithHandle(func(child uintptr) {
		_ = windows.AssignProcessToJobObject(job, windows.Handle(child))
	})
	return group{job}, nil
}

// throughShellIfBatch has cmd.exe run a batch file, unless the caller has written the line itself.
func throughShellIfBatch(cmd *exec.Cmd) error {
	path := cmd.Path
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(cmd.Dir, path)) // an empty path is not found either
	}
	// This adds the extension, if the command left it out. Start reports a missing program.
	path, _ = exec.LookPath(path)
	extension := strings.ToLower(filepath.Ext(path))
	attributes := *cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	if extension != ".cmd" && extension != ".bat" || attributes.CmdLine != "" {
		return nil
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	attributes.CmdLine, err = batchLine(path, cmd.Args[min(1, len(cmd.Args)):])
	cmd.Path, cmd.SysProcAttr = filepath.Join(system, "cmd.exe"), &attributes
	return err
}

// terminate reports false, as Windows has no way to ask a process to exit.
func (group) terminate() bool { return false }

func (group) isAlive() bool { return false }

func (g group) kill() {
	if g.job != 0 {
		_ = windows.TerminateJobObject(g.job, 1) // the job may be empty
		_ = windows.CloseHandle(g.job)
	}
}
