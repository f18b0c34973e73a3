package stdio

import "testing"

func TestBatchLine(t *testing.T) {
	const start = `cmd.exe /e:on /v:off /d /s /c ""C:\Program Files\nodejs\npx.cmd" `
	for argument, want := range map[string]string{
		`@scope/server`:       `@scope/server`,
		``:                    `""`,
		`C:\My Files\`:        `"C:\My Files\\"`,
		`https://h/?a=1&b=2`:  `"https://h/?a=1&b=2"`,
		`{"a": "b\" & calc"}`: `"{""a"": ""b\\"" & calc""}"`,
		`%PATH%`:              `"%%cd:~,%PATH%%cd:~,%"`,
	} {
		if got, err := batchLine(`C:\Program Files\nodejs\npx.cmd`, []string{argument}); got != start+want+`"` {
			t.Errorf("%s gives %s, %v", argument, got, err)
		}
	}
	if _, err := batchLine("a.cmd", []string{"one\ntwo"}); err == nil {
		t.Error("a line break was let through")
	}
}
