package confine

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/control/sandbox/internal/pnpm"
)

// profile is what one program must write outside the project.
type profile struct {
	program    string
	npmPackage string
	dirs       []string
	jsonFiles  []string
}

// agents have a profile only when they are the command: their settings can make them run things
// later, unconfined.
func agents() []profile {
	claude := profile{
		program: "claude", npmPackage: "@anthropic-ai/claude-code",
		dirs: []string{claudeHome()},
	}
	if os.Getenv("CLAUDE_CONFIG_DIR") == "" {
		claude.jsonFiles = []string{inHome(".claude.json")}
	}
	codex := profile{program: "codex", npmPackage: "@openai/codex", dirs: []string{codexHome()}}
	return []profile{claude, codex}
}

// buildCaches are open to every command. None of them is on a PATH or holds settings.
func buildCaches() []profile {
	cache := setting("XDG_CACHE_HOME", inHome(".cache"))
	goPath, _, _ := strings.Cut(setting("GOPATH", inHome("go")), ":")
	cargo := setting("CARGO_HOME", inHome(".cargo"))
	gradle := gradleHome()
	return []profile{
		{program: "go", dirs: []string{
			setting("GOCACHE", below(cache, "go-build")), setting("GOMODCACHE", below(goPath, "pkg/mod")), below(goPath, "pkg/sumdb"),
		}},
		{program: "cargo", dirs: []string{below(cargo, "registry"), below(cargo, "git")}},
		{program: "npm", dirs: []string{setting("npm_config_cache", inHome(".npm"))}},
		{program: "pnpm", dirs: []string{pnpm.UsualStore(), below(cache, "pnpm")}},
		{program: "yarn", dirs: []string{below(cache, "yarn"), inHome(".yarn/berry")}},
		{program: "pip", dirs: []string{setting("PIP_CACHE_DIR", below(cache, "pip"))}},
		{program: "uv", dirs: []string{setting("UV_CACHE_DIR", below(cache, "uv"))}},
		{program: "mvn", dirs: []string{inHome(".m2/repository")}},
		{program: "gradle", dirs: []string{below(gradle, "caches"), below(gradle, "wrapper"), below(gradle, "daemon"), below(gradle, "native")}},
		{program: "ccache", dirs: []string{setting("CCACHE_DIR", below(cache, "ccache"))}},
	}
}

// profilePaths returns the paths of the profiles that apply. It makes those that an installed
// program would make on its first use, and could not once confined.
func (p Policy) profilePaths() (paths []string, err error) {
	chosen := slices.DeleteFunc(agents(), func(agent profile) bool { return !p.runs(agent) })
	if p.Profile != "" && len(chosen) == 0 {
		return nil, fmt.Errorf("there is no confinement profile %q", p.Profile)
	}
	for _, each := range slices.Concat(chosen, buildCaches()) {
		for _, path := range slices.Concat(each.dirs, each.jsonFiles) {
			if _, err := os.Lstat(path); err != nil && filepath.IsAbs(path) && !within(p.Workspace, resolved(path)) {
				each.create(path)
			}
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// create leaves a failure for the program to report, if it turns out to need the path.
func (p profile) create(path string) {
	if isCache := p.npmPackage == ""; isCache {
		if _, err := exec.LookPath(p.program); err != nil {
			return
		}
	}
	if !slices.Contains(p.jsonFiles, path) {
		_ = os.MkdirAll(path, 0o700)
	} else if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_, _ = file.WriteString("{}\n")
		_ = file.Close()
	}
}

func (p Policy) runs(agent profile) bool {
	command := filepath.Base(p.Argv[0])
	if p.Profile == "" && slices.Contains([]string{"npx", "pnpx", "bunx"}, command) {
		for _, argument := range p.Argv[1:] {
			if !strings.HasPrefix(argument, "-") {
				return argument == agent.npmPackage || strings.HasPrefix(argument, agent.npmPackage+"@")
			}
		}
	}
	return cmp.Or(p.Profile, command) == agent.program
}

func claudeHome() string { return setting("CLAUDE_CONFIG_DIR", inHome(".claude")) }
func codexHome() string  { return setting("CODEX_HOME", inHome(".codex")) }
func gradleHome() string { return setting("GRADLE_USER_HOME", inHome(".gradle")) }

func setting(variable, otherwise string) string { return cmp.Or(os.Getenv(variable), otherwise) }

func inHome(name string) string { return below(os.Getenv("HOME"), name) }

// below is empty, and so names nothing, where dir is unknown.
func below(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}
