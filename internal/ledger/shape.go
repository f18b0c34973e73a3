package ledger

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A write rewords another if they differ only in prose, in an argument that one omits, or in how a
// value is spelled, at any depth. The ledger keeps no arguments, so it compares their shapes.

const (
	// maxShapeSize bounds the values in a shape that is stored.
	maxShapeSize = 256
	digestLength = 7

	// No model writes a larger list, or an object with more fields or deeper down. Such a part is
	// taken as one value, so that a healthy call does not wait while it is taken apart.
	maxListBytes = 64 << 10
	maxFields    = 256
	maxDepth     = 100
)

// A shape is a JSON value with its prose left out, and every name and other value replaced by a
// short digest. Nil stands for a value that says nothing, such as null or an empty list.
type shape struct {
	Fields map[string]*shape `json:"o,omitempty"`
	Items  []*shape          `json:"a,omitempty"`
	// Value is set for a single value that is not prose. Names means that the value, an item or the
	// field's own name picks something out, as an ID or an amount does, and is no mere setting.
	Value string `json:"v,omitempty"`
	Names bool   `json:"n,omitempty"`
	// IsID means that the field is named as an ID, which is seldom optional.
	IsID bool `json:"i,omitempty"`
	// Mentions is set for prose, to the identifiers within it. Each starts with the letter of its kind.
	Mentions []string `json:"m,omitempty"`
	// Bulk takes the place of all the others in a part that is too large to keep.
	Bulk string `json:"b,omitempty"`
}

// A shaper makes the shape of one write.
type shaper struct {
	// salt keeps a reader of the journal from testing guesses at single values, unless they know
	// the run's ID.
	salt  string
	depth int
}

func shapeOf(w *Write) *shape {
	m := shaper{salt: w.Run + "\x00"}
	// The key is no part of what the write says.
	return cmp.Or(m.of(unknownRole, gjson.ParseBytes(w.Arguments.WithoutKey(w.KeyArgument))), new(shape))
}

func (m shaper) digest(text string) string { return short(digestLength, m.salt+text) }

// of returns the shape of a value, given the role of the name that it stands under.
func (m shaper) of(r role, value gjson.Result) *shape {
	m.depth++
	switch {
	case value.Type == gjson.Null:
		return nil
	case value.Type == gjson.String:
		return m.ofText(r, strings.TrimSpace(value.Str))
	case value.Type != gjson.JSON:
		return &shape{Value: m.digest(spelling(value.Raw)), Names: r == naming && value.Type == gjson.Number}
	case m.depth > maxDepth, value.IsArray() && len(value.Raw) > maxListBytes:
		return &shape{Value: m.digest(value.Raw)}
	case value.IsArray() && r == positional:
		return m.ofPositions(value.Array())
	case value.IsArray():
		return m.ofList(r, value.Array())
	default:
		return m.ofObject(value)
	}
}

func (m shaper) ofObject(object gjson.Result) *shape {
	members := map[string]gjson.Result{}
	for name, value := range object.ForEach {
		if members[name.Str] = value; len(members) > maxFields {
			return &shape{Value: m.digest(object.Raw)}
		}
	}
	fields := map[string]*shape{}
	// Two spellings of one name are taken in a fixed order.
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if field := m.of(roleOf(name), members[name]); field != nil {
			// An object may be a table of files or of payees.
			field.Names = field.Names || strings.ContainsAny(name, "./@")
			field.IsID = field.Names && strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), "s"), "id")
			fields[m.digest(withoutSeparators(strings.ToLower(name)))] = field
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return &shape{Fields: fields}
}

func (m shaper) ofList(r role, list []gjson.Result) *shape {
	var items []*shape
	for _, value := range list {
		if item := m.of(r, value); item != nil {
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return nil
	}
	return &shape{Items: items, Names: r == naming}
}

// ofPositions takes a list for an object whose names are the positions.
func (m shaper) ofPositions(list []gjson.Result) *shape {
	if len(list) == 0 {
		return nil
	}
	fields := map[string]*shape{"length": {Value: strconv.Itoa(len(list))}}
	for i, value := range list {
		if field := m.of(unknownRole, value); field != nil {
			fields[strconv.Itoa(i)] = field
		}
	}
	return &shape{Fields: fields}
}

func (m shaper) ofText(r role, text string) *shape {
	s := new(shape)
	switch {
	case text == "":
		return nil
	case (text[0] == '{' || text[0] == '[') && json.Valid([]byte(text)):
		// Models write an object or a list as a string, and some tools ask for that.
		return m.of(r, gjson.Parse(text))
	case isAddressList(text):
		for address := range strings.SplitSeq(strings.ReplaceAll(text, ";", ","), ",") {
			s.Items = append(s.Items, &shape{Value: m.digest(spelling(address))})
		}
	case isProse(r, text):
		for _, mention := range mentions(text) {
			s.Mentions = append(s.Mentions, mention[:1]+m.digest(mention[1:]))
		}
	default:
		s.Value, s.Names = m.digest(spelling(text)), r == naming || r == labelling || looksLikeIdentifier(text)
	}
	return s
}

// differs reports whether a stored shape and a whole one are those of different calls.
func (s *shape) differs(other *shape) bool {
	switch {
	case s.Bulk != "":
		return s.Bulk != other.bulk()
	case s.Items != nil || other.Items != nil:
		return itemsDiffer(s.asList(), other.asList())
	case s.Fields != nil && other.Fields != nil:
		return fieldsDiffer(s.Fields, other.Fields)
	case s.Value != "" && other.Value != "":
		return s.Value != other.Value
	default:
		return mentionsDiffer(s.Mentions, other.Mentions)
	}
}

// mentionsDiffer reports whether one text has an identifier in the place of another of its kind. A
// rewording may add a detail or drop one, but does not do that.
func mentionsDiffer(stored, others []string) bool {
	isAmongAny := func(mention string, all []string) bool {
		// An amount comes with its sign or without.
		return slices.ContainsFunc(all, func(other string) bool { return other[1:] == mention[1:] })
	}
	for _, dropped := range stored {
		for _, added := range others {
			if dropped[0] == added[0] && !isAmongAny(dropped, others) && !isAmongAny(added, stored) {
				return true
			}
		}
	}
	return false
}

// asList takes a single value for a list of one.
func (s *shape) asList() []*shape {
	if s.Items != nil {
		return s.Items
	}
	return []*shape{s}
}

// itemsDiffer reports whether either list has an item that the other lacks, in any order.
func itemsDiffer(stored, others []*shape) bool {
	matched := make([]bool, len(others))
	for _, item := range stored {
		hasMatch := false
		for i, other := range others {
			if item != nil && !item.differs(other) {
				hasMatch, matched[i] = true, true
			}
		}
		if !hasMatch {
			return true
		}
	}
	return slices.Contains(matched, false)
}

func fieldsDiffer(stored, others map[string]*shape) bool {
	shared, sharesName := 0, false
	for name, field := range stored {
		if other := others[name]; field != nil && other != nil {
			if field.differs(other) {
				return true
			}
			shared, sharesName = shared+1, sharesName || field.Names
		}
	}
	// To omit an argument is to reword. But if each call names something that the other does not,
	// as in user_id against team_id, they are about different things. Between calls that have much
	// in common, only an ID shows that.
	counts := func(field *shape) bool { return field.Names }
	if sharesName && shared > 1 {
		counts = func(field *shape) bool { return field.IsID }
	}
	return hasMore(stored, others, counts) && hasMore(others, stored, counts)
}

// hasMore reports whether fields has one that counts, and that others lacks.
func hasMore(fields, others map[string]*shape, counts func(*shape) bool) bool {
	for name, field := range fields {
		if field != nil && counts(field) && others[name] == nil {
			return true
		}
	}
	return false
}

// within returns the shape, with its largest parts as bulk if it has more values than limit.
func (s *shape) within(limit int) *shape {
	switch {
	case s.size() <= limit:
		return s
	case s.Fields == nil, len(s.Fields) >= limit:
		return &shape{Bulk: s.bulk()}
	}
	fields := map[string]*shape{}
	for name, field := range s.Fields {
		fields[name] = field.within((limit - 1) / len(s.Fields))
	}
	return &shape{Fields: fields}
}

func (s *shape) size() int {
	size := 1 + len(s.Mentions)
	for _, part := range s.parts() {
		size += part.size()
	}
	return size
}

func (s *shape) parts() []*shape {
	return slices.AppendSeq(slices.Clip(s.Items), maps.Values(s.Fields))
}

// bulk returns a digest of the set of values within the shape, which prose does not change.
func (s *shape) bulk() string {
	values := s.appendValues(nil)
	slices.Sort(values)
	return short(digestLength, strings.Join(slices.Compact(values), ""))
}

func (s *shape) appendValues(values []string) []string {
	for _, part := range s.parts() {
		values = part.appendValues(values)
	}
	return append(values, s.Value)
}
