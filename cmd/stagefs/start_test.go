package main_test

import (
	"fmt"
	"strings"
	"testing"
)

// newTaskProject is a repository with one commit, whose owner has a key and a token.
func newTaskProject(t *testing.T) *project {
	t.Helper()
	p := newProject(t)
	p.sh(`git init -q; seq 20 >f; echo base >g; git add .; git commit -qm first; mkdir ~/.ssh; echo key >~/.ssh/id_ed25519`)
	p.setenv("GITHUB_TOKEN", "token")
	return p
}

func TestStartMakesTheSafeChoicesAndResumes(t *testing.T) {
	t.Parallel()
	needOwnNetwork(t)
	p := newTaskProject(t)
	port, _ := serveHello(t)
	p.sh(`echo uncommitted >g`)
	first := p.shExit(7, `stagefs start retry --net 127.0.0.1:`+port+` --env MARK=kept -- sh -c '
		echo "[${GITHUB_TOKEN-}] [$(cat ~/.ssh/id_ed25519 2>/dev/null)] $(git branch --show-current) $(cat g)"
		echo new >h; echo x >~/planted; curl -so /dev/null -w "%{http_code}" http://unlisted.example; exit 7'`)
	wantEqual(t, "the command", first.stdout, "[] [] retry base\n403")
	wantContains(t, first.stderr, `started session retry on the branch "retry", from "main"`,
		"confined, secrets hidden, network limited to @npm, @go, @pypi, @crates, 127.0.0.1:"+port, "`stagefs -s retry review`")
	p.sh(`test ! -e h -a ! -e ~/planted`)

	again := p.shExit(0, `stagefs start retry -- sh -c 'cat h; echo $MARK; curl -so /dev/null -w "%{http_code}" http://127.0.0.1:`+port+`'`)
	wantEqual(t, "resumed", again.stdout, "new\nkept\n200")
	wantContains(t, again.stderr, "resumed session retry")

	// A check has the same limits, also in a renamed fork and after a restart. A plain run has not.
	p.sh(`stagefs session fork retry copy; stagefs session rename copy moved; stagefs daemon stop`)
	const probe = `echo "[${GITHUB_TOKEN-}] [$(cat ~/.ssh/id_ed25519 2>/dev/null)] [${MARK-}] [${HTTP_PROXY:+proxy}]"`
	wantContains(t, p.shExit(4, `stagefs -s moved commit -m work --check '`+probe+`; false'`).stderr, "[] [] [kept] [proxy]")
	wantEqual(t, "a plain run", p.stagedIn("retry", probe), "[token] [key] [] []\n")
	wantEqual(t, "after --reset", p.sh(`stagefs start retry --reset -- sh -c '`+probe+`'`), "[] [] [] [proxy]\n")
	p.sh(`stagefs session rm --force moved retry`)
	wantEqual(t, "refs left", p.sh(`git for-each-ref refs/stagefs`), "")
}

func TestStartChoosesItsCommandAndProfile(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("SHELL", "/bin/sh")
	p.setenv("ANTHROPIC_API_KEY", "key")
	plain := p.shExit(0, `echo 'echo "[$ANTHROPIC_API_KEY]"; stagefs commit || echo refused' | stagefs start a`)
	wantEqual(t, "a shell", plain.stdout, "[]\nrefused\n")
	wantContains(t, plain.stderr, "not a git repository, so session a is a live one", "--profile")
	withProfile := p.shExit(0, `echo 'echo "[$ANTHROPIC_API_KEY]"' | stagefs start a --profile claude`)
	wantEqual(t, "with a profile", withProfile.stdout, "[key]\n")
	wantContains(t, withProfile.stderr, "claude's hosts")

	p.sh(`git init -q; printf '#!/bin/sh\necho "codex $1 [$ANTHROPIC_API_KEY]"\n' >codex; chmod +x codex
		mkdir -p ~/.config/stagefs; echo 'start.command = ["./codex", "two words"]' >~/.config/stagefs/config.toml`)
	wantEqual(t, "another agent", p.stagefs("start", "a", "--no-hooks"), "codex two words []\n")
	wantContains(t, p.shExit(0, `stagefs start b`).stderr, "no commit yet, so session b is a live one")
	wantContains(t, p.shExit(2, `echo 'start.command = ["x"]' >.stagefs.toml; stagefs start c`).stderr, "start.command would widen")
}

func TestStartSaysWhatTheSettingsAndOtherRootsChange(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	p.sh(`mkdir -p ../other ~/.config/stagefs; echo 'run.net = ["a.example"]' >~/.config/stagefs/config.toml`)
	p.shExit(2, `stagefs start a --from main --also ../other -- true`)
	wantContains(t, p.shExit(0, `stagefs start a --also ../other -- touch ../other/new`).stderr,
		"another directory, so session a is a live one", "@crates, a.example", "`stagefs dashboard`")
	wantEqual(t, "resumed", p.sh(`ls ../other; stagefs start a -- ls ../other`), "new\n")
}

func TestStartRefusesWhatMakesNoSense(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	for _, arguments := range []string{
		"", "-- true", "a true", "'' -- true", "a/b -- true", "a -s b -- true", "a --net 'x y' -- true", "a --profile nobody -- true",
		"a --no-network --net example.org -- true",
	} {
		wantContains(t, p.shExit(2, "stagefs start "+arguments).stderr, "stagefs: ")
	}
	wantContains(t, p.shExit(1, `stagefs start a --from nowhere -- true`).stderr, "names no commit")
	wantContains(t, p.stagefs("session", "list"), "No sessions")
	p.shExit(2, `stagefs start a --hide f -- true`)
	// Neither is the refused pattern remembered, nor the session left without limits.
	wantEqual(t, "after a refusal", p.sh(`echo 'echo "[${GITHUB_TOKEN-}]"' | stagefs -s a shell --as-started; stagefs start a -- head -1 f`), "[]\n1\n")
	p.shExit(3, `stagefs start a --new -- true`)
}

func TestSessionListCountsAndStatusPointsToWork(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	p.sh(`stagefs start task -- sh -c 'sed -i 1d f; git commit -qam second; seq 3 >new'; stagefs session new empty`)
	p.stagedIn("live", `echo mine >g; echo 21 >>f`)
	p.sh(`echo owner >g`)
	var list struct {
		Sessions []struct {
			Name                        string
			Changes, Commits, Conflicts int
			Added                       int  `json:"lines_added"`
			Removed                     int  `json:"lines_removed"`
			HasWork                     bool `json:"has_work"`
			Overlaps                    []struct {
				Session string
				Paths   []string
			}
		}
	}
	p.decode(&list, "session", "list")
	wantEqual(t, "facts", fmt.Sprint(list.Sessions), "[{empty 0 0 0 0 0 false []} {live 2 0 1 2 1 true [{task [f]}]} {task 2 1 0 3 1 true [{live [f]}]}]")
	wantContains(t, p.stagefs("session", "list"), "task from main", "+3 -1", "with the real tree in g", "with live in f", "just now: seq 3")
	wantContains(t, p.stagefs("status"), "no changes", "These sessions have work: live, task.")
	wantEqual(t, "with work of its own", strings.Contains(p.stagefs("-s", "live", "status"), "task"), false)

	// A check holds its session for as long as it likes, and must not hold up the list.
	p.sh(`stagefs -s task commit -m work --check 'sleep 1000' >../check 2>&1 &`)
	waitUntil(t, "the check", func() bool { return strings.Contains(p.stagefs("session", "list"), "check: sleep 1000") })
	wantContains(t, p.stagefs("status"), "live, task")
	wantContains(t, p.stagefs("session", "stop", "task"), "Stopped check: sleep 1000")
	waitUntil(t, "the refusal", func() bool {
		return strings.Contains(p.sh(`cat ../check`), "the check was stopped; nothing was written")
	})
}

func TestRenameRemoveAndPrune(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	p.sh(`echo old >~/.profile; for s in a b c mounted; do stagefs session new $s; done; stagefs -s mounted mount
		stagefs start landed -- touch new; stagefs -s landed commit -m work
		stagefs start stashed -- sh -c 'echo x >g; git stash -q'
		stagefs start home -- sh -c 'echo new >~/.profile'; stagefs session rename home dotfiles
		stagefs -s work run -- touch staged; stagefs -s work checkpoint mark`)
	p.shExit(3, `stagefs session rename work a`)
	p.shExit(2, `stagefs session rename work a/b`)
	p.shExit(4, `stagefs session rename mounted other`)
	p.sh(`stagefs session rename work 作業`)
	wantEqual(t, "changes", p.changes("-s", "作業"), "added staged")
	wantContains(t, p.sh(`stagefs -s 作業 log; stagefs -s 作業 log --audit`), "mark", "session.checkpoint")
	p.shExit(1, `stagefs -s work status`)

	removed := p.shExit(4, `stagefs session rm a 作業 b a`)
	wantEqual(t, "removed", removed.stdout, "Removed session a.\nRemoved session b.\n")
	const kept = "Kept dotfiles: it has changes in your home (~/.profile).\nKept mounted: it is mounted.\nKept stashed: it has work to land.\nKept 作業: it has work to land.\n" +
		"`stagefs session prune --leftovers` also removes those that are idle and have no work to land.\n"
	wantEqual(t, "a dry run", p.stagefs("session", "prune", "--dry-run"), "Would remove session c.\nWould remove session landed.\n"+kept)
	wantEqual(t, "prune", p.stagefs("session", "prune"), "Removed session c.\nRemoved session landed.\n"+kept)
	wantEqual(t, "again", p.stagefs("session", "prune"), "No session to prune.\n"+kept)
	wantEqual(t, "the landed branch", p.sh(`git log -1 --format=%s landed`), "work\n")
}

func TestOpenRefusesWhatAnEditorWouldRun(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	p.setenv("VISUAL", `sh -c 'echo edited >>"$0/g"'`)
	p.sh(`echo .vscode >>.git/info/exclude; stagefs open`)
	wantEqual(t, "the edit", p.changes()+" "+p.sh(`cat g`), "modified g base\n")
	p.stagedIn("tasks", `mkdir .vscode; echo {} >.vscode/tasks.json`)
	p.stagedIn("config", `git config core.fsmonitor ./evil`)
	wantContains(t, p.shExit(4, `stagefs -s tasks open`).stderr, ".vscode/tasks.json", "`stagefs -s tasks open --force`")
	wantContains(t, p.shExit(4, `stagefs -s config open`).stderr, ".git/config")
	wantEqual(t, "after the refusal", p.changes("-s", "tasks"), "added .vscode")
	p.stagefs("-s", "tasks", "open", "--force")
	wantEqual(t, "forced", p.changes("-s", "tasks"), "added .vscode, modified g")
	wantContains(t, p.shExit(1, `VISUAL=no-such-editor stagefs open`).stderr, `the editor "no-such-editor" failed`)
	p.shExit(1, `stagefs -s typo open`)

	p.sh(`git config core.hooksPath tools; stagefs session new direct; stagefs -s direct session mode immediate`)
	p.stagedIn("hooks", `mkdir tools; echo true >tools/post-index-change; chmod +x tools/*`)
	wantContains(t, p.shExit(4, `stagefs -s hooks open`).stderr, "tools/post-index-change")
	wantContains(t, p.shExit(4, `stagefs -s direct open --force`).stderr, "would not be staged")
	wantEqual(t, "the real file", p.sh(`cat g`), "base\n")
}

func TestHelpBeginsWithTheEverydayCommands(t *testing.T) {
	t.Parallel()
	_, commands, _ := strings.Cut(newProject(t).stagefs("--help"), "\nEveryday:\n")
	wantEqual(t, "the first", strings.Fields(commands)[0], "start")
	wantEqual(t, "commands in no group", strings.Contains(commands, "Additional Commands"), false)
}
