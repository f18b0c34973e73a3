package stdio

import (
	"os"
	"sync/atomic"
	"time"
)

// drainGrace is how long an empty pipe is waited on once the child's group has gone.
// It runs out only if a process has left the group and holds the pipe.
const drainGrace = 250 * time.Millisecond

// An output is our end of a pipe that the child writes to.
type output struct {
	pipe     *os.File
	waiting  atomic.Bool // its reader is in Read
	finished atomic.Bool // its reader has stopped
}

func (o *output) Read(p []byte) (int, error) {
	o.waiting.Store(true)
	defer o.waiting.Store(false)
	return o.pipe.Read(p)
}

// drain lets the reader finish. Only the time that it waits for output counts, so
// that a slow reader does not lose the child's last words.
func (o *output) drain() {
	for left := drainGrace; left > 0 && !o.finished.Load(); {
		time.Sleep(pollInterval)
		if o.waiting.Load() {
			left -= pollInterval
		}
	}
}
