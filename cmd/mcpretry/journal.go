package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

const journalHelp = `Usage: mcpretry journal list    JOURNAL [--state STATE] [--job-ids] [--json]
       mcpretry journal resolve JOURNAL ID done|refused [--json]
       mcpretry journal prune   JOURNAL --older-than AGE [--json]

Look after a journal of durable operations, while its workers go on running.

  list      show the operations: running, crashed-or-in-doubt, done or refused
  resolve   record what you found out about one that is crashed-or-in-doubt:
            done if it ran, or refused if it did not, which lets it be sent again
  prune     delete old ones that are done or refused; a deleted ID runs again
            if it is used again

JOURNAL is the path of a SQLite file, or --postgres-env VAR. It is never created
or migrated, and its keys are never printed.

Options:
  --postgres-env VAR   use the PostgreSQL whose URL or keyword=value pairs are
                       in the environment variable VAR
  --state STATE        list only the operations in this state
  --job-ids            list job IDs too; one may be enough to read a job's result
  --older-than AGE     prune what started longer ago than this, as in 90d or 36h
  --json               print one JSON object for each operation, or for the result

Exit codes: 0 done, 1 the journal cannot be used or refuses the change,
2 usage error, 130 interrupted.
`

// A journalAction is list, resolve or prune.
type journalAction interface {
	// define adds the action's own options.
	define(flags *flag.FlagSet)
	// check takes the operands that follow the journal, and returns any usage
	// error. It quotes none of them, as one may be a misplaced connection string.
	check(operands []string) error
	run(ctx context.Context, journal *idempotency.Journal, out *journalOutput) error
}

func runJournal(ctx context.Context, args []string, std streams) int {
	var name string
	if len(args) > 0 {
		name = args[0]
	}
	var action journalAction
	switch name {
	case "list":
		action = new(listAction)
	case "resolve":
		action = new(resolveAction)
	case "prune":
		action = new(pruneAction)
	case "help", "-h", "-help", "--help":
		fmt.Fprint(std.out, journalHelp)
		return exitOK
	default:
		return usageError(std, "journal", errors.New("the next word must be list, resolve or prune"))
	}

	var source journalSource
	out := &journalOutput{streams: std}
	flags := flag.NewFlagSet("journal "+name, flag.ContinueOnError)
	flags.StringVar(&source.postgresVariable, "postgres-env", "", "")
	flags.BoolVar(&out.asJSON, "json", false, "")
	action.define(flags)
	operands, exit, ok := parseFlags(flags, journalHelp, args[1:], std)
	if !ok {
		return exit
	}
	operands, err := source.take(operands)
	if err == nil {
		err = action.check(operands)
	}
	if err != nil {
		return usageError(std, flags.Name(), err)
	}

	switch err := actOnJournal(ctx, action, source, out); {
	case err == nil:
		return exitOK
	case ctx.Err() != nil:
		return exitInterrupted
	default:
		return inputError(std, source.explain(err))
	}
}

func actOnJournal(ctx context.Context, action journalAction, source journalSource, out *journalOutput) error {
	store, err := source.open(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	if store.SchemaVersion() == 1 {
		fmt.Fprintln(out.err, "mcpretry: this journal is at schema version 1, which has no leases, so a running operation looks crashed-or-in-doubt")
	}
	return action.run(ctx, &idempotency.Journal{Store: store}, out)
}

type listAction struct {
	state  string
	jobIDs bool
}

func (a *listAction) define(flags *flag.FlagSet) {
	flags.StringVar(&a.state, "state", "", "")
	flags.BoolVar(&a.jobIDs, "job-ids", false, "")
}

func (a *listAction) check(operands []string) error {
	if len(operands) > 0 {
		return errors.New("name one journal, and nothing after it")
	}
	switch a.state {
	case "", shownRunning, shownInDoubt, string(idempotency.Done), string(idempotency.Refused):
		return nil
	default:
		return errors.New("--state must be running, crashed-or-in-doubt, done or refused")
	}
}

func (a *listAction) run(ctx context.Context, journal *idempotency.Journal, out *journalOutput) error {
	for entry, err := range journal.List(ctx) {
		if err != nil {
			return errors.Join(err, out.flushTable())
		}
		shown := showOperation(entry)
		if a.state != "" && shown.State != a.state {
			continue
		}
		if a.jobIDs {
			shown.JobID = entry.JobID
		}
		if err := out.printOperation(shown); err != nil {
			return err
		}
	}
	if out.rows == 0 && !out.asJSON {
		fmt.Fprintln(out.err, "no operations")
	}
	return out.flushTable()
}

type resolveAction struct {
	id    string
	state idempotency.State
}

func (a *resolveAction) define(*flag.FlagSet) {}

func (a *resolveAction) check(operands []string) error {
	if len(operands) != 2 {
		return errors.New("after the journal, give an operation's ID and then done or refused")
	}
	a.id, a.state = operands[0], idempotency.State(operands[1])
	if a.state != idempotency.Done && a.state != idempotency.Refused {
		return errors.New("an operation resolves to done, if it ran, or to refused, if it did not")
	}
	return nil
}

func (a *resolveAction) run(ctx context.Context, journal *idempotency.Journal, out *journalOutput) error {
	if err := journal.Resolve(ctx, a.id, a.state); err != nil {
		return err
	}
	result := map[string]any{"id": a.id, "state": a.state}
	return out.printResult(result, fmt.Sprintf("%s is %s", tableCell(a.id), a.state))
}

type pruneAction struct {
	olderThan string
	age       time.Duration
}

func (a *pruneAction) define(flags *flag.FlagSet) {
	flags.StringVar(&a.olderThan, "older-than", "", "")
}

func (a *pruneAction) check(operands []string) error {
	if len(operands) > 0 {
		return errors.New("name one journal, and give the age with --older-than")
	}
	var ok bool
	if a.age, ok = parseAge(a.olderThan); !ok {
		return errors.New("--older-than needs an age in days, hours, minutes or seconds, as in 90d or 36h")
	}
	return nil
}

func (a *pruneAction) run(ctx context.Context, journal *idempotency.Journal, out *journalOutput) error {
	// The count is printed after a failure too, as those entries are gone.
	pruned, err := journal.Prune(ctx, time.Now().Add(-a.age))
	return errors.Join(err, out.printResult(map[string]any{"pruned": pruned}, fmt.Sprint("pruned ", pruned)))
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
