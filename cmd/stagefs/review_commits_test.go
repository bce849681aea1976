package main_test

import "testing"

// agentCommitted has a session with two commits, of which the first swept up the owner's notes.
func agentCommitted(t *testing.T) *project {
	p := newProject(t)
	p.sh(`git init -q; echo out > .gitignore; echo old | tee f > g; git add .; git commit -qm first; echo private > notes.txt`)
	p.staged(`echo new > f; git add -A; git commit -qm 'Change f'; echo new > g; git commit -qam 'Change g'; touch out`)
	return p
}

func TestReviewShowsAndLandsTheCommits(t *testing.T) {
	t.Parallel()
	p := agentCommitted(t)
	s := startReview(p)
	s.press("", "+ 2 git commits *", "L commits")
	s.press("L", "All git state", "Change g", "notes.txt", "not + private")
	s.press("j j Enter", "notes.txt: your uncommitted work", "Author: test", "+ private", "* not in the pending diff")
	s.press("Escape")
	s.press("", "All git state")
	s.press("a L G a", "3 accepted")
	s.press("c", "Commit 3, land 2 git commits, and discard 0?", "notes.txt")

	p.staged(`git commit -q --allow-empty -m 'Not yet seen'`)
	s.press("", "The session has changed", "+ 3 git commits")
	s.press("c", "land 3 git commits", "Not yet seen")
	s.press("y", "Committed 3 changes")
	wantEqual(t, "landed", p.sh(`git log --format=%s; git status -s; ls out; stagefs status`),
		"Not yet seen\nChange g\nChange f\nfirst\nout\nSession default: no changes\n")
}

func TestReviewLeavesTheCommitsStagedUnlessAllIsAccepted(t *testing.T) {
	t.Parallel()
	p := agentCommitted(t)
	s := startReview(p)
	s.press("", "M f", "+ new")
	s.press("a d c", "Commit 1 and discard 1?", "Left staged: 2 git commits")
	s.press("y", "Discarded 1 change")
	s.press("q", "not Discarded", "1 change  + 2 git commits *")
	s.press("L j", "g: taken back")
	s.press("a c y", "hold what was taken back", "stagefs commit --no-git")
	wantEqual(t, "the real tree", p.sh(`git log --format=%s; cat f g`), "first\nnew\nold\n")
}

func TestReviewLandsGitStateAloneOrLeavesIt(t *testing.T) {
	t.Parallel()
	p := agentCommitted(t)
	p.sh(`stagefs discard out`)
	s := startReview(p)
	s.press("L", "All git state")
	s.press("a s c", "Commit 2 and discard 0?", "Left staged")
	s.press("y", "Committed 2 changes")
	wantEqual(t, "the files alone", p.sh(`git log --format=%s; cat f g`), "first\nnew\nnew\n")
	s.press("q", "0 changes")
	s.press("a c", "Commit 0, land 2 git commits")
	s.press("y", "Fast-forwarded")
	wantEqual(t, "the commits", p.sh(`git log --format=%s; git status -s`), "Change g\nChange f\nfirst\n")
}

func TestReviewShowsABranchSessionsCommits(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.sh(`stagefs session new default --from main --branch task`)
	p.staged(`echo agent >> a; git commit -qam 'Extend a'`)
	s := startReview(p)
	s.press("", "+ 1 git commit")
	s.press("L j", "Author: test", "+ agent")
	s.press("a c y", `Created the branch "task"`)
	wantEqual(t, "the branch", p.sh(`git log --format=%s task; git status -s`), "Extend a\nfirst\n")
}
