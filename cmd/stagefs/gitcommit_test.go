package main_test

import (
	"fmt"
	"testing"
)

const (
	// gitSave defines `save FILE [LINE]`, which appends to a file and commits it.
	gitSave      = `save() { echo "${2:-$1}" >> "$1"; git add -- "$1"; git commit -qm "${2:-$1}"; }` + "\n"
	gitFirst     = gitSave + "git init -q; seq 100 > a; echo b > b; git add .; git commit -qm first\n"
	gitOrigin    = "mkdir ../origin; (cd ../origin;" + gitFirst + "mkdir in out; save in/i; save out/o; git branch side)\n"
	gitSoundLog  = "git fsck --no-dangling; git log --format=%s | xargs; git status --porcelain\n"
	gitRefsIndex = "git for-each-ref; cat .git/HEAD; git ls-files -s; git status --porcelain"
)

func newGitProject(t *testing.T, setup string) *project {
	t.Helper()
	t.Parallel()
	p := newProject(t)
	p.sh("git config --global protocol.file.allow always\n" + gitSave + setup)
	return p
}

func TestGitCommitsArrive(t *testing.T) {
	for name, c := range map[string]struct{ setup, history string }{
		"ordinary":      {gitFirst, " first"},
		"no commit yet": {"git init -q", ""},
		"packed":        {gitFirst + "git gc -q", " first"},
		"split index":   {gitFirst + "git config core.splitIndex true; git update-index --split-index", " first"},
		"SHA-256":       {"git init -q --object-format=sha256; save a", " a"},
		"shallow":       {gitOrigin + `git clone -q --depth 1 "file://$PWD/../origin" .`, " out/o"},
		"sparse":        {gitOrigin + "git clone -q ../origin .; git sparse-checkout set in", " out/o in/i first"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newGitProject(t, c.setup)
			before := p.fingerprint()
			p.staged(gitSave + "save a one; save c two")
			wantSameTree(t, "the real tree before the commit", p.fingerprint(), before)
			wantContains(t, p.stagefs("status"), "2 new commits")

			wantContains(t, p.stagefs("commit"), "branch main")
			wantEqual(t, "the real repository", p.sh(gitSoundLog), "two one"+c.history+"\n")
			wantEqual(t, "pending changes", p.changes(), "")

			// The view follows the real repository again.
			p.sh(gitSave + "save d three")
			wantEqual(t, "the view", p.staged(gitSoundLog), "three two one"+c.history+"\n")
			p.staged(gitSave + "save e four")
			p.stagefs("commit")
			wantEqual(t, "after a second commit", p.sh(gitSoundLog), "four three two one"+c.history+"\n")
		})
	}
}

func TestGitOwnerCommittedMeanwhile(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged("sed -i 90s/.*/session/ a; git commit -qam session")
	p.sh("sed -i 2s/.*/owner/ a; git commit -qam owner")
	wantEqual(t, "the pinned view", p.staged("git log --format=%s | xargs"), "session first\n")

	const kept = "refs/stagefs/default/heads/main"
	wantContains(t, p.stagefs("commit"), kept)
	wantEqual(t, "the owner's branch", p.sh(gitSoundLog), "owner first\n M a\n")
	wantEqual(t, "the session's commits", p.sh("git log --format=%s "+kept+" | xargs"), "session first\n")
	wantEqual(t, "the file", p.sh("sed -n '2p;90p' a"), "owner\nsession\n")
	wantEqual(t, "after the documented merge", p.sh("git stash -qu; git merge --no-edit "+kept+" >&2; git status --porcelain; sed -n '2p;90p' a"), "owner\nsession\n")
}

func TestGitCheckoutInTheViewRevertsNoNewerCommit(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged("git tag pin")
	p.sh("sed -i 2s/.*/owner/ a; echo new > new; git add .; git commit -qm owner")
	p.staged("git checkout -q .; git clean -qf; sed -i 90s/.*/session/ a")
	p.stagefs("commit")
	wantEqual(t, "the files", p.sh("sed -n '2p;90p' a; cat new"), "owner\nsession\nnew\n")
}

func TestGitStatusPinsNothing(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged("touch -d yesterday a; git status")
	p.sh(gitSave + "save c")
	wantEqual(t, "the view", p.staged(gitSoundLog), "c first\n")
}

func TestGitWorkDoesNotLandOnAnotherBranch(t *testing.T) {
	p := newGitProject(t, gitFirst+"git switch -qc other; save c; git switch -q main")
	p.staged("echo session >> b")
	p.sh("git switch -q other")
	before := p.fingerprint()
	refused := p.shExit(3, "stagefs commit")
	wantContains(t, refused.stdout+refused.stderr, "main", "other", "stagefs sync")
	wantSameTree(t, "the real tree", p.fingerprint(), before)

	p.stagefs("sync")
	p.stagefs("commit")
	wantEqual(t, "after sync", p.sh("git status -sb"), "## other\n M b\n")
}

func TestGitSyncResolvesAConflictWithANewerCommit(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged("sed -i 2s/.*/session/ a; git commit -qam session")
	p.sh("sed -i 2s/.*/owner/ a; git commit -qam owner")
	p.shExit(3, "stagefs commit")
	p.shExit(anyExit, "stagefs sync")
	p.staged("grep -q '^<<<<<<< session' a; seq 100 | sed 2s/.*/both/ > a")
	p.stagefs("commit")
	wantEqual(t, "the file", p.sh("sed -n 2p a"), "both\n")
}

func TestGitDamagedHeadDoesNotMoveTheRealOne(t *testing.T) {
	p := newGitProject(t, gitFirst)
	const position = "git symbolic-ref HEAD; git rev-parse HEAD"
	before := p.sh(position)
	for _, damage := range []string{"true", "echo junk", "echo ref: junk"} {
		p.staged("echo more >> a; " + damage + " > .git/HEAD")
		p.stagefs("commit")
		wantEqual(t, "HEAD after "+damage, p.sh(position), before)
	}
	wantEqual(t, "the file", p.sh("grep -c more a"), "3\n")
}

func TestGitNewBranchArrivesWithItsUpstream(t *testing.T) {
	p := newGitProject(t, gitOrigin+"git clone -q ../origin .")
	p.staged(gitSave + "git switch -q side; save c; git tag -a -m release v1")
	wantEqual(t, "pending changes", p.changes(), "added c")
	wantContains(t, p.stagefs("commit"), "Switched to branch side")
	wantEqual(t, "the real repository", p.sh("git status -sb; git describe"), "## side...origin/side [ahead 1]\nv1\n")
	wantEqual(t, "pending changes", p.changes(), "")

	// The switch was the session's own, so it does not hold up the next commit.
	p.staged("echo more >> c")
	p.stagefs("commit")
}

func TestGitHooksAndConfigArriveOnlyWhenNamed(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged(gitSave + "save c; echo 'echo hooked' > .git/hooks/pre-commit; git config alias.st status")
	wantEqual(t, "pending changes", p.changes(), "modified .git/config, added .git/hooks/pre-commit, added c")
	wantContains(t, p.stagefs("diff"), "# +echo hooked")
	p.sh("stagefs diff | git apply --check")

	p.stagefs("commit")
	wantEqual(t, "the real repository", p.sh("test ! -e .git/hooks/pre-commit; git config alias.st ||"+gitSoundLog), "c first\n")
	p.stagefs("commit", ".git/hooks/pre-commit")
	wantEqual(t, "the hook", p.sh("cat .git/hooks/pre-commit"), "echo hooked\n")
	wantEqual(t, "pending changes", p.changes(), "modified .git/config")
}

func TestGitPartialCommitLeavesCommitsStaged(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged(gitSave + "save c")
	p.stagefs("commit", "c")
	wantEqual(t, "after the partial commit", p.sh(gitSoundLog), "first\n?? c\n")
	p.shExit(4, "stagefs session rm default")
	p.stagefs("commit")
	wantEqual(t, "after the full commit", p.sh(gitSoundLog), "c first\n")
}

func TestGitUndo(t *testing.T) {
	p := newGitProject(t, gitFirst)
	before := p.sh(gitRefsIndex)
	p.staged(gitSave + "save c; git switch -qc topic; save d")
	p.stagefs("commit")
	p.stagefs("undo")
	wantEqual(t, "after undo", p.sh(gitRefsIndex), before)
	wantEqual(t, "the view after undo", p.staged(gitSoundLog), "d c first\n")

	p.stagefs("commit")
	wantEqual(t, "committed again", p.sh("git branch --show-current;"+gitSoundLog), "topic\nd c first\n")

	p.sh(gitSave + "save e")
	p.shExit(3, "stagefs undo")
	wantEqual(t, "after a refused undo", p.sh(gitSoundLog), "e d c first\n")
}

func TestGitDiscardDropsCommits(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged(gitSave + "save c")
	p.stagefs("discard")
	wantEqual(t, "the view", p.staged(gitSoundLog), "first\n")
	p.stagefs("undo")
	wantEqual(t, "the view after undo", p.staged(gitSoundLog), "c first\n")
}

func TestGitLockedIndexChangesNothing(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged(gitSave + "save c")
	before := p.sh(gitRefsIndex)
	p.sh("touch .git/index.lock")
	wantContains(t, p.shExit(1, "stagefs commit").stderr, ".git/index.lock")
	wantEqual(t, "the real repository", p.sh("rm .git/index.lock;"+gitRefsIndex), before)
	p.stagefs("commit")
	wantEqual(t, "once the lock has gone", p.sh(gitSoundLog), "c first\n")
}

func TestGitSubmoduleAndInnerWorktree(t *testing.T) {
	p := newGitProject(t, gitOrigin+gitFirst+`git submodule -q add ../origin sub; git commit -qm sub
		echo /inner > .git/info/exclude; git worktree add -q inner`)
	p.staged(gitSave + "(cd sub; save c); git commit -qam bump; git worktree add -q ./made; echo /made >> .git/info/exclude; cd made; save m")
	p.stagefs("commit")
	wantEqual(t, "the top", p.sh(gitSoundLog), "bump sub first\n?? made/\n")
	wantEqual(t, "the submodule", p.sh("cd sub;"+gitSoundLog), "c out/o in/i first\n")
	wantEqual(t, "the new worktree", p.sh("cd made;"+gitSoundLog), "m bump sub first\n")

	p.staged(gitSave + "cd inner; save d")
	p.stagefs("commit")
	wantEqual(t, "the worktree in an ignored directory", p.sh("cd inner;"+gitSoundLog), "d sub first\n")
}

func TestGitRepositoryMadeInTheSession(t *testing.T) {
	p := newGitProject(t, "")
	p.staged(gitFirst)
	p.stagefs("commit")
	p.stagefs("undo")
	wantEqual(t, "after undo", p.sh("ls -A"), "")
	p.stagefs("commit")
	wantEqual(t, "the real repository", p.sh(gitSoundLog), "first\n")
	p.staged(gitSave + "save c")
	p.stagefs("commit")
	wantEqual(t, "after a second commit", p.sh(gitSoundLog), "c first\n")
}

func TestGitSessionsCommitOneAfterAnother(t *testing.T) {
	p := newGitProject(t, gitFirst)
	for _, session := range []string{"one", "two"} {
		p.stagedIn(session, gitSave+"save "+session)
	}
	p.stagefs("-s", "one", "commit")
	wantContains(t, p.stagefs("-s", "two", "commit"), "refs/stagefs/two/heads/main")
	wantEqual(t, "the real repository", p.sh(gitSoundLog), "one first\n?? two\n")
}

func TestGitCommitToABranch(t *testing.T) {
	for name, setup := range map[string]string{
		"ordinary":        gitFirst,
		"linked worktree": `here=$PWD; mkdir ../main; cd ../main;` + gitFirst + `git worktree add -q "$here"`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newGitProject(t, setup)
			p.sh("sed -i 2s/.*/owner/ a")
			p.staged("sed -i 90s/.*/session/ a")
			before := p.fingerprint().without(".git")
			const commit = "GIT_AUTHOR_NAME=caller stagefs commit --branch %s -m message"
			p.sh(fmt.Sprintf(commit, "topic"))
			wantEqual(t, "the branch", p.sh("git log --format='%an %s' topic; git show topic:a | sed -n '2p;90p'"), "caller message\ntest first\n2\nsession\n")
			wantSameTree(t, "the work tree", p.fingerprint().without(".git"), before)
			wantEqual(t, "pending changes", p.changes(), "modified a")

			wantContains(t, p.shExit(3, fmt.Sprintf(commit, "topic")).stderr, "already exists")
			p.staged("sed -i 2s/.*/session/ a")
			p.shExit(3, fmt.Sprintf(commit, "other"))
		})
	}
}

func TestGitStashesAndRewrittenCommitsAreKept(t *testing.T) {
	p := newGitProject(t, gitFirst+"echo owner >> b; git stash -qm owner")
	p.staged("git commit -q --amend -m amended; for n in 1 2; do echo $n >> a; git stash -qm $n; done")
	p.stagefs("commit")
	wantEqual(t, "the kept refs", p.sh("git for-each-ref --format='%(refname:lstrip=3) %(subject)' refs/stagefs/default"),
		"heads/main amended\nstash/0 On main: 2\nstash/1 On main: 1\n")
	wantEqual(t, "the real repository", p.sh("git stash list --format=%s;"+gitSoundLog), "On main: owner\nfirst\n")
}

func TestGitHousekeepingOnBothSides(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged(gitSave + "save c; git gc -q --prune=now; save d")
	p.sh("git gc -q --prune=now")
	wantEqual(t, "the view", p.staged(gitSoundLog), "d c first\n")
	wantContains(t, p.stagefs("status"), "2 new commits")
	p.stagefs("commit")
	wantEqual(t, "the real repository", p.sh(gitSoundLog), "d c first\n")
}

func TestGitDaemonKilledWhileRefsMove(t *testing.T) {
	const old, landed = "first\n", "d c first\n"
	for _, c := range []struct{ command, point, want string }{
		{"commit", "git", old}, {"commit", "swapped", old}, {"commit", "landed", landed},
		{"undo", "git", landed}, {"undo", "swap", landed}, {"undo", "landed", old},
	} {
		t.Run(c.command+" at "+c.point, func(t *testing.T) {
			p := newGitProject(t, gitFirst)
			p.staged(gitSave + "save c; git switch -qc topic; save d")
			if c.command == "undo" {
				p.stagefs("commit")
			}
			p.stagefs("daemon", "stop")
			p.shExit(1, "STAGEFS_FAILPOINT="+c.point+" stagefs "+c.command)
			p.stagefs("status")
			wantEqual(t, "after recovery", p.sh(gitSoundLog+"find . -name '*.lock' -o -name '*stagefs*'"), c.want)
			p.stagefs("commit")
			wantEqual(t, "after another commit", p.sh("git branch --show-current;"+gitSoundLog), "topic\n"+landed)
		})
	}
}
