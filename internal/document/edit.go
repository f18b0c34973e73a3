package document

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const space = " \t\r\n"

var (
	// toComma matches up to the comma after a value, past any comments.
	toComma = regexp.MustCompile(`^(?:\s|(?://|#)[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*,`)
	bareKey = regexp.MustCompile(`^[\w-]+$`)
)

// An Editor gathers changes to a JSON or TOML document, and leaves every other byte as it is.
// Its methods take values as source, which is how they are written in the file. Each has an exact
// inverse: Delete undoes InsertAfter and Append, and DropFirst undoes Prepend.
type Editor struct {
	doc     *Document
	splices []splice
}

type splice struct {
	span
	text string
}

// A Field is a member that is to be written.
type Field struct{ Key, Source string }

// Edit returns an editor with no changes yet.
func (d *Document) Edit() *Editor { return &Editor{doc: d} }

func (e *Editor) splice(start, end int, text string) {
	e.splices = append(e.splices, splice{span{start, end}, text})
}

// Source returns a value as it is written.
func (e *Editor) Source(n *Node) string { return e.doc.text[n.span.start:n.span.end] }

// ListSource returns the source of a list.
func ListSource(items ...string) string { return "[" + strings.Join(items, ", ") + "]" }

// MappingSource returns the source of a mapping.
func (e *Editor) MappingSource(fields []Field) string {
	var members []string
	for _, field := range fields {
		members = append(members, e.fieldSource(field))
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func (e *Editor) fieldSource(field Field) string {
	switch {
	case e.doc.Format != TOML:
		return Quote(field.Key) + ": " + field.Source
	case bareKey.MatchString(field.Key):
		return field.Key + " = " + field.Source
	default:
		return Quote(field.Key) + " = " + field.Source
	}
}

// Replace puts source in the place of a value, which may not be a TOML table.
func (e *Editor) Replace(n *Node, source string) { e.splice(n.span.start, n.span.end, source) }

// Rename changes a key, and keeps its kind of quotes.
func (e *Editor) Rename(mapping *Node, from, to string) {
	for _, place := range mapping.member(from).mentions {
		written := strings.Replace(e.doc.text[place.key.start:place.key.end], from, to, 1)
		if !bareKey.MatchString(to) || !strings.Contains(written, to) {
			written = Quote(to)
		}
		e.splice(place.key.start, place.key.end, written)
	}
}

// separatorBefore returns the line break and indentation that come before an offset, or a space
// if something else stands before it on its line.
func (e *Editor) separatorBefore(offset int) string {
	before := strings.TrimRight(e.doc.text[:offset], " \t")
	for _, lineBreak := range []string{"\r\n", "\n"} {
		if strings.HasSuffix(before, lineBreak) {
			return lineBreak + e.doc.text[len(before):offset]
		}
	}
	return " "
}

// InsertAfter adds members after the one with the given key, laid out as that one is.
func (e *Editor) InsertAfter(mapping *Node, key string, fields ...Field) {
	place := mapping.member(key).mentions[0]
	separator := e.separatorBefore(place.whole.start)
	if mapping.Bracketed {
		separator = "," + separator
	} else if separator == " " {
		separator = "\n" // it is on the first line
	}
	// A table in the prefix may have been renamed. Any overlap shows in Apply.
	dottedPrefix, _ := e.edited(span{place.whole.start, place.key.start})
	for _, field := range fields {
		e.splice(place.whole.end, place.whole.end, separator+dottedPrefix+e.fieldSource(field))
	}
}

// Append adds members at the end of a mapping, which must have braces or a member.
func (e *Editor) Append(mapping *Node, fields ...Field) {
	if len(mapping.Members) > 0 {
		e.InsertAfter(mapping, mapping.Members[len(mapping.Members)-1].Key, fields...)
		return
	}
	braced, at := e.MappingSource(fields), mapping.span.start+len("{")
	e.splice(at, at, braced[1:len(braced)-1])
}

// Delete removes those of the keys that a mapping has.
func (e *Editor) Delete(mapping *Node, keys ...string) {
	followsOneThatStays := false
	for i, member := range mapping.Members {
		whole := member.mentions[0].whole
		switch {
		case !slices.Contains(keys, member.Key):
			followsOneThatStays = true
		case !mapping.Bracketed:
			e.deleteLines(member)
		case followsOneThatStays:
			previousEnd := mapping.Members[i-1].mentions[0].whole.end
			afterComma := previousEnd + len(toComma.FindString(e.doc.text[previousEnd:]))
			e.splice(afterComma-1, afterComma, "")
			// The line break after a comment must stay.
			if strings.Trim(e.doc.text[afterComma:whole.start], space) == "" {
				whole.start = afterComma
			}
			e.splice(whole.start, whole.end, "")
		default:
			e.deleteWithComma(whole)
		}
	}
}

// deleteLines removes a member of a TOML table, and with it any table that it holds.
func (e *Editor) deleteLines(member Member) {
	for _, place := range member.mentions {
		e.splice(len(strings.TrimRight(e.doc.text[:place.whole.start], space)), place.whole.end, "")
	}
	if !member.Value.Bracketed {
		for _, inner := range member.Value.Members {
			e.deleteLines(inner)
		}
	}
}

// deleteWithComma removes a span, the comma that follows it if one does, and the space after that.
func (e *Editor) deleteWithComma(s span) {
	e.splice(s.start, s.end, "")
	if gap := toComma.FindString(e.doc.text[s.end:]); gap != "" {
		afterComma := s.end + len(gap)
		e.splice(afterComma-1, len(e.doc.text)-len(strings.TrimLeft(e.doc.text[afterComma:], space)), "")
	}
}

// Prepend adds items at the start of a list of scalars.
func (e *Editor) Prepend(list *Node, sources ...string) {
	at, text := list.span.start+len("["), strings.Join(sources, ", ")
	if len(list.Items) > 0 {
		at = list.Items[0].span.start
		text += "," + e.separatorBefore(at)
	}
	e.splice(at, at, text)
}

// DropFirst removes so many items, at least one, from the start of a list of scalars.
func (e *Editor) DropFirst(list *Node, count int) {
	e.deleteWithComma(span{list.Items[0].span.start, list.Items[count-1].span.end})
}

// edited returns a part of the text with the changes that start and end within it.
func (e *Editor) edited(part span) (_ string, overlaps bool) {
	within := slices.DeleteFunc(slices.Clone(e.splices), func(s splice) bool { return s.start < part.start || s.end > part.end })
	slices.SortStableFunc(within, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var text strings.Builder
	for _, s := range within {
		// A change to what has been deleted, such as a renamed table in a dotted key, is void.
		if s.start >= part.start {
			text.WriteString(e.doc.text[part.start:s.start] + s.text)
			part.start = s.end
		}
		overlaps = overlaps || s.end > part.start
	}
	return text.String() + e.doc.text[part.start:part.end], overlaps
}

// Apply returns the changed document, in the encoding that the file had.
func (e *Editor) Apply() (*Document, error) {
	text, overlaps := e.edited(span{0, len(e.doc.text)})
	// Only an encoding that gives back the file's own bytes is sure to lose nothing.
	for _, candidate := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if original, _ := candidate.NewEncoder().String(e.doc.text); original != string(e.doc.Bytes) {
			continue
		}
		data, _ := candidate.NewEncoder().Bytes([]byte(text)) // these can encode any text
		if edited, err := Parse(e.doc.Path, data); err == nil && !overlaps {
			return edited, nil
		}
	}
	return nil, fmt.Errorf("%s: the file is written in a way that cannot be edited safely", e.doc.Path)
}
