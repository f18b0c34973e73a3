package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/wrap"
)

const shownTime = "2 Jan 2006 15:04"

func newStatusCommand(std streams) *cobra.Command {
	return &cobra.Command{
		Use:   "status [JOURNAL]",
		Short: "Show what the proxy has done for you, and what is in doubt",
		Long: `Show which of your hosts' servers are behind the proxy, what it has done for
them, and which calls may or may not have run. JOURNAL is the SQLite file of
proxies that do not use the default one.`,
		RunE: func(command *cobra.Command, operands []string) error {
			var source journalSource
			if rest, err := source.take(operands, 0); err != nil || len(rest) > 0 {
				return usageError("name at most one journal, a SQLite file")
			}
			if source.isDefault {
				printWrapped(std.out)
			}
			if source.isUnused() {
				fmt.Fprintln(std.out, noProxyYet)
				return nil
			}
			store, err := source.open(command.Context())
			if err != nil {
				return err
			}
			defer store.Close()
			printActivity(std.out, source.sqlitePath)
			return printDoubts(command.Context(), std.out, store, operands)
		},
	}
}

func printWrapped(w io.Writer) {
	for _, path := range hostsFiles() {
		file, err := configfile.Parse(path)
		if err != nil {
			printError(w, err)
			continue
		}
		behind, direct := wrap.Count(file)
		fmt.Fprintf(w, "%s\n  %d of %s behind the proxy\n\n", titleOf(path), behind, counted(behind+direct, "server"))
	}
}

func printActivity(w io.Writer, journal string) {
	since, byServer := readActivity(journal)
	if len(byServer) == 0 {
		fmt.Fprintln(w, "No call has gone through the proxy yet.")
		return
	}
	fmt.Fprintf(w, "Since %s:\n", since.Local().Format(shownTime))
	for _, server := range slices.Sorted(maps.Keys(byServer)) {
		counts, total := byServer[server], 0
		for _, count := range counts {
			total += count
		}
		fmt.Fprintf(w, "  %s: %s\n", shownName(cmp.Or(server, "unnamed")), counted(total, "call"))
		for _, each := range []struct{ ending, words string }{
			{endedRetried, "failed at first, and went through when the proxy tried again"},
			{endedReplayed, "repeated an earlier call, and got its answer without running twice"},
			{endedHeld, "repeated a call that may have run, and so did not go out"},
			{endedLooping, "kept failing the same way, and so did not go out again"},
			{endedInDoubt, "ended with no way to tell whether the work was done"},
			{endedFailed, "failed, and the model was told why"},
		} {
			if counts[each.ending] > 0 {
				fmt.Fprintf(w, "    %d %s\n", counts[each.ending], each.words)
			}
		}
	}
}

// printDoubts lists the calls in doubt. Operands are those that name the journal, if any.
func printDoubts(ctx context.Context, w io.Writer, store *sqlstore.Store, operands []string) error {
	var doubts []idempotency.Entry
	running := 0
	for entry, err := range (&idempotency.Journal{Store: store}).List(ctx) {
		if err != nil {
			return err
		}
		switch showOperation(entry).State {
		case shownInDoubt:
			doubts = append(doubts, entry)
		case shownRunning:
			running++
		}
	}
	if running > 0 {
		fmt.Fprintf(w, "\n%s under way. One whose proxy has crashed will be in doubt within 30 seconds.\n", counted(running, "call"))
	}
	if len(doubts) == 0 {
		fmt.Fprintln(w, "\nNothing is in doubt.")
		return nil
	}
	slices.SortFunc(doubts, func(a, b idempotency.Entry) int { return a.Started.Compare(b.Started) })
	fmt.Fprintf(w, "\n%s may or may not have run:\n", counted(len(doubts), "call"))
	for _, d := range doubts {
		fmt.Fprintf(w, "  %s  %s on %s  (%s)\n", d.Started.Local().Format(shownTime), tableCell(d.Tool), tableCell(d.Server), ledger.DoubtID(d.ID))
	}
	resolve := escapeControls(strings.Join(append([]string{"mcpretry journal resolve"}, operands...), " "))
	fmt.Fprintf(w, "Look in the service itself, then give the ID and what you found:\n  %s ID ran\n  %[1]s ID did_not_run\n", resolve)
	return nil
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
