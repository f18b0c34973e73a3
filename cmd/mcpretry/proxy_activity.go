package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// The journal forgets a call once it is settled. So that status can say what the proxy has done,
// a file beside the journal has a line for each tool call, with nothing from the call itself.

const (
	activitySuffix = ".activity"
	// maxActivity is the size at which the file makes way for a new one. One older file is kept.
	maxActivity = 4 << 20
)

// The ways in which a call can end.
const (
	endedWell     = "ok"
	endedRetried  = "retried"
	endedReplayed = "replayed"
	endedHeld     = "held"
	endedLooping  = "looping"
	endedInDoubt  = "doubt"
	endedFailed   = "failed"
)

type activityLine struct {
	Time   int64  `json:"time"`
	Server string `json:"server"`
	Ending string `json:"ending"`
}

func endingOf(o client.Outcome) string {
	switch succeeded := o.Class == classify.Success; {
	case succeeded && o.Attempts > 1:
		return endedRetried
	case succeeded && o.Replayed():
		return endedReplayed
	case succeeded, o.Code == client.CodeInputRequired:
		return endedWell
	case o.Code == client.CodeCallInDoubt:
		return endedHeld
	case o.Code == client.CodeRepeatedCall:
		return endedLooping
	case o.Unknown:
		return endedInDoubt
	default:
		return endedFailed
	}
}

// noteActivity returns a client's OnCall that writes how each tool call has ended to log.
func noteActivity(log *lossyLog) func(context.Context, string, string) client.Trace {
	note := func(o client.Outcome) {
		line, _ := json.Marshal(activityLine{time.Now().Unix(), o.Server(), endingOf(o)}) // it cannot fail
		_, _ = log.Write(append(line, '\n'))
	}
	return func(_ context.Context, method, name string) client.Trace {
		if method != rpc.CallTool || name == engine.ResolveToolName {
			return client.Trace{}
		}
		return client.Trace{End: note}
	}
}

// An activityFile is the path of one. Many proxies append to it, so none keeps it open.
type activityFile string

func (f activityFile) Write(lines []byte) (int, error) {
	path := string(f)
	if info, err := os.Stat(path); err == nil && info.Size() > maxActivity {
		_ = os.Rename(path, path+".old") // if this fails, the next write tries again
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(lines)
}

// readActivity counts each server's calls by their ending. It passes over what it cannot read.
func readActivity(journal string) (since time.Time, byServer map[string]map[string]int) {
	byServer = map[string]map[string]int{}
	for _, suffix := range []string{activitySuffix + ".old", activitySuffix} {
		text, _ := os.ReadFile(journal + suffix)
		for raw := range bytes.Lines(text) {
			var line activityLine
			if json.Unmarshal(raw, &line) != nil {
				continue
			}
			if since.IsZero() {
				since = time.Unix(line.Time, 0)
			}
			if byServer[line.Server] == nil {
				byServer[line.Server] = map[string]int{}
			}
			byServer[line.Server][line.Ending]++
		}
	}
	return since, byServer
}
