package stdio

import (
	"cmp"
	"syscall"
)

// endWithParent has the child told if this process dies without closing it. In a
// group of its own, the child misses the Ctrl-C or hang-up that would do so.
func endWithParent(attr *syscall.SysProcAttr) {
	attr.Pdeathsig = cmp.Or(attr.Pdeathsig, syscall.SIGTERM)
}
