// Package autorun recognises the files that tools act on without being asked: whoever writes one can
// run code as the user, once it has landed or an editor has the view open.
//
// It goes by well-known names, so it points a reviewer at what to read. It proves nothing safe.
package autorun

import (
	"path"
	"slices"
	"strings"

	"stagefs/control"
)

// Rule says how a file comes to run.
type Rule struct {
	// Reason says what the file is, in a few words.
	Reason string
	// OnOpen is set if an editor, or the git that it starts, acts on it when the project is opened.
	OnOpen bool
	// patterns match consecutive names anywhere in a path, and so cover what lies below them.
	patterns string
}

var rules = []Rule{
	{"git's hooks or configuration", true, `.git/config .git/config.worktree .git/commondir .git/hooks .git/modules/*/config .git/modules/*/hooks
		.git/worktrees/*/config.worktree .git/worktrees/*/commondir .git/info/attributes .gitconfig .config/git`},
	{"git hooks", true, `.githooks .husky .pre-commit-config.yaml lefthook.y*ml .lefthook.y*ml lefthook-local.y*ml .lefthook`},
	{"an editor's tasks or settings", true, `.vscode/tasks.json .vscode/settings.json .vscode/launch.json *.code-workspace .devcontainer .devcontainer.json
		.idea/*.xml .idea/runConfigurations .zed/tasks.json .zed/settings.json .zed/debug.json *.sublime-project .helix
		.exrc .nvim.lua .nvimrc .vimrc .lvimrc .lazy.lua .dir-locals.el .dir-locals-2.el`},
	{"MCP servers that editors start", true, `.vscode/mcp.json .cursor/mcp.json .roo/mcp.json .kiro/settings/mcp.json`},
	{"MCP servers that agents start", false, `.mcp.json .amazonq/mcp.json`},
	{"hooks of an editor's agent", true, `.cursor/hooks.json .cursor/environment.json .windsurf/hooks.json`},
	{"an agent's settings or hooks", false, `.claude/settings.json .claude/settings.local.json .claude/hooks .claude.json
		.codex/config.toml .codex/hooks.json .codex/rules .gemini/settings.json .qwen/settings.json .cursor/cli.json .github/hooks
		opencode.json opencode.jsonc .opencode/plugin .opencode/plugins .aider.conf.yml`},
	// Editors load these too, through their plugins or the shell of their terminal.
	{"loaded by the shell in its directory", true, `.envrc mise.toml .mise.toml mise.local.toml .mise.local.toml .config/mise`},
	{"code for the package manager", false, `.pnpmfile.cjs .pnpmfile.mjs .yarnrc.yml .yarn/plugins .yarn/releases binding.gyp`},
	{"a CI workflow", false, `.github/workflows .github/actions .gitlab-ci.yml .gitlab/ci .circleci .buildkite .forgejo/workflows .gitea/workflows
		.woodpecker .woodpecker.y*ml .drone.yml .travis.yml azure-pipelines.yml bitbucket-pipelines.yml Jenkinsfile`},
}

// pattern is one of a rule's, split into names.
type pattern struct {
	rule  Rule
	names []string
}

// A status can have 100,000 paths, so most patterns are found by their first name.
var byFirstName, wildcards = func() (map[string][]pattern, []pattern) {
	literal, wild := map[string][]pattern{}, []pattern(nil)
	for _, rule := range rules {
		for text := range strings.FieldsSeq(rule.patterns) {
			p := pattern{rule, strings.Split(text, "/")}
			if strings.Contains(p.names[0], "*") {
				wild = append(wild, p)
			} else {
				literal[p.names[0]] = append(literal[p.names[0]], p)
			}
		}
	}
	return literal, wild
}()

// Of returns the rule for a change, by its path. See also InstallScripts.
func Of(change control.Change) (_ Rule, found bool) {
	names := strings.Split(string(change.Path), "/")
	isSampleHook := slices.Contains(names, ".git") && strings.HasSuffix(string(change.Path), ".sample")
	// The files of a new directory are listed themselves, unless it is folded.
	onlyHoldsOthers := change.Directory && change.FoldedFiles == 0 && change.Kind != control.Renamed
	// Packages ship their own settings and workflows, which nothing reads.
	isInstalled := change.Ignored && slices.Contains(names, "node_modules")
	if change.Kind == control.Deleted || isSampleHook || onlyHoldsOthers || isInstalled {
		return Rule{}, false
	}
	for i, name := range names {
		for _, candidates := range [][]pattern{byFirstName[name], wildcards} {
			for _, p := range candidates {
				if p.matches(names[i:]) {
					return p.rule, true
				}
			}
		}
	}
	return Rule{}, false
}

// matches also takes a path that ends part of the way: a link named .vscode, or a directory that was
// moved there, brings whatever it holds.
func (p pattern) matches(names []string) bool {
	for i := range min(len(names), len(p.names)) {
		// Far quicker than Match, which a status would call for each name and each wildcard.
		if end := p.names[i][strings.LastIndexByte(p.names[i], '*')+1:]; !strings.HasSuffix(names[i], end) {
			return false
		}
		if same, _ := path.Match(p.names[i], names[i]); !same { // the patterns are well formed
			return false
		}
	}
	isPlainFileInstead := len(names) < len(p.names) && strings.Contains(p.names[len(names)-1], "*")
	return !isPlainFileInstead
}

// OnOpen returns the changes that an editor or its git would act on if it opened the view. Give it a
// status with All, so that ignored directories are looked into.
func OnOpen(changes []control.Change) (found []control.PathReason) {
	for _, change := range changes {
		if rule, _ := Of(change); rule.OnOpen {
			found = append(found, control.PathReason{Path: change.Path, Reason: rule.Reason})
		}
	}
	return found
}
