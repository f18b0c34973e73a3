package rpc

import "github.com/modelcontextprotocol/go-sdk/mcp"

// The methods that this module does more with than pass them on.
const (
	Initialize   = "initialize"
	Discover     = "server/discover"
	Ping         = "ping"
	Listen       = "subscriptions/listen"
	CallTool     = "tools/call"
	ListTools    = "tools/list"
	ReadResource = "resources/read"
	GetPrompt    = "prompts/get"
	Initialized  = "notifications/initialized"
	Cancelled    = "notifications/cancelled"
	Progress     = "notifications/progress"
	Acknowledged = "notifications/subscriptions/acknowledged"
)

// StatelessVersion is the first protocol version that has no handshake, no sessions and no ping.
const StatelessVersion = "2026-07-28"

// SessionVersions returns the protocol versions that start with a handshake, newest first.
func SessionVersions() []string {
	return []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
}

// IsStateless reports whether a protocol version is [StatelessVersion] or later.
func IsStateless(version string) bool { return version >= StatelessVersion }

// VersionIn returns the protocol version that a request's params declare, or "".
func VersionIn(params JSON) string { return params.Get("_meta", mcp.MetaKeyProtocolVersion).Text() }

// ServerNameIn returns the name that a server gives itself in the result of initialize or of
// server/discover, or "".
func ServerNameIn(hello JSON) string {
	if info := hello.Get("serverInfo"); info != "" {
		return info.Get("name").Text()
	}
	return hello.Get("_meta", mcp.MetaKeyServerInfo, "name").Text()
}

// Continues reports whether a request's params are a later round of a call.
func Continues(params JSON) bool {
	return params.Get("requestState").Text() != "" || params.Get("inputResponses").HasMembers()
}
