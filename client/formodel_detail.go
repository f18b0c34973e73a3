package client

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const (
	maxDetail       = 2048 // bytes in all
	maxDetailValues = 40
	maxDetailDepth  = 6
	// maxDetailVisits bounds the walk over a large result.
	maxDetailVisits = 1000
	maxLinks        = 3
	// maxLead is the length of the longest string that is taken for the name of a value.
	maxLead = 128
)

// A detail is one value in a failure's structured content, under the names that lead to it.
type detail struct{ path, value string }

// structuredDetail returns, a line each, the values in the structured content that the text
// already shown lacks. Most frameworks show a model only the text.
func (o *Outcome) structuredDetail(shown string) []string {
	if o.Result == nil {
		return nil
	}
	walk := detailWalk{isNews: func(value string) bool { return value != o.Code && !isShown(shown, value) }}
	walk.visit("", nil, jsonvalue.Object(o.Result.StructuredContent), 0)
	details := walk.found

	// The short values take their room first, so that one long log cannot crowd them out.
	bySize := make([]int, len(details))
	for i := range bySize {
		bySize[i] = i
	}
	slices.SortStableFunc(bySize, func(a, b int) int { return cmp.Compare(len(details[a].value), len(details[b].value)) })
	lines, room := make([]string, len(details)), maxDetail
	for done, i := range bySize {
		// The name stays beside its value, because masking goes by both.
		lines[i] = o.quote(details[i].path+": "+details[i].value, room/(len(details)-done))
		room -= len(lines[i]) + 1
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

// isShown reports whether text holds value. A short one may be in it by chance, unless the
// text is the same data as JSON.
func isShown(text, value string) bool {
	if strings.HasPrefix(text, "{") {
		quoted, _ := json.Marshal(value) // a string always encodes
		return strings.Contains(text, value) || strings.Contains(text, string(quoted))
	}
	const telling = 8
	return len(value) >= telling && strings.Contains(text, value)
}

type detailWalk struct {
	isNews func(value string) bool
	found  []detail
	visits int
}

// visit walks a value. Its leads are the names that it has besides its path, each as a text
// would put it before the value. They serve only for masking and are never added to the
// path, since what seems to be a name may be a secret itself.
func (w *detailWalk) visit(path string, leads []string, value any, depth int) {
	if w.visits++; w.isDone() || depth > maxDetailDepth {
		return
	}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if w.isDone() {
				return
			}
			w.visit(strings.TrimPrefix(path+"."+name, "."), slices.Concat(leads, memberLeads(value, name)), value[name], depth+1)
		}
	case []any:
		for i := 0; i < len(value) && !w.isDone(); i++ {
			w.visit(path, slices.Concat(leads, itemLeads(value, i)), value[i], depth+1)
		}
	default:
		restatesFailure := value == false && slices.Contains([]string{"ok", "success"}, path)
		if text := fmt.Sprint(value); text != "" && !restatesFailure && w.isNews(text) {
			w.found = append(w.found, detail{path, maskAfter(leads, text)})
		}
	}
}

// memberLeads returns the names of a member that is called only "value" or the like, as in
// {"name": "X-Api-Key", "value": "…"}. APIs keep the name under many keys, so any short
// string beside the member counts.
func memberLeads(object map[string]any, key string) []string {
	lower := strings.ToLower(key)
	holdsValue := strings.Contains(lower, "value") || slices.Contains([]string{"val", "v", "input"}, lower)
	if !holdsValue {
		return nil
	}
	var leads []string
	for _, other := range slices.Sorted(maps.Keys(object)) {
		sibling := object[other]
		if path, isList := sibling.([]any); isList && len(path) > 0 {
			// Validators give a field as a list of the names that lead to it.
			sibling = path[len(path)-1]
		}
		if other != key && len(leads) < maxDetailValues {
			leads = append(leads, asLead(sibling, ": ")...)
		}
	}
	return leads
}

// itemLeads returns the item before the one at i, which may be its name.
func itemLeads(list []any, i int) []string {
	switch {
	case i == 0:
		return nil
	case isPair(list):
		return asLead(list[0], ": ")
	default:
		// Any other list may alternate names and values, or hold only names. After a comma,
		// masking spares a value that is an ordinary word.
		return asLead(list[i-1], ", ")
	}
}

// isPair reports whether a list may be a name and its value. A name is no sentence.
func isPair(list []any) bool {
	name, _ := list[0].(string)
	return len(list) == 2 && !strings.Contains(name, " ")
}

func asLead(value any, joiner string) []string {
	name, isString := value.(string)
	if !isString || len(name) > maxLead {
		return nil
	}
	return []string{name + joiner}
}

// maskAfter hides the whole of a value that any of its leads shows to be a secret.
func maskAfter(leads []string, value string) string {
	if len(leads) == 0 {
		return value
	}
	// Cleaning the value first leaves only what a lead adds. Its start is enough to judge by.
	start := untrusted.Clean(value, maxLead)
	for _, lead := range leads {
		if !strings.HasSuffix(untrusted.Clean(lead+start, maxDetail), start) {
			return "[redacted]"
		}
	}
	return value
}

func (w *detailWalk) isDone() bool {
	return len(w.found) >= maxDetailValues || w.visits > maxDetailVisits
}

// consentLinks returns the pages that the user must visit before the call can work. They are
// shown whole, since a masked link would lead nowhere.
func (o *Outcome) consentLinks() []string {
	wire := delivery.WireError(o.Cause())
	if wire == nil || wire.Code != mcp.CodeURLElicitationRequired {
		return nil
	}
	var data struct {
		Elicitations [maxLinks]struct{ URL string } // an array drops the excess
	}
	_ = json.Unmarshal(wire.Data, &data) // data of another shape holds no link
	var links []string
	for _, elicitation := range data.Elicitations {
		if link, ok := untrusted.Link(elicitation.URL); ok && !o.showsKey(link) {
			links = append(links, link)
		}
	}
	return links
}
