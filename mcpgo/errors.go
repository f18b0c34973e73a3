package mcpgo

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/internal/delivery"
)

// This file holds every match on an error of mcp-go's. If mcp-go changes its wording,
// the error is no longer recognised and counts as one that may have run, which costs a
// retry and never a duplicate.

// postFailed starts the errors of a request's own POST. mcp-go wraps the same errors in
// other words when it fails to resume the stream of a request that has run.
const postFailed = "failed to send request: "

var httpFailure = regexp.MustCompile(`^request failed with status ([45]\d\d): `)

// explain says what an error from a transport shows of the request. Encoded reports
// whether the transport had asked for the request's bytes.
func explain(err error, encoded bool) error {
	if isExplained(err) {
		return err
	}
	failure := &delivery.Foreign{Err: err, Ended: errors.Is(err, transport.ErrTransportClosed)}
	text := err.Error()
	posting := strings.HasPrefix(text, postFailed)
	status := httpFailure.FindStringSubmatch(text)
	switch {
	case failure.Ended && !encoded:
		failure.Stage = delivery.FindingSession
	case posting && errors.Is(err, transport.ErrSessionTerminated):
		// This is a 404, or mcp-go's refusal to send after one.
		failure.Stage = delivery.FindingSession
	case posting && errors.Is(err, transport.ErrOAuthAuthorizationRequired):
		failure.Stage = delivery.SigningIn
	case isUnauthorized(err):
		failure.Status = http.StatusUnauthorized
	case status != nil:
		failure.Status, _ = strconv.Atoi(status[1]) // it is three digits
		failure.Body = []byte(text[len(status[0]):])
	case errors.Is(err, transport.ErrMessageTooLarge):
		failure.Stage = delivery.Receiving
	case errors.Is(err, transport.ErrCrossOriginRedirect), errors.Is(err, transport.ErrTooManyRedirects):
		failure.Stage = delivery.Decoding
	case posting:
		failure.Stage = delivery.Posting
	}
	return failure
}

// isExplained reports whether err comes from a second wrapper within this one.
func isExplained(err error) bool {
	_, foreign := errors.AsType[*delivery.Foreign](err)
	_, unsent := errors.AsType[delivery.Unsent](err)
	return foreign || unsent
}

// isUnauthorized reports whether the request itself met a 401, or had no token.
func isUnauthorized(err error) bool {
	switch err.(type) { //nolint:errorlint // A wrapped one is about a later request.
	case *transport.AuthorizationRequiredError, *transport.OAuthAuthorizationRequiredError:
		return true
	default:
		return false
	}
}

// A rejected is a JSON-RPC error in two forms: go-sdk's, whose number and data the rules
// read, and mcp-go's, which its users look for.
type rejected struct {
	wire   *jsonrpc.Error
	native error
}

func (r rejected) Error() string   { return r.native.Error() }
func (r rejected) Unwrap() []error { return []error{r.wire, r.native} }

func rejection(details *mcp.JSONRPCErrorDetails) error {
	wire := &jsonrpc.Error{Code: int64(details.Code), Message: details.Message}
	if details.Data != nil {
		wire.Data, _ = json.Marshal(details.Data) // it was decoded from JSON
	}
	return &delivery.Foreign{Err: rejected{wire, details.AsError()}}
}
