package stdio

import (
	"os/exec"

	"golang.org/x/sys/windows"
)

// A group is a child and its descendants: a job object. The child joins it just
// after it starts. If it cannot, the job is zero and only the child is ended.
type group struct {
	job windows.Handle
}

func startGroup(cmd *exec.Cmd) (group, error) {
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

// terminate reports false, as Windows has no way to ask a process to exit.
func (group) terminate() bool { return false }

func (group) isAlive() bool { return false }

func (g group) kill() {
	if g.job != 0 {
		_ = windows.TerminateJobObject(g.job, 1) // the job may be empty
		_ = windows.CloseHandle(g.job)
	}
}
