package configfile

import (
	"bytes"
	"encoding/json"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/document"
)

// job reads a job description: the name of a shipped one, or a mapping, which may be based
// on a shipped one.
func (r *resolver) job(n *document.Node) *client.JobDescription {
	if n.Kind != document.Mapping {
		return r.shippedJob(n)
	}
	d := new(client.JobDescription)
	if base := setting(n, "based_on"); !base.IsAbsent() {
		d = r.shippedJob(base)
	}
	word := func(field *string, want string) func(*document.Node) {
		return func(n *document.Node) { *field = r.word(n, want) }
	}
	words := func(field *[]string) func(*document.Node) {
		return func(n *document.Node) { *field = r.words(n) }
	}
	const path, tool = "a path such as data.job.id", "the name of a tool"
	r.fields(n, fieldSet{
		"based_on":         func(*document.Node) {},
		"id":               word(&d.ID, path),
		"status_tool":      word(&d.StatusTool, tool),
		"result_tool":      word(&d.ResultTool, tool),
		"cancel_tool":      word(&d.CancelTool, tool),
		"id_argument":      word(&d.IDArgument, "the name of an argument"),
		"numeric_id":       func(n *document.Node) { d.NumericID = r.flag(n) },
		"carry":            words(&d.Carry),
		"status_arguments": func(n *document.Node) { d.StatusArguments = r.arguments(n) },
		"state":            word(&d.State, path),
		"succeeded":        words(&d.Succeeded),
		"failed":           words(&d.Failed),
		"canceled":         words(&d.Canceled),
		"blocked":          words(&d.Blocked),
		"result":           word(&d.Result, path),
		"error":            word(&d.Error, path),
		"message":          word(&d.Message, path),
		"percent":          word(&d.Percent, path),
		"poll_after":       word(&d.PollAfter, path),
		"poll_interval":    func(n *document.Node) { d.PollInterval = r.duration(n) },
	})
	// A misspelt key has been named, and need not also be reported as missing.
	if err := d.Validate(); err != nil && len(r.mistakes) == 0 {
		r.failf(n.Line, `%w; it needs "id", "status_tool", "state" and "succeeded"`, err)
	}
	return d
}

func (r *resolver) shippedJob(n *document.Node) *client.JobDescription {
	name := r.word(n, "adcp, sume, or a mapping that describes the job")
	if d := client.ShippedJobDescription(name); d != nil {
		return d
	}
	if name != "" {
		r.unknown(n, "job description", []string{"adcp", "sume"})
	}
	return new(client.JobDescription)
}

// words reads a list of strings, or one by itself.
func (r *reader) words(n *document.Node) []string {
	var words []string
	for _, item := range oneOrMore(n) {
		words = append(words, r.word(item, "a string"))
	}
	return words
}

// arguments reads the arguments of a tool call, as they are written.
func (r *resolver) arguments(n *document.Node) map[string]any {
	if len(r.members(n, "a mapping from names to values")) == 0 {
		return nil
	}
	text, _ := n.MarshalJSON() // it never fails, and gives an object here
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var arguments map[string]any
	_ = decoder.Decode(&arguments)
	return arguments
}
