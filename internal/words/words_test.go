package words

import (
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	for text, want := range map[string]string{
		"APITimeoutError": "api timeout error", "userIDs": "user ids", "X-Api-Key: a": "x api key a",
		"EC2Throttled": "ec2 throttled", "__retry_after": "retry after", "größeMax": "größe max", "": "",
	} {
		if got := strings.Join(Split(text), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
