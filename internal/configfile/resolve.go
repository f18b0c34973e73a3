package configfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/internal/toolname"
)

// Options says how to resolve a file. The zero value gives every enabled server.
type Options struct {
	// Only, if set, names the servers to resolve. Their fallbacks come too. The others'
	// variables need not be set.
	Only []string
	// Defaults are the options that the file's settings are laid over.
	Defaults client.Options
	// Rules are laid over the file's own.
	Rules []classify.Layer
	// LookupEnv gives the variables' values. Nil means [os.LookupEnv].
	LookupEnv func(name string) (string, bool)
}

// A Config is a file with its variables filled in and its settings checked.
type Config struct {
	// Servers are the enabled servers, in the file's order.
	Servers []*Server
	// Journal is where the file keeps its journal, or nil. It is not opened here.
	Journal *Journal
	// File is what it was resolved from.
	File *File
}

// Offered returns the servers whose tools are offered, which is all but the standbys.
func (c *Config) Offered() []*Server {
	return slices.DeleteFunc(slices.Clone(c.Servers), func(s *Server) bool { return s.Standby })
}

// UseStore gives every server one journal, which keeps its entries in store or, if that is
// nil, in memory. They must share one, or an operation that is in doubt on one server could
// run again on another.
func (c *Config) UseStore(store idempotency.Store) {
	journal := &idempotency.Journal{Store: store}
	if c.Journal != nil {
		journal.ReplayWindow = c.Journal.ReplayWindow
	}
	for _, s := range c.Servers {
		s.Options.Journal = journal
	}
}

// A resolver holds what the servers of one file share.
type resolver struct {
	reader
	file *File
	opts Options
	restrictions
	folder    string // the file's own
	workspace workspace
	// referred holds the variables that the whole file refers to; see variablesIn.
	referred map[string]bool
	tables   []ruleTable
}

func (f *File) newResolver(opts Options) (*resolver, error) {
	folder, err := folderOf(f.Path)
	if err != nil {
		return nil, err
	}
	if opts.LookupEnv == nil {
		opts.LookupEnv = os.LookupEnv
	}
	r := &resolver{reader: reader{path: f.Path}, file: f, opts: opts, folder: folder}
	r.workspace, err = workspaceOf(folder)
	return r, err
}

// Resolve fills in the variables, reads the files that f names, and checks the settings.
func (f *File) Resolve(opts Options) (*Config, error) {
	r, err := f.newResolver(opts)
	if err != nil {
		return nil, err
	}
	r.readRestrictions(r.workspace.path)
	wanted, err := r.choose(opts.Only)
	if err != nil {
		return nil, err
	}

	// Disabled servers count too, so that turning one on renames no other's tools.
	prefixes := toolname.Prefixes(f.names())
	servers := make([]*Server, len(f.Entries))
	resolve := func(i int) *Server {
		if servers[i] == nil {
			servers[i] = r.server(f.Entries[i], prefixes[i])
		}
		return servers[i]
	}
	for _, i := range wanted {
		server := resolve(i)
		if j, ok := r.fallbackOf(server); ok {
			server.Fallback = resolve(j)
			server.Fallback.Standby = true
			if second := server.Fallback.fallback; second != nil {
				r.failf(second.Line, "%s is a fallback, and so cannot have one", shown(server.Fallback.Name))
			}
		}
	}

	config := &Config{Servers: slices.DeleteFunc(servers, func(s *Server) bool { return s == nil }), Journal: r.journal(), File: f}
	if err := r.err(); err != nil {
		return nil, err
	}
	return config, nil
}

// Adopt gives a server that a host has described on our command line the settings in that host's
// file, where it has the given name. The host itself applies all else that the file says.
func (f *File) Adopt(s *Server, name string, opts Options) (*Config, error) {
	r, err := f.newResolver(opts)
	if err != nil {
		return nil, err
	}
	s.Name, s.file, s.entry, s.Inherit = name, f, f.wrappedAs(name), new(true)
	// The host has filled these in, and they are the server's whatever inherit_env says.
	s.Env, r.variables = map[string]*string{}, r.newVariables()
	variables := r.passedOn(s.entry)
	for _, member := range s.entry.Reach.Get(f.Host.EnvKey).AllMembers() {
		variables = append(variables, member.Key)
	}
	for _, variable := range variables {
		if value, isSet := r.opts.LookupEnv(variable); isSet {
			s.Env[variable] = &value
		}
	}
	r.settings(s, s.entry)
	config := &Config{Servers: []*Server{s}, Journal: r.journal(), File: f}
	return config, r.err()
}

// wrappedAs returns the entry that has a name, or that had it when it was wrapped, or an empty one.
func (f *File) wrappedAs(name string) Entry {
	found := Entry{Node: new(document.Node)}
	// Claude Code prefers a project's own server, and starts it in that project.
	for _, e := range slices.Concat(f.OfProjects, f.Entries) {
		switch {
		case e.project != "" && !isSameFolder(e.project, "."):
		case e.Name == name:
			return e
		case hasArgument(e, "--name="+name):
			found = e
		}
	}
	return found
}

// folderOf returns the folder of a file, or the current one if the file is a pipe.
func folderOf(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.Getwd()
	}
	return filepath.Abs(filepath.Dir(path))
}

func (f *File) names() []string {
	names := make([]string, len(f.Entries))
	for i, entry := range f.Entries {
		names[i] = entry.Name
	}
	return names
}

// ServerOf returns the server whose prefix a tool's name starts with.
func (f *File) ServerOf(tool string) (server string, ok bool) {
	prefix, _, hasPrefix := toolname.Split(tool)
	i := slices.Index(toolname.Prefixes(f.names()), prefix)
	if !hasPrefix || i < 0 {
		return "", false
	}
	return f.Entries[i].Name, true
}

// choose returns the indexes of the servers to resolve.
func (r *resolver) choose(only []string) ([]int, error) {
	f := r.file
	if len(f.Entries) == 0 {
		return nil, fmt.Errorf(`%s: the file has servers only under "projects"; want them under "mcpServers" at the top`, f.Path)
	}
	for _, name := range only {
		switch i := slices.Index(f.names(), name); {
		case i < 0:
			return nil, fmt.Errorf("%s: %w", f.Path, unknownWord("server", name, f.names()))
		case f.Entries[i].Disabled:
			return nil, fmt.Errorf("%s:%d: the server %s is disabled", f.Path, f.Entries[i].member.Line, shown(name))
		case r.forbids(f.Entries[i]):
			return nil, fmt.Errorf("%s:%d: the server %s is ruled out by the host's list of allowed or excluded servers", f.Path, f.Entries[i].member.Line, shown(name))
		}
	}
	var chosen []int
	for i, entry := range f.Entries {
		isWanted := len(only) == 0 || slices.Contains(only, entry.Name)
		if isWanted && r.isEnabled(entry) {
			chosen = append(chosen, i)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s: every server is disabled, or ruled out by the host's lists", f.Path)
	}
	return chosen, nil
}

func (r *resolver) isEnabled(e Entry) bool { return !e.Disabled && !r.forbids(e) }

// fallbackOf returns the index of a server's fallback, unless it has none that is enabled.
func (r *resolver) fallbackOf(s *Server) (int, bool) {
	if s.fallback == nil {
		return 0, false
	}
	name := r.word(s.fallback, "the name of a server")
	i := slices.Index(r.file.names(), name)
	switch {
	case name == "":
	case i < 0:
		r.unknown(s.fallback, "server", r.file.names())
	case name == s.Name:
		r.failf(s.fallback.Line, "a server cannot be its own fallback")
	default:
		return i, r.isEnabled(r.file.Entries[i])
	}
	return 0, false
}

func (r *resolver) newVariables() *variables {
	return &variables{
		references: r.file.Host.references, lookup: r.opts.LookupEnv, workspace: r.workspace, folder: r.folder,
		inputs: cmp.Or(r.file.Root.Get("inputs"), r.file.Root.Get("mcp", "inputs")), given: map[string]string{},
	}
}

// pathFrom reads a path, which if relative starts from the given folder.
func (r *resolver) pathFrom(folder string, n *document.Node) string {
	return pathFrom(folder, r.fileName(n, "the path of a file or folder"))
}

func pathFrom(folder, path string) string {
	if path = withHome(path); path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// withHome does for a leading "~/" what a shell would.
func withHome(path string) string {
	home, err := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, "~/"); ok && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}
