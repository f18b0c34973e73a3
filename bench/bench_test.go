package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

// These sections run in virtual time, so their targets hold on any machine.

func TestHerdMeetsItsTargets(t *testing.T) {
	plotFile := filepath.Join(t.TempDir(), "herd.png")
	measureHerd(&report{T: t, out: io.Discard}, plotFile)
	if info, err := os.Stat(plotFile); err != nil || info.Size() == 0 {
		t.Errorf("no plot was drawn: %v", err)
	}
}

func TestOutageMeetsItsTarget(t *testing.T) {
	measureOutage(&report{T: t, out: io.Discard})
}
