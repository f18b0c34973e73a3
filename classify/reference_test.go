package classify_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
)

// reference reads a file of AdCP's that is not part of this repository.
func reference(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../shared/adcp/" + name)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("AdCP's reference files are absent")
	} else if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAdCPsOwnCodeList(t *testing.T) {
	classes := map[string]classify.Class{
		"transient": classify.RetrySameCall, "correctable": classify.FixAndRetry, "terminal": classify.Stop,
	}
	needsPerson := regexp.MustCompile(`^(AUTH|PERMISSION_DENIED|SCOPE_INSUFFICIENT|READ_ONLY_SCOPE|IDEMPOTENCY_(CONFLICT|EXPIRED))`)
	for _, row := range strings.Split(strings.TrimSpace(string(reference(t, "error-codes.tsv"))), "\n")[1:] {
		code, recovery, _ := strings.Cut(row, "\t")
		want := classes[recovery]
		if needsPerson.MatchString(code) {
			want = classify.Stop
		} else if code == "CONFLICT" {
			want = classify.FixAndRetry
		}
		for _, text := range []string{`{"adcp_error":{"code":"` + code + `"}}`, code + ": no"} {
			if v := new(classify.Rules).Classify(failedText(text)); v.Class != want || v.Code != code {
				t.Errorf("%s: got %v, want %v", text, v, want)
			}
		}
	}
}

func TestAdCPsOwnA2AVectors(t *testing.T) {
	var file struct {
		Vectors []struct {
			ID       string
			Response json.RawMessage
			Expected struct {
				Error struct{ Code string } `json:"adcp_error"`
			} `json:"expected_data"`
		}
	}
	if err := json.Unmarshal(reference(t, "a2a-response-extraction.json"), &file); err != nil || len(file.Vectors) == 0 {
		t.Fatalf("%d vectors: %v", len(file.Vectors), err)
	}
	failed := regexp.MustCompile(`(?i)"state": *"(TASK_STATE_)?(failed|rejected|canceled|\w+.required)"`)
	for _, vector := range file.Vectors {
		v, err := new(classify.Rules).ClassifyJSON("", vector.Response)
		code := vector.Expected.Error.Code
		if err != nil || (v.Class != classify.Success) != failed.Match(vector.Response) || code != "" && v.Code != code {
			t.Errorf("%s: got %v, %v", vector.ID, v, err)
		}
	}
}
