package classify

import (
	"cmp"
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
		for _, name := range slices.Sorted(maps.Keys(r.tools)) {
			own := *r.tools[name]
			own.patterns = own.patterns[:len(own.patterns)-len(all.patterns)]
			own.unflagged = own.unflagged[:len(own.unflagged)-len(all.unflagged)]
			own.describe(&b, " for tool "+name)
		}
	}
	all.describe(&b, "")
	standing := slices.DeleteFunc(entriesOf(commonCodes, adcpCodes, vendorCodes), func(e entry) bool {
		_, overridden := all.codes[tableKey(e.name)]
		return overridden
	})
	section(&b, "Built-in codes", standing, entry.row)
	section(&b, "Built-in families, for codes with no rule (the first match wins)", entriesOf(codeFamilies), entry.row)
	return b.String()
}

func (t *table) describe(b *strings.Builder, scope string) {
	if t.wording != unsetWording {
		section(b, "Wording"+scope, []wordingMode{t.wording}, wordingMode.row)
	}
	if t.readsFail {
		section(b, "Results without isError"+scope, []string{"preset unflagged\ta read's can be a failure too"}, strings.Clone)
	}
	codes := slices.SortedFunc(maps.Values(t.codes), func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	section(b, "Your codes"+scope, codes, entry.row)
	section(b, "Patterns"+scope+" (the first match wins)", t.patterns, pattern.row)
	section(b, "Unflagged errors"+scope, t.unflagged, matcher.row)
}

func section[T any](b *strings.Builder, title string, items []T, row func(T) string) {
	if len(items) == 0 {
		return
	}
	if b.Len() > 0 {
		b.WriteByte('\n')
	}
	b.WriteString(title + ":\n")
	columns := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	for _, item := range items {
		fmt.Fprintln(columns, "  "+row(item))
	}
	_ = columns.Flush() // a Builder cannot fail
}

func (m wordingMode) row() string {
	if m == trustWording {
		return "preset prose\ttrusted like a stated code"
	}
	return "preset codes-only\tnot read"
}

func (e entry) row() string { return e.name + "\t" + e.summary() + "\t" + e.source }

func (p pattern) row() string {
	outcome := p.code
	if p.rule.Class != 0 {
		outcome = strings.TrimSpace(outcome + " " + p.rule.summary())
	}
	row := p.source + "\t" + outcome + "\t" + p.match.String()
	if p.unless != nil {
		row += "  unless  " + p.unless.String()
	}
	return row
}

func (m matcher) row() string {
	var conditions []string
	for _, path := range slices.Sorted(maps.Keys(m.when)) {
		conditions = append(conditions, fmt.Sprintf("%s is %v", path, m.when[path]))
	}
	if m.has != nil {
		conditions = append(conditions, "has "+strings.Join(m.has, ", "))
	}
	if m.only != nil {
		conditions = append(conditions, "only "+strings.Join(m.only, ", "))
	}
	if m.match != nil {
		conditions = append(conditions, "text matches "+m.match.String())
	}
	if m.knownCode {
		conditions = append(conditions, "text names a known code")
	}
	return m.source + "\t" + strings.Join(conditions, "; ")
}

func (r Rule) summary() string {
	text := r.Class.String()
	if r.Wait > 0 {
		text += ", wait " + r.Wait.String()
	}
	if r.MayHaveRun {
		text += ", may have run"
	}
	if r.InFlight {
		text += ", in flight"
	}
	if r.Throttle {
		text += ", throttle"
	}
	return text
}
