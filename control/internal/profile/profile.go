// Package profile says what a program needs outside the project: the paths that it writes, its
// variables and its hosts. builtin.toml has the profiles that come with stagefs, and users add theirs
// in the same form.
package profile

import (
	_ "embed"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"stagefs/control"
	"stagefs/control/internal/hosts"
)

// Profile is one program's needs.
type Profile struct {
	// Commands are the names of its programs, and of the npm packages that npx starts them from.
	Commands []string `toml:"commands"`
	// ACP is the command line with which it speaks the Agent Client Protocol. That makes it an agent of this name.
	ACP []string `toml:"acp"`
	// Writes are directories and Files single files, both as Env.Path reads them.
	Writes []string `toml:"writes"`
	Files  []string `toml:"files"`
	// Env has the names of its variables, in which * stands for any text.
	Env []string `toml:"env"`
	// Hosts are as for --net. "$NAME" is the host of the URL in that variable.
	Hosts []string `toml:"hosts"`
	// Shared opens its paths to every command, as befits a cache.
	Shared bool `toml:"shared"`
}

// Set has profiles by name.
type Set map[string]Profile

//go:embed builtin.toml
var builtInText []byte

var builtIn = sync.OnceValue(func() Set {
	var file struct{ Profile Set }
	if err := toml.Unmarshal(builtInText, &file); err != nil {
		panic(err)
	}
	return file.Profile
})

// All returns the built-in profiles and the user's. One with a built-in name adds to that.
func All(users Set) Set {
	all := maps.Clone(builtIn())
	for name, more := range users {
		p := all[name]
		if len(more.ACP) > 0 {
			p.ACP = more.ACP
			p.Commands = slices.Concat(p.Commands, []string{name}) // a turn knows its profile by the agent's name
		}
		all[name] = Profile{
			ACP:      p.ACP,
			Commands: slices.Concat(p.Commands, more.Commands), Writes: slices.Concat(p.Writes, more.Writes),
			Files: slices.Concat(p.Files, more.Files), Env: slices.Concat(p.Env, more.Env), Hosts: slices.Concat(p.Hosts, more.Hosts),
			Shared: p.Shared || more.Shared,
		}
	}
	return all
}

// Names returns the profiles' names, sorted.
func (s Set) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Of returns the names of a command's profiles: those that list it, and the one that is asked for.
func (s Set) Of(argv []string, asked string) ([]string, error) {
	if _, known := s[asked]; !known && asked != "" && asked != control.NoProfile {
		return nil, fmt.Errorf("there is no confinement profile %.80q; there are %s", asked, strings.Join(s.Names(), ", "))
	}
	commands := commandsIn(argv)
	return slices.DeleteFunc(s.Names(), func(name string) bool {
		listed := slices.ContainsFunc(commands, func(command string) bool { return slices.Contains(s[name].Commands, command) })
		applies := name == asked || listed && (s[name].Shared || asked != control.NoProfile)
		return !applies
	}), nil
}

// commandsIn returns the name of the program and, if that starts an npm package, the package's.
func commandsIn(argv []string) []string {
	if len(argv) == 0 {
		return nil
	}
	program := filepath.Base(argv[0])
	operand := slices.IndexFunc(argv[1:], func(argument string) bool { return !strings.HasPrefix(argument, "-") })
	if operand < 0 || !slices.Contains([]string{"npx", "pnpx", "bunx"}, program) {
		return []string{program}
	}
	name := argv[1+operand]
	if version := strings.LastIndexByte(name, '@'); version > 0 {
		name = name[:version]
	}
	return []string{program, name}
}

// Paths returns what the profile writes in an environment.
func (p Profile) Paths(env Env) (paths []control.ProfilePath) {
	for i, template := range slices.Concat(p.Writes, p.Files) {
		found := control.Path(env.Path(template))
		if found != "" && !slices.ContainsFunc(paths, func(earlier control.ProfilePath) bool { return earlier.Path == found }) {
			paths = append(paths, control.ProfilePath{Path: found, IsFile: i >= len(p.Writes)})
		}
	}
	return paths
}

// HasVariable reports whether a variable is the program's own.
func (p Profile) HasVariable(name string) bool { return MatchesAny(p.Env, name) }

// MatchesAny reports whether a variable's name matches one of the patterns.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches || pattern == name
	})
}

// HostsIn returns the profile's hosts in an environment. A variable that holds no URL adds none.
func (p Profile) HostsIn(env Env) (entries []string) {
	for _, entry := range p.Hosts {
		variable, isVariable := strings.CutPrefix(entry, "$")
		if !isVariable {
			entries = append(entries, entry)
		} else if server, found := serverOf(env.Get(variable)); found {
			entries = append(entries, server.String())
		}
	}
	return entries
}

func serverOf(address string) (hosts.Rule, bool) {
	parsed, err := url.Parse(address)
	if err != nil {
		return hosts.Rule{}, false
	}
	host, port := parsed.Hostname(), parsed.Port()
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if port == "" {
		number, _ := net.LookupPort("tcp", parsed.Scheme)
		port = fmt.Sprint(number)
	}
	server, err := hosts.Destination(host, port)
	return server, err == nil
}

// Check says what is wrong with a user's profiles, starting with the key.
func (s Set) Check() error {
	for _, name := range s.Names() {
		if name == "" || name == control.NoProfile {
			return fmt.Errorf("profile: %q cannot be a profile's name", name)
		}
		if len(s[name].ACP) > 0 && slices.Contains([]string{"acp", "resume", "message", "stop", "status"}, name) {
			return fmt.Errorf("profile.%s: the command agent has another use for that name", name)
		}
		if err := s[name].check(); err != nil {
			return fmt.Errorf("profile.%s.%w", control.Path(name).Display(), err)
		}
	}
	return nil
}

func (p Profile) check() error {
	if len(p.ACP) > 0 && (p.ACP[0] == "" || strings.ContainsRune(strings.Join(p.ACP, ""), 0)) {
		return fmt.Errorf("acp: %q is not a program and its arguments", p.ACP)
	}
	for _, command := range p.Commands {
		if isPath := strings.Contains(command, "/") && !strings.HasPrefix(command, "@"); isPath || command == "" {
			return fmt.Errorf("commands: %q is not the bare name of a program or an npm package", command)
		}
	}
	if err := checkTemplates(p.Writes); err != nil {
		return fmt.Errorf("writes: %w", err)
	}
	if err := checkTemplates(p.Files); err != nil {
		return fmt.Errorf("files: %w", err)
	}
	for _, pattern := range p.Env {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.Contains(pattern, "=") {
			return fmt.Errorf("env: %q is not the name of a variable, or a pattern such as TOOL_*", pattern)
		}
	}
	if _, err := hosts.Parse(p.HostsIn(nil)); err != nil {
		return fmt.Errorf("hosts: %w", err)
	}
	return nil
}
