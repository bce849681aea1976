package autorun

import (
	"fmt"
	"testing"

	"stagefs/control"
)

func TestPathsThatRunByThemselves(t *testing.T) {
	for path, want := range map[control.Path]string{
		".envrc":                      "loaded by the shell in its directory true",
		"odd \xff\n/.envrc":           "loaded by the shell in its directory true",
		".vscode/tasks.json":          "an editor's tasks or settings true",
		".vscode":                     "an editor's tasks or settings true",
		"team.code-workspace":         "an editor's tasks or settings true",
		".idea/workspace.xml":         "an editor's tasks or settings true",
		".cursor/mcp.json":            "MCP servers that editors start true",
		".mcp.json":                   "MCP servers that agents start false",
		".claude/settings.local.json": "an agent's settings or hooks false",
		".claude/hooks/a/b.sh":        "an agent's settings or hooks false",
		".github/workflows/ci.yml":    "a CI workflow false",
		".git/config":                 "git's hooks or configuration true",
		"vendor/x/.git/hooks/update":  "git's hooks or configuration true",
		"sub/.git":                    "git's hooks or configuration true",
		".husky/pre-commit":           "git hooks true",
		".git/hooks/update.sample":    " false",
		"sub/.git/objects/ab/cd":      " false",
		".vscode/extensions.json":     " false",
		".github/CODEOWNERS":          " false",
		"docs/tasks.json":             " false",
		"x.envrc":                     " false",
		"src/main.go":                 " false",
	} {
		rule, _ := Of(control.Change{Path: path, Kind: control.Added})
		if got := fmt.Sprint(rule.Reason, " ", rule.OnOpen); got != want {
			t.Errorf("%q: got %q, want %q", path, got, want)
		}
	}
}

func TestOnOpenGoesByWhatTheChangeBrings(t *testing.T) {
	got := OnOpen([]control.Change{
		{Path: ".envrc", Kind: control.Deleted},
		{Path: "empty/.vscode", Kind: control.Added, Directory: true},
		{Path: "folded/.vscode", Kind: control.Added, Directory: true, FoldedFiles: 2, Ignored: true},
		{Path: "moved/.vscode", Kind: control.Renamed, Directory: true},
		{Path: "node_modules/x/.vscode/tasks.json", Kind: control.Added, Ignored: true},
		{Path: ".gitlab-ci.yml", Kind: control.Modified},
	})
	if len(got) != 2 || got[0].Path != "folded/.vscode" || got[1].Path != "moved/.vscode" {
		t.Errorf("got %v", got)
	}
}

func TestInstallScripts(t *testing.T) {
	const old = `{"scripts": {"prepare": "husky", "test": "jest"}}`
	for after, want := range map[string]string{
		`{"version": "2", "scripts": {"prepare": "husky", "test": "other"}}`: "",
		`{"scripts": {}}`: "",
		`{"scripts": {"prepare": "x", "postinstall": "y", "odd": 1}}`: "install scripts: postinstall, prepare",
		"\ufeff{\r\n\"scripts\": {\"inst\\u0061ll\": \"x\"}\r\n}":     "install scripts: install",
		`{"scripts": {"install": "x"}, "Scripts": {"install": ""}}`:   "install scripts: install",
		`../elsewhere.json`: "not readable as JSON, so it may have install scripts",
	} {
		if got := InstallScripts([]byte(old), []byte(after)); got != want {
			t.Errorf("%q: got %q, want %q", after, got, want)
		}
	}
}
