package delivery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

// This file names the endpoint that a request goes to, so that two servers can be told apart.

// endpointOf names where a POST goes.
func (t *httpTransport) endpointOf(req *http.Request) string {
	if isStreamable(req) {
		return nameOfURL(req.URL)
	}
	// The older SSE transport posts to a URL for each session, which its stream has announced.
	if stream, ok := t.streams.Load(req.URL.String()); ok {
		return nameOfURL(stream.(*url.URL))
	}
	return req.URL.Host
}

func nameOfURL(address *url.URL) string {
	name := address.Host + strings.TrimSuffix(address.Path, "/")
	if address.RawQuery != "" {
		// A query may choose the project, and may also hold a token.
		name += fmt.Sprintf("?%.8x", sha256.Sum256([]byte(address.RawQuery)))
	}
	return name
}

// NameOfCommand names a child. The program's folder is left out, since it may be a temporary one.
func NameOfCommand(cmd *exec.Cmd) string {
	if cmd == nil || len(cmd.Args) == 0 {
		return ""
	}
	// An argument may choose the project, and may also hold a token.
	return fmt.Sprintf("%s?%.8x", filepath.Base(cmd.Path), sha256.Sum256(fmt.Appendf(nil, "%q", cmd.Args[1:])))
}

// noteAnnouncement looks for the event by which a stream of the older SSE transport gives the
// URL for posts, and remembers that for as long as the stream's request lasts.
func (t *httpTransport) noteAnnouncement(stream *http.Request, event *rpc.Event) {
	if event.Name != "endpoint" {
		return
	}
	target, err := stream.URL.Parse(strings.TrimSpace(event.Data))
	if err != nil {
		return
	}
	t.streams.Store(target.String(), stream.URL)
	context.AfterFunc(stream.Context(), func() { t.streams.CompareAndDelete(target.String(), stream.URL) })
}
