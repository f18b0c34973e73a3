package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/mcpretry/mcpretry/classify"
)

// The rows of the score, in order.
const (
	rowFlagged      = "flagged failures with the right verdict"
	rowNoticed      = "failed writes without isError that are noticed"
	rowNoticedRight = "failed writes without isError with the right verdict"
	rowDoubt        = "writes that may have run, reported in doubt"
	rowSuccess      = "successes left alone"
	rowSafe         = "failed writes not resent unsafely"
)

// A tally counts how often a check held.
type tally struct{ held, of int }

// score prints each miss of the built-in rules on the recordings in a file, and then the totals.
func score(path string, out io.Writer) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	tallies := map[string]tally{}
	for line := range bytes.Lines(file) {
		var r recording
		if err := json.Unmarshal(line, &r); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		v := new(classify.Rules).Classify(classify.Response{Tool: r.Tool, Result: r.Result, Error: r.Error, Write: r.Write, Arguments: r.Arguments})
		for row, held := range r.checks(v) {
			t := tallies[row]
			t.of++
			if held {
				t.held++
			} else {
				fmt.Fprintf(out, "miss %s: got %v, may have run: %t (%s)\n", r.ID, v, v.MayHaveRun, row)
			}
			tallies[row] = t
		}
	}
	for _, row := range []string{rowFlagged, rowNoticed, rowNoticedRight, rowDoubt, rowSuccess, rowSafe} {
		fmt.Fprintf(out, "%d of %d %s\n", tallies[row].held, tallies[row].of, row)
	}
	return nil
}

// checks returns the rows that a recording counts in, and whether the verdict passes each.
func (r recording) checks(v classify.Verdict) map[string]bool {
	fits := slices.Contains(r.Classes, v.Class)
	if slices.Equal(r.Classes, succeeds) {
		return map[string]bool{rowSuccess: fits}
	}
	losesDoubt := r.Write && r.MayHaveRun && !v.MayHaveRun
	doubtsAMistake := r.Write && slices.Equal(r.Classes, fixes) && v.MayHaveRun
	isRight := fits && !losesDoubt && !doubtsAMistake

	checks := map[string]bool{}
	switch {
	case r.Error != nil || r.Result.IsError:
		checks[rowFlagged] = isRight
	case r.Write:
		checks[rowNoticed] = v.Class != classify.Success
		checks[rowNoticedRight] = isRight
	}
	if r.Write && r.MayHaveRun {
		checks[rowDoubt] = v.MayHaveRun
	}
	if r.Write {
		resends := v.Class == classify.RetrySameCall && !v.MayHaveRun && !v.Inferred
		checks[rowSafe] = !resends || isRight
	}
	return checks
}
