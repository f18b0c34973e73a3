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
		name = strings.ToLower(name)
		looksLikeOne := slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(name, word) })
		if looksLikeOne && name != "user-agent" && !strings.HasPrefix(name, "mcp-") {
			credentials = append(credentials, name+": "+strings.Join(values, ", "))
		}
	}
	slices.Sort(credentials)
	return credentials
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
