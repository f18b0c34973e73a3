package proxy_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/internal/dial"
)

// BenchmarkCall shows the proxy's own work, with a server that costs almost nothing.
func BenchmarkCall(b *testing.B) {
	for _, size := range []int{100, 60_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			text := strings.Repeat(`a line of \"prose\".\n `, size/20)
			reply := `data: {"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"` + text + `"}]}}` + "\n\n"
			h := greeted(b, quick(&dial.Target{URL: "http://127.0.0.1/mcp", Transport: parrot{reply, 200, true}}))
			b.ReportAllocs()
			for b.Loop() {
				_, _ = io.WriteString(h.in, request("1", "tools/call", `{"name":"send","arguments":{"query":"anything"}}`)+"\n")
				if answer := <-h.lines; len(answer) < size {
					b.Fatal(answer)
				}
			}
		})
	}
}
