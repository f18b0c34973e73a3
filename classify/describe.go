package classify

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Describe lists the rules in force, each with its source. It is meant for
// people, and its layout may change.
func (r *Rules) Describe() string {
	var b strings.Builder
	all := r.forTool("")
	if r != nil {
		for _, name := range slices.Sorted(maps.Keys(r.own)) {
			r.own[name].describe(&b, " for tool "+name)
		}
	}
	all.describe(&b, "")
	standing := slices.DeleteFunc(entriesOf(commonCodes, adcpCodes, vendorCodes), func(e entry) bool {
		return all.codes[tableKey(e.name)].custom
	})
	section(&b, "Built-in codes", standing, entry.row)
	section(&b, "Built-in families, for codes with no rule (the first match wins)", families(), entry.row)
	return strings.TrimPrefix(b.String(), "\n")
}

func (t *table) describe(b *strings.Builder, scope string) {
	presets := strings.Fields(string(t.wording) + when(t.readsFail, " unflagged"))
	codes := slices.SortedFunc(maps.Values(t.codes), func(a, b entry) int { return strings.Compare(a.name, b.name) })
	section(b, "Presets"+scope, presets, func(name string) string { return "preset " + name })
	section(b, "Your codes"+scope, codes, entry.row)
	section(b, "Patterns"+scope+" (the first match wins)", t.patterns, pattern.row)
	section(b, "Unflagged errors"+scope, t.unflagged, matcher.row)
}

func section[T any](b *strings.Builder, title string, items []T, row func(T) string) {
	b.WriteString(when(len(items) > 0, "\n"+title+":\n"))
	columns := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	for _, item := range items {
		fmt.Fprintln(columns, "  "+row(item))
	}
	_ = columns.Flush() // a Builder cannot fail
}

func (e entry) row() string { return e.name + "\t" + e.summary() + "\t" + e.source }

func (p pattern) row() string {
	outcome := strings.TrimSpace(p.code + when(p.rule.Class != 0, " "+p.rule.summary()))
	return fmt.Sprint(p.source, "\t", outcome, "\t", p.match, when(p.unless != nil, fmt.Sprint("  unless  ", p.unless)))
}

func (m matcher) row() string {
	var conditions string
	for _, path := range slices.Sorted(maps.Keys(m.when)) {
		conditions += fmt.Sprintf("; %s is %v", path, m.when[path])
	}
	conditions += when(m.has != nil, "; has "+strings.Join(m.has, ", "))
	conditions += when(m.only != nil, "; only "+strings.Join(m.only, ", "))
	conditions += when(m.match != nil, fmt.Sprint("; text matches ", m.match))
	conditions += when(m.knownCode, "; text names a known code")
	return m.source + "\t" + strings.TrimPrefix(conditions, "; ")
}

func (r Rule) summary() string {
	flags := when(r.MayHaveRun, ", may have run") + when(r.InFlight, ", in flight") + when(r.Throttle, ", throttle")
	return r.Class.String() + when(r.Wait > 0, ", wait "+r.Wait.String()) + flags
}
