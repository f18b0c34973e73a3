package configfile

import (
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcpretry/mcpretry/internal/bearer"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/redact"
)

// This file picks up a token that has been renewed in an env file, or in a file of its own.

// allowRenewal lets a server's headers be filled in again, if they may come from another file.
func (r *resolver) allowRenewal(s *Server, e Entry) {
	usesOtherFile := r.variables.hasReadFile || r.variables.fromFile != nil
	if s.Type == Stdio || len(s.Header) == 0 || !usesOtherFile {
		return
	}
	file, opts := r.file, r.opts
	s.tokens = new(redact.Recent)
	s.rereadHeader = func() http.Header {
		again, err := file.newResolver(opts)
		if err != nil {
			return nil
		}
		renewed := again.server(e, s.Prefix)
		// A file that is being written may lack the token, and one that names another server now
		// has that server's.
		if again.err() != nil || renewed.Type == Stdio || renewed.URL.Host+renewed.URL.Path != s.URL.Host+s.URL.Path {
			return nil
		}
		return renewed.Header
	}
}

// A renewer adds a server's headers, and reads them again after a 401.
type renewer struct {
	server *Server
	base   http.RoundTripper

	reading sync.Mutex
	header  atomic.Pointer[http.Header]
}

func newRenewer(s *Server, base http.RoundTripper) *renewer {
	t := &renewer{server: s, base: base}
	t.header.Store(&s.Header)
	return t
}

func (t *renewer) RoundTrip(req *http.Request) (*http.Response, error) {
	newCopy, err := bearer.Copier(req)
	if err != nil {
		return nil, err
	}
	sent := t.header.Load()
	resp, err := dial.WithHeader(t.base, t.server.URL, *sent).RoundTrip(newCopy())
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	renewed := t.renew(sent)
	if renewed == sent || bearer.MayHaveRun(resp, true) {
		return resp, nil
	}
	_ = resp.Body.Close() // it is in memory
	return dial.WithHeader(t.base, t.server.URL, *renewed).RoundTrip(newCopy())
}

// renew returns the header that replaces a refused one, which is the same if nothing has changed.
func (t *renewer) renew(refused *http.Header) *http.Header {
	t.reading.Lock()
	defer t.reading.Unlock()
	if latest := t.header.Load(); latest != refused {
		return latest
	}
	header := t.server.rereadHeader()
	if header == nil || maps.EqualFunc(header, *refused, slices.Equal) {
		return refused
	}
	for name := range header {
		if header.Get(name) != refused.Get(name) {
			t.server.tokens.Add(header.Get(name))
		}
	}
	t.header.Store(&header)
	return &header
}
