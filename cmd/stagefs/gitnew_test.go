//go:build newgit

package main_test

import "testing"

// These need git 2.54 or later. `make test-new-git` runs them, with the other tests of git.

const (
	gitReftable = "git config --global init.defaultRefFormat reftable\n"
	gitDiverged = gitFirst + "git switch -qc side; save b side; git switch -q main; save b main\n"
	gitFormat   = "git rev-parse --show-ref-format; git log --format=%s | xargs; git status -s"
)

func TestGitWithAReftable(t *testing.T) {
	for name, story := range map[string]gitStory{
		"commits in a worktree": {
			setup: gitReftable + gitWithTask, session: "save c; cd .agents/task; save d",
			check: gitFormat + "; git -C .agents/task status -sb; git log -1 --format=%s task", want: "reftable\nc .agents/ first\n## task\nd",
		},
		"an autostash": {
			setup: gitReftable + gitDiverged, session: "echo precious >> a; ! git merge --autostash side",
			check: "git show refs/stagefs/default/autostash:a | tail -1", want: "precious",
		},
		"the session's unfinished cherry-pick": {
			setup: gitReftable + gitDiverged, session: "! git cherry-pick side", check: "git status -s", want: " M b",
		},
		"no commit lands under the owner's revert": {
			setup: gitReftable + gitDiverged + "! git revert side", session: "save b resolved",
			check: "git log -1 --format=%s; git log -1 --format=%s refs/stagefs/default/heads/main", want: "main\nresolved",
		},
		"the owner changes to it":     {setup: gitFirst, session: "save c", owner: "git refs migrate --ref-format=reftable", check: gitFormat, want: "reftable\nc first"},
		"the owner changes from it":   {setup: gitReftable + gitFirst, session: "save c", owner: "git refs migrate --ref-format=files", check: gitFormat, want: "files\nc first"},
		"the session changes to it":   {setup: gitFirst, session: "save c; git refs migrate --ref-format=reftable; save d", check: gitFormat + "; stagefs run -- git log -1 --format=%s", want: "files\nd c first\nd"},
		"the session changes from it": {setup: gitReftable + gitFirst, session: "git refs migrate --ref-format=files; save c", check: gitFormat, want: "reftable\nc first"},
		"and changes another setting": {
			setup: gitFirst, session: "git config alias.x y; git refs migrate --ref-format=reftable; save c",
			refused: "stagefs commit . .git/config", says: "the change of ref format", lands: "hint; stagefs commit", check: gitFormat, want: "files\nc first",
		},
	} {
		t.Run(name, story.play)
	}
}

func TestGitHooksInTheConfigurationDoNotRun(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged(gitSave + "save c; git switch -qc topic; echo more >> a")
	p.sh(`for event in reference-transaction post-index-change pre-commit post-commit; do git config --global --add hook.a=b.event $event; done
		git config --global hook.a=b.command "touch $HOME/ran #"`)
	p.sh("stagefs commit --branch other -m message; stagefs commit; stagefs undo; test ! -e ~/ran")
	p.sh("git tag proof; test -e ~/ran")
}
