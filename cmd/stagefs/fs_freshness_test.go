package main_test

import "testing"

// newMakeProject has a source, and an ignored copy of it that make keeps up to date.
func newMakeProject(t *testing.T) *project {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo output > .gitignore; printf 'output: source\n\t@cp source output\n' > Makefile
		echo original > source; git add .; git commit -qm start; make -s`)
	return p
}

const makeAndShow = `make -s; cat output`

func TestMakeRebuildsAfterDiscard(t *testing.T) {
	p := newMakeProject(t)
	wantEqual(t, "built in the view", p.staged(`echo staged > source;`+makeAndShow), "staged\n")
	p.stagefs("discard", "source")
	wantEqual(t, "after discard", p.staged(makeAndShow), "original\n")
	p.stagefs("daemon", "stop")
	wantEqual(t, "after a restart", p.staged(makeAndShow), "original\n")
}

func TestMakeRebuildsAfterDiscardAndRestart(t *testing.T) {
	p := newMakeProject(t)
	p.staged(`echo staged > source; make -s`)
	p.stagefs("discard", "source")
	p.killDaemon()
	wantEqual(t, "output", p.staged(makeAndShow), "original\n")
}

func TestMakeRebuildsAfterCommit(t *testing.T) {
	p := newMakeProject(t)
	p.staged(`echo staged > source`)
	p.sh(`make -sB`)
	p.stagefs("commit")
	wantEqual(t, "in the real tree", p.sh(makeAndShow), "staged\n")
}

func TestMakeRebuildsAfterANewerRealBuild(t *testing.T) {
	p := newMakeProject(t)
	p.mount()
	p.staged(`echo staged > source; cat output`)
	p.sh(`make -sB`)
	wantEqual(t, "in the view", p.staged(makeAndShow), "staged\n")
	wantEqual(t, "in the real tree", p.sh(makeAndShow), "original\n")
}

func TestMakeRebuildsAfterCommitOfStaleOutput(t *testing.T) {
	p := newMakeProject(t)
	p.staged(`echo first > source; make -s`)
	p.staged(`until [ source -nt output ]; do echo second > source; done`)
	p.stagefs("commit", "--ignored")
	wantEqual(t, "in the real tree", p.sh(makeAndShow), "second\n")
}

func TestMakeDoesNotRebuildForNothing(t *testing.T) {
	p := newMakeProject(t)
	p.staged(`make -q`)
	p.staged(`echo staged > source; make -s`)
	p.stagefs("status")
	p.stagefs("daemon", "stop")
	p.staged(`make -q`)
}
