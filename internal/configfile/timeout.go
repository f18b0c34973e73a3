package configfile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/internal/document"
)

// HostTimeout returns how long a host waits for this server's tools, or zero if that is not known,
// and whether progress starts the wait anew. ClientName is the one in the host's handshake.
func (s *Server) HostTimeout(clientName string) (timeout time.Duration, progressRenews bool) {
	var caller Host
	for _, host := range Hosts() {
		if host.clientName != "" && strings.HasPrefix(fold(clientName), host.clientName) {
			caller = host
		}
	}
	if s.file != nil {
		// Hosts differ on the unit, so a number means nothing until we know whose it is.
		// Some also read one another's files.
		owner := s.file.Host
		if owner.timeoutUnit == 0 || caller.Name != "" {
			owner = caller
		}
		if timeout := owner.timeoutOf(s.file.Root, s.entry); timeout > 0 {
			return timeout, owner.progressRenews
		}
	}
	if caller.timeout == 0 {
		return 0, false
	}
	return caller.longestTimeout(s.entry.Name), caller.progressRenews
}

// longestTimeout returns the host's default, or a longer timeout that its files set for a server.
// If they list none of that name, any of theirs may be the one that has started us.
func (h Host) longestTimeout(server string) time.Duration {
	timeout := h.timeout
	var entries []Entry
	for _, path := range h.Files() {
		doc, err := document.Read(path)
		if err != nil {
			return 0 // it may set any timeout
		}
		timeout = max(timeout, h.timeoutOf(doc.Root, Entry{}))
		if file, err := From(doc); err == nil {
			entries = append(entries, file.Entries...)
		}
	}
	isListed := slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == server })
	for _, e := range entries {
		if e.Name == server || !isListed {
			timeout = max(timeout, h.timeoutOf(nil, e))
		}
	}
	return timeout
}

// timeoutOf returns the timeout that a file sets for a server, or zero. The keys are the host's,
// so a value that is no number is no mistake.
func (h Host) timeoutOf(root *document.Node, e Entry) time.Duration {
	written := cmp.Or(e.Node.Get(cmp.Or(h.timeoutKey, "timeout")), root.Get(h.timeoutOfAll...))
	number, _ := strconv.ParseFloat(written.AsText(), 64)
	// Under a second is most likely the wrong unit, and would end every call.
	if timeout := number * float64(h.timeoutUnit); timeout >= float64(time.Second) {
		return time.Duration(min(timeout, float64(maxDuration)))
	}
	return 0
}
