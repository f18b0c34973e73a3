package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

const (
	// maxReply bounds one event or body from a server, as client.HTTPTransport does a body.
	maxReply = 64 << 20

	// A server may ask for a pause before a stream is opened again, within these bounds.
	minReopenPause     = 10 * time.Millisecond
	defaultReopenPause = 250 * time.Millisecond
	maxReopenPause     = 30 * time.Second
)

// A place is how far a stream of server-sent events has been read.
type place struct {
	lastID string
	pause  time.Duration // that the server asked for
}

// readEvents gives each message of a stream to handle, until that returns false or the
// stream ends. Its only error is for an event that is too large.
func (p *place) readEvents(body io.Reader, handle func(wire.Message) bool) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxReply)
	var data []byte
	id := p.lastID
	dispatch := func() bool {
		event := data
		data, p.lastID = nil, id
		if len(event) == 0 {
			return true
		}
		for _, m := range wire.Decode(event).Messages {
			if !handle(m) {
				return false
			}
		}
		return true
	}

	for lines.Scan() {
		if len(lines.Bytes()) == 0 && !dispatch() {
			return nil
		}
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if data = append(append(data, value...), '\n'); len(data) > maxReply {
				return delivery.ErrReplyTooLarge
			}
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseInt(string(value), 10, 32); err == nil {
				p.pause = min(max(time.Duration(ms)*time.Millisecond, minReopenPause), maxReopenPause)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return delivery.ErrReplyTooLarge
	}
	// Some servers leave out the last blank line. The transport below has already dropped
	// an event that was cut short.
	dispatch()
	return nil
}
