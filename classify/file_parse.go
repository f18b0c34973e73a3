package classify

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The fields of each kind of mapping in a rule file.
var (
	scopeFields   = []string{"codes", "patterns", "unflagged"}
	fileFields    = slices.Concat(scopeFields, []string{"tools", "version", "$schema"})
	ruleFields    = []string{"class", "wait", "may_have_run", "in_flight", "throttle"}
	patternFields = slices.Concat([]string{"match", "unless", "code"}, ruleFields)
	matcherFields = []string{"when", "has", "only", "match", "known_code"}
)

func (p *parser) file(root *yaml.Node) []Layer {
	fields := p.fields(root, fileFields...)
	if version := fields["version"]; version != nil && strings.TrimSuffix(version.Value, ".0") != "1" {
		p.mismatch(version, "version 1, the only one that this release reads")
	}
	layers := []Layer{p.scope(fields)}
	p.eachPair(fields["tools"], "a mapping from tool names to rules", func(key, value *yaml.Node) {
		if len(layers) > maxRuleTools {
			p.failf(key, "a rule file may name at most %d tools", maxRuleTools)
		}
		layers = append(layers, ForTool(p.text(key), p.scope(p.fields(value, scopeFields...))))
	})
	return layers
}

// scope reads the rules for all tools, or those for one.
func (p *parser) scope(fields map[string]*yaml.Node) *table {
	t := newTable()
	p.eachPair(fields["codes"], `a mapping of "code: class" lines`, func(key, value *yaml.Node) {
		rule := map[string]*yaml.Node{"class": value}
		if value.Kind == yaml.MappingNode {
			rule = p.fields(value, ruleFields...)
		}
		p.check(key, t.define(strings.TrimSpace(key.Value), p.rule(value, rule), p.at(key)))
	})
	for _, item := range p.items(fields["patterns"]) {
		t.patterns = append(t.patterns, p.pattern(item))
	}
	for _, item := range p.items(fields["unflagged"]) {
		t.unflagged = append(t.unflagged, p.matcher(item))
	}
	return t
}

func (p *parser) rule(n *yaml.Node, fields map[string]*yaml.Node) Rule {
	if fields["class"] == nil {
		p.failf(n, `the field "class" is missing; want one of: retry-same-call, fix-and-retry, stop`)
		return Rule{}
	}
	rule := Rule{
		Class:      p.class(fields["class"]),
		Wait:       p.duration(fields["wait"]),
		MayHaveRun: p.flag(fields["may_have_run"]),
		InFlight:   p.flag(fields["in_flight"]),
		Throttle:   p.flag(fields["throttle"]),
	}
	p.check(n, rule.validate())
	return rule
}

func (p *parser) pattern(n *yaml.Node) pattern {
	fields := p.fields(n, patternFields...)
	if hasOutcome := fields["code"] != nil || fields["class"] != nil; fields["match"] == nil || !hasOutcome {
		p.failf(n, `a pattern needs "match", and "code" or "class"`)
	}
	pat := pattern{source: p.at(n), match: p.regexp(fields["match"]), unless: p.regexp(fields["unless"])}
	if fields["code"] != nil && p.err == nil {
		pat.code = p.patternCode(fields["code"], pat.match)
	}
	if slices.ContainsFunc(ruleFields, func(name string) bool { return fields[name] != nil }) {
		pat.rule = p.rule(n, fields)
	}
	return pat
}

// groupReference matches a reference to a group, as Regexp.Expand reads one.
var groupReference = regexp.MustCompile(`\$\{?(\w+)\}?`)

func (p *parser) patternCode(n *yaml.Node, match *regexp.Regexp) string {
	for _, reference := range groupReference.FindAllStringSubmatch(p.text(n), -1) {
		index, err := strconv.Atoi(reference[1])
		if err != nil {
			index = match.SubexpIndex(reference[1])
		}
		if index < 0 || index > match.NumSubexp() {
			p.failf(n, "the expression has no group %q", reference[0])
		}
	}
	if !isCode(groupReference.ReplaceAllString(n.Value, "x")) {
		p.mismatch(n, "a code of letters, digits and _-.:/")
	}
	return n.Value
}

func (p *parser) matcher(n *yaml.Node) matcher {
	fields := p.fields(n, matcherFields...)
	m := matcher{
		source:    p.at(n),
		when:      p.conditions(fields["when"]),
		has:       p.names(fields["has"]),
		only:      p.names(fields["only"]),
		match:     p.regexp(fields["match"]),
		knownCode: p.flag(fields["known_code"]),
	}
	if len(m.when) == 0 && len(m.has) == 0 && m.match == nil {
		p.failf(n, `this would make any result an error; it needs "when", "has" or "match"`)
	}
	return m
}

func (p *parser) conditions(n *yaml.Node) map[string]any {
	when := map[string]any{}
	p.eachPair(n, "a mapping from paths to values", func(key, value *yaml.Node) {
		_, isDecimal := asNumber(value.Value)
		switch tag := value.ShortTag(); {
		case !isScalar(value):
			p.mismatch(value, "a string, a number, true or false; join nested keys with dots")
		case tag == "!!bool":
			when[key.Value] = strings.EqualFold(value.Value, "true")
		case tag != "!!int" && tag != "!!float":
			when[key.Value] = value.Value
		case isDecimal:
			when[key.Value] = json.Number(value.Value)
		default:
			p.mismatch(value, "a decimal number")
		}
	})
	return when
}
