package once

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// credentialWords are parts of the names of headers that say who is calling. One too many can only
// turn a replay into a conflict, but one too few can give a user another's result.
var credentialWords = strings.Fields(`auth key token secret cookie jwt assertion cert pass
	user email login principal identity subject tenant account customer org team workspace client-id`)

// usualHeaders come with every request, and say nothing of who makes it.
var usualHeaders = []string{"Accept", "Accept-Encoding", "Content-Length", "Content-Type", "User-Agent"}

// identify returns the name of a request's caller, or failing that whatever tells callers apart.
func (s *server) identify(ctx context.Context, req *mcp.CallToolRequest) (caller string, credentials []string) {
	switch caller = s.opts.Caller(ctx, req); {
	case caller != "":
		return caller, nil
	case req.Extra != nil:
		return "", credentialsIn(req.Extra.Header)
	case ctx.Value(http.ServerContextKey) != nil && req.Session != nil:
		return "", []string{s.nameOf(req.Session)}
	default:
		// On stdio there is only one user.
		return "", nil
	}
}

func userOf(ctx context.Context, req *mcp.CallToolRequest) string {
	// The older SSE transport leaves the token only in the session's context.
	token := auth.TokenInfoFromContext(ctx)
	if req.Extra != nil {
		token = cmp.Or(req.Extra.TokenInfo, token)
	}
	if token == nil {
		return ""
	}
	return token.UserID
}

func credentialsIn(header http.Header) (credentials []string) {
	for name, values := range header {
		if mayBeCredential(name) {
			credentials = append(credentials, strings.ToLower(name)+": "+strings.Join(values, ", "))
		}
	}
	slices.Sort(credentials)
	return credentials
}

func mayBeCredential(header string) bool {
	header = http.CanonicalHeaderKey(header)
	if slices.Contains(usualHeaders, header) || strings.HasPrefix(header, "Mcp-") {
		return false
	}
	header = strings.ToLower(header)
	return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(header, word) })
}

// nameOf returns a name that no other session has had, in any process.
func (s *server) nameOf(session *mcp.ServerSession) string {
	name, isKnown := s.sessions.LoadOrStore(session, newName())
	if !isKnown {
		go func() {
			_ = session.Wait() // how it ended does not matter
			s.sessions.Delete(session)
		}()
	}
	return name.(string)
}
