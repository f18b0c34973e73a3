// Package layout_test keeps the core packages light, and their imports one-way.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/mcpretry/mcpretry"

// dependencies lists what packages import, directly or not, in the given form.
func dependencies(t *testing.T, format string, packages ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps", "-f", format}, packages...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
}

func TestCoreImportsNoAdaptersDependency(t *testing.T) {
	const modules = "{{with .Module}}{{.Path}}{{end}}"
	sdk := dependencies(t, modules, "github.com/modelcontextprotocol/go-sdk/mcp")
	classify := slices.Concat(sdk, []string{"go.yaml.in/yaml/v4", "golang.org/x/text", "github.com/agnivade/levenshtein", "github.com/tidwall/gjson", "github.com/tidwall/match", "github.com/tidwall/pretty"})
	retry := []string{"golang.org/x/sync"}
	idempotency := []string{"github.com/google/uuid", "github.com/google/btree", "github.com/go-json-experiment/json"}
	for name, allowed := range map[string][]string{
		"classify": classify, "retry": retry, "idempotency": idempotency, "client": slices.Concat(classify, retry, idempotency, []string{"github.com/hashicorp/golang-lru/v2"}),
	} {
		for _, used := range dependencies(t, modules, module+"/"+name) {
			if used != module && !slices.Contains(allowed, used) {
				t.Errorf("%s depends on %s", name, used)
			}
		}
	}
}

// layers is the table in docs/architecture.md, from the top.
var layers = []string{
	"cmd/mcpretry config internal/configfile internal/wrap internal/proxy",
	"client internal/group",
	"internal/engine internal/feedback",
	"internal/tenant internal/ledger internal/toolcache internal/loopguard",
	"internal/dial internal/session internal/conn internal/stdio",
	"internal/delivery internal/resend",
	"classify retry idempotency internal/rpc internal/job internal/identity internal/redact",
}

func TestNoLayerImportsOneAbove(t *testing.T) {
	var above []string
	for _, layer := range layers {
		paths := strings.Fields(layer)
		for i := range paths {
			paths[i] = module + "/" + paths[i]
		}
		for _, used := range dependencies(t, "{{.ImportPath}}", paths...) {
			if slices.Contains(above, used) {
				t.Errorf("one of %s imports %s", layer, used)
			}
		}
		above = append(above, paths...)
	}
}

func TestImportsRunOneWay(t *testing.T) {
	for name, allowed := range map[string][]string{
		"classify": nil, "retry": nil, "idempotency": nil, "client": {"classify", "retry", "idempotency"},
	} {
		for _, path := range dependencies(t, "{{.ImportPath}}", module+"/"+name) {
			if used, ours := strings.CutPrefix(path, module+"/"); ours && used != name && !strings.HasPrefix(used, "internal/") && !slices.Contains(allowed, used) {
				t.Errorf("%s imports %s", name, used)
			}
		}
	}
}

func TestConfigCompilesNoDatabaseDriver(t *testing.T) {
	if slices.Contains(dependencies(t, "{{.ImportPath}}", module+"/config"), module+"/idempotency/sqlstore") {
		t.Error("config imports sqlstore")
	}
}
