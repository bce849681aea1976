package main_test

import (
	"fmt"
	"strings"
	"testing"
)

// reportedGit spells out the documented fields of a repository.
type reportedGit struct {
	Path       string `json:"path"`
	NewCommits int    `json:"new_commits"`
	Commits    []struct {
		ID      string   `json:"id"`
		Branch  string   `json:"branch"`
		Ref     string   `json:"ref"`
		Subject string   `json:"subject"`
		Paths   []string `json:"paths"`
	} `json:"commits"`
	Refs []struct {
		Name string `json:"name"`
		Old  string `json:"old"`
		New  string `json:"new"`
	} `json:"refs"`
	Unseen    []struct{ Path, Reason string } `json:"unseen"`
	TakenBack []struct{ Path, Reason string } `json:"taken_back"`
}

func (p *project) reportedGit(args ...string) []reportedGit {
	p.t.Helper()
	var reply struct{ Git []reportedGit }
	p.decode(&reply, args...)
	return reply.Git
}

func TestGitCommitsAreShown(t *testing.T) {
	p := newGitProject(t, gitFirst+"echo WIP >> b; echo private > notes.txt")
	p.staged(gitSave + `save a mine; git add -A; git commit -qm $'Sweep \e[2J\n\nA body.'; git switch -qc feat; save 'odd name'; git switch -q main`)
	const commits = `feat refs/heads/feat odd name ["odd name"], main refs/heads/main Sweep ` + "\x1b" + `[2J ["b" "notes.txt"], main refs/heads/main mine ["a"]`
	wantCommits := func(args ...string) {
		t.Helper()
		var listed []string
		for _, commit := range p.reportedGit(args...)[0].Commits {
			listed = append(listed, fmt.Sprintf("%s %s %s %q", commit.Branch, commit.Ref, commit.Subject, commit.Paths))
		}
		wantEqual(t, fmt.Sprint("the commits of ", args), strings.Join(listed, ", "), commits)
	}
	wantCommits("status")
	wantCommits("commit", "--dry-run")
	for _, args := range [][]string{{"status"}, {"commit", "--dry-run"}} {
		wantContains(t, p.stagefs(args...), "1 new commit on feat\n", "2 new commits on main\n", `Sweep \033[2J  (b, notes.txt)`,
			"notes.txt   your uncommitted work", "odd name    only on branch feat")
	}

	patch := p.stagefs("diff", "--commits")
	wantContains(t, patch, " (feat)\nAuthor: test <", "\n    A body.\n\ndiff --git a/b b/b\n", "+WIP\n", "+private\n", "+mine\n")
	wantEqual(t, "their paths", p.stagefs("diff", "--commits", "--name-only"), "odd name\nb\nnotes.txt\na\n")
	wantEqual(t, "the commits at one path", p.sh("stagefs diff --commits a | grep -c '^commit\\|^diff'"), "2\n")
	wantCommits("commit")
	wantEqual(t, "after the commit", p.stagefs("diff", "--commits"), "")
}

func TestGitLongListsOfCommitsAreCut(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged(`for n in $(seq 130); do printf 'commit refs/heads/many\ncommitter t <t@example.invalid> %d +0000\ndata 3\n%03d\n' $n $n; done | git fast-import --quiet`)
	repository := p.reportedGit("status")[0]
	wantEqual(t, "count, listed and newest", fmt.Sprint(repository.NewCommits, len(repository.Commits), " ", repository.Commits[0].Subject), "130 100 130")
	wantContains(t, p.stagefs("status"), "130 new commits on many", "and 110 more")
	wantEqual(t, "commits in the diff", p.sh("stagefs diff --commits | grep -c ^commit"), "130\n")
}

func TestGitCommitsDoNotBringWhatWasTakenBack(t *testing.T) {
	const commit = "echo good >> b; sed -i '2s/.*/good/; 90s/.*/BAD/' a; git commit -qam agent"
	for name, takeBack := range map[string]string{
		"a discarded file":                 "stagefs discard a",
		"a discarded hunk":                 "printf 'n\\ny\\n' | stagefs discard -p a",
		"a restored path":                  "stagefs restore before a",
		"after a restart":                  "stagefs discard a; stagefs gc --keep 0; stagefs daemon stop; stagefs gc",
		"after a forced commit was undone": "stagefs discard a; stagefs commit --force; stagefs undo",
		"back at a checkpoint":             "stagefs discard a; stagefs checkpoint after; stagefs discard; stagefs restore after",
	} {
		t.Run(name, func(t *testing.T) {
			p := newGitProject(t, gitFirst+"stagefs checkpoint before")
			p.staged(commit)
			p.sh(takeBack)
			wantContains(t, p.stagefs("status"), "Commit refuses these", "a   taken back")
			wantContains(t, p.shExit(3, "stagefs commit").stderr, "a   taken back, but committed on branch main", "`stagefs commit --no-git`")
			p.shExit(3, "stagefs commit --dry-run")
			p.shExit(3, "stagefs session fork default copy; stagefs -s copy commit")

			p.stagefs("commit", "--no-git")
			wantEqual(t, "the files alone", p.sh("grep -c BAD a || tail -1 b; git log --format=%s"), "0\ngood\nfirst\n")
			p.shExit(3, "stagefs commit")

			p.staged("git commit -qa --amend -m mended")
			p.stagefs("commit")
			wantEqual(t, "once it is amended", p.sh("git grep -c BAD HEAD ||"+gitSoundLog), "mended first\n")
		})
	}
}

func TestGitTakingBackIsLiftedByUndoAndForce(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged("mkdir d; touch d/f; git add d; git commit -qm d")
	p.sh("stagefs commit")
	p.staged("git mv d e; git commit -qm move")
	p.shExit(3, "stagefs discard e; stagefs commit")
	p.sh("stagefs undo; stagefs commit --dry-run; stagefs discard e; stagefs commit --force")
	wantEqual(t, "the real repository", p.sh(gitSoundLog), "move d first\n D e/f\n?? d/\n")
}

func TestGitIndexDoesNotBringWhatWasTakenBack(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged("echo BAD >> a; echo BAD > new; echo good >> b; git add .")
	p.stagefs("discard", "a", "new")
	wantContains(t, p.stagefs("commit"), "Left out of the index what was taken back: a, new.")
	wantEqual(t, "the real repository", p.sh(gitSoundLog), "first\nM  b\n")
}

func TestGitTakenBackIsFoundHoweverItWasCommitted(t *testing.T) {
	const (
		onFeat = gitFirst + "git switch -qc feat; echo BAD >> a; echo good >> b; git commit -qam feat; git switch -q main\n"
		inTask = "git worktree add -q -b task .agents/task; cd .agents/task; mkdir d; save d/n BAD"
	)
	for name, c := range map[string]struct{ setup, session, owner, named string }{
		"by a fast-forward to a known branch": {onFeat, "git merge -q feat", "stagefs discard a", "a"},
		"by a merge of a known branch":        {onFeat, "save c; git merge -q --no-edit feat", "stagefs discard a", "a"},
		"by such a merge on a new branch":     {onFeat, "git switch -qc new; save c; git merge -q --no-edit feat", "stagefs discard a", "a"},
		"under a new name":                    {gitFirst, "save a BAD", "stagefs discard a; stagefs run -- sh -c 'git mv a z; git commit -qm move'", "z"},
		"in a new ignored worktree":           {gitIgnoringAgents, inTask, "stagefs discard .agents/task/d", ".agents/task/d/n"},
		"as an ignored file": {
			gitIgnoringAgents, "mkdir .agents; echo BAD > .agents/key; git add -f .agents; git commit -qm key; git rm -q --cached .agents/key; git commit -qm gone",
			"stagefs discard .agents/key", ".agents/key",
		},
		"as a submodule's move":    {gitWithSubmodule, "git mv lib moved; git commit -qm move", "stagefs discard moved", "moved"},
		"as a submodule's removal": {gitWithSubmodule, "git rm -q lib; git commit -qm gone", "stagefs discard lib", "lib"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newGitProject(t, c.setup)
			p.staged(gitSave + c.session)
			p.stagefs("commit", "--dry-run")
			p.sh(c.owner)
			wantContains(t, p.shExit(3, "stagefs commit").stderr, "  "+c.named+"   taken back, but ")
		})
	}
}

func TestGitBranchLandsAfterItsIgnoredWorktreeIsClearedAway(t *testing.T) {
	p := newGitProject(t, gitIgnoringAgents)
	p.staged(gitSave + "git worktree add -q -b task .agents/task; cd .agents/task; save c")
	wantContains(t, p.stagefs("status"), ".agents/task/c   only on branch task, in a new worktree")
	p.sh("stagefs discard .agents; stagefs commit")
	wantEqual(t, "the branch", p.sh("git log -1 --format=%s task;"+gitSound), "c\n")
}

func TestGitIndexDoesNotBringWhatWasTakenBackUnderANewName(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.staged("echo BAD >> a; git add a")
	p.stagefs("discard", "a")
	p.staged("git mv a z")
	wantContains(t, p.stagefs("commit"), "Left out of the index what was taken back: z.")
	p.shExit(1, "git grep --cached BAD")
}
