package gitctl

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// gitState prints all that a commit may move, in every repository of the tree.
const gitState = `find . -name .git | sort | while read -r dir; do (cd "${dir%.git}"
	git for-each-ref; git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files -sv; git config --local --list | sort); done`

const withOrigin = "mkdir ../origin; (cd ../origin; " + oneCommit + "mkdir in out; save in/i; save out/o; git branch side HEAD~)\n"

// copyFiles does the store's part of a commit, or of an undo.
func (f *fixture) copyFiles(from string, paths []string) {
	for _, path := range paths {
		target := filepath.Join(f.real, path)
		check(f.t, os.RemoveAll(target))
		if v := version(from, path); v != nil {
			content, err := v.Open()
			check(f.t, err)
			check(f.t, repo.WriteFile(target, content, v.Mode))
			check(f.t, content.Close())
		}
	}
}

// unguarded returns the files that a plain commit applies.
func (f *fixture) unguarded() []string {
	return slices.DeleteFunc(f.state().Changed, func(path string) bool { return f.Role(path) == overlaystore.RoleGuarded })
}

func (f *fixture) land() overlaystore.GitPlan {
	f.t.Helper()
	state, files := f.state(), f.unguarded()
	plan, err := f.Prepare(f.t.Context(), state, false)
	check(f.t, explained(err))
	f.copyFiles(f.view, files)
	check(f.t, explained(f.Apply(f.t.Context(), plan.Intent)))
	return plan
}

type landingCase struct {
	setup, session, owner string
	// want is the output of check in the real tree after the commit.
	check, want string
	notes       []string
}

const (
	logAndStatus = "git log --format=%s | xargs; git status --porcelain"
	keptRefs     = "git for-each-ref --format='%(refname) %(subject)' refs/stagefs"
)

var landingCases = map[string]landingCase{
	"two commits": {
		session: "save a x; git rm -q b; save $'odd\\n\\xff' y",
		check:   logAndStatus, want: "y x first", notes: []string{"Fast-forwarded branch main."},
	},
	"no commit yet": {setup: "git init -q", session: "save a; save b", check: logAndStatus, want: "b a", notes: []string{"Created branch main."}},
	"SHA-256":       {setup: "git init -q --object-format=sha256; save a", session: "save b; git tag v1", check: logAndStatus + "; git tag", want: "b a\nv1"},
	"split index":   {setup: oneCommit + "git config core.splitIndex true; git update-index --split-index", session: "save c; save d", check: logAndStatus, want: "d c first"},
	"packed":        {setup: oneCommit + "git gc -q", session: "save c; git gc -q; save d", check: logAndStatus, want: "d c first"},
	"shallow":       {setup: withOrigin + `git clone -q --depth 1 "file://$PWD/../origin" .`, session: "save c", check: logAndStatus, want: "c out/o"},
	"shallow, fetching another branch": {
		setup:   withOrigin + `git clone -q --depth 1 "file://$PWD/../origin" .`,
		session: "git fetch -q --depth 1 origin side:side", check: "git log --format=%s side", want: "in/i",
	},
	"unshallowed": {
		setup:   withOrigin + `git clone -q --depth 1 "file://$PWD/../origin" .`,
		session: "git fetch -q --unshallow", check: "git rev-parse --is-shallow-repository;" + logAndStatus, want: "false\nout/o in/i first",
	},
	"a shallow fetch hides no real history": {
		setup: withOrigin + `git clone -q "file://$PWD/../origin" .`, session: "git fetch -q --depth 1", check: logAndStatus, want: "out/o in/i first",
	},
	"sparse index": {
		setup:   withOrigin + "git clone -q --no-hardlinks ../origin .; git sparse-checkout set --sparse-index in",
		session: "save in/i mine; (cd ../origin; save out/new); git pull -q --rebase=false --no-edit origin main; git sparse-checkout reapply; git ls-files --sparse | grep -x out/",
		check:   "git status --porcelain; git ls-files -t out; test ! -e out", want: "S out/new\nS out/o",
	},
	"partial clone": {
		setup:   withOrigin + `git -C ../origin config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD/../origin" .`,
		session: "(cd ../origin; save a one; save a two); git pull -q; save c", check: logAndStatus, want: "c two one out/o in/i first",
	},
	"the owner committed too": {
		session: "save c", owner: "save d",
		check: logAndStatus + ";" + keptRefs, want: "d first\n?? c\nrefs/stagefs/work/heads/main c",
		notes: []string{"has moved in the real repository too; the session's version is at refs/stagefs/work/heads/main.", "HEAD stays at main"},
	},
	"what was kept before stays": {
		setup:   oneCommit + "git update-ref refs/stagefs/work/heads/main HEAD",
		session: "git commit -q --amend -m amended",
		check:   logAndStatus + ";" + keptRefs, want: "first\nrefs/stagefs/work/2/heads/main amended\nrefs/stagefs/work/heads/main first",
		notes: []string{"rewrote its history"},
	},
	"the owner's additions stay": {
		setup: oneCommit + "echo early > e; git add e", session: "echo s >> a; git commit -qm s a; echo s > s; git add s; echo p > p; git add -N p; touch z; git add z",
		owner: "echo late >> b; git add b", check: logAndStatus, want: "s first\nM  b\nA  e\nA  s\nA  z\n?? p",
	},
	"both added one path": {
		session: "echo session >> a; git add a", owner: "echo owner > a; git add a; git show HEAD:a > a",
		check: "git show :a refs/stagefs/work/index:a", want: "owner\none\nsession", notes: []string{"keeps its own version of a."},
	},
	"new branch, its upstream and tags": {
		setup:   withOrigin + "git clone -q ../origin .",
		session: "git switch -q side; save c; git tag -a -m note v1; git branch $'\\xe9'",
		check:   "git status -sb; git describe; git rev-parse -q --verify $'\\xe9' | wc -l", want: "## side...origin/side [ahead 1]\nv1\n1",
		notes: []string{"Switched to branch side."},
	},
	"an upstream cannot name a command": {
		session: "git branch x; git config branch.x.remote 'ext::touch ran'; git config branch.x.merge refs/heads/x",
		check:   "git config branch.x.remote || git branch --list x", want: "  x",
	},
	"new branch while the owner committed": {
		session: "git switch -qc topic; save c", owner: "save d",
		check: logAndStatus + "; git log --format=%s topic | xargs", want: "d first\n?? c\nc first", notes: []string{"Created branch topic."},
	},
	"commit, then another branch": {
		session: "save c; git switch -qc topic; save d",
		check:   logAndStatus + "; git log --format=%s main | xargs", want: "d c first\nc first",
	},
	"a checked-out branch does not move without its files": {
		session: "save c; git switch -qc topic HEAD~", owner: "git branch topic $(git commit-tree -m other HEAD^{tree})",
		check: logAndStatus + ";" + keptRefs, want: "first\nrefs/stagefs/work/heads/main c\nrefs/stagefs/work/heads/topic first",
	},
	"nothing is deleted or overwritten": {
		setup:   oneCommit + "git branch old; git tag v1",
		session: "git branch -qD old; git branch old/new; save c; git tag -f v1; git replace HEAD HEAD~",
		check:   "git for-each-ref --format='%(refname) %(subject)' refs/heads refs/tags refs/replace refs/stagefs/work/{heads,tags}",
		want:    "refs/heads/main c\nrefs/heads/old first\nrefs/stagefs/work/heads/old/new first\nrefs/stagefs/work/tags/v1 c\nrefs/tags/v1 first",
		notes:   []string{"keeps branch old, which the session deleted"},
	},
	"stashes": {
		setup:   oneCommit + "echo o >> a; git stash -qm owner",
		session: "echo 1 >> a; git stash -qm one; echo 2 > u; git stash -qum two",
		check:   "git stash list --format=%s;" + keptRefs + "; git stash apply -q refs/stagefs/work/stash/0 >&2; cat u; rm u",
		want:    "On main: owner\nrefs/stagefs/work/stash/0 On main: two\nrefs/stagefs/work/stash/1 On main: one\n2",
	},
	"the empty tree": {session: "git rm -q a b; git commit -qm none", check: logAndStatus, want: "none first"},
	"detached commits": {
		session: "git switch -q --detach; save c",
		check:   logAndStatus + ";" + keptRefs, want: "c first\nrefs/stagefs/work/detached c", notes: []string{"HEAD is now detached"},
	},
	"leaving the owner's detached commit": {
		setup: oneCommit + "git switch -q --detach; save c", session: "git switch -q main 2>&1",
		check: logAndStatus + ";" + keptRefs, want: "first\nrefs/stagefs/work/previous c",
	},
	"a commit that only the reflog had": {
		session: "save c; git rev-parse HEAD > ../id; git reset -q --hard HEAD~", check: "git show $(cat ../id):c", want: "c",
	},
	"an unfinished rebase": {
		setup:   oneCommit + "git switch -qc side; save a side; git switch -q main",
		session: "save a mine; echo aside >> b; ! git rebase --autostash side",
		check:   logAndStatus + "; git show refs/stagefs/work/autostash:b refs/stagefs/work/heads/main:a", want: "first\n M a\ntwo\naside\none\nmine",
		notes: []string{"left a rebase unfinished"},
	},
	"resolving the owner's merge": {
		setup:   oneCommit + "git switch -qc side; save a side; git switch -q main; save a main; ! git merge side",
		session: "echo both > a; git add a", check: "git status --porcelain; test -e .git/MERGE_HEAD", want: "M  a",
	},
	"no commit lands under the owner's merge": {
		setup:   oneCommit + "git switch -qc side; save a side; git switch -q main; save a main; ! git merge side",
		session: "save a merged", check: "git log -1 --format=%s;" + keptRefs, want: "main\nrefs/stagefs/work/heads/main merged",
		notes: []string{"a merge is under way"},
	},
	"a branch that another worktree has": {
		setup: oneCommit + "git worktree add -q -b side ../other", session: "save c; git update-ref refs/heads/side HEAD",
		check: "git -C ../other status --porcelain; git log -1 --format=%s side;" + keptRefs, want: "first\nrefs/stagefs/work/heads/side c",
		notes: []string{"it is checked out in "},
	},
	"a worktree inside the workspace": {
		setup: oneCommit + "echo /inner > .git/info/exclude; git worktree add -q -b side inner", session: "save c; cd inner; save d",
		check: logAndStatus + "; cd inner;" + logAndStatus, want: "c first\nd first",
	},
	"a worktree made in the session": {
		setup: oneCommit + "git branch side", session: "git worktree add -q inner side; cd inner; save d", check: "cd inner;" + logAndStatus, want: "d first",
	},
	"submodule": {
		setup:   withOrigin + oneCommit + "git submodule -q add ../origin lib/sub; git commit -qm sub",
		session: "(cd lib/sub; save c); git commit -qam bump",
		check:   logAndStatus + "; cd lib/sub; git fsck --no-dangling;" + logAndStatus, want: "bump sub first\nc out/o in/i first",
		notes: []string{"lib/sub: Fast-forwarded branch main."},
	},
	"nested repository alone": {setup: "git init -q n; cd n; save a", session: "cd n; save b", check: "cd n;" + logAndStatus, want: "b a"},
	"LFS objects": {
		session: `id=$(echo big | sha256sum | cut -c-64); dir=.git/lfs/objects/${id:0:2}/${id:2:2}; mkdir -p $dir; echo big > $dir/$id`,
		check:   "cat .git/lfs/objects/*/*/*", want: "big",
	},
	"the git directory removed": {session: "rm -rf .git", check: logAndStatus, want: "first", notes: []string{"the real one is kept"}},
	"another history":           {session: "rm -rf .git; git init -q; save c", check: logAndStatus + ";" + keptRefs, want: "first\n?? c\nrefs/stagefs/work/heads/main c"},
	"no hook or setting of the session runs": {
		setup: oneCommit + "git config core.hooksPath hooks",
		session: `mkdir hooks; for hook in reference-transaction post-index-change; do printf '#!/bin/sh\ntouch "%s"' "$PWD/../ran" > hooks/$hook; done
			save c; chmod +x hooks/*; git config core.fsmonitor "$PWD/hooks/post-index-change"`,
		check: "test ! -e ../ran; rm -r hooks;" + logAndStatus, want: "c first",
	},
}

// TestLanding also holds every case to what any commit promises: a dry run writes nothing and says
// the same, git finds no damage, undo restores the state, and committing again gives the same.
func TestLanding(t *testing.T) {
	for name, c := range landingCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.setup == "" {
				c.setup = oneCommit
			}
			f := newFixture(t, c.setup)
			f.inView(c.session)
			f.inReal(c.owner)
			before, state, files := f.inReal(gitState), f.state(), f.unguarded()
			var dry overlaystore.GitPlan
			f.untouched(func() {
				_, err := f.Inspect(t.Context(), state)
				check(t, err)
				dry, err = f.Prepare(t.Context(), state, true)
				check(t, explained(err))
			})
			for range 2 {
				plan := f.land()
				if !slices.Equal(plan.Notes, dry.Notes) {
					t.Errorf("the dry run said %q, the commit %q", dry.Notes, plan.Notes)
				}
				notes := strings.Join(plan.Notes, "\n")
				for _, want := range c.notes {
					if !strings.Contains(notes, want) {
						t.Errorf("want %q in the notes:\n%s", want, notes)
					}
				}
				f.wantReal(c.check, c.want)
				f.wantReal(`if [ -e .git ]; then git fsck --no-dangling 2>&1; fi; find . -name '*.lock' -o -name '*stagefs-*'`, "")

				failures, err := f.CheckRevert(t.Context(), plan.Intent)
				if err != nil || failures != nil {
					t.Fatalf("CheckRevert: %v %v", failures, err)
				}
				f.copyFiles(f.base, files)
				check(t, explained(f.Revert(t.Context(), plan.Intent)))
				f.wantReal(gitState, before)
			}
		})
	}
}

func TestSessionNamesThatAreNoRefNames(t *testing.T) {
	f := newFixture(t, oneCommit)
	f.inView("git commit -q --amend -m amended")
	state := f.state()
	state.Session = "a..b.lock"
	plan, err := f.Prepare(t.Context(), state, false)
	check(t, err)
	check(t, explained(f.Apply(t.Context(), plan.Intent)))
	f.wantReal(keptRefs, "refs/stagefs/a_b_/heads/main amended")
}

func TestDamagedGitStateIsRefused(t *testing.T) {
	const replaceBlob = `save c; path() { echo .git/objects/${1:0:2}/${1:2}; }; blob=$(path $(git rev-parse :c)); rm -f $blob; `
	for name, session := range map[string]string{
		"missing object": replaceBlob,
		"garbage object": replaceBlob + "echo garbage > $blob",
		"forged object":  replaceBlob + "cp $(path $(git rev-parse :a)) $blob",
		"garbage index":  "save c; echo garbage > .git/index",
		"garbage refs":   "save c; echo garbage > .git/packed-refs",
		"forged LFS":     "mkdir -p .git/lfs/objects/00/00; echo x > .git/lfs/objects/00/00/$(printf %064d 0)",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, oneCommit)
			f.inView(session)
			before := f.inReal(gitState)
			if report, err := f.Inspect(t.Context(), f.state()); err != nil || report.Digest == "" {
				t.Errorf("status must go on working, and show something pending: %+v, %v", report, err)
			}
			_, err := f.Prepare(t.Context(), f.state(), false)
			wantError(t, err, overlaystore.ErrWrite, ".git")
			f.wantReal("git fsck --no-dangling;"+gitState, before)
		})
	}
}
