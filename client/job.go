package client

import (
	"fmt"
	"log/slog"

	"github.com/mcpretry/mcpretry/internal/job"
)

// A Job is the handle of work that goes on after its call has been answered. Get one from
// [Outcome.Job] or [Progress], and give it to [Client.Wait] or [Client.CancelJob]. It is
// comparable, and the zero value is no job.
//
// To store a job, encode it as text or as JSON. That form holds its ID, which may be all
// that it takes to read the result, so keep it as you would a secret. Printing or logging a
// Job shows no ID, unless it is in an unexported field or in a value that is logged as JSON.
//
// A job belongs to the server that started it, and is never shown to another. Servers are
// told apart by [Options.Name], or else by their own name and their URL or command.
type Job struct {
	handle job.Handle
}

// ID returns the server's ID for the job. It can hold any text.
func (j Job) ID() string { return j.handle.ID }

// IsZero reports whether j is no job.
func (j Job) IsZero() bool { return j == Job{} }

// String returns "job" or "no job".
func (j Job) String() string {
	if j.IsZero() {
		return "no job"
	}
	return "job"
}

// Format prints [Job.String] for every verb, so that none shows the ID.
func (j Job) Format(f fmt.State, _ rune) { fmt.Fprint(f, j.String()) }

// LogValue implements [slog.LogValuer].
func (j Job) LogValue() slog.Value { return slog.StringValue(j.String()) }

// MarshalText returns the job as one word of ASCII, or nothing for the zero value.
func (j Job) MarshalText() ([]byte, error) {
	if j.IsZero() {
		return nil, nil
	}
	return []byte(j.handle.Text()), nil
}

// UnmarshalText reverses [Job.MarshalText].
func (j *Job) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*j = Job{}
		return nil
	}
	j.handle, err = job.ParseHandle(string(text))
	return err
}

// Job returns the handle of the job that the call started, whether or not that has ended. It
// is zero unless the job is of a kind that [Client.DoAndWait] can follow.
func (o Outcome) Job() Job { return Job{o.inEngine().Job()} }
