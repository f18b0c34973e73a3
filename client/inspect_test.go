package client_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

func TestInspectAgreesWithWhatHappens(t *testing.T) {
	for name, opts := range map[string]client.Options{
		"defaults": {},
		"hidden":   {HideKey: true},
		"distrust": {IgnoreAnnotations: true},
		"ruled":    {Tools: map[string]client.Tool{"send": {Idempotent: new(true)}, "pay": {TakesKey: new(false)}}},
	} {
		bubble(t, name, func(t *testing.T) {
			server := newServer(t, nil)
			c := connect(t, server.Dial, &opts)
			reports, err := c.Inspect(t.Context())
			if err != nil || len(reports) != 4 {
				t.Fatal(reports, err)
			}
			for _, report := range reports {
				server.Script(report.Name, clienttest.LoseReply())
				resent := c.Do(t.Context(), call(report.Name, `{}`)).Attempts > 1
				wantEqual(t, report.Name+" is safe to resend", report.SafeToResend, resent)
				wantEqual(t, "server", report.Server, "clienttest")
			}
		})
	}
}

func TestInspectHeedsASellersDeclaration(t *testing.T) {
	for declaration, want := range map[string]bool{honoursKeys: true, `{"adcp":{}}`: false} {
		bubble(t, "seller", func(t *testing.T) {
			reports, err := connect(t, newSeller(t, declaration).Dial, nil).Inspect(t.Context())
			i := slices.IndexFunc(reports, func(r client.ToolReport) bool { return r.Name == buy })
			if i < 0 || reports[i].SafeToResend != want {
				t.Errorf("%s: got %+v, %v", declaration, reports, err)
			}
		})
	}
}

func TestInspectPointsOutLikelyMistakes(t *testing.T) {
	readOnly, idempotent := &mcp.ToolAnnotations{ReadOnlyHint: true}, &mcp.ToolAnnotations{IdempotentHint: true}
	cases := []struct {
		tool, properties string
		hints            *mcp.ToolAnnotations
		want             []string
	}{
		{"get_user", ``, nil, []string{"ReadOnly=true"}},
		{"jira.searchIssues", ``, nil, []string{"ReadOnly=true"}},
		{"get_charge", `"request_id":{}`, nil, []string{"ReadOnly=true"}},
		{"get_or_create_user", ``, nil, nil},
		{"create_list", ``, nil, nil},
		{"charge_list", ``, readOnly, nil},
		{"delete_user", ``, readOnly, []string{"ReadOnly=false"}},
		{"delete_row", ``, idempotent, nil},
		{"send_mail", ``, idempotent, []string{"Idempotent=false"}},
		{"create_payment", `"Idempotency-Key":{"type":"string"}`, nil, []string{"KeyArgument=Idempotency-Key", "Paid=true"}},
		{"launch", `"ClientToken":{}`, nil, []string{"KeyArgument=ClientToken"}},
		{"book", `"ref":{"description":"Prevents duplicate bookings"}`, nil, []string{"KeyArgument=ref"}},
		{"approve_request", `"request_id":{}`, nil, nil},
		{"import", `"dedupe":{"type":"boolean"}`, nil, nil},
	}
	bubble(t, "warnings", func(t *testing.T) {
		server := clienttest.NewServer(nil)
		t.Cleanup(server.Close)
		want := map[string][]string{}
		for _, c := range cases {
			schema := json.RawMessage(`{"type":"object","properties":{` + c.properties + `}}`)
			server.MCP().AddTool(&mcp.Tool{Name: c.tool, InputSchema: schema, Annotations: c.hints}, nil)
			want[c.tool] = c.want
		}
		reports, err := connect(t, server.Dial, nil).Inspect(t.Context())
		if err != nil || len(reports) != len(cases) {
			t.Fatal(len(reports), err)
		}
		for _, report := range reports {
			var got []string
			for _, warning := range report.Warnings {
				for name, flag := range map[string]*bool{"ReadOnly": warning.Fix.ReadOnly, "Idempotent": warning.Fix.Idempotent, "Paid": warning.Fix.Paid} {
					if flag != nil {
						got = append(got, fmt.Sprint(name, "=", *flag))
					}
				}
				if warning.Fix.KeyArgument != "" {
					got = append(got, "KeyArgument="+warning.Fix.KeyArgument)
				}
			}
			if !slices.Equal(got, want[report.Name]) {
				t.Errorf("%s: got %v; want %v", report.Name, got, want[report.Name])
			}
		}
	})
}
