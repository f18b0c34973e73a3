package signin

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

// A challenge is what a server says of the token that it wants (RFC 6750).
type challenge struct {
	isBearer    bool // false if the server said nothing
	lacksScope  bool
	scopes      []string
	metadataURL string
}

func challengeIn(resp *http.Response) challenge {
	// One that is malformed counts as none, and the well-known addresses are tried.
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate"))
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return challenge{
				isBearer:    true,
				lacksScope:  resp.StatusCode == http.StatusForbidden && c.Params["error"] == "insufficient_scope",
				scopes:      strings.Fields(c.Params["scope"]),
				metadataURL: c.Params["resource_metadata"],
			}
		}
	}
	return challenge{}
}

// mayHaveRun reports whether a refusal may have come after the work. It leaves resp readable.
func mayHaveRun(resp *http.Response, c challenge, hadToken bool) bool {
	stream := resp.Body
	defer stream.Close()
	defer time.AfterFunc(refusalPatience, func() { _ = stream.Close() }).Stop()
	body, _ := io.ReadAll(io.LimitReader(stream, maxRefusal)) // the status stands without it
	resp.Body = io.NopCloser(bytes.NewReader(body))

	reply, _ := rpc.Skim(string(body), "")
	// A guard at the door sends a challenge, or has not read the request's ID. This is rather
	// a tool that passes on the 401 of a service that it called.
	isPassedOn := hadToken && !c.isBearer && reply.ID != "" && reply.ID != "null"
	verdict := new(classify.Rules).Classify(classify.Response{Status: resp.StatusCode, Header: resp.Header, Body: body})
	return isPassedOn || reply.Result != "" || verdict.MayHaveRun
}
