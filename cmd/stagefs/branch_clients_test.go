package main_test

import "testing"

func TestAnAgentsTurnCommitsToItsBranch(t *testing.T) {
	p := newAgentProject(t)
	p.sh(`echo WIP >> a.txt`)
	before := p.checkout()
	flags := []string{"-s", "task", "--from", "main", "--commit"}
	wantContains(t, p.turn(0, `echo turn >> a.txt`, append(flags, "--check", "grep -q turn a.txt")...).stderr, "git merge task")
	wantEqual(t, "the branch", p.sh(`git log --format=%s task; git show task:a.txt`), "the request\nfirst\na\nturn\n")
	p.turn(4, `echo stray > a.txt; echo more >> src/b.txt`, append(flags, "--only", "src")...)
	p.turn(0, `echo more >> src/b.txt`, append(flags, "--only", "src")...)
	wantEqual(t, "after a second turn", p.sh(`git rev-list --count task; git show task:a.txt task:src/b.txt`), "3\na\nturn\nb\nmore\n")
	wantSameTree(t, "the checkout", p.checkout(), before)
}

func TestReviewOfABranchSession(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`stagefs run --from main -- sh -c 'echo F > f; git commit -qam "Change f"; echo G > g; echo h > h'`)
	s := startReview(p)
	s.press("", "modified f")
	s.press("j", "modified g")
	s.press("a", "added h")
	s.press("c", "to the branch default?", "Change f")
	s.press("y", "The message for the work")
	s.press("O k Enter", "not The message for the work", "Created the branch")
	wantEqual(t, "the branch", p.sh(`git log --format=%s default; git show default:f default:g; git ls-tree --name-only default h`),
		"Ok\nChange f\ninit\nF\nG\n")
	wantEqual(t, "what is left", p.changes(), "added h")
}
