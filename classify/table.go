package classify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A table holds the user's rules for one tool or for all. The built-in rules
// lie under every table, so the zero value is ready to use.
type table struct {
	codes     map[string]entry // by tableKey
	patterns  []pattern
	unflagged []matcher
	readers   []Reader
	wording   wordingMode
	readsFail bool   // the preset unflagged
	under     *table // for one tool, the table for all
}

func newTable() *table { return &table{codes: map[string]entry{}} }

// An entry is a rule in a table.
type entry struct {
	Rule
	name    string // the code as the table spells it
	source  string // who defines it: a vendor, or a file and line
	custom  bool   // the user's, and so not subject to the server's hints
	general bool   // yields to a specific code beside it
	family  bool   // covers many codes
	stem    string // of a family: its name, folded and without the star
	midway  bool   // has the built-in rule of that name
}

// define adds one of the user's rules.
func (t *table) define(code string, rule Rule, source string) error {
	if !isCode(code) {
		return fmt.Errorf("%q cannot be a code: want at most %d letters, digits and _-.:/ that do not look like a secret",
			clip(code, maxCodeBytes), maxCodeBytes)
	}
	if err := rule.validate(); err != nil {
		return fmt.Errorf("code %q: %w", code, err)
	}
	key := tableKey(code)
	if first, taken := t.codes[key]; taken {
		return fmt.Errorf("two rules for one code: %q is the same as %q (%s)", code, first.name, first.source)
	}
	t.codes[key] = entry{Rule: rule, name: code, source: source, custom: true, general: builtin()[key].general}
	return nil
}

// layOnto makes a table a [Layer].
func (t *table) layOnto(_ *Rules, onto *table) error {
	onto.overlay(t)
	return nil
}

// overlay puts the rules of upper over those of t.
func (t *table) overlay(upper *table) {
	maps.Copy(t.codes, upper.codes)
	t.wording = cmp.Or(upper.wording, t.wording)
	t.readsFail = t.readsFail || upper.readsFail
	t.patterns = slices.Concat(upper.patterns, t.patterns)
	t.unflagged = slices.Concat(upper.unflagged, t.unflagged)
	t.readers = slices.Concat(upper.readers, t.readers)
}

// over returns the rules for one tool over those for all. Their codes
// stay apart, as many tools times many codes would be large.
func (t *table) over(all *table) *table {
	whole := *all
	whole.codes, whole.under = map[string]entry{}, all
	whole.overlay(t)
	return &whole
}

func (t *table) find(code string) (entry, bool) {
	key := tableKey(code)
	for layer := t; layer != nil; layer = layer.under {
		if e, ok := layer.codes[key]; ok {
			return e, true
		}
	}
	if e, ok := builtin()[key]; ok {
		return e, true
	}
	for _, family := range families() {
		if family.covers(key) {
			return family, true
		}
	}
	return entry{}, false
}

// covers reports whether the key of a code belongs to a family.
func (e entry) covers(key string) bool {
	if strings.HasPrefix(e.name, "*") {
		return strings.HasSuffix(key, e.stem)
	}
	rest, ok := strings.CutPrefix(key, e.stem)
	return ok && (e.source != "HTTP" || len(rest) == 2 && isDigits(rest))
}

func isDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

func (t *table) knows(code string) bool {
	_, ok := t.find(code)
	return ok
}

// ruleFor returns the ruling for a code, with the code to report left empty.
func (t *table) ruleFor(code string) (ruling, bool) {
	e, ok := t.find(code)
	if !ok {
		return ruling{}, false
	}
	return ruling{entry: e, reason: when(!e.custom, "built-in ") + "rule for " + e.name + " (" + e.source + ")"}, true
}
