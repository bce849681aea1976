package callers

import (
	"strings"
	"testing"

	"stagefs/control/internal/profile"
)

var builtIn = agentsIn(profile.All(nil))

// words spells an argv with bars, since its words may hold spaces.
func words(line string) []string { return strings.Split(line, "|") }

func TestCommandLabel(t *testing.T) {
	for argv, want := range map[string]string{
		"/usr/bin/sed|-i|s/a b/c/|f":                               "sed -i 's/a b/c/' f",
		"node|/usr/local/bin/npm|test":                             "npm test",
		"npm run codemod":                                          "npm run codemod",
		"node|tool.js":                                             "node tool.js",
		"/bin/sh|./build.sh|all":                                   "./build.sh all",
		"bash|-o|pipefail|-lc|make && make test":                   "make && make test",
		"bwrap|--ro-bind|/|/|--|/bin/bash|-c|rm -r docs":           "rm -r docs",
		"codex-linux-sandbox|--|codex|--codex-run-as-apply-patch|": "codex",
		"sh|-c|" + strings.Repeat("é", 600):                        strings.Repeat("é", maxLabelRunes) + "…",
	} {
		if got := commandLabel(words(argv)); got != want {
			t.Errorf("%s: got %q, want %q", argv, got, want)
		}
	}
}

func TestAgentsAreKnownByTheirProfiles(t *testing.T) {
	for argv, want := range map[string]string{
		"claude|-p|hello":                                             "claude",
		"/opt/codex-x86_64-unknown-linux-musl":                        "codex",
		"node|--max-old-space-size=9|/bin/gemini":                     "gemini",
		"node|/p/node_modules/.bin/claude-agent-acp":                  "claude",
		"node|/usr/lib/node_modules/@anthropic-ai/claude-code/cli.js": "claude",
		"/usr/lib/node_modules/@openai/codex/vendor/rg":               "",
		"codex-linux-sandbox|--|true":                                 "",
		"claude-notes|add":                                            "",
		"sh|-c|rm /tmp/claude":                                        "",
		"npm|test":                                                    "",
	} {
		if got := builtIn.of(words(argv)); got != want {
			t.Errorf("%s: got %q, want %q", argv, got, want)
		}
	}
}

func TestLaunches(t *testing.T) {
	for _, c := range []struct {
		parent, child string
		want          bool
	}{
		{"npm exec tool", "sh|-c|tool", true},
		{"timeout|5|tool", "tool", true},
		{"node|/usr/bin/codex", "/opt/codex", true},
		{"node|/usr/bin/tool", "node|--no-warnings|/usr/bin/tool", true},
		{"node|/usr/bin/tool", "sh|-c|make", false},
		{"/opt/codex", "/opt/codex|--codex-run-as-apply-patch", false},
		{"bash|/usr/bin/claude", "bash|/usr/bin/claude", false},
		{"npm run build", "sh|-c|tsc", false},
	} {
		if got := builtIn.launches(words(c.parent), words(c.child)); got != c.want {
			t.Errorf("%s starting %s: got %v", c.parent, c.child, got)
		}
	}
}
