package delivery

import (
	"encoding/json"
	"io"
)

// A message is what the transports need of a JSON-RPC request or notification.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params notice          `json:"params"`
}

// A notice is the part of a notification's params that names a request.
type notice struct {
	ProgressToken json.RawMessage `json:"progressToken"`
	RequestID     json.RawMessage `json:"requestId"`
}

// A head is the start of a JSON-RPC message.
type head struct {
	id         json.RawMessage
	method     string
	isResponse bool
}

func (h head) isCall() bool { return h.id != nil && h.method != "" }

// readHead reads a message only as far as it must to tell what it is, because the
// params or the result may be large.
func readHead(r io.Reader) head {
	var h head
	decoder := json.NewDecoder(r)
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return head{}
	}
	for !h.isCall() {
		name, err := decoder.Token()
		if name == "result" || name == "error" {
			h.isResponse = true
			return h
		}
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			return h
		}
		switch name {
		case "id":
			h.id = value
		case "method":
			_ = json.Unmarshal(value, &h.method) // it stays empty if it is no string
		}
	}
	return h
}

// A round is the part of a call's params that continues an earlier round.
type round struct {
	RequestState   string                     `json:"requestState"`
	InputResponses map[string]json.RawMessage `json:"inputResponses"`
}

func (r round) continues() bool { return r.RequestState != "" || len(r.InputResponses) > 0 }
