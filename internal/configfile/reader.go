package configfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/internal/untrusted"
	"github.com/mcpretry/mcpretry/internal/wording"
)

const (
	maxMistakes  = 10
	maxShownName = 80
	maxDuration  = 365 * 24 * time.Hour
)

// A reader turns nodes into values. After a mistake it returns a zero value and goes on,
// so that one run names all the mistakes.
type reader struct {
	path      string
	variables *variables // nil while the file is read as written
	mistakes  []error
}

func (r *reader) err() error { return errors.Join(r.mistakes...) }

func (r *reader) fail(err error) {
	// The settings at the top are read once for each server.
	isRepeat := slices.ContainsFunc(r.mistakes, func(earlier error) bool { return earlier.Error() == err.Error() })
	if !isRepeat && len(r.mistakes) < maxMistakes {
		r.mistakes = append(r.mistakes, err)
	}
}

func (r *reader) failf(line int, format string, args ...any) {
	r.fail(fmt.Errorf("%s:%d: %w", r.path, line, fmt.Errorf(format, args...)))
}

// mismatch does not show the value, which may be a secret in the wrong place.
func (r *reader) mismatch(n *document.Node, want string) {
	if n.IsScalar() {
		r.failf(n.Line, "the value is not valid here; want %s", want)
		return
	}
	r.failf(n.Line, "got %v; want %s", n.Kind, want)
}

// shown quotes a name from the file.
func shown(name string) string { return strconv.Quote(untrusted.Clean(name, maxShownName)) }

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold lets a name be written in any case and with any separators.
func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

func isTypoOf(typed, meant string) bool {
	return len(typed) <= maxShownName && levenshtein.ComputeDistance(fold(typed), fold(meant)) <= 2
}

// unknownWord lists the choices, and points out one that word is a typo of.
func unknownWord(what, word string, choices []string) error {
	var guess string
	if i := slices.IndexFunc(choices, func(choice string) bool { return isTypoOf(word, choice) }); i >= 0 {
		guess = fmt.Sprintf(" (did you mean %s?)", shown(choices[i]))
	}
	list := untrusted.Clean(strings.Join(choices, ", "), maxServers*maxShownName)
	return fmt.Errorf("unknown %s %s%s; want one of: %s", what, shown(word), guess, list)
}

// unknown reports a value that is none of the choices. It quotes the value as it is written,
// since a variable may have filled in a secret.
func (r *reader) unknown(n *document.Node, what string, choices []string) {
	r.failf(n.Line, "%w", unknownWord(what, n.Text, choices))
}

// withPathAsWritten keeps what variables have filled in out of an error from opening the
// file that n names. A path that leads nowhere may be a secret in the wrong place.
func withPathAsWritten(err error, n *document.Node) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok && strings.ContainsAny(n.Text, "${") {
		return &fs.PathError{Op: failure.Op, Path: shown(n.Text), Err: failure.Err}
	}
	return err
}

// members returns those of a mapping. An absent one is empty.
func (r *reader) members(n *document.Node, want string) []document.Member {
	if n.IsAbsent() {
		return nil
	}
	if n.Kind != document.Mapping {
		r.mismatch(n, want)
	}
	lines := map[string]int{}
	return slices.DeleteFunc(slices.Clone(n.Members), func(member document.Member) bool {
		first, isRepeat := lines[member.Key]
		if isRepeat {
			r.failf(member.Line, "%s is given twice (see line %d)", shown(member.Key), first)
		}
		lines[member.Key] = member.Line
		return isRepeat
	})
}

// items returns those of a list. An absent one is empty.
func (r *reader) items(n *document.Node, want string) []*document.Node {
	if n.IsAbsent() {
		return nil
	}
	if n.Kind != document.List {
		r.mismatch(n, want)
	}
	return n.Items
}

// oneOrMore returns the items of a list, or a lone value as the only one.
func oneOrMore(n *document.Node) []*document.Node {
	if n.IsAbsent() || n.Kind == document.List {
		return n.AllItems()
	}
	return []*document.Node{n}
}

// A fieldSet says what to do with each key that a mapping may have.
type fieldSet map[string]func(*document.Node)

// fields reads a mapping of this module's own, in which an unknown key is a mistake.
func (r *reader) fields(n *document.Node, set fieldSet) {
	names := slices.Sorted(maps.Keys(set))
	lines := map[string]int{}
	for _, member := range r.members(n, "a mapping with the keys "+strings.Join(names, ", ")) {
		i := slices.IndexFunc(names, func(name string) bool { return fold(name) == fold(member.Key) })
		switch {
		case i < 0:
			r.failf(member.Line, "%w", unknownWord("key", member.Key, names))
		case lines[names[i]] != 0:
			r.failf(member.Line, "%q is given twice (see line %d)", names[i], lines[names[i]])
		default:
			lines[names[i]] = member.Line
			set[names[i]](member.Value)
		}
	}
}

// scalar returns a value's text with its variables filled in. If ok is false, the mistake
// has been reported.
func (r *reader) scalar(n *document.Node, want string) (text string, ok bool) {
	if !n.IsScalar() {
		r.mismatch(n, want)
		return "", false
	}
	if r.variables == nil {
		return n.Text, true
	}
	text, errs := r.variables.expand(n.Text)
	for _, err := range errs {
		r.failf(n.Line, "%w", err)
	}
	return text, len(errs) == 0
}

// parseScalar reads a value with parse, which reports whether the text is valid.
func parseScalar[T any](r *reader, n *document.Node, want string, parse func(string) (T, bool)) T {
	var value T
	if text, ok := r.scalar(n, want); ok {
		if value, ok = parse(strings.TrimSpace(text)); !ok {
			r.mismatch(n, want)
		}
	}
	return value
}

// word reads a string that is not empty.
func (r *reader) word(n *document.Node, want string) string {
	return parseScalar(r, n, want, func(text string) (string, bool) { return text, text != "" })
}

// fileName reads a path. It refuses a URL or a connection string, whose password the error
// from opening it would quote.
func (r *reader) fileName(n *document.Node, want string) string {
	return parseScalar(r, n, want, func(text string) (string, bool) {
		if strings.Contains(text, "://") || strings.Contains(text, "password=") {
			return "", false
		}
		return text, text != ""
	})
}

// flag reads a boolean. One left blank is a mistake, since a guess could resend a paid call.
func (r *reader) flag(n *document.Node) bool {
	return parseScalar(r, n, "true or false", func(text string) (value, ok bool) {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return true, true
		case "false", "no", "off":
			return false, true
		default:
			return false, false
		}
	})
}

func (r *reader) count(n *document.Node, least int) int {
	return parseScalar(r, n, fmt.Sprintf("a whole number from %d up", least), func(text string) (int, bool) {
		number, err := strconv.ParseFloat(text, 64)
		isWhole := err == nil && number == math.Trunc(number)
		return int(number), isWhole && float64(least) <= number && number <= math.MaxInt32
	})
}

// A duration needs its unit, because hosts differ on whether a bare number is seconds or
// milliseconds.
const wantDuration = "a duration with its unit, such as 500ms, 30s or 2m, of at most a year"

func parseDuration(text string) (time.Duration, bool) {
	d, ok := wording.ParseDuration(text)
	return d, ok && 0 < d && d <= maxDuration
}

func (r *reader) duration(n *document.Node) time.Duration {
	return parseScalar(r, n, wantDuration, parseDuration)
}

// timeout reads a duration, or "off", for which it returns the given value.
func (r *reader) timeout(n *document.Node, off time.Duration) time.Duration {
	return parseScalar(r, n, wantDuration+`, or "off"`, func(text string) (time.Duration, bool) {
		if strings.EqualFold(text, "off") {
			return off, true
		}
		return parseDuration(text)
	})
}
