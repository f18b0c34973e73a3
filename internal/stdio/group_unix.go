//go:build unix

package stdio

import (
	"os"
	"os/exec"
	"syscall"
)

// A group is a child and its descendants: a process group that the child leads.
type group struct {
	leader *os.Process
	// shared means that the caller put the child in another's group, which is not
	// ours to signal.
	shared bool
}

func startGroup(cmd *exec.Cmd) (group, error) {
	var attr syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attr = *cmd.SysProcAttr
	}
	attr.Setpgid = !attr.Setsid // a new session is a new group already
	endWithParent(&attr)
	cmd.SysProcAttr = &attr
	err := cmd.Start()
	return group{leader: cmd.Process, shared: attr.Pgid != 0}, err
}

// terminate asks the group to exit, and reports whether anyone was there to ask.
func (g group) terminate() bool {
	asked := g.signal(syscall.SIGTERM)
	g.signal(syscall.SIGCONT) // a stopped process cannot act on SIGTERM
	return asked
}

func (g group) isAlive() bool { return g.signal(0) }

func (g group) kill() { g.signal(syscall.SIGKILL) }

func (g group) signal(signal syscall.Signal) (delivered bool) {
	if g.shared {
		return g.leader.Signal(signal) == nil
	}
	return syscall.Kill(-g.leader.Pid, signal) == nil
}
