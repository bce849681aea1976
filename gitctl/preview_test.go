package gitctl

import (
	"fmt"
	"strings"
	"testing"

	"stagefs/overlaystore"
)

func (f *fixture) preview(takenBack ...overlaystore.TakenBack) []overlaystore.Arrivals {
	f.t.Helper()
	state := f.state()
	state.TakenBack = takenBack
	var all []overlaystore.Arrivals
	f.untouched(func() {
		var err error
		all, err = f.Preview(f.t.Context(), state)
		check(f.t, err)
	})
	for _, arrivals := range all {
		if arrivals.Problem != "" {
			f.t.Fatal(arrivals.Problem)
		}
	}
	return all
}

func TestPreview(t *testing.T) {
	for name, c := range map[string]struct{ setup, session, owner, commits, unseen string }{
		"nothing committed": {session: "echo x >> a; git add a; git stash -q"},
		"a branch of the owner's comes first": {
			session: "git switch -qc topic; save c; git switch -q main; git merge -q topic; save d", commits: "main:d[d] main:c[c]",
		},
		"stacked branches": {
			session: "git switch -qc one; save c; git branch same; git switch -qc two; save d", commits: "two:d[d] one:c[c]",
		},
		"a branch that is kept aside": {session: "save c", owner: "save d", commits: "main>refs/stagefs/work/heads/main:c[c]"},
		"a detached HEAD":             {session: "git switch -q --detach; save c", commits: ">refs/stagefs/work/detached:c[c]"},
		"a tag alone": {
			session: "save c; git tag -am note v1; git reset -q --hard HEAD~", commits: ">refs/tags/v1:c[c]",
			unseen: "c: only on tag v1, which the session has not checked out",
		},
		"what was only fetched": {setup: withOrigin + "git clone -q ../origin .", session: "(cd ../origin; save c); git fetch -q"},
		"what was pushed and fetched is still new": {
			setup: withOrigin + "git clone -q ../origin .", session: "save c; git push -q origin HEAD:topic", owner: "git fetch -q", commits: "main:c[c]",
		},
		"a merge has only its own changes": {
			setup:   oneCommit + "git switch -qc side; save s; git switch -q main",
			session: "save c; git merge -q --no-commit side; echo evil >> b; git commit -qam merge", commits: "main:merge[b] main:c[c]",
		},
		"no commit before": {setup: "git init -q --object-format=sha256", session: "save a", commits: "main:a[a]"},
		"a worktree and a submodule": {
			setup:   withSubmoduleAndWorktree + "; git commit -qm sub",
			session: "(cd lib/sub; save c); cd inner; save d", commits: "inner:d[inner/d] main:c[lib/sub/c]",
		},
		"odd names and an empty subject": {
			session: `touch $'subject \n:x'; git add .; git commit -q --allow-empty-message -m ''`, commits: "main:[subject \n:x]",
		},
		"the owner's work": {
			setup:   oneCommit + "echo WIP >> a; rm b; echo private > notes; save lines \"$(seq 20)\"; sed -i 2s/.*/WIP/ lines; echo draft > draft",
			session: "sed -i 19s/.*/session/ lines; echo session >> draft; git add -A; git commit -qm all", commits: "main:all[a b draft lines notes]",
			unseen: "a: your uncommitted work in the real tree; b: your uncommitted work in the real tree; draft: your untracked file, with the session's edits; " +
				"lines: your uncommitted edits, beside the session's; notes: your uncommitted work in the real tree",
		},
		"converted line ends are nobody's work": {
			setup: oneCommit + "save .gitattributes 'a eol=crlf'; rm a; git checkout -q a", session: "printf 'x\\r\\n' >> a; git commit -qam x", commits: "main:x[a]",
		},
		"changes that cancel out": {
			session: "save c; save a; git rm -q c; git checkout -q HEAD~2 a; git commit -qm back", commits: "main:back[a c] main:a[a] main:c[c]",
			unseen: "a: changed and changed back again; c: added and removed again",
		},
		"put back after the commit": {
			session: "save a; git show HEAD~:a > a", commits: "main:a[a]", unseen: "a: committed, but the session's file does not have the change",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.setup == "" {
				c.setup = oneCommit
			}
			f := newFixture(t, c.setup)
			f.inView(c.session)
			f.inReal(c.owner)
			var commits, unseen []string
			for _, arrivals := range f.preview() {
				for _, commit := range arrivals.Commits {
					where := commit.Branch
					if commit.Ref != "refs/heads/"+commit.Branch {
						where += ">" + commit.Ref
					}
					commits = append(commits, fmt.Sprintf("%s:%s%s", where, commit.Subject, commit.Paths))
				}
				for _, path := range arrivals.Unseen {
					unseen = append(unseen, path.Path+": "+path.Reason)
				}
			}
			if got := strings.Join(commits, " "); got != c.commits {
				t.Errorf("commits: got %q, want %q", got, c.commits)
			}
			if got := strings.Join(unseen, "; "); got != c.unseen {
				t.Errorf("unseen: got %q, want %q", got, c.unseen)
			}
		})
	}
}

// TestTakenBack has the session do before, the owner take back a change to f, and the session do after.
func TestTakenBack(t *testing.T) {
	const (
		commit   = "; git add -A; git commit -qm work"
		good     = "sed -i 2s/.*/good/ f"
		bad      = "sed -i 18s/.*/BAD/ f"
		badHunk  = "sed -i s/BAD.*/18/ f"
		wholeOf  = "rm -f f; cp -a ../base/f f 2> /dev/null || true"
		noFile   = "git rm -q f; git commit -qm none"
		lfsFirst = `id=$(sha256sum < f | cut -c-64); dir=.git/lfs/objects/${id:0:2}/${id:2:2}; mkdir -p $dir; cp f $dir/$id
			printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' $id $(wc -c < f)`
		lfs = "git config filter.lfs.clean 'bash ../lfs'; save .gitattributes 'f filter=lfs'; git add --renormalize f; git commit -qm lfs"
	)
	for name, c := range map[string]struct {
		setup, before, takeBack, after string
		held                           bool
	}{
		"a file":                          {before: bad + commit, takeBack: wholeOf, held: true},
		"a hunk":                          {before: good + ";" + bad + commit, takeBack: badHunk, held: true},
		"a hunk that was not committed":   {before: good + commit + ";" + bad, takeBack: badHunk},
		"and the other is edited again":   {before: good + commit + ";" + bad, takeBack: badHunk, after: "sed -i 2s/.*/better/ f"},
		"an earlier form of the hunk":     {before: good + ";" + bad + commit + "; sed -i s/BAD/BADDER/ f", takeBack: badHunk, held: true},
		"an earlier form of the file":     {before: good + commit + "; git checkout -q HEAD~ f;" + bad, takeBack: wholeOf, held: true},
		"only a later form of a hunk":     {before: good + commit + "; sed -i s/good/better/ f; cp f ../kept; sed -i s/better/BAD/ f", takeBack: "cp ../kept f"},
		"committed later from the index":  {before: bad + "; git add f", takeBack: wholeOf, after: "git commit -qm work", held: true},
		"on another branch":               {before: bad + commit, takeBack: wholeOf, after: "git branch other; git reset -q HEAD~", held: true},
		"amended":                         {before: good + ";" + bad + commit, takeBack: badHunk, after: "git commit -qa --amend -m work"},
		"reversed by a commit":            {before: bad + commit, takeBack: wholeOf, after: "git commit -qam back"},
		"shown again":                     {before: bad + commit, takeBack: wholeOf, after: "git checkout -q f;" + good},
		"other work beside it":            {before: bad + commit, takeBack: wholeOf, after: good, held: true},
		"new work in its place":           {before: bad + commit, takeBack: wholeOf, after: "sed -i 18s/.*/new/ f; git commit -qam new; sed -i 18s/.*/newer/ f"},
		"the owner's own edit stays":      {setup: good, before: "true" + commit + ";" + bad, takeBack: wholeOf},
		"a new file":                      {setup: noFile, before: "echo secret > f" + commit, takeBack: wholeOf, held: true},
		"a new file that history has":     {setup: noFile, before: "echo secret > f" + commit, takeBack: wholeOf, after: "true" + commit, held: true},
		"a deletion":                      {before: "rm f" + commit, takeBack: wholeOf, held: true},
		"a mode":                          {before: "chmod +x f" + commit, takeBack: wholeOf, held: true},
		"a link":                          {before: "ln -sf a f" + commit, takeBack: wholeOf, held: true},
		"binary content":                  {before: `printf '\0' >> f` + commit, takeBack: wholeOf, held: true},
		"line ends alone":                 {before: `sed -i 's/$/\r/' f` + commit, takeBack: wholeOf, held: true},
		"with converted line ends":        {setup: "save .gitattributes 'f eol=crlf'; rm f; git checkout -q f", before: `sed -i s/^2/good/ f; sed -i s/^18/BAD/ f` + commit, takeBack: "sed -i s/BAD/18/ f", held: true},
		"with those, not committed":       {setup: "save .gitattributes 'f eol=crlf'; rm f; git checkout -q f", before: `sed -i s/^2/good/ f` + commit + "; sed -i s/^18/BAD/ f", takeBack: "sed -i s/BAD/18/ f"},
		"behind an LFS pointer":           {setup: lfs, before: good + ";" + bad + commit, takeBack: badHunk, held: true},
		"behind a pointer, and not there": {setup: lfs, before: good + commit + ";" + bad, takeBack: badHunk},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "cat > ../lfs <<'END'\ncat > /dev/null; "+lfsFirst+"\nEND\n"+oneCommit+`save f "$(seq 20)";`+c.setup)
			f.inView(c.before + "; cp -a . ../dropped; " + c.takeBack + "; cp -a . ../after; " + c.after)
			taken := overlaystore.TakenBack{Path: "f", Dropped: version(f.view+"/../dropped", "f"), Kept: version(f.view+"/../after", "f"), Whole: c.takeBack == wholeOf}
			if found := f.preview(taken)[0].TakenBack; (len(found) == 1 && found[0].Path == "f") != c.held || len(found) > 1 {
				t.Errorf("got %q, want held: %v", found, c.held)
			}
		})
	}
}
