package stdio

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// inputGrace is how long a child has to exit once its input is closed.
	inputGrace = 500 * time.Millisecond
	// termGrace is how long its group then has between SIGTERM and SIGKILL.
	termGrace = time.Second
	// pollInterval paces the checks on a group, which cannot be waited for.
	pollInterval = 5 * time.Millisecond
)

// A process is a running child. The pipes are its own rather than package exec's,
// whose Wait would not report the child's exit while a grandchild holds one.
type process struct {
	cmd     *exec.Cmd
	group   group
	stdin   *os.File
	stdout  *output
	outputs []*output // stdout, and stderr if that is copied

	cancelled atomic.Bool // the command's context has ended
	stopOnce  sync.Once
	stopping  chan struct{} // closed when the child is to end, or has exited
	exited    chan struct{} // closed when the child has been waited for
	exitErr   error
	signalled bool
	workers   sync.WaitGroup
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	switch {
	case cmd == nil:
		return nil, errors.New("stdio: the command is nil")
	case cmd.Process != nil:
		return nil, errors.New("stdio: the command has already been started; make a new one for each dial")
	case cmd.Stdin != nil, cmd.Stdout != nil:
		return nil, errors.New("stdio: the command's Stdin and Stdout must not be set")
	}
	p := &process{cmd: cmd, stopping: make(chan struct{}), exited: make(chan struct{})}
	if cancel := cmd.Cancel; cancel != nil {
		cmd.Cancel = func() error {
			p.cancelled.Store(true)
			p.stop()
			return cancel()
		}
	}

	childEnds, err := p.openPipes()
	if err == nil {
		started := make(chan error)
		p.workers.Go(func() { p.run(started) })
		err = <-started
	}
	for _, end := range childEnds {
		_ = end.Close() // the child has its own copy
	}
	if err != nil {
		p.closePipes()
		p.workers.Wait()
		return nil, err
	}
	p.workers.Go(p.shutDown)
	return p, nil
}

// openPipes connects the command, and returns the child's ends even if it fails.
func (p *process) openPipes() (childEnds []*os.File, _ error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.stdin, p.cmd.Stdin = stdin, childIn
	childEnds = append(childEnds, childIn)

	pipeFrom := func(stream *io.Writer) (*output, error) {
		ours, theirs, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		out := &output{pipe: ours}
		*stream = theirs
		childEnds = append(childEnds, theirs)
		p.outputs = append(p.outputs, out)
		return out, nil
	}
	if p.stdout, err = pipeFrom(&p.cmd.Stdout); err != nil {
		return childEnds, err
	}

	log := p.cmd.Stderr
	if _, isFile := log.(*os.File); isFile || log == nil {
		return childEnds, nil
	}
	stderr, err := pipeFrom(&p.cmd.Stderr)
	if err != nil {
		return childEnds, err
	}
	p.workers.Go(func() {
		defer stderr.finished.Store(true)
		_, _ = io.Copy(log, stderr)
		_, _ = io.Copy(io.Discard, stderr) // a log that fails must not block the child
	})
	return childEnds, nil
}

func (p *process) closePipes() {
	_ = p.stdin.Close() // it may be closed already
	for _, out := range p.outputs {
		_ = out.pipe.Close() // nothing was written to it
	}
}

// run starts the child and waits for it.
func (p *process) run(started chan<- error) {
	// Linux takes the end of the thread that started a child for its parent's death.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var err error
	p.group, err = startGroup(p.cmd)
	started <- err
	if err != nil {
		return
	}
	p.exitErr = p.cmd.Wait()
	close(p.exited)
	p.stop()
}

// stop begins to end the child, and returns at once.
func (p *process) stop() {
	p.stopOnce.Do(func() { close(p.stopping) })
}

// wait waits for the end of the child and its group.
func (p *process) wait() error {
	p.workers.Wait()
	if p.signalled {
		return nil // its exit status is our doing
	}
	return p.exitErr
}

// shutDown takes the steps that the MCP specification gives, once stop is called.
func (p *process) shutDown() {
	<-p.stopping
	_ = p.stdin.Close() // this also frees a write that is blocked
	select {
	case <-p.exited:
	case <-time.After(inputGrace):
		p.signalled = true
	}
	p.endGroup()
	for _, out := range p.outputs {
		out.drain()
	}
	p.closePipes()
}

// endGroup ends whatever is left of the child and its descendants.
func (p *process) endGroup() {
	deadline := time.Now().Add(termGrace)
	asked := p.group.terminate()
	for asked && time.Now().Before(deadline) && p.deservesGrace() {
		time.Sleep(pollInterval)
	}
	p.group.kill()
	_ = p.cmd.Process.Kill() // in case the child has left its group
	<-p.exited
}

func (p *process) deservesGrace() bool {
	select {
	case <-p.exited:
		// Whoever cancels a context may be about to exit, and so cannot wait.
		return !p.cancelled.Load() && p.group.isAlive()
	default:
		return true
	}
}
