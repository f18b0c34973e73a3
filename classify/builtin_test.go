package classify

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestBuiltinTableIsSound(t *testing.T) {
	// define rejects unsafe codes, contradictory rules and duplicates.
	all := newTable()
	adcp := 0
	for _, e := range entriesOf(commonCodes, adcpCodes, vendorCodes) {
		if err := all.define(e.name, e.Rule, e.source); err != nil {
			t.Error(err)
		}
		if e.source == sourceAdCP {
			adcp++
		}
	}
	if adcp != 110 {
		t.Errorf("%d AdCP codes, want 110", adcp)
	}
	for code := range strings.FieldsSeq(generalCodes) {
		if _, ok := all.codes[tableKey(code)]; !ok {
			t.Errorf("the general code %s has no rule", code)
		}
	}
}

func TestNoFamilyOfNamesResends(t *testing.T) {
	for _, f := range families() {
		if strings.Count(f.name, "*") != 1 {
			t.Errorf("%s needs one star", f.name)
		}
		if f.Class == RetrySameCall && (f.source != "HTTP" || !f.MayHaveRun) {
			t.Errorf("%s causes a resend", f.name)
		}
	}
}

func TestEveryPhraseLeadsToARule(t *testing.T) {
	file, err := os.ReadFile("../internal/wording/phrases.txt")
	headings := regexp.MustCompile(`(?m)^\[\w+ (\w+)\]`).FindAllStringSubmatch(string(file), -1)
	if err != nil || len(headings) == 0 {
		t.Fatalf("%d headings: %v", len(headings), err)
	}
	for _, heading := range headings {
		code := heading[1]
		if _, ok := builtin()[tableKey(code)]; !ok {
			t.Errorf("%s has no rule", code)
		}
	}
}
