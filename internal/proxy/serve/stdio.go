// Package serve is the proxy's side toward its hosts: stdio, and streamable HTTP.
package serve

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

const (
	// drainPatience is how long the open requests have to finish after the end of input.
	drainPatience = 5 * time.Second
	// closePatience is how long a shutdown waits for a host that does not take its answers.
	// By then the children have been ended.
	closePatience = 4 * time.Second
	// keptEnd is how much is kept of each end of a message that is too large, to find its ID.
	keptEnd = 4 << 10
)

// Stdio serves one host until its input ends, its output fails or ctx ends. Every request that
// it has read is answered by then. A read of in may still be pending.
func Stdio(ctx context.Context, p *proxy.Proxy, in io.Reader, out io.Writer) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var writing sync.Mutex
	write := func(line []byte) {
		writing.Lock()
		defer writing.Unlock()
		if _, err := out.Write(append(line, '\n')); err != nil {
			hangUp()
		}
	}
	send := func(m wire.Message) { write(m.Append(nil)) }

	host := p.Open(send)
	inputEnded := make(chan struct{})
	go func() {
		defer close(inputEnded)
		readFrames(in, func(frame wire.Frame) {
			host.Take(context.Background(), proxy.Post{Frame: frame, Notify: send, Answer: func(answers []wire.Message) {
				if len(answers) > 0 {
					write(frame.Answer(answers))
				}
			}})
		})
	}()

	select {
	case <-inputEnded:
		draining, cancel := context.WithTimeout(ctx, drainPatience)
		defer cancel()
		host.Drain(draining)
	case <-ctx.Done():
	}
	within(closePatience, host.Close)
}

// readFrames calls take for each line that is not blank, until the input ends.
func readFrames(in io.Reader, take func(wire.Frame)) {
	lines := bufio.NewReaderSize(in, 64<<10)
	for {
		line, tooLarge, err := readLine(lines)
		switch {
		case tooLarge:
			take(wire.Frame{Refusals: []wire.Message{wire.TooLarge(line[:keptEnd], line[keptEnd:])}})
		case len(bytes.TrimSpace(line)) > 0:
			take(wire.Decode(line))
		}
		if err != nil {
			return
		}
	}
}

// readLine reads to the end of a line, but keeps only the two ends of one that is too large.
func readLine(lines *bufio.Reader) (line []byte, tooLarge bool, _ error) {
	for {
		part, err := lines.ReadSlice('\n')
		line = append(line, part...)
		if tooLarge = tooLarge || len(line) > wire.MaxMessage+len("\r\n"); tooLarge {
			line = append(line[:keptEnd], line[len(line)-keptEnd:]...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, tooLarge, err
		}
	}
}

// within runs work, but waits for it only so long.
func within(limit time.Duration, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}
