package main_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// gitActions are what either side may do. F and G stand for files, B for a branch, N for a number
// that is new each time, and L for a line. An action that git refuses is part of the story.
var gitActions = []string{
	"sed -i Ls/.*/editN/ F", "sed -i Ls/.*/editN/ F", "mkdir -p d; seq N | tail -20 > F", "rm F", "chmod +x F", "mv F G",
	"git add F", "git add -A", "git rm -qf F", "git mv F G", "git checkout -q .", "git reset -q", "git stash -qu", "git stash pop -q",
	"git commit -qam cN", "git add -A; git commit -qm cN", "sed -i Ls/.*/editN/ F; git commit -qam cN", "git commit -q --amend -m cN",
	"git reset -q --hard HEAD~", "git switch -q B || git switch -qc B", "git switch -q --detach", "git tag -f vL", "git branch -qD B",
	"git merge -q --no-edit B", "git rebase -q B", "git revert --no-edit HEAD", "git gc -q",
	"git push -qf ../origin HEAD:refs/heads/shared", "git pull -q --no-rebase --no-edit ../origin shared",
	"git sparse-checkout set d", "git sparse-checkout disable", "git worktree add -q -b wN wt", "git -C wt commit -q --allow-empty -m cN", "git worktree remove -f wt",
}

func drawGitAction(random *rand.Rand, number int) string {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	file := func() string { return oneOf("a", "b", "d/c", "d/e", "x/y") }
	return strings.NewReplacer(" F", " "+file(), " G", " "+file(), " B", " "+oneOf("main", "topic"),
		"L", oneOf("2", "10", "18"), "N", fmt.Sprint(100+number)).Replace(oneOf(gitActions...))
}

// TestModelOfGit has both sides work with files and git at random. A commit must then change the
// real files and refs exactly as status said and leave git sound, or else refuse as status foretold.
func TestModelOfGit(t *testing.T) {
	t.Parallel()
	first, count := uint64(1), uint64(10)
	if os.Getenv("STAGEFS_SOAK") != "" {
		first, count = rand.Uint64N(1<<40), 300
	}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { playGitModel(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func playGitModel(t *testing.T, random *rand.Rand) {
	p := newGitProject(t, `git init -q; mkdir d x; for f in a b d/c x/y; do seq 20 | sed "s,^,$f," > $f; done; git add .; git commit -qm first
		git branch topic; git clone -q --bare . ../origin`)
	number := 0
	for range 3 {
		for range 1 + random.IntN(4) {
			var script string
			for range 1 + random.IntN(5) {
				number++
				script += "{ " + drawGitAction(random, number) + "; } > /dev/null 2>&1 || true\n"
			}
			if random.IntN(3) == 0 {
				t.Logf("the owner:\n%s", script)
				p.sh(script + "git worktree prune")
			} else {
				t.Logf("the session:\n%s", script)
				p.staged(script)
			}
		}
		commitAsStatusSays(t, p)
	}
}

func commitAsStatusSays(t *testing.T, p *project) {
	var status struct {
		Digest  string
		Changes []struct {
			Path, Kind                            string
			OldPath                               string `json:"old_path"`
			Conflict, Guarded, Ignored, Directory bool
		}
		Git []struct {
			reportedGit
			SwitchedTo string `json:"switched_to"`
		}
		Obstacles []struct{ Path string } `json:"git_obstacles"`
	}
	p.decode(&status, "status")
	files, refs, known := workFiles(p), realRefs(p), p.sh("git rev-list --all")
	result := p.shExit(anyExit, "stagefs commit --expect "+status.Digest)
	t.Logf("status: %+v\ncommit: %+v", status, result)

	foretold := len(status.Obstacles) > 0
	wantFiles, wantRefs, listed := map[string]string{}, maps.Clone(refs), map[string]string{}
	for _, change := range status.Changes {
		foretold = foretold || change.Conflict
		if !change.Guarded && !change.Ignored && !strings.HasPrefix(change.Path, ".git/") {
			maps.Copy(wantFiles, filesChangedBy(change.Kind, change.Path, change.OldPath, change.Directory, files))
		}
	}
	for _, repository := range status.Git {
		foretold = foretold || repository.SwitchedTo != ""
		for _, move := range repository.Refs {
			if move.Name != "HEAD" || repository.Path == "." {
				wantRefs[move.Name] = move.New
			}
		}
		for _, commit := range repository.Commits {
			listed[commit.ID] = commit.Ref
		}
	}
	if result.exit != 0 {
		if result.exit != 3 || !foretold || !maps.Equal(workFiles(p), files) || !maps.Equal(realRefs(p), refs) {
			t.Fatalf("commit failed unforetold, or wrote something: %+v", result)
		}
		p.stagefs("discard")
		return
	}

	gotFiles, gotRefs := fileChanges(files, workFiles(p)), realRefs(p)
	for path, kind := range wantFiles {
		// The new name of a rename may have had a file, or not.
		if kind == "written" && gotFiles[path] != "" && gotFiles[path] != "deleted" {
			gotFiles[path] = kind
		}
	}
	if !maps.Equal(gotFiles, wantFiles) {
		t.Fatalf("the files changed by %v, but status said %v", gotFiles, wantFiles)
	}
	for name, id := range wantRefs {
		// The commit of an index that is kept aside does not exist beforehand.
		if strings.Trim(id, "0") == "" && gotRefs[name] != "" {
			wantRefs[name] = gotRefs[name]
		}
	}
	if !maps.Equal(gotRefs, wantRefs) {
		t.Fatalf("the refs are %v, but status said %v", gotRefs, wantRefs)
	}
	for _, id := range strings.Fields(p.sh("git rev-list --branches --tags HEAD")) {
		if listed[id] == "" && !strings.Contains(known, id) {
			t.Fatalf("the commit %s arrived unlisted", id)
		}
	}
	for id, ref := range listed {
		p.sh("git merge-base --is-ancestor " + id + " " + ref)
	}
	if unsound := p.sh(gitSound); unsound != "" {
		t.Fatalf("git finds fault: %s", unsound)
	}
}

// workFiles has the real files and links outside any .git.
func workFiles(p *project) fingerprint {
	return p.fingerprint().without(".git").except(func(_, description string) bool { return description[0] == 'd' })
}

// realRefs includes HEAD, as a branch's name or a detached commit.
func realRefs(p *project) map[string]string {
	refs := map[string]string{}
	listing := p.sh(`git for-each-ref --format='%(refname) %(objectname)'; echo "HEAD $(git symbolic-ref -q HEAD || git rev-parse HEAD)"`)
	for pair := range slices.Chunk(strings.Fields(listing), 2) {
		refs[pair[0]] = pair[1]
	}
	return refs
}

func fileChanges(before, after fingerprint) map[string]string {
	changes := map[string]string{}
	for path := range before {
		if after[path] == "" {
			changes[path] = "deleted"
		}
	}
	for path, description := range after {
		if before[path] == "" {
			changes[path] = "added"
		} else if before[path] != description {
			changes[path] = "modified"
		}
	}
	return changes
}

// filesChangedBy spells out one change of status for workFiles.
func filesChangedBy(kind, path, oldPath string, isDir bool, before fingerprint) map[string]string {
	switch {
	case isDir || strings.HasSuffix(path, "/.git"):
		return nil
	case kind != "renamed":
		return map[string]string{path: kind}
	case before[oldPath] == "":
		return map[string]string{path: "written"}
	}
	return map[string]string{oldPath: "deleted", path: "written"}
}
