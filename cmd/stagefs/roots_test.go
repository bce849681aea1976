package main_test

import (
	"strings"
	"testing"

	"stagefs/control"
)

const makeRepository = `repository() { git init -q "$1"; (cd "$1"; echo old > f; echo "$2" > .gitignore; git add .; git commit -qm first); }; `

// newSiblings has a project and ../client, each a repository that ignores what the other does not.
func newSiblings(t *testing.T) *project {
	p := newProject(t)
	p.sh(makeRepository + `repository . '*.a'; repository ../client '*.b'`)
	return p
}

func (p *project) stagedWith(flags, script string) string {
	p.t.Helper()
	return p.stagefs(append(append([]string{"run"}, strings.Fields(flags)...), append([]string{"--"}, bashArgv(script)...)...)...)
}

func TestAnotherRootHasItsOwnRulesAndGitState(t *testing.T) {
	t.Parallel()
	p := newSiblings(t)
	p.stagedWith("--also ../client", `echo new > f; touch x.a x.b; cd ../client; echo new > f; touch x.a x.b; git commit -qam agent; git status -s`)
	wantEqual(t, "the real client", p.sh(`cd ../client; cat f; ls; git log --format=%s`), "old\nf\nfirst\n")
	wantEqual(t, "a later run", p.stagedWith("--confine", `cat ../client/f; ls -A; ls -A ../client | xargs`), "new\n.git\n.gitignore\nf\nx.a\nx.b\n.git .gitignore f x.a x.b\n")

	var status control.Status
	p.decode(&status, "status", "--json")
	describe := func(changes []control.Change) (text string) {
		for _, change := range changes {
			text += string(change.Path) + map[bool]string{true: "? ", false: " "}[change.Ignored]
		}
		return text
	}
	wantEqual(t, "the project's list", describe(status.Changes), "f x.a? x.b ")
	wantEqual(t, "the other list", describe(status.OtherRoots.Changes), "../client/f ../client/x.a ../client/x.b? ")
	wantEqual(t, "its commits", status.OtherRoots.Git[0].NewCommits, 1)
	wantContains(t, p.stagefs("diff"), "+++ b/f\n", "+++ b/../client/f\n")
	wantEqual(t, "one root's patch", p.sh(`stagefs diff --root ../client > ../c.patch; stagefs diff --root . > ../p.patch
		git -C ../client apply --numstat ../c.patch | cut -f3; git apply --numstat ../p.patch | cut -f3; git -C ../client apply --check ../c.patch`), "f\nx.a\nf\nx.b\n")

	p.sh(`stagefs commit --expect ` + status.Digest + ` --check 'grep -qx new ../client/f'`)
	wantEqual(t, "after the commit", p.sh(`cat f; cd ../client; cat f; git log --format=%s; git status -s`), "new\nnew\nagent\nfirst\n?? x.a\n")
	wantContains(t, p.stagefs("undo"), "../client/f")
	wantEqual(t, "after the undo", p.sh(`cat f; cd ../client; cat f; git log --format=%s; git status -s`), "old\nold\nfirst\n")
}

func TestHistoryCoversEveryRoot(t *testing.T) {
	t.Parallel()
	p := newSiblings(t)
	p.sh(`mkdir -p ../deep/er; echo old > ../deep/er/f`)
	const read = `cat f ../client/f ../deep/er/f | xargs`
	write := func(word string) {
		p.stagedWith("--also ../client --also ../deep/er", `echo `+word+` | tee f ../client/f ../deep/er/f`)
	}
	write("one")
	p.stagefs("checkpoint", "first")
	write("two")
	wantContains(t, p.stagefs("show", "@2"), "b/f", "b/../client/f", "b/../deep/er/f")
	p.stagefs("daemon", "stop")
	p.stagefs("rewind", "@2")
	wantEqual(t, "after the rewind", p.staged(read), "one one one\n")
	p.stagefs("undo")
	p.stagefs("session", "fork", "default", "copy")
	p.stagefs("restore", "first")
	wantEqual(t, "after the restore", p.staged(read), "one one one\n")
	wantEqual(t, "in the fork", p.stagedIn("copy", read), "two two two\n")
	wantEqual(t, "in a session without the roots", p.stagedIn("plain", read), "old old old\n")

	wantContains(t, p.stagefs("compare", "plain", "default"), "--- a/../client/f\n+++ b/../client/f\n@@ -1 +1 @@\n-old\n+one\n")
	p.sh(`stagefs commit .; stagefs discard ../deep/er/f`)
	wantEqual(t, "the real trees", p.sh(read), "one old old\n")
	p.sh(`echo mine > ../client/f; echo live > ../deep/er/f`)
	wantContains(t, p.shExit(3, `stagefs commit`).stderr, "../client/f")
	wantEqual(t, "the view", p.staged(read), "one one live\n")
}

func TestRootsStayApartAndInPlace(t *testing.T) {
	t.Parallel()
	p := newSiblings(t)
	p.stagedWith("--also ../client", `mkdir d; echo moved > d/x; mv d ../client/
		door=$(grep -o '/.stagefs-root-[0-9a-f]*' /proc/self/mountinfo | head -1); door=.$door
		test -e "$door/d/x"
		python3 -c 'import os, sys
for act, old, new in (os.rename, "f", sys.argv[1] + "/g"), (os.link, "f", sys.argv[1] + "/g"), (os.rename, sys.argv[1], "taken"):
    try: act(old, new)
    except OSError: continue
    sys.exit(f"{act.__name__} {old} {new} worked")' "$door"`)
	p.stagefs("commit")
	wantEqual(t, "the real trees", p.sh(`ls . ../client/d | xargs`), ".: f ../client/d: x\n")

	for dir, want := range map[string]string{
		"../nowhere": "no such directory", "../client/f": "no such directory", "../client/.git": "git directory",
		p.home: "--home", "..": "would be in it", p.runtimeDir: "own files",
	} {
		wantContains(t, p.execute(2, "stagefs", "run", "--also", dir, "--", "true").stderr, want)
	}
	wantContains(t, p.shExit(2, `stagefs commit ../elsewhere/f`).stderr, "outside the workspace")
	wantContains(t, p.shExit(4, `stagefs -s task run --from HEAD --also ../client -- true`).stderr, "can have no other root")
}

func TestHidingHoldsInEveryRoot(t *testing.T) {
	t.Parallel()
	p := newSiblings(t)
	p.sh(`cd ../client; echo made-up | tee .env notes key; mkdir ~/.ssh; ln -s "$PWD/key" ~/.ssh/id_ed25519; echo made-up > ~/.netrc`)
	p.stagedWith("--also ../client --home", `echo more | tee -a ../client/.env ../client/notes ~/.netrc`)
	p.staged(`echo new > ../client/f`)
	seen := p.stagedWith("--confine --hide-secrets --hide ../client/notes", `ls -A ../client | xargs; cat ~/.netrc ~/.ssh/* ../client/{.env,key} || true
		stagefs status --json; stagefs diff; stagefs steps; stagefs show @1
		for hidden in ../client/.env ~/.netrc; do ! stagefs diff $hidden || exit 9; done; ! stagefs diff --root ~`)
	wantContains(t, seen, ".git .gitignore f\n", "b/../client/f")
	for _, secret := range []string{"made-up", "more", ".env", "notes", ".netrc"} {
		if strings.Contains(seen, secret) {
			t.Errorf("the run saw %q:\n%s", secret, seen)
		}
	}
	wantContains(t, p.shExit(2, `stagefs run --hide ../client/f -- true`).stderr, "../client/f", "tracked")
}

func TestGitWorksWithItsDirectoryOutside(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]string{
		"a linked worktree":      `repository ../main '*.a'; git -C ../main worktree add -q -b task ../project`,
		"a submodule":            `repository ../lib '*.a'; cd ..; rmdir project; git init -q; git -c protocol.file.allow=always submodule -q add ./lib project`,
		"a bare one's worktree":  `repository ../main '*.a'; git clone -q --bare ../main ../bare.git; git -C ../bare.git worktree add -q -b task ../project`,
		"a separate git dir":     `git init -q --separate-git-dir ../kept; repository . '*.a'`,
		"a worktree of a root's": `repository . '*.a'; git worktree add -q -b other ../client`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(makeRepository + layout)
			const state = `cat f; git log --format=%s; git tag; git status -s; git config core.editor || true`
			flags := "--confine"
			if strings.HasSuffix(name, "root's") {
				flags += " --also ../client"
			}
			p.stagedWith(flags, `echo new > f; touch x.a; git commit -qam agent; git tag v1; git config core.editor planted
				if test -d ../client; then git -C ../client merge -q --ff-only v1; fi`)
			wantEqual(t, "before the commit", p.sh(state), "old\nfirst\n")
			wantContains(t, p.stagefs("status"), "agent", "/config")
			wantContains(t, p.stagefs("call", "git.log", "{}"), "agent")
			p.stagefs("daemon", "stop")
			p.stagefs("commit")
			wantEqual(t, "after it", p.sh(state+"; git fsck --no-dangling"), "new\nagent\nfirst\nv1\n")
			p.sh(`if test -d ../client; then cd ../client; git diff --quiet v1; test -z "$(git status -s)"; fi`)
			p.stagefs("undo")
			wantEqual(t, "after the undo", p.sh(state), "old\nfirst\n")

			p.sh(`stagefs -s b run --from HEAD --confine -- bash -ec 'echo b > f; git commit -qam branched'; stagefs -s b commit`)
			wantEqual(t, "a branch session's commit", p.sh(`git log --format=%s b --`), "branched\nfirst\n")
		})
	}
}

func TestOtherWorktreesOfAnOutsideGitDirectoryAreLeftAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(makeRepository + `repository ../main '*.a'; git -C ../main worktree add -q -b task ../project`)
	p.staged(`echo new > f; git commit -qam agent; git update-ref refs/heads/main HEAD`)
	p.sh(`cd ../main; git switch -qc side; git commit -qm mine --allow-empty; git switch -q main; git switch -q side`)
	p.stagefs("commit")
	wantEqual(t, "the other worktree", p.sh(`cd ../main; git log --format=%s; git status -s; cat f`), "mine\nfirst\nold\n")
	wantEqual(t, "the project", p.sh(`git log --format=%s; git status -s`), "agent\nfirst\n")
}

func TestAKilledCommitLeavesAllRootsOldOrAllNew(t *testing.T) {
	t.Parallel()
	const state = `cat f ../client/f ~/.rc | xargs; git -C ../client log --format=%s; find . ../client ~/.rc* -name '.stagefs-*' -o -name '*.lock'`
	for name, c := range map[string]struct {
		command, landed string
		points          []string
	}{
		"another root": {"commit", "new new old\nagent\nfirst\n", []string{"git", "swap", "swapped", "landed"}},
		"the home":     {"commit f ../client/f ~/.rc", "new new new\nfirst\n", []string{"journal", "landed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newSiblings(t)
			p.sh(`echo old > ~/.rc`)
			p.stagedWith("--also ../client --home", `echo new | tee f ../client/f ~/.rc; git -C ../client commit -qam agent`)
			outcomes := map[string]int{}
			for _, point := range c.points {
				for hit := '1'; ; hit++ {
					p.stagefs("daemon", "stop")
					result, err := p.try("bash", "-c", "STAGEFS_FAILPOINT="+point+":"+string(hit)+" stagefs "+c.command)
					noError(t, err)
					p.stagefs("status")
					got := p.sh(state)
					if result.exit != 0 {
						outcomes[got]++
					}
					if got == c.landed {
						p.sh(`stagefs daemon stop; stagefs undo`)
						got = p.sh(state)
					}
					wantEqual(t, "killed at "+point+":"+string(hit), got, "old old old\nfirst\n")
					if result.exit == 0 {
						break
					}
				}
			}
			wantEqual(t, "kinds of outcome among the kills", len(outcomes), 2)
		})
	}
}

func TestARootThatGoesKeepsItsChanges(t *testing.T) {
	t.Parallel()
	p := newSiblings(t)
	p.stagedWith("--also ../client", `echo new > f; cd ../client; echo new > g; stagefs diff --name-only g | grep -x ../client/g`)
	p.sh(`mv ../client ../away`)
	wantEqual(t, "a run meanwhile", p.staged(`cat f; ls -d ../client 2> /dev/null || true`), "new\n")
	wantContains(t, p.shExit(1, `stagefs commit`).stderr, "../client", "all is still staged")
	p.sh(`stagefs daemon stop; mv ../away ../client; yes | stagefs commit -p ../client/g || test $? = 141`)
	wantEqual(t, "the real trees", p.sh(`cat f ../client/g`), "old\nnew\n")
}

func TestARootThatMovesBehindALinkStaysStaged(t *testing.T) {
	t.Parallel()
	for _, moved := range []string{"deep", "deep/er"} {
		p := newProject(t)
		p.sh(`mkdir -p ../deep/er; echo old > ../deep/er/f`)
		p.stagedWith("--also ../deep/er", `true`)
		p.sh(`cd ..; mv ` + moved + ` away; ln -s "$PWD/away" ` + moved)
		p.staged(`echo new > ../deep/er/f`)
		wantEqual(t, "before the commit", p.sh(`cat ../deep/er/f`), "old\n")
		p.stagefs("commit")
		wantEqual(t, "after it", p.sh(`test -L ../`+moved+`; cat ../deep/er/f`), "new\n")
	}
}

func TestARootDoesNotCoverChangesOfTheHome(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir ~/notes; echo old > ~/notes/f`)
	p.stagedWith("--home", `echo new > ~/notes/f`)
	wantContains(t, p.shExit(4, `stagefs run --also ~/notes -- true`).stderr, "~/notes/f", "part of the home")
	wantEqual(t, "once that has landed", p.sh(`stagefs commit ~/notes/f > /dev/null; stagefs run --also ~/notes -- cat ~/notes/f`), "new\n")
}
