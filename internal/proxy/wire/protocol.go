package wire

import (
	"encoding/base64"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The methods that the proxy does more with than pass them on.
const (
	Initialize   = "initialize"
	Discover     = "server/discover"
	Ping         = "ping"
	Listen       = "subscriptions/listen"
	CallTool     = "tools/call"
	ListTools    = "tools/list"
	Initialized  = "notifications/initialized"
	Cancelled    = "notifications/cancelled"
	Progress     = "notifications/progress"
	Acknowledged = "notifications/subscriptions/acknowledged"
)

// The headers of streamable HTTP.
const (
	SessionHeader     = "Mcp-Session-Id"
	VersionHeader     = "Mcp-Protocol-Version"
	MethodHeader      = "Mcp-Method"
	NameHeader        = "Mcp-Name"
	ParamHeaderPrefix = "Mcp-Param-"
)

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

// StatelessVersion is the first protocol version that has no handshake and no sessions.
const StatelessVersion = "2026-07-28"

// SessionVersions returns the protocol versions that start with a handshake, newest first.
func SessionVersions() []string {
	return []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
}

// IsStateless reports whether a protocol version is [StatelessVersion] or later.
func IsStateless(version string) bool { return version >= StatelessVersion }

// VersionIn returns the protocol version that a request's params declare, or "".
func VersionIn(params Object) string {
	return params.Object("_meta").String(mcp.MetaKeyProtocolVersion)
}

// NameIn returns what a request's Mcp-Name header stands for, if its method has one.
func NameIn(method string, params Object) (name string, ok bool) {
	switch method {
	case CallTool, "prompts/get":
		return params.String("name"), true
	case "resources/read":
		return params.String("uri"), true
	case "tasks/get", "tasks/update", "tasks/cancel":
		return params.String("taskId"), true
	default:
		return "", false
	}
}

const base64Prefix, base64Suffix = "=?base64?", "?="

// EncodeHeader returns the header value that stands for text.
func EncodeHeader(text string) string {
	isPrintable := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if isPrintable && text == strings.TrimSpace(text) && !looksEncoded(text) {
		return text
	}
	return base64Prefix + base64.StdEncoding.EncodeToString([]byte(text)) + base64Suffix
}

// HeaderMatches reports whether a header value stands for text.
func HeaderMatches(value, text string) bool {
	if !looksEncoded(value) {
		return value == text
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(strings.TrimPrefix(value, base64Prefix), base64Suffix))
	return err == nil && string(decoded) == text
}

func looksEncoded(value string) bool {
	return strings.HasPrefix(value, base64Prefix) && strings.HasSuffix(value, base64Suffix)
}
