package interop

import (
	"net/http"

	"github.com/mcpretry/mcpretry/classify"
)

// An sdk is a server library, with the ways in which it differs from the others.
type sdk struct {
	name string
	argv func() []string
	// protocol is the newest version that it shares with go-sdk.
	protocol string
	// transports holds, for each one tested, the HTTP status with which the SDK
	// denies a session that it does not know, or 0 if there is no such session.
	transports map[string]int
	// bug is how a call ends whose handler has a bug.
	bug ending
	// unknownResourceHasNoCode means that only the error's wording tells the cause.
	unknownResourceHasNoCode bool
}

// An exception that an SDK reports as a plain tool error, in words that name no
// known fault, cannot be told from a complaint about the arguments.
var plainToolError = ending{class: classify.FixAndRetry, attempts: 1}

var sdks = []sdk{{
	name:       "typescript-v1",
	protocol:   "2025-11-25",
	argv:       func() []string { return []string{"node", "servers/typescript_v1.js"} },
	transports: map[string]int{"stdio": 0, "http": http.StatusBadRequest},
	bug:        plainToolError,
}, {
	name:       "typescript-v2",
	protocol:   "2026-07-28",
	argv:       func() []string { return []string{"node", "servers/typescript_v2.js"} },
	transports: map[string]int{"stdio": 0, "http": 0, "http-2025-11-25": 0},
	bug:        plainToolError,
}, {
	name:                     "python-sdk",
	protocol:                 "2025-11-25",
	argv:                     func() []string { return []string{python(), "servers/python_sdk.py"} },
	transports:               map[string]int{"stdio": 0, "http": http.StatusNotFound},
	bug:                      plainToolError,
	unknownResourceHasNoCode: true,
}, {
	name:       "fastmcp",
	protocol:   "2025-11-25",
	argv:       func() []string { return []string{python(), "servers/python_fastmcp.py"} },
	transports: map[string]int{"stdio": 0, "http": http.StatusNotFound},
	bug:        plainToolError,
}, {
	name:       "mcp-go",
	protocol:   "2026-07-28",
	argv:       func() []string { return []string{mcpGoBinary} },
	transports: map[string]int{"stdio": 0, "http": 0, "http-2025-11-25": http.StatusNotFound},
	bug:        ending{class: classify.Stop, attempts: 1, unknown: true},
}}
