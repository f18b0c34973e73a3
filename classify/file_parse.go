package classify

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// formatVersion is the only version of the rule file format so far.
const formatVersion = "1"

// The fields of each kind of mapping in a rule file.
var (
	scopeFields   = []string{"codes", "patterns", "unflagged"}
	fileFields    = slices.Concat(scopeFields, []string{"tools", "version", "$schema"})
	ruleFields    = []string{"class", "wait", "may_have_run", "in_flight", "throttle"}
	patternFields = slices.Concat([]string{"match", "unless", "code"}, ruleFields)
	matcherFields = []string{"when", "has", "only", "match", "known_code"}
)

// groupReference matches a reference to a group, as Regexp.Expand reads one.
var groupReference = regexp.MustCompile(`\$\{?(\w+)\}?`)

func (p *parser) file(root *yaml.Node) ([]Layer, error) {
	fields, err := p.fields(root, fileFields...)
	if err != nil {
		return nil, err
	}
	if version := fields["version"]; version != nil && strings.TrimSuffix(version.Value, ".0") != formatVersion {
		return nil, p.mismatch(version, "version "+formatVersion+", the only one that this release reads")
	}
	all, err := p.scope(fields)
	if err != nil {
		return nil, err
	}
	tools, err := p.tools(fields["tools"])
	return append(tools, all), err
}

func (p *parser) tools(n *yaml.Node) ([]Layer, error) {
	var layers []Layer
	lines := map[string]int{}
	err := p.eachPair(n, "a mapping from tool names to rules", func(key, value *yaml.Node) error {
		name, err := p.text(key)
		if err != nil {
			return err
		}
		if line, taken := lines[name]; taken {
			return p.errorf(key, "the tool %q is given twice (see line %d)", name, line)
		}
		if lines[name] = key.Line; len(lines) > maxRuleTools {
			return p.errorf(key, "a rule file may name at most %d tools", maxRuleTools)
		}
		fields, err := p.fields(value, scopeFields...)
		if err != nil {
			return err
		}
		own, err := p.scope(fields)
		layers = append(layers, ForTool(name, own))
		return err
	})
	return layers, err
}

// scope reads the rules for all tools, or those for one.
func (p *parser) scope(fields map[string]*yaml.Node) (*table, error) {
	t := new(table)
	err := p.eachPair(fields["codes"], `a mapping of "code: class" lines`, func(key, value *yaml.Node) error {
		rule, err := p.codeRule(value)
		if err != nil {
			return err
		}
		return p.locate(key, t.define(strings.TrimSpace(key.Value), rule, p.at(key)))
	})
	if err != nil {
		return nil, err
	}
	if t.patterns, err = parseList(p, fields["patterns"], p.pattern); err != nil {
		return nil, err
	}
	t.unflagged, err = parseList(p, fields["unflagged"], p.matcher)
	return t, err
}

// codeRule reads a class alone, or a whole rule.
func (p *parser) codeRule(n *yaml.Node) (Rule, error) {
	if n.Kind != yaml.MappingNode {
		class, err := p.class(n)
		return Rule{Class: class}, err
	}
	fields, err := p.fields(n, ruleFields...)
	if err != nil {
		return Rule{}, err
	}
	return p.rule(n, fields)
}

func (p *parser) rule(n *yaml.Node, fields map[string]*yaml.Node) (Rule, error) {
	if fields["class"] == nil {
		return Rule{}, p.errorf(n, `the field "class" is missing; want one of: retry-same-call, fix-and-retry, stop`)
	}
	var r Rule
	var errs [5]error
	r.Class, errs[0] = p.class(fields["class"])
	r.Wait, errs[1] = p.duration(fields["wait"])
	r.MayHaveRun, errs[2] = p.flag(fields["may_have_run"])
	r.InFlight, errs[3] = p.flag(fields["in_flight"])
	r.Throttle, errs[4] = p.flag(fields["throttle"])
	return r, cmp.Or(cmp.Or(errs[:]...), p.locate(n, r.validate()))
}

func (p *parser) pattern(n *yaml.Node) (pattern, error) {
	fields, err := p.fields(n, patternFields...)
	if err != nil {
		return pattern{}, err
	}
	hasOutcome := fields["code"] != nil || fields["class"] != nil
	if fields["match"] == nil || !hasOutcome {
		return pattern{}, p.errorf(n, `a pattern needs "match", and "code" or "class"`)
	}
	pat := pattern{source: p.at(n)}
	if pat.match, err = p.regexp(fields["match"]); err != nil {
		return pattern{}, err
	}
	if unless := fields["unless"]; unless != nil {
		if pat.unless, err = p.regexp(unless); err != nil {
			return pattern{}, err
		}
	}
	if code := fields["code"]; code != nil {
		if pat.code, err = p.patternCode(code, pat.match); err != nil {
			return pattern{}, err
		}
	}
	if slices.ContainsFunc(ruleFields, func(name string) bool { return fields[name] != nil }) {
		pat.rule, err = p.rule(n, fields)
	}
	return pat, err
}

func (p *parser) patternCode(n *yaml.Node, match *regexp.Regexp) (string, error) {
	code, err := p.text(n)
	if err != nil {
		return "", err
	}
	for _, reference := range groupReference.FindAllStringSubmatch(code, -1) {
		index, err := strconv.Atoi(reference[1])
		if err != nil {
			index = match.SubexpIndex(reference[1])
		}
		if index < 0 || index > match.NumSubexp() {
			return "", p.errorf(n, "the expression has no group %q", reference[0])
		}
	}
	if !isCode(groupReference.ReplaceAllString(code, "x")) {
		return "", p.mismatch(n, "a code of letters, digits and _-.:/")
	}
	return code, nil
}

func (p *parser) matcher(n *yaml.Node) (matcher, error) {
	fields, err := p.fields(n, matcherFields...)
	if err != nil {
		return matcher{}, err
	}
	m := matcher{source: p.at(n)}
	var errs [5]error
	m.when, errs[0] = p.conditions(fields["when"])
	m.has, errs[1] = p.names(fields["has"])
	m.only, errs[2] = p.names(fields["only"])
	if fields["match"] != nil {
		m.match, errs[3] = p.regexp(fields["match"])
	}
	m.knownCode, errs[4] = p.flag(fields["known_code"])
	if err := cmp.Or(errs[:]...); err != nil {
		return matcher{}, err
	}
	if len(m.when) == 0 && len(m.has) == 0 && m.match == nil {
		return matcher{}, p.errorf(n, `this would make any result an error; it needs "when", "has" or "match"`)
	}
	return m, nil
}

// names reads a list of names, or one by itself.
func (p *parser) names(n *yaml.Node) ([]string, error) {
	if !isNull(n) && n.Kind == yaml.ScalarNode {
		name, err := p.text(n)
		return []string{name}, err
	}
	return parseList(p, n, p.text)
}

func (p *parser) conditions(n *yaml.Node) (map[string]any, error) {
	when := map[string]any{}
	err := p.eachPair(n, "a mapping from paths to values", func(key, value *yaml.Node) error {
		if _, taken := when[key.Value]; taken {
			return p.errorf(key, "the path %q is given twice", key.Value)
		}
		if isNull(value) || value.Kind != yaml.ScalarNode {
			return p.mismatch(value, "a string, a number, true or false; join nested keys with dots")
		}
		switch value.ShortTag() {
		case "!!bool":
			when[key.Value] = strings.EqualFold(value.Value, "true")
		case "!!int", "!!float":
			if _, ok := asNumber(value.Value); !ok {
				return p.mismatch(value, "a decimal number")
			}
			when[key.Value] = json.Number(value.Value)
		default:
			when[key.Value] = value.Value
		}
		return nil
	})
	return when, err
}
