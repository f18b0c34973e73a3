// Command compare measures mcpretry proxy beside mcp-remote: the latency that each adds, its
// CPU time and memory, and what a host gets from it when the server fails. Start it with ./run.
package main

import (
	"flag"
	"log"
	"os"
)

func main() {
	ours := flag.String("mcpretry", "", "the path of mcpretry")
	theirs := flag.String("mcp-remote", "", "the path of mcp-remote")
	rounds := flag.Int("rounds", 20, "rounds of 100 calls to each proxy, or of 10 for the largest replies")
	withFaults := flag.Bool("faults", true, "also print the table of faults")
	flag.Parse()

	home, err := os.MkdirTemp("", "compare")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	// No proxy or token setting of the developer's may take a request off loopback.
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "MCP_REMOTE_CONFIG_DIR=" + home}
	proxies := []proxy{
		{"mcpretry", env, func(url string) []string { return []string{*ours, "proxy", "--url", url} }},
		{"mcp-remote", env, func(url string) []string {
			return []string{*theirs, url, "--allow-http", "--transport", "http-only", "--silent"}
		}},
	}

	if err := printCost(proxies, *rounds); err != nil {
		log.Print(err)
		return
	}
	if *withFaults {
		printFaults(proxies)
	}
}
