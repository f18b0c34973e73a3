// Command bench measures mcpretry beside a plain loop that honours the server's
// wait, and beside backoff/v4, failsafe-go and retry-go. It prints the tables of
// docs/performance.md as Markdown.
//
// Usage, from this directory:
//
//	go run . [-only SECTION,...] [-plot FILE]
//
// It ends with PASS and status 0 if every target is met.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

type section struct {
	name    string
	measure func(*report)
}

func main() {
	only := flag.String("only", "", "run only these `sections`, with commas between: herd, variations, clients, traffic, outage, overhead, doubts, keyed, memory")
	plotFile := flag.String("plot", "", "draw the herd's requests over time to this .png or .svg `file`")
	flag.Parse()

	names := strings.Split(*only, ",")
	sections := slices.DeleteFunc([]section{
		{"herd", func(r *report) { measureHerd(r, *plotFile) }},
		{"variations", measureVariations},
		{"clients", measureClients},
		{"traffic", measureTraffic},
		{"outage", measureOutage},
		{"overhead", measureOverhead},
		{"doubts", measureDoubts},
		{"keyed", measureKeyed},
		{"memory", measureMemory},
	}, func(s section) bool { return *only != "" && !slices.Contains(names, s.name) })
	if len(sections) < len(names) || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}

	fmt.Printf("%s %s/%s, %d CPUs\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	// Virtual time needs a *testing.T, and this is how a command gets one.
	matchAll := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "targets", F: func(t *testing.T) {
		r := &report{T: t, out: os.Stdout}
		for _, s := range sections {
			s.measure(r)
		}
		r.printTargets()
	}}}, nil, nil)
}
