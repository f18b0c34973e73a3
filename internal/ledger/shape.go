package ledger

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpretry/mcpretry/internal/toolname"
)

// A write rewords another if they differ only in prose, in an argument that one omits, or in how a
// value is spelled, at any depth. The ledger keeps no arguments, so it compares their shapes.

const (
	// maxShapeSize bounds the values in a shape that is stored.
	maxShapeSize = 256
	digestLength = 7
)

// A shape is a JSON value with its prose left out, and every name and other value replaced by a
// short digest. Nil stands for a value that says nothing, such as null or an empty list.
type shape struct {
	Fields map[string]*shape `json:"o,omitempty"`
	Items  []*shape          `json:"a,omitempty"`
	// Value is set for a single value that is not prose. Names means that it picks something out,
	// as an ID or an amount does, and is no mere setting.
	Value string `json:"v,omitempty"`
	Names bool   `json:"n,omitempty"`
	// Mentions is set for prose, to the identifiers within it.
	Mentions []string `json:"m,omitempty"`
	// Bulk takes the place of all the others in a part that is too large to keep.
	Bulk string `json:"b,omitempty"`
}

// A shaper makes the shape of one write.
type shaper struct {
	// salt keeps a reader of the journal from testing guesses at single values, unless they know
	// the run's ID.
	salt string
	key  string // the caller's, which is no part of what the write says
}

func shapeOf(w *Write) *shape {
	value, _ := decode(w.Arguments.JSON()) // frozen arguments are valid
	if s := (shaper{salt: w.Run + "\x00", key: w.GivenKey}).of("", value); s != nil {
		return s
	}
	return new(shape)
}

func decode(text []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

func (m shaper) digest(text string) string { return short(digestLength, m.salt+text) }

// of returns the shape of a value. Word is the last word of the name that it stands under.
func (m shaper) of(word string, value any) *shape {
	switch value := value.(type) {
	case map[string]any:
		return m.ofObject(value)
	case []any:
		return m.ofList(word, value)
	case string:
		return m.ofText(word, strings.TrimSpace(value))
	case json.Number:
		return &shape{Value: m.digest(spelling(value.String())), Names: isNaming(word)}
	case bool:
		return &shape{Value: m.digest(strconv.FormatBool(value))}
	default:
		return nil
	}
}

func (m shaper) ofObject(object map[string]any) *shape {
	fields := map[string]*shape{}
	// Two spellings of one name are taken in a fixed order.
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if field := m.of(lastWord(name), object[name]); field != nil {
			fields[m.digest(withoutSeparators(strings.ToLower(name)))] = field
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return &shape{Fields: fields}
}

func lastWord(name string) string {
	words := toolname.Words(name)
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

func (m shaper) ofList(word string, list []any) *shape {
	var items []*shape
	for _, value := range list {
		if item := m.of(word, value); item != nil {
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return nil
	}
	return &shape{Items: items}
}

func (m shaper) ofText(word, text string) *shape {
	if text == "" || text == m.key {
		return nil
	}
	// Models write an object or a list as a string, and some tools ask for that.
	if isContainer := text[0] == '{' || text[0] == '['; isContainer && json.Valid([]byte(text)) {
		value, _ := decode([]byte(text))
		return m.of(word, value)
	}
	if !isProse(word, text) {
		return &shape{Value: m.digest(spelling(text)), Names: isNaming(word) || looksLikeIdentifier(text)}
	}
	prose := new(shape)
	for _, mention := range mentions(text) {
		prose.Mentions = append(prose.Mentions, m.digest(mention))
	}
	return prose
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
		// A rewording may add a detail or drop one, but does not put one in another's place.
		return hasMore(s.Mentions, other.Mentions) && hasMore(other.Mentions, s.Mentions)
	}
}

func hasMore(list, other []string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return !slices.Contains(other, item) })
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
	for name, field := range stored {
		if other := others[name]; field != nil && other != nil && field.differs(other) {
			return true
		}
	}
	// To omit an argument is to reword. But if each call has a value that the other lacks, and
	// one of those names something, as in user_id against team_id, they are about different things.
	storedAdds, storedNames := adds(stored, others)
	otherAdds, otherNames := adds(others, stored)
	return storedAdds && otherAdds && (storedNames || otherNames)
}

// adds reports whether fields has a single value that others lacks, and whether one such names
// something.
func adds(fields, others map[string]*shape) (value, names bool) {
	for name, field := range fields {
		if field != nil && field.Value != "" && others[name] == nil {
			value, names = true, names || field.Names
		}
	}
	return value, names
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
