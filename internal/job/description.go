package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Description says where a server's own tools put the facts of a job. Package client
// documents the fields, as those of JobDescription.
type Description struct {
	ID string

	StatusTool      string
	ResultTool      string
	CancelTool      string
	IDArgument      string
	NumericID       bool
	Carry           []string
	StatusArguments map[string]any

	State                                string
	Succeeded, Failed, Canceled, Blocked []string

	Result           string
	Error            string
	Message, Percent string

	PollAfter    string
	PollInterval time.Duration
}

// Validate reports the first thing that is missing from d or wrong with it.
func (d *Description) Validate() error {
	switch {
	case d.ID == "":
		return errors.New("the job description does not say where the ID is")
	case d.StatusTool == "":
		return errors.New("the job description names no status tool")
	case d.State == "":
		return errors.New("the job description does not say where the state is")
	case len(d.Succeeded) == 0:
		return errors.New("the job description lists no state that means success")
	case d.PollInterval < 0:
		return errors.New("the job description's poll interval is negative")
	}
	for _, path := range []string{d.ID, d.State, d.Result, d.Error, d.Message, d.Percent, d.PollAfter} {
		keys := strings.Split(strings.ReplaceAll(path, "|", "."), ".")
		if path != "" && slices.Contains(keys, "") {
			return fmt.Errorf("the job description's path %q has an empty key", path)
		}
	}
	listed := map[string]bool{}
	for _, state := range slices.Concat(d.Succeeded, d.Failed, d.Canceled, d.Blocked) {
		if listed[strings.ToLower(state)] {
			return fmt.Errorf("the job description lists the state %q twice", state)
		}
		listed[strings.ToLower(state)] = true
	}
	if _, err := json.Marshal(d.StatusArguments); err != nil {
		return errors.New("the job description's status arguments cannot be encoded as JSON")
	}
	return nil
}
