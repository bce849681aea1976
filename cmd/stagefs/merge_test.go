package main_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

// newHundredLines has a committed file f with the numbers 1 to 100.
func newHundredLines(t *testing.T) *project {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; seq 100 > f; git add .; git commit -qm start`)
	return p
}

func TestEditsToDifferentLinesBothLand(t *testing.T) {
	p := newHundredLines(t)
	p.staged(`sed -i '90s/.*/session/' f`)
	p.sh(`sed -i '2s/.*/owner/' f`)
	wantContains(t, p.stagefs("commit", "--dry-run", "--json"), `"merged_paths": [`, `"f"`)
	wantEqual(t, "after a dry run", p.sh(`sed -n '2p;90p' f`), "owner\n90\n")
	p.stagefs("commit")
	wantEqual(t, "real", p.sh(`sed -n '2p;90p' f; wc -l < f`), "owner\nsession\n100\n")
	wantEqual(t, "view", p.staged(`cat f`), p.sh(`cat f`))
	wantEqual(t, "changes", p.changes(), "")
}

func TestEditsToOneLineConflictUntilResolved(t *testing.T) {
	p := newHundredLines(t)
	p.staged(`sed -i '2s/.*/session/' f; echo new > g`)
	p.sh(`sed -i '2s/.*/owner/' f`)
	before, diff := p.fingerprint(), p.stagefs("diff")
	wantContains(t, p.stagefs("status", "--json"), `"conflict": true`)
	wantContains(t, p.shExit(3, `stagefs commit`).stderr, "1 conflict", "changed here and in the real tree, line 2", "stagefs sync")
	wantSameTree(t, "the real tree after a refused commit", p.fingerprint(), before)
	wantEqual(t, "the session after a refused commit", p.stagefs("diff"), diff)

	p.shExit(anyExit, `stagefs sync`)
	wantSameTree(t, "the real tree after sync", p.fingerprint(), before)
	wantContains(t, p.staged(`cat f`), "<<<<<<< session\nsession\n", "owner\n>>>>>>> real tree\n")
	wantContains(t, p.shExit(3, `stagefs commit`).stderr, "conflict markers")
	p.stagefs("undo")
	wantEqual(t, "the session after undoing sync", p.stagefs("diff"), diff)
	p.shExit(anyExit, `stagefs sync`)

	p.staged(`sed -i '/^<<<<<<</,/^>>>>>>>/c both' f`)
	p.stagefs("commit")
	wantEqual(t, "real", p.sh(`head -3 f; cat g`), "1\nboth\n3\nnew\n")
}

func TestForceTakesTheSessionsSide(t *testing.T) {
	p := newHundredLines(t)
	p.staged(`echo 1 >> f`)
	p.sh(`rm f`)
	wantContains(t, p.shExit(3, `stagefs commit`).stderr, "f ", "deleted in the real tree")
	wantEqual(t, "forced", p.sh(`stagefs commit --force > /dev/null; tail -1 f`), "1\n")
}

func TestEightSessionsLandInOneFileAtOnce(t *testing.T) {
	p := newHundredLines(t)
	var want strings.Builder
	for i := 1; i <= 8; i++ {
		p.stagedIn(fmt.Sprint("s", i), fmt.Sprintf(`sed -i '%ds/.*/by %d/' f; mkdir -p new; echo > new/%d`, 10*i, i, i))
		fmt.Fprintf(&want, "by %d\n", i)
	}
	var commits sync.WaitGroup
	for i := 1; i <= 8; i++ {
		commits.Go(func() {
			if result, err := p.try("stagefs", "-s", fmt.Sprint("s", i), "commit"); err != nil || result.exit != 0 {
				t.Errorf("commit of s%d: %+v, %v", i, result, err)
			}
		})
	}
	commits.Wait()
	wantEqual(t, "edits", p.sh(`grep by f; wc -l < f; ls new | wc -l`), want.String()+"100\n8\n")
}

func TestAWriteAfterAStaleReadIsMarked(t *testing.T) {
	p := newHundredLines(t)
	p.staged(`cat f > ../copy`)
	p.stagefs("daemon", "stop")
	p.sh(`echo owner >> f`)
	p.staged(`sed 1d ../copy > f`)
	wantEqual(t, "edited_meanwhile", p.status().Changes[0].EditedMeanwhile, true)
	wantContains(t, p.stagefs("commit", "--json"), "\"edited_meanwhile_paths\": [\n    \"f\"")
	p.sh(`echo again >> f`)
	p.staged(`sed -i 1d f`)
	wantEqual(t, "after a fresh read", p.status().Changes[0].EditedMeanwhile, false)
}

func TestExpectLandsOnlyWhatWasReviewed(t *testing.T) {
	p := newHundredLines(t)
	p.staged(`echo 101 >> f`)
	reviewed := p.status().Digest
	p.staged(`echo 102 >> f`)
	p.execute(3, "stagefs", "commit", "--expect", reviewed)
	wantEqual(t, "after the refusal", p.sh(`tail -1 f`), "100\n")
	p.staged(`sed -i '$d' f`)
	p.stagefs("commit", "--expect", reviewed)
	wantEqual(t, "after the commit", p.sh(`tail -1 f`), "101\n")
}

func TestCheckSeesTheMergedResultAndNothingElse(t *testing.T) {
	p := newHundredLines(t)
	p.staged(`sed -i '90s/.*/session/' f; echo later > g`)
	p.sh(`sed -i '2s/.*/owner/' f`)
	before := p.fingerprint()
	refusal := p.execute(4, "stagefs", "commit", "f", "--check", `grep '[a-z]' f; ls; echo junk > junk; exit 1`)
	wantContains(t, refusal.stderr, "owner\nsession\nf\n")
	wantSameTree(t, "after a failed check", p.fingerprint(), before)
	p.stagefs("commit", "f", "--check", `test ! -e g && echo junk > junk`)
	wantEqual(t, "real", p.sh(`grep '[a-z]' f; ls`), "owner\nsession\nf\n")
	wantEqual(t, "left", p.changes(), "added g")
}
