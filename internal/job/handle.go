// Package job reads what servers say of work that outlasts a call: the handle that
// they answer with, and the status that they report later. It does no I/O.
package job

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
)

const (
	// MaxIDBytes bounds an ID, which is stored and sent back with every poll.
	MaxIDBytes = 8 << 10
	// maxHandleText bounds the text that is parsed as a handle.
	maxHandleText = 1 << 20
	textPrefix    = "job1."
)

var errNotHandle = errors.New("mcpretry: the text is not a job's handle")

// A Kind says how a job is asked after.
type Kind string

const (
	// Described is a job that the server's own tools report on.
	Described Kind = ""
	// MCPTask is a task of either revision of MCP.
	MCPTask Kind = "mcp-task"
	// AdCPTask is a task of the Ad Context Protocol.
	AdCPTask Kind = "adcp-task"
)

// A Handle is all that it takes to find a job again.
type Handle struct {
	Kind Kind   `json:"kind,omitempty"`
	ID   string `json:"id"`
	// Tool is the tool that started the job.
	Tool string `json:"tool"`
	// Server is the fingerprint of the only server that may be shown the ID.
	Server string `json:"server"`
	// Carried is a JSON object of the arguments that each poll repeats, or empty.
	Carried string `json:"carried,omitempty"`
}

// Text returns the handle as one word that is safe in a URL, a shell or a database.
func (h Handle) Text() string {
	fields, _ := json.Marshal(h) // strings always encode
	return textPrefix + base64.RawURLEncoding.EncodeToString(fields)
}

// ParseHandle reverses [Handle.Text]. Its error quotes nothing of the text.
func ParseHandle(text string) (Handle, error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(text), textPrefix)
	if !ok || len(encoded) > maxHandleText {
		return Handle{}, errNotHandle
	}
	var h Handle
	fields, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(fields, &h) != nil {
		return Handle{}, errNotHandle
	}
	knownKind := h.Kind == Described || h.Kind == MCPTask || h.Kind == AdCPTask
	if !knownKind || h.ID == "" || h.Server == "" {
		return Handle{}, errNotHandle
	}
	return h, nil
}

// Stored returns the ID as a journal keeps it: after its kind, since a worker that
// finds it there has not seen the answer that it came in.
func (h Handle) Stored() string {
	if h.Kind == Described {
		return h.ID
	}
	return string(h.Kind) + ":" + h.ID
}

// FromStored reverses [Handle.Stored], and so sets only Kind and ID.
func FromStored(stored string) Handle {
	for _, kind := range []Kind{MCPTask, AdCPTask} {
		if id, ok := strings.CutPrefix(stored, string(kind)+":"); ok {
			return Handle{Kind: kind, ID: id}
		}
	}
	return Handle{ID: stored}
}
