package main

import (
	"strings"
	"sync"
)

const maxServerLog = 16 << 10

// A childLog keeps the end of a child's standard error, until it is asked for it.
type childLog struct {
	mu    sync.Mutex
	text  []byte
	isCut bool
	ended bool
}

func (l *childLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.text = append(l.text, p...)
		l.isCut = l.isCut || len(l.text) > maxServerLog
		l.text = l.text[max(0, len(l.text)-maxServerLog):]
	}
	return len(p), nil
}

// end returns what was kept. L may be nil.
func (l *childLog) end() string {
	if l == nil {
		return ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	text := string(l.text)
	if l.isCut {
		// The first word may be the end of a secret, which would no longer be recognised.
		text = strings.TrimLeftFunc(text, isInWord)
	}
	l.text, l.ended = nil, true
	return strings.TrimSpace(text)
}
