// Package serve is the proxy's side toward its hosts: stdio, and streamable HTTP.
package serve

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/workers"
)

const (
	// drainPatience is how long the open requests have to finish after the end of input.
	drainPatience = 5 * time.Second
	// closePatience is how long a shutdown waits for a host that does not take its answers.
	// By then the children have been ended.
	closePatience = 4 * time.Second
)

// Stdio serves one host in a run until its input ends, its output fails or ctx ends. Every request
// that it has read is answered by then. A read of in may still be pending.
func Stdio(ctx context.Context, p *proxy.Proxy, run string, in io.Reader, out io.Writer) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var host *proxy.Host
	var writing sync.Mutex
	write := func(frame rpc.Frame, messages ...rpc.Message) {
		if len(messages) == 0 {
			return
		}
		writing.Lock()
		defer writing.Unlock()
		if frame.WriteAnswer(out, messages) != nil {
			host.NoteGone()
			hangUp()
		}
	}
	send := func(m rpc.Message) { write(rpc.Frame{}, m) }

	host = p.Open(run, send)
	inputEnded := make(chan struct{})
	go func() {
		defer close(inputEnded)
		for frame := range rpc.Frames(in) {
			answer := func(answers []rpc.Message) { write(frame, answers...) }
			host.Take(context.Background(), proxy.Post{Frame: frame, Notify: send, Answer: answer})
		}
	}()

	select {
	case <-inputEnded:
		draining, cancel := context.WithTimeout(ctx, drainPatience)
		defer cancel()
		host.Drain(draining)
	case <-ctx.Done():
	}
	workers.Within(closePatience, host.Close)
}
