package classify

import (
	"time"
	"unicode/utf8"
)

// The limits that keep a hostile response cheap.
const (
	maxJSONBytes    = 64 << 10 // a longer text is not validated, and is no unflagged error
	maxSurveyDepth  = 12       // of the values in which signs of work are looked for
	maxObjectKeys   = 1024     // a larger object is not an envelope
	maxItems        = 32       // content items, parts or list entries read
	maxEnvelopeNest = 4        // envelopes within envelopes
	maxMessageBytes = 16 << 10 // kept of a message, field or suggestion
	maxPatternBytes = 4 << 10  // of a message that patterns see
	maxWordings     = 8        // texts of one failure whose wording is read
	maxArguments    = 256      // values of a call that are looked for in its failure
	maxSurveyed     = 512      // values of a failure in which signs of work are looked for
	maxCodeBytes    = 64
	maxAdCPBytes    = 4096
	maxWait         = 365 * 24 * time.Hour
)

// The limits on one rule file. Aliases could multiply its size, so what it
// expands to is limited too.
const (
	maxRuleValues = 200_000 // keys and list items
	maxRuleTools  = 1000
	maxRuleList   = 500 // items in one list
)

// clip cuts text to at most limit bytes without splitting a character.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit
	for end > 0 && limit-end < utf8.UTFMax-1 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

func firstItems[T any](items []T) []T { return items[:min(len(items), maxItems)] }
