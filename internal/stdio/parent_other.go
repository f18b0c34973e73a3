//go:build unix && !linux

package stdio

import "syscall"

// endWithParent does nothing here. The child of a process that dies sees only the
// end of its input.
func endWithParent(*syscall.SysProcAttr) {}
