package gitctl

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"stagefs/overlaystore"
)

func (f *fixture) inspect() overlaystore.GitReport {
	f.t.Helper()
	report, err := f.Inspect(f.t.Context(), f.state())
	check(f.t, err)
	return report
}

func TestInspect(t *testing.T) {
	type repository = overlaystore.Repository
	for name, c := range map[string]struct {
		setup, session, owner string
		want                  repository
		pending               bool
	}{
		"untouched":           {want: repository{Branch: "main"}},
		"refreshed index":     {session: "touch -d yesterday a; git status", want: repository{Branch: "main"}},
		"stashed and popped":  {session: "echo x >> a; git stash -q; git stash pop", want: repository{Branch: "main"}},
		"added":               {session: "echo x >> a; git add a", want: repository{Branch: "main"}, pending: true},
		"stashed":             {session: "echo x >> a; git stash -q", want: repository{Branch: "main"}, pending: true},
		"commits":             {session: "save c; git switch -qc t; save d; git switch -qc u main; save e", want: repository{Branch: "u", NewCommits: 3}, pending: true},
		"commits, repacked":   {setup: oneCommit + "save x; save y", session: "git reset -q --hard HEAD~; save c; git gc -q; save d", want: repository{Branch: "main", NewCommits: 2}, pending: true},
		"commits, SHA-256":    {setup: "git init -q --object-format=sha256; save a", session: "save c; save d", want: repository{Branch: "main", NewCommits: 2}, pending: true},
		"detached":            {session: "git switch -q --detach; save c", want: repository{NewCommits: 1}, pending: true},
		"the owner committed": {session: "save c", owner: "save d", want: repository{Branch: "main", NewCommits: 1, HeadMoved: true}, pending: true},
		"pinned, no change":   {owner: "save d", want: repository{Branch: "main", HeadMoved: true}},
		"the owner branched":  {owner: "git switch -qc t; for side in base view; do cp -r .git/{HEAD,refs} ../$side/.git; done", want: repository{Branch: "t"}},
		"the owner switched":  {session: "save c", owner: "git switch -qc t; save d", want: repository{Branch: "main", NewCommits: 1, HeadMoved: true, SwitchedFrom: "main", SwitchedTo: "t"}, pending: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.setup == "" {
				c.setup = oneCommit
			}
			f := newFixture(t, c.setup)
			f.inView(c.session)
			f.inReal(c.owner)
			c.want.Path = "."
			report := f.inspect()
			if !slices.Equal(report.Repositories, []repository{c.want}) || (report.Digest != "") != c.pending {
				t.Errorf("got %+v, want %+v, pending %v", report, c.want, c.pending)
			}
		})
	}
}

func TestCommitsCountAsNewAgainAfterUndo(t *testing.T) {
	f := newFixture(t, oneCommit)
	f.inView("save c; save d")
	check(t, f.Revert(t.Context(), f.land().Intent))
	if got := f.inspect().Repositories[0].NewCommits; got != 2 {
		t.Errorf("got %d", got)
	}
}

func TestInspectRunsNoGitWithoutGitChanges(t *testing.T) {
	f := newFixture(t, oneCommit)
	f.inView("echo x >> a")
	t.Setenv("PATH", "")
	if got := f.inspect().Repositories; len(got) != 1 || got[0].Branch != "main" {
		t.Errorf("got %+v", got)
	}
}

func TestDigestFollowsTheWork(t *testing.T) {
	f := newFixture(t, oneCommit)
	var seen []string
	for _, step := range []string{"echo x >> a; git add a", "git commit -qm x", "git commit -q --amend -m y", "git tag v", "git switch -qc t", "echo y >> a; git stash -q"} {
		f.inView(step)
		digest := f.inspect().Digest
		if slices.Contains(seen, digest) {
			t.Errorf("%s left the digest as it was", step)
		}
		seen = append(seen, digest)
		if f.inView("touch -d yesterday b; git status; git gc -q"); f.inspect().Digest != digest {
			t.Errorf("after %s, housekeeping changed the digest", step)
		}
	}
}

func TestAncestors(t *testing.T) {
	f := newFixture(t, oneCommit+"save .gitattributes 'a eol=crlf'; ln -s a link; git add link; git commit -qm link")
	f.inView("git tag pin; for name in a b new; do echo session > $name; done; ln -sf session link")
	f.inReal("save a; save new; save untouched; ln -sf b link; git commit -qam link")
	got := map[string]string{}
	f.untouched(func() {
		for path, version := range f.inspect().Ancestors {
			got[path] = "none"
			if version != nil {
				file, err := version.Open()
				check(t, err)
				content, err := io.ReadAll(file)
				check(t, err)
				got[path] = version.Mode.String()[:1] + string(content[:version.Size])
			}
		}
	})
	if want := map[string]string{"a": "-one\r\n", "link": "La", "new": "none"}; !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAncestorsThatCannotBeRead(t *testing.T) {
	f := newFixture(t, oneCommit)
	f.inView("git tag pin; echo session > a")
	f.inReal("save a; echo 'a filter=broken' > .git/info/attributes; git config filter.broken.smudge false; git config filter.broken.required true")
	if _, err := f.Inspect(t.Context(), f.state()); err == nil {
		t.Error("a failing filter went unnoticed")
	}
	f.inReal("git update-ref HEAD $(git commit-tree -m new HEAD^{tree}); git reflog expire --expire=all --all; git prune")
	if report := f.inspect(); report.Ancestors != nil || !report.Repositories[0].HeadMoved {
		t.Errorf("with the pinned commit pruned: got %+v", report)
	}
}

func TestUpstreamAloneIsAbsorbed(t *testing.T) {
	f := newFixture(t, oneCommit)
	f.inView("git branch -q --track topic main")
	if got := f.inspect().Absorbed; !slices.Equal(got, []string{".git/config"}) {
		t.Errorf("got %q", got)
	}
	f.inView("git config core.pager evil")
	if got := f.inspect().Absorbed; got != nil {
		t.Errorf("with another setting: got %q", got)
	}
}

const withSubmoduleAndWorktree = withOrigin + oneCommit + "git submodule -q add ../origin lib/sub; git worktree add -q inner"

func TestRole(t *testing.T) {
	f := newFixture(t, withSubmoduleAndWorktree)
	for want, paths := range map[overlaystore.Role][]string{
		overlaystore.RoleState: {
			".git", ".git/HEAD", ".git/index.lock", ".git/objects/ab/cd", ".git/refs/heads/hooks", ".git/logs/HEAD", ".git/COMMIT_EDITMSG",
			".git/config.lock", ".git/modules/lib/sub/HEAD", ".git/modules/lib/sub/objects/ab/cd", ".git/worktrees/inner/index",
		},
		overlaystore.RoleGuarded: {
			".git/config", ".git/hooks/pre-commit", ".git/hooks/x.lock", ".git/info/attributes", ".git/objects/info/alternates", ".git/commondir",
			".git/my-notes", ".git/TODO", ".git/modules/lib/sub/config", ".git/modules/lib/sub/hooks/x", ".git/worktrees/inner/config.worktree",
			"lib/sub/.git", "lib/sub/.git/config", "inner/.git",
		},
		overlaystore.RoleOrdinary: {"new/.git/HEAD", "new/.git/hooks/x", "new/.git", ".git/modules/lib/new/HEAD", ".git/worktrees/new/HEAD"},
	} {
		for _, path := range paths {
			if got := f.Role(path); got != want {
				t.Errorf("%s: got %d, want %d", path, got, want)
			}
		}
	}
}

func TestUnit(t *testing.T) {
	f := newFixture(t, withSubmoduleAndWorktree)
	for path, first := range map[string]string{
		".git/index": ".git/HEAD", ".git/refs/heads/x": ".git/HEAD", ".git/worktrees/inner/HEAD": ".git/HEAD",
		".git/modules/lib/sub/packed-refs": ".git/modules/lib/sub/HEAD",
	} {
		unit := f.Unit(path)
		covers := func(member string) bool { return member == path || member == filepath.Dir(filepath.Dir(path)) }
		if len(unit) == 0 || unit[0] != first || !slices.ContainsFunc(unit, covers) {
			t.Errorf("%s: got %q", path, unit)
		}
	}
	for _, path := range []string{".git", ".git/index.lock", ".git/refs/heads/x.lock", ".git/sharedindex.0", ".git/objects/ab", ".git/logs/HEAD", "new/.git/HEAD"} {
		if unit := f.Unit(path); unit != nil {
			t.Errorf("%s pins %q", path, unit)
		}
	}
}

func TestCosmetic(t *testing.T) {
	for _, setup := range []string{"", "git update-index --index-version 4 --untracked-cache", "git update-index --split-index"} {
		for session, want := range map[string]bool{
			"touch -d yesterday a; git status": true, "echo x >> a; git add a": false,
			"git update-index --skip-worktree a": false, "echo junk > .git/index": false,
		} {
			f := newFixture(t, oneCommit+"git config splitIndex.maxPercentChange 100;"+setup)
			f.inView(session)
			before, err := os.Open(filepath.Join(f.real, ".git/index"))
			check(t, err)
			after, err := os.Open(filepath.Join(f.view, ".git/index"))
			check(t, err)
			if got := f.Cosmetic(".git/index", before, after); got != want {
				t.Errorf("%s; %s: got %v", setup, session, got)
			}
			before.Close()
			after.Close()
		}
	}
}
