package wording

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// What real messages mean is tested through package classify, whose rule table
// gives the codes their classes.

func TestPhrasesAreSound(t *testing.T) {
	roles := []role{
		roleCause, roleVague, roleFinal, roleBlame, roleOutput, roleExit, roleAdvice, roleGuesses, roleDone, roleUnknown, "harmless",
	}
	isMistyped := func(word string) bool { return word == "" || word[0] == '@' || word != strings.ToLower(word) }
	for _, book := range []phrasebook{phrases(), outcomePhrases()} {
		for first, all := range book {
			for _, p := range all {
				if !slices.Contains(roles, p.role) {
					t.Errorf("%v has an unknown role", *p)
				}
				if p.parts[0].optional || strings.ContainsAny(first[:1], "*~$_-") {
					t.Errorf("%v must start with a word or a number", *p)
				}
				if slices.ContainsFunc(p.parts, func(item part) bool { return slices.ContainsFunc(item.words, isMistyped) }) {
					t.Errorf("%v holds what is neither a list nor a word in lower case", *p)
				}
			}
		}
	}
}

func TestSplit(t *testing.T) {
	for text, want := range map[string]string{
		`Can't list "a: b": API error (429). Rate-limited`: `can't list " : api error : 429 . rate limited`,
		`GET https://a.example/b?c=1: status:503`:          `get " : status : 503`,
		`dial 10.0.0.1:443 for #500, 1,500 times`:          `dial 10.0.0.1:443 for #500 : 1,500 times`,
		`failed - {"a": "}"} {'code': 'busy', 'a': 'b'}`:   `failed : { : code : busy : " : " :`,
	} {
		var words []string
		for _, token := range split(text) {
			words = append(words, token.word)
		}
		if got := strings.Join(words, " "); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestReadGivesCluesInOrder(t *testing.T) {
	got := Read(`List failed: KilnError: 502 Bad Gateway - {"a":1} (socket hang up). Try again later.`, nil)
	want := []Clue{{Name, "KilnError"}, {Status, "502"}, {Phrase, "network_error"}, {Vague, "temporary_failure"}}
	if !slices.Equal(got.Clues, want) || !slices.Equal(got.Bodies, []string{`{"a":1}`}) {
		t.Errorf("got %+v", got)
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1m30s": 90 * time.Second, ".5h": 30 * time.Minute, "+3µs": 3000, "1 hour 2 mins": 62 * time.Minute,
		"250 Milliseconds": 250 * time.Millisecond, "P1DT2H": 26 * time.Hour, "PT1M": time.Minute,
		"1 hour and 30 minutes": 90 * time.Minute, "1 day, 2 hours, and 1 min": 26*time.Hour + time.Minute,
		"2 days": 48 * time.Hour, "9999999999999h": 1<<63 - 1,
	} {
		if got, ok := ParseDuration(text); got != want || !ok {
			t.Errorf("%s: got %v, %t", text, got, ok)
		}
	}
	for _, text := range []string{"", "5", "-5s", "soon", "5s later", "P1M", "3 months", "1.2.3s", "5s, 3 days", ", 5s", "5s and"} {
		if got, ok := ParseDuration(text); ok {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`a: Error('b: "c') {"d": 1} 429 Too Many Requests, retry in 2s`, "429")
	f.Add("Net::Read (1, 'x') “y” ```json\n$ z\xff", "")
	f.Fuzz(func(t *testing.T, text, argument string) {
		for _, token := range split(text) {
			if token.raw == "" || !strings.HasPrefix(text[token.start:], token.raw) {
				t.Fatalf("the token %+v is not in the text", token)
			}
		}
		echo := Echo(func() []string { return []string{argument} })
		for _, clue := range Read(text, echo).Clues {
			if clue.Kind == Status && errorStatus(clue.Code) == 0 {
				t.Fatalf("%q is no status", clue.Code)
			}
		}
		if wait := Wait(text, echo); wait < 0 {
			t.Fatalf("the wait is %v", wait)
		}
	})
}
