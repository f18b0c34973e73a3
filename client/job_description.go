package client

import (
	"maps"
	"slices"
	"time"

	"github.com/mcpretry/mcpretry/internal/job"
)

// A JobDescription says how to follow the jobs of a tool that answers with an ID, and leaves
// it to another tool to say what became of it. Put it in [Tool.Job]. MCP's and AdCP's tasks
// need none. ID, StatusTool, State and Succeeded are required.
//
// A path leads into an answer's structured content, or into its text if that is JSON. It is
// keys or indexes joined by dots, as in "data.job.id". Of several paths joined by "|", the
// first that holds a value counts. States are compared without regard to case.
type JobDescription struct {
	// ID is the path of the job's ID. An answer that has none there started no job.
	ID string

	// StatusTool reports on a job. It is called again and again, so it must change nothing.
	StatusTool string
	// ResultTool, if set, is called for the result once the job has succeeded.
	ResultTool string
	// CancelTool, if set, is what [Client.CancelJob] calls.
	CancelTool string
	// IDArgument is the argument in which those three take the ID. Empty means job_id.
	IDArgument string
	// NumericID says that they take it as a number, and not as a string.
	NumericID bool
	// Carry names the arguments of the first call that those three take too, such as an account.
	Carry []string
	// StatusArguments are further arguments for StatusTool.
	StatusArguments map[string]any

	// State is the path of the job's state.
	State string
	// Succeeded, Failed and Canceled list the final states, and Blocked those in which the job
	// waits for a person. In any other state it is still running.
	Succeeded, Failed, Canceled, Blocked []string

	// Result is the path of the result in the last status. If it is empty or leads to nothing,
	// the whole status is the result.
	Result string
	// Error is the path of a failed job's error, an object or a text, which the rules classify.
	Error string
	// Message and Percent are the paths of what [Progress] reports.
	Message, Percent string

	// PollAfter is the path of the number of seconds that the server wants between polls.
	PollAfter string
	// PollInterval is the time between polls where the server names none. Zero means a time
	// that grows from half a second to 30 seconds as the job goes on.
	PollInterval time.Duration
}

// ShippedJobDescription returns a new copy of the description "adcp" or "sume", or nil for
// any other name. Sume's is taken from its SDK and its command line's MCP server, and has not
// been tested against its host.
func ShippedJobDescription(name string) *JobDescription {
	return (*JobDescription)(job.Shipped(name))
}

// Validate reports the first thing that is missing from d or wrong with it.
func (d *JobDescription) Validate() error { return (*job.Description)(orEmpty(d)).Validate() }

func (d *JobDescription) clone() *JobDescription {
	if d == nil {
		return nil
	}
	own := *d
	own.StatusArguments = maps.Clone(d.StatusArguments)
	for _, list := range []*[]string{&own.Carry, &own.Succeeded, &own.Failed, &own.Canceled, &own.Blocked} {
		*list = slices.Clone(*list)
	}
	return &own
}
