package delivery

import "github.com/modelcontextprotocol/go-sdk/mcp"

// inputState reports whether result is an input_required, and if so whether it asks
// for anything. One that asks for nothing is the server shedding load.
func inputState(result mcp.Result) (required, asks bool) {
	switch result := result.(type) {
	case *mcp.CallToolResult:
		if result == nil {
			return false, false
		}
		return result.NeedsInput(), len(result.InputRequests) > 0 || result.RequestState != ""
	case *mcp.ReadResourceResult:
		return result.NeedsInput(), len(result.InputRequests) > 0 || result.RequestState != ""
	case *mcp.GetPromptResult:
		return result.NeedsInput(), len(result.InputRequests) > 0 || result.RequestState != ""
	default:
		return false, false
	}
}

// AsksForInput reports whether result asks the caller to continue the call.
func AsksForInput(result mcp.Result) bool {
	required, asks := inputState(result)
	return required && asks
}
