package configfile

import (
	"path/filepath"
	"runtime"
)

// claudePolicyFolder returns where an administrator keeps Claude Code's managed settings.
func claudePolicyFolder() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/ClaudeCode"
	case "windows":
		return `C:\Program Files\ClaudeCode`
	default:
		return "/etc/claude-code"
	}
}

// claudePolicies returns the files in that folder that may forbid a server or a tool.
func claudePolicies(folder string) []string {
	parts, _ := filepath.Glob(filepath.Join(folder, "managed-settings.d", "*.json")) // the pattern is valid
	return append(parts, filepath.Join(folder, "managed-settings.json"))
}
