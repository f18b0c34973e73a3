// Package bearer has what it takes to send a request again with another token: what the server
// has said of the first, and whether a resend is safe.
package bearer

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	maxRefusal      = 64 << 10
	refusalPatience = 2 * time.Second
)

// A Challenge is what a server says of the token that it wants (RFC 6750).
type Challenge struct {
	IsGiven     bool // false if the server said nothing
	LacksScope  bool
	Scopes      []string
	MetadataURL string
}

// ChallengeIn returns the Bearer challenge of a response.
func ChallengeIn(resp *http.Response) Challenge {
	// One that is malformed counts as none, and the well-known addresses are tried.
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate"))
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return Challenge{
				IsGiven:     true,
				LacksScope:  resp.StatusCode == http.StatusForbidden && c.Params["error"] == "insufficient_scope",
				Scopes:      strings.Fields(c.Params["scope"]),
				MetadataURL: c.Params["resource_metadata"],
			}
		}
	}
	return Challenge{}
}

// MayHaveRun reports whether a refusal may have come after the work. It leaves resp readable.
func MayHaveRun(resp *http.Response, hadToken bool) bool {
	stream := resp.Body
	defer stream.Close()
	defer time.AfterFunc(refusalPatience, func() { _ = stream.Close() }).Stop()
	body, _ := io.ReadAll(io.LimitReader(stream, maxRefusal)) // the status stands without it
	resp.Body = io.NopCloser(bytes.NewReader(body))

	reply, _ := rpc.Skim(string(body), "")
	isPastTheDoor := reply.ID != "" && reply.ID != "null" || rpc.MediaType(resp.Header) == rpc.EventStream
	// A guard at the door sends a challenge, or has neither read the request's ID nor opened a
	// stream. This is rather a tool that passes on the 401 of a service that it called.
	isPassedOn := hadToken && !ChallengeIn(resp).IsGiven && isPastTheDoor
	verdict := new(classify.Rules).Classify(classify.Response{Status: resp.StatusCode, Header: resp.Header, Body: body})
	return isPassedOn || reply.Result != "" || verdict.MayHaveRun
}

// Copier reads a request's body, and returns what makes copies of the request to send. GetBody is
// of no use here, since a layer above takes it away to keep net/http from sending a call twice.
func Copier(req *http.Request) (func() *http.Request, error) {
	if req.Body == nil || req.Body == http.NoBody {
		return func() *http.Request { return req.Clone(req.Context()) }, nil
	}
	defer req.Body.Close()
	body := bytes.NewBuffer(make([]byte, 0, max(req.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(req.Body)
	return func() *http.Request {
		next := req.Clone(req.Context())
		next.Body = io.NopCloser(bytes.NewReader(body.Bytes()))
		return next
	}, err
}
