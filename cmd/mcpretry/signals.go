package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// shutdownPatience is well above what it takes to end a child that ignores SIGTERM.
const shutdownPatience = 5 * time.Second

// outlastSignals keeps a signal from ending the process before it has ended its children, which
// are in process groups of their own, and has printed any key or handle. The context that it
// returns also ends on a hang-up.
func outlastSignals(ctx context.Context) (_ context.Context, release func()) {
	ending := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// To catch a hang-up that is being ignored would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		ending = append(ending, syscall.SIGHUP)
	}
	// Until stop is called this also catches repeats. Some programs, such as timeout, send two.
	ctx, stop := signal.NotifyContext(ctx, ending...)
	// A process that is stuck, as on a full pipe, must still yield to a later signal.
	context.AfterFunc(ctx, func() { time.AfterFunc(shutdownPatience, stop) })

	// While this is caught, a write to a closed pipe returns an error.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	return ctx, func() {
		stop()
		signal.Stop(brokenPipe)
	}
}

// readerHasLeft reports whether a write failed because its reader, such as head, has had enough.
func readerHasLeft(err error) bool { return errors.Is(err, syscall.EPIPE) }
