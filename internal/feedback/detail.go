package feedback

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/authtrace"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const (
	maxDetail       = 2048 // bytes in all
	maxDetailValues = 40
	maxDetailDepth  = 6
	// maxDetailVisits bounds the walk over a large result.
	maxDetailVisits = 1000
	maxLinks        = 3
)

// A detail is one value in a failure's structured content, under the names that lead to it.
type detail struct{ path, value string }

// structuredDetail returns, a line each, the values in the structured content that the text
// already shown lacks. Most frameworks show a model only the text.
func (f *Failure) structuredDetail(shown string) []string {
	if f.Result == nil {
		return nil
	}
	walk := detailWalk{isNews: func(value string) bool { return value != f.Code && !isShown(shown, value) }}
	walk.visit("", nil, jsonvalue.Object(f.Result.StructuredContent), 0)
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
		lines[i] = f.quote(details[i].path+": "+details[i].value, room/(len(details)-done))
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

// visit walks a value. Its other names serve only for masking and are never added to the path,
// since what seems to be a name may be a secret itself.
func (w *detailWalk) visit(path string, names redact.Names, value any, depth int) {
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
			w.visit(strings.TrimPrefix(path+"."+name, "."), names.OfMember(value, name), value[name], depth+1)
		}
	case []any:
		for i := 0; i < len(value) && !w.isDone(); i++ {
			w.visit(path, names.OfItem(value, i), value[i], depth+1)
		}
	default:
		restatesFailure := value == false && slices.Contains([]string{"ok", "success"}, path)
		if text := fmt.Sprint(value); text != "" && !restatesFailure && w.isNews(text) {
			w.found = append(w.found, detail{path, names.Mask(text)})
		}
	}
}

func (w *detailWalk) isDone() bool {
	return len(w.found) >= maxDetailValues || w.visits > maxDetailVisits
}

// AsksForConsent reports whether a failure's cause has a link that the user must open.
func AsksForConsent(cause error) bool { return len((&Failure{Cause: cause}).consentLinks()) > 0 }

// consentLinks returns the pages that the user must visit before the call can work. They are
// shown whole, since a masked link would lead nowhere.
func (f *Failure) consentLinks() []string {
	if lack, ok := errors.AsType[*authtrace.NoToken](f.Cause); ok && lack.Link != "" {
		return []string{lack.Link} // package signin has vetted it
	}
	wire := delivery.WireError(f.Cause)
	if wire == nil || wire.Code != mcp.CodeURLElicitationRequired {
		return nil
	}
	var data struct {
		Elicitations [maxLinks]struct{ URL string } // an array drops the excess
	}
	_ = json.Unmarshal(wire.Data, &data) // data of another shape holds no link
	var links []string
	for _, elicitation := range data.Elicitations {
		if link, ok := untrusted.Link(elicitation.URL); ok && !ShowsKey(link, f.Key) {
			links = append(links, link)
		}
	}
	return links
}
