package main

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/workers"
)

const (
	maxPendingLog = 1 << 20
	// logPatience is how long the end of the proxy waits for its log to be read.
	logPatience = time.Second
)

// A lossyLog never makes its writer wait. Some hosts pipe standard error and do not read it.
type lossyLog struct {
	out     io.Writer
	writing sync.WaitGroup

	mu        sync.Mutex
	pending   []byte
	dropped   int
	isWriting bool
}

func (l *lossyLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending)+len(p) > maxPendingLog {
		l.dropped += len(p)
	} else {
		l.pending = append(l.pending, p...)
	}
	if !l.isWriting {
		l.isWriting = true
		l.writing.Go(func() {
			for text := l.take(); len(text) > 0; text = l.take() {
				_, _ = l.out.Write(text) // there is nowhere to report a log that fails
			}
		})
	}
	return len(p), nil
}

func (l *lossyLog) take() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := l.pending
	if l.dropped > 0 {
		text = fmt.Appendf(text, "mcpretry: %d bytes of this log were dropped because it was not read\n", l.dropped)
	}
	l.pending, l.dropped, l.isWriting = nil, 0, len(text) > 0
	return text
}

// flush waits a little for what is pending to be written.
func (l *lossyLog) flush() { workers.Within(logPatience, l.writing.Wait) }
