package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

const checkKeyHelp = `Check that a tool on any server honours its idempotency key. It sends one call
twice in a row, then other arguments under the same key, and then the call twice
at once under a second key.

These are real calls: 2 take effect if the key is honoured, and up to 5 if not.
So it asks first. It judges by the answers alone.

` + serverHelp + `

Exit codes: 0 honoured, 1 the check could not be made, 2 usage error,
3 not honoured, 4 the answers do not show.`

type checkKeyFlags struct {
	server                serverFlags
	tool, args, otherArgs string
	keyArgument           string
	yes                   bool
	timeout               time.Duration
}

func newCheckKeyCommand(std streams) *cobra.Command {
	var f checkKeyFlags
	command := &cobra.Command{
		Use:   "check-key --tool NAME --args JSON --other-args JSON [flags] SERVER",
		Short: "Check with real writes that a tool honours its idempotency key",
		Long:  checkKeyHelp,
		RunE: func(command *cobra.Command, child []string) error {
			if f.tool == "" || f.args == "" || f.otherArgs == "" || f.timeout <= 0 {
				return usageError("--tool, --args and --other-args are required, and --timeout must be positive")
			}
			if err := f.server.check(child); err != nil {
				return err
			}
			return f.run(command.Context(), child, std)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.tool, "tool", "", "the `NAME` of the tool; SERVER__TOOL in a config file")
	flags.StringVar(&f.args, "args", "", "arguments with which it succeeds, a `JSON` object")
	flags.StringVar(&f.otherArgs, "other-args", "", "different ones with which it would succeed too, as `JSON`")
	flags.StringVar(&f.keyArgument, "key-argument", "", "the `NAME` of the key's argument, if the tool declares none")
	f.server.register(command)
	flags.BoolVar(&f.yes, "yes", false, "do not ask first")
	flags.DurationVar(&f.timeout, "timeout", 2*time.Minute, "give up after this long in all")
	return command
}

func (f *checkKeyFlags) run(ctx context.Context, child []string, std streams) error {
	same, sameErr := idempotency.Freeze(json.RawMessage(f.args))
	other, otherErr := idempotency.Freeze(json.RawMessage(f.otherArgs))
	if err := errors.Join(sameErr, otherErr); err != nil {
		return err
	}
	if same.Digest("", f.keyArgument) == other.Digest("", f.keyArgument) {
		return usageError("--other-args must differ from --args")
	}
	server, tool, err := f.server.serverFor(f.tool, client.Job{}, child, nil)
	if err != nil {
		return err
	}
	if server.config.Name != "" {
		tool = strings.TrimPrefix(tool, server.config.Prefix+"__")
	}
	if allows := server.config.Options.AllowTool; allows != nil && !allows(tool) {
		return errors.New("the config file forbids this tool")
	}
	if !f.yes && !confirm(ctx, std, fmt.Sprintf("This calls %q 5 times for real. Go on?", tool)) {
		return errors.New("nothing was sent; answer y, or give --yes")
	}

	defer useSignIn(terminalSignIn(std), server.config)()
	ctx, release := outlastSignals(ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	// A bare session sends exactly what it is given, which a client would not.
	session, err := server.dialer()(ctx)
	if err != nil {
		return errors.New(`the server cannot be reached; "mcpretry tools" with the same server options says why`)
	}
	defer session.Close()
	if f.keyArgument == "" {
		if f.keyArgument, err = declaredKey(ctx, session, tool); err != nil {
			return err
		}
	}
	return checkKey(std, same, other, func(arguments idempotency.Arguments, key string) reply {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments.WithKey(f.keyArgument, key)})
		return newReply(server.config.Options.Rules, tool, result, err)
	})
}

// declaredKey returns the argument in which a tool says that it takes a key. To guess would make
// five writes for nothing.
func declaredKey(ctx context.Context, session *mcp.ClientSession, name string) (string, error) {
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			break
		}
		if argument := toolcache.Declared(tool).KeyArgument; tool.Name == name && argument != "" {
			return argument, nil
		}
	}
	return "", errors.New("nothing was sent, as the server lists no such tool with a key; if it takes one all the same, give --key-argument")
}

// confirm asks a question, and reports whether the answer is yes.
func confirm(ctx context.Context, std streams, question string) bool {
	fmt.Fprint(std.err, question, " [y/N] ")
	answers := make(chan string, 1)
	// Nothing can interrupt a read of a terminal, but the process ends soon after ctx.
	go func() {
		line, _ := bufio.NewReader(decodeText(std.in)).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

// checkKey makes the calls, and prints what they show.
func checkKey(std streams, same, other idempotency.Arguments, send func(idempotency.Arguments, string) reply) error {
	key := idempotency.NewKey()
	first := send(same, key)
	if !first.succeeded() {
		return fmt.Errorf(`the first call failed (%v), so no more were sent; "mcpretry call" shows more`, first.Verdict)
	}
	repeat, changed := send(same, key), send(other, key)

	var twins [2]reply
	var sends sync.WaitGroup
	key = idempotency.NewKey()
	for i := range twins {
		sends.Go(func() { twins[i] = send(same, key) })
	}
	sends.Wait()
	if !twins[0].succeeded() {
		twins[0], twins[1] = twins[1], twins[0]
	}

	// Equal answers show a replay only if separate runs are answered differently.
	runsDiffer := twins[0].succeeded() && twins[0].content != first.content
	findings := []keyFinding{judgeRepeat(first, repeat, runsDiffer), judgeChange(changed), judgeRepeat(twins[0], twins[1], runsDiffer)}
	exit := exitCode(exitOK)
	for i, check := range []string{"twice in a row: ", "other arguments:", "twice at once:  "} {
		fmt.Fprintln(std.out, check, findings[i].text)
		if findings[i].exit != exitOK && exit != exitNotHonoured {
			exit = findings[i].exit
		}
	}
	return exit
}
