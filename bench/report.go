package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

// A report prints tables as they are measured and keeps the targets for the end.
type report struct {
	*testing.T
	out     io.Writer
	targets []target
}

type target struct {
	name         string
	got, ceiling float64
}

func (r *report) table(title string, columns ...string) {
	fmt.Fprintf(r.out, "\n## %s\n\n| %s |\n|---|%s\n",
		title, strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)-1))
}

func (r *report) rowf(format string, cells ...any) {
	fmt.Fprintf(r.out, "| "+format+" |\n", cells...)
}

// atMost records a target, and fails the run if it is missed.
func (r *report) atMost(name string, got, ceiling float64) {
	r.targets = append(r.targets, target{name, got, ceiling})
	if got > ceiling {
		r.Errorf("%s: %.4g, want at most %.4g", name, got, ceiling)
	}
}

func (r *report) printTargets() {
	r.table("Targets", "target", "at most", "measured", "result")
	for _, t := range r.targets {
		result := "met"
		if t.got > t.ceiling {
			result = "**missed**"
		}
		r.rowf("%s | %.4g | %.4g | %s", t.name, t.ceiling, t.got, result)
	}
	fmt.Fprintln(r.out)
}

func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
