//go:build !unix && !windows

package stdio

import "os/exec"

// A group does nothing here, so only the child itself is ended.
type group struct{}

func startGroup(cmd *exec.Cmd) (group, error) { return group{}, cmd.Start() }

func (group) terminate() bool { return false }

func (group) isAlive() bool { return false }

func (group) kill() {}
