package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/toolname"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const maxShownName = 128

// shownName makes a name from a server one word of a terminal's line.
func shownName(name string) string {
	if untrusted.IsIdentifier(name) {
		return name
	}
	return strconv.Quote(untrusted.Clean(name, maxShownName))
}

// serverName returns the name in the file, or else the one that the server gives itself.
func (in *inspection) serverName() string {
	if name := in.server.config.Name; name != "" || len(in.reports) == 0 {
		return name
	}
	return untrusted.Clean(in.server.secrets.Hide(in.reports[0].Server), maxShownName)
}

func (in *inspection) writeJSON(w io.Writer) error {
	type line struct {
		Server       string   `json:"server"`
		Tool         string   `json:"tool"`
		ListedAs     string   `json:"listed_as,omitempty"`
		SafeToResend bool     `json:"safe_to_resend"`
		ReadOnly     bool     `json:"read_only"`
		Idempotent   bool     `json:"idempotent"`
		TakesKey     bool     `json:"takes_key"`
		KeyArgument  string   `json:"key_argument,omitempty"`
		Paid         bool     `json:"paid"`
		Why          string   `json:"why"`
		IfReplyLost  string   `json:"if_reply_lost"`
		Warnings     []string `json:"warnings,omitempty"`
		// Fix is what the warnings suggest for the tool's settings.
		Fix json.Marshaler `json:"fix,omitempty"`
	}
	for _, r := range in.reports {
		l := line{
			Server: in.serverName(), Tool: r.Name, SafeToResend: r.SafeToResend, Why: r.Why, IfReplyLost: r.IfReplyLost,
			ReadOnly: r.ReadOnly, Idempotent: r.Idempotent, TakesKey: r.KeyArgument != "", KeyArgument: r.KeyArgument, Paid: r.Paid,
		}
		if config := in.server.config; config.Prefix != "" && !config.Standby {
			l.ListedAs = toolname.Join(config.Prefix, r.Name)
		}
		for _, warning := range r.Warnings {
			l.Warnings, l.Fix = append(l.Warnings, warning.Text), configfile.SuggestedSettings(r)
		}
		if err := printJSON(w, l); err != nil {
			return err
		}
	}
	return nil
}

func (in *inspection) writeTable(w io.Writer, file *configfile.File) error {
	var text strings.Builder
	safe := slices.DeleteFunc(slices.Clone(in.reports), func(r client.ToolReport) bool { return !r.SafeToResend })
	name := shownName(cmp.Or(in.serverName(), "server"))
	if in.server.config.Standby {
		name += " (a fallback)"
	}
	fmt.Fprintf(&text, "%s: %d of %d tools safe to resend\n\n", name, len(safe), len(in.reports))

	if len(in.reports) > 0 {
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "TOOL\tIF ITS REPLY IS LOST\tWHY")
		for _, r := range in.reports {
			fmt.Fprintf(table, "%s\t%s\t%s\n", shownName(r.Name), r.IfReplyLost, r.Why)
		}
		table.Flush()
		fmt.Fprintln(&text)
	}
	in.writeWarnings(&text, file)
	_, err := io.WriteString(w, escapeControls(text.String()))
	return err
}

func (in *inspection) writeWarnings(w io.Writer, file *configfile.File) {
	patches := file.Patches(in.server.config.Name, in.reports)
	if len(patches) == 0 {
		return
	}
	fmt.Fprintln(w, "Likely mistakes, guessed from names:")
	for _, r := range in.reports {
		for _, warning := range r.Warnings {
			fmt.Fprintf(w, "  %s: %s\n", shownName(r.Name), warning.Text)
		}
	}
	for _, patch := range patches {
		fmt.Fprintf(w, "\nKeep the lines that are true, and paste them %s:\n\n%s\n", patch.Where, patch.Text)
	}
	fmt.Fprintln(w)
}

// unusedSettings points out the settings for tools that the server does not have, which
// would otherwise fail to apply in silence.
func (in *inspection) unusedSettings(file *configfile.File) []string {
	var warnings []string
	for _, named := range file.ToolsNamed(in.server.config.Name) {
		if !slices.ContainsFunc(in.reports, func(r client.ToolReport) bool { return r.Name == named.Key }) {
			warnings = append(warnings, fmt.Sprintf("%s:%d: %s lists no tool %s, so these settings do nothing; use the server's own name for it, with no prefix",
				file.Path, named.Line, shownName(in.serverName()), shownName(named.Key)))
		}
	}
	return warnings
}
