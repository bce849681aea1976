package main_test

import "testing"

const pruneAll = `git reflog expire --expire=now --all; git gc -q --prune=now`

func TestAPruneSparesTheObjectsThatABranchSessionBorrows(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git switch -qc other; mkdir d; echo other > d/o; git add d; git commit -qm other; git switch -q main
		echo m > m; git add m; git commit -qm m; echo twin > twin; echo staged > staged; git add .`)
	p.inTask(`git cherry-pick other; echo twin > twin; git add twin; git commit -qm twin; echo staged > staged; git add staged; rm staged`)
	p.sh(`git branch -qD other; git reset -q --hard; ` + pruneAll)
	p.inTask(`git commit -qm staged; git restore staged`)
	wantEqual(t, "the branch", p.sh(`stagefs -s task commit > /dev/null; git show task:d/o task:twin task:staged`), "other\ntwin\nstaged\n")
	wantEqual(t, "refs after removal", p.sh(`stagefs session rm task > /dev/null; git for-each-ref refs/stagefs`), "")
}

func TestHousekeepingInABranchSessionHidesNoRealCommit(t *testing.T) {
	p := newBranchProject(t)
	// So many objects are in most of git's 256 directories.
	const many = `for i in $(seq 150); do echo $name$i > $name$i; done; git add .; git commit -qm $name`
	p.sh(`name=first; ` + many)
	mount := p.mount("-s", "task", "--from", "main")
	p.sh(`cd ` + mount + `; echo 1 > f; git commit -qam one; git gc -q; name=own; ` + many)
	// No stagefs command runs meanwhile, as while an agent works.
	p.sh(`name=later; ` + many + `; cd ` + mount + `
		until git cat-file -e main:later1 && git archive main > /dev/null; do sleep 0.05; [ $SECONDS -lt 60 ]; done`)
	p.sh(`stagefs -s task sync; stagefs -s task commit; git fsck`)
	wantEqual(t, "the branch", p.sh(`git log --format=%s task | xargs`), "own one later first init\n")
}

func TestSyncKeepsCommitsThatWereMergedAndDroppedAgain(t *testing.T) {
	p := newBranchProject(t)
	p.inTask(`echo 1 > f; git commit -qam one`)
	p.sh(`stagefs -s task commit; git merge -q task; stagefs -s task status; git reset -q --hard HEAD~; echo m > g; git commit -qam m; stagefs -s task sync`)
	wantEqual(t, "the session", p.inTask(`git log --format=%s | xargs`), "one m init\n")
}

func TestAForkKeepsTheCommitsOfAContinuedBranch(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git switch -qc task; echo old > f; git commit -qam old; git switch -q main; echo m > g; git commit -qam m
		stagefs session new task --from main; stagefs session fork task copy; stagefs -s copy sync; stagefs -s copy commit`)
	wantEqual(t, "the fork's branch", p.sh(`git log --format=%s copy | xargs`), "old m init\n")
}

func TestUndoOfACommitLeavesWhatTheSessionDidSince(t *testing.T) {
	p := newBranchProject(t)
	p.inTask(`echo 1 > f`)
	p.task("commit", "-m", "one")
	p.inTask(`echo staged > n; git add n; rm n`)
	p.task("undo")
	wantEqual(t, "the index", p.inTask(`git show :n; git reset -q; git log --format=%s`), "staged\ninit\n")

	p.task("commit", "-m", "one")
	p.inTask(`touch f; git status`)
	p.task("undo")
	wantEqual(t, "an index that was only refreshed", p.inTask(`git status -s`), " M f\n")

	p.sh(`stagefs -s task commit -m one; echo m > f; git commit -qam m`)
	p.inTask(`git rebase main || true`)
	p.task("undo")
	wantEqual(t, "the rebase", p.inTask(`git status -s; git log -1 --format=%s task`), "UU f\none\n")
}

func TestSyncKeepsAFileThatIsIntendedToBeAdded(t *testing.T) {
	p := newBranchProject(t)
	p.inTask(`echo n > '*'; git add -N .; touch other`)
	p.sh(`echo m > g; git commit -qam m; stagefs -s task sync`)
	wantEqual(t, "the session", p.inTask(`cat '*' g; git status -s`), "n\nm\n A *\n?? other\n")
}

func TestABranchSessionTakesModesFromTheIndexWhereGitDoes(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git config core.fileMode false`)
	p.inTask(`git update-index --chmod=+x f; git commit -qm x; chmod +x g`)
	p.task("commit")
	p.inTask(`echo 1 > f; echo n > n; chmod +x n`)
	p.task("commit", "-m", "rest")
	wantEqual(t, "the modes", p.sh(`git ls-tree task f g n | cut -c4-6 | xargs`)+p.changes("-s", "task"), "755 644 644\n")
}

func TestRemovalRefusesToDropASubmoduleThatOnlyTheSessionHas(t *testing.T) {
	p := newBranchProject(t)
	p.inTask(`git init -q sub; git -C sub commit -q --allow-empty -m inner; git add sub; git commit -qm sub`)
	p.task("commit")
	p.shExit(4, `stagefs session rm task`)
}

func TestContentInTheIndexAloneIsWork(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	p.sh(`stagefs start task -- sh -c 'echo precious >g; git add g; git show HEAD:g >g'`)
	p.shExit(4, `stagefs session rm task`)
	p.sh(`stagefs start task -- git checkout g; stagefs -s task commit -m work; stagefs session rm task`)
}
