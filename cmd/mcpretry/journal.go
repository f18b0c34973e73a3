package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/ledger"
)

// A journalCommand is what the subcommands of journal share.
type journalCommand struct {
	source journalSource
	out    journalOutput
}

func newJournalCommand(std streams) *cobra.Command {
	j := &journalCommand{out: journalOutput{streams: std}}
	command := &cobra.Command{
		Use:   "journal",
		Short: "List and resolve calls in doubt, and prune durable operations",
		Long: `Look after a journal of durable operations and of plain calls in doubt, while
its workers go on running.

JOURNAL is the path of a SQLite file, or --postgres-env VAR, or by default that
of your proxies. It is never created or migrated, and its keys are never printed.

Exit codes: 0 done, 1 the journal cannot be used or refuses the change,
2 usage error, 130 interrupted.`,
		RunE: needsSubcommand,
	}
	flags := command.PersistentFlags()
	flags.Func("postgres-env", "use the PostgreSQL whose URL or keyword=value pairs\nare in the environment variable `VAR`", func(variable string) error {
		j.source.isPostgres, j.source.postgresVariable = true, variable
		return nil
	})
	flags.BoolVar(&j.out.asJSON, "json", false, "print one JSON object a line")
	command.AddCommand(j.newListCommand(), j.newResolveCommand(), j.newPruneCommand())
	return command
}

// withJournal opens the journal for as long as action runs.
func (j *journalCommand) withJournal(ctx context.Context, action func(*idempotency.Journal) error) error {
	store, err := j.source.open(ctx)
	if err != nil {
		return j.source.explain(err)
	}
	defer store.Close()
	if store.SchemaVersion() == 1 {
		fmt.Fprintln(j.out.err, "mcpretry: this journal is at schema version 1, which has no leases, so a running operation looks crashed-or-in-doubt")
	}
	return j.source.explain(action(&idempotency.Journal{Store: store}))
}

func (j *journalCommand) newListCommand() *cobra.Command {
	states := []string{shownRunning, shownInDoubt, string(idempotency.Done), string(idempotency.Refused)}
	command := &cobra.Command{Use: "list [JOURNAL]", Short: "Show the operations and doubts: " + strings.Join(states, ", ")}
	state := command.Flags().String("state", "", "list only those in this `STATE`")
	jobIDs := command.Flags().Bool("job-ids", false, "list job IDs too; one may be enough to read a job's result")
	completeWith(command, "state", states...)
	command.RunE = func(command *cobra.Command, operands []string) error {
		switch rest, err := j.source.take(operands, 0); {
		case err != nil:
			return err
		case len(rest) > 0:
			return usageError("name one journal, and nothing after it")
		case *state != "" && !slices.Contains(states, *state):
			return usageError("--state must be one of: " + strings.Join(states, ", "))
		case j.source.isUnused():
			fmt.Fprintln(j.out.err, noProxyYet)
			return nil
		}
		return j.withJournal(command.Context(), func(journal *idempotency.Journal) error {
			return j.out.printEntries(journal.List(command.Context()), *state, *jobIDs)
		})
	}
	return command
}

func (j *journalCommand) newResolveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resolve [JOURNAL] ID ran|did_not_run",
		Short: "Record that one in doubt ran, or did not and may be sent again",
		RunE: func(command *cobra.Command, operands []string) error {
			rest, err := j.source.take(operands, 2)
			if err != nil {
				return err
			}
			states := map[string]idempotency.State{
				"ran": idempotency.Done, "done": idempotency.Done,
				"did_not_run": idempotency.Refused, "refused": idempotency.Refused,
			}
			if len(rest) != 2 || states[rest[1]] == "" {
				return usageError("give an ID, and then ran (or done) if it ran, or did_not_run (or refused) if it did not")
			}
			return j.withJournal(command.Context(), func(journal *idempotency.Journal) error {
				id, state, err := resolve(command.Context(), journal, rest[0], states[rest[1]])
				if err != nil {
					return err
				}
				meaning := map[idempotency.State]string{idempotency.Done: "it ran", idempotency.Refused: "it did not run, and may be sent again"}
				return j.out.printResult(map[string]any{"id": id, "state": state}, fmt.Sprintf("%s is %s: %s", tableCell(id), state, meaning[state]))
			})
		},
	}
}

// resolve records a finding about the entry that has the given ID, or whose doubt has. It returns
// the entry's own ID and its new state.
func resolve(ctx context.Context, journal *idempotency.Journal, id string, state idempotency.State) (string, idempotency.State, error) {
	doubts := ledger.New(journal)
	entry, err := doubts.Get(ctx, id)
	switch {
	case err != nil:
		return "", "", err
	case entry.State == "":
		return "", "", errors.New("the journal has no such operation or doubt")
	case !ledger.IsListed(entry):
		// The journal accepts a finding that is repeated, closes an operation's job, or says why not.
		return entry.ID, state, journal.Resolve(ctx, entry.ID, state)
	case state == idempotency.Done, entry.HasOpenJob():
		// A server that has taken a call as a job has run it, whatever became of the job.
		return entry.ID, idempotency.Done, doubts.Resolve(ctx, entry.ID, ledger.Ran)
	default:
		return entry.ID, state, doubts.Resolve(ctx, entry.ID, ledger.DidNotRun)
	}
}

func (j *journalCommand) newPruneCommand() *cobra.Command {
	command := &cobra.Command{Use: "prune [JOURNAL] --older-than AGE", Short: "Delete old ones that are over; a deleted ID runs again if it is used again"}
	olderThan := command.Flags().String("older-than", "", "prune what started longer ago than `AGE`, as in 90d or 36h")
	command.RunE = func(command *cobra.Command, operands []string) error {
		age, isAge := parseAge(*olderThan)
		switch rest, err := j.source.take(operands, 0); {
		case err != nil:
			return err
		case len(rest) > 0:
			return usageError("name one journal, and give the age with --older-than")
		case !isAge:
			return usageError("--older-than needs an age in days, hours, minutes or seconds, as in 90d or 36h")
		}
		return j.withJournal(command.Context(), func(journal *idempotency.Journal) error {
			// The count is printed after a failure too, as those entries are gone.
			pruned, err := journal.Prune(command.Context(), time.Now().Add(-age))
			return errors.Join(err, j.out.printResult(map[string]any{"pruned": pruned}, fmt.Sprint("pruned ", pruned)))
		})
	}
	return command
}

// parseAge reads a number of days, or anything that [time.ParseDuration] does.
// It refuses what is negative or overflows, which would prune every entry.
func parseAge(text string) (age time.Duration, ok bool) {
	const hoursInDay = 24
	days, inDays := strings.CutSuffix(text, "d")
	if !inDays {
		age, err := time.ParseDuration(text)
		return age, err == nil && age >= 0
	}
	isNumber := strings.Trim(days, "0123456789.") == ""
	hours, err := time.ParseDuration(days + "h")
	return hours * hoursInDay, isNumber && err == nil && hours <= math.MaxInt64/hoursInDay
}
