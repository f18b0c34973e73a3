// Package interop tests the library against real MCP servers, on stdio and on
// loopback HTTP. The script named run installs the servers and runs the tests.
package interop
