package main_test

import (
	"fmt"
	"strings"
	"testing"
)

// everyKindBase and everyKindEdit make one change of each kind that a commit can apply.
const (
	everyKindBase = `mkdir -p keep gone/deep moved/inner swap1 swap2 to-file locked empty
		for f in edit delete rename mode to-dir gone/a gone/deep/b moved/a moved/b moved/inner/c swap1/x swap2/y to-file/z locked/l
		do echo "$f" > $f; done
		ln -s edit link; echo twin > twin1; ln twin1 twin2; chmod 600 delete; chmod 555 locked`
	everyKindEdit = `echo more >> edit; rm delete; mv rename keep/renamed; chmod +x mode; rm to-dir; mkdir to-dir; echo in > to-dir/f
		mv gone/deep rescued; rm -r gone; mkdir -p new/tree; mv moved new/tree/here; echo more >> new/tree/here/a; rm new/tree/here/b
		mv swap1 t; mv swap2 swap1; mv t swap2; rm -r to-file; echo file > to-file; rmdir empty
		chmod 755 locked; echo n > locked/n; mkdir -m 555 new/sealed; ln -sfn mode link; echo more >> twin1; mkfifo fifo`
)

func TestUndoRestoresEveryKindOfChange(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(everyKindBase + `; setfattr -n user.tag -v kept delete`)
	p.staged(everyKindEdit)
	mount := p.mount()
	before, view, changes := p.fingerprint(), fingerprintOf(t, mount), p.changes()
	for range 2 {
		p.stagefs("commit")
		wantSameTree(t, "after commit", p.fingerprint(), view)
		wantEqual(t, "left", p.changes(), "")
		p.stagefs("undo")
		wantSameTree(t, "after undo", p.fingerprint(), before)
		wantSameTree(t, "the view after undo", fingerprintOf(t, mount), view)
		wantEqual(t, "staged again", p.changes(), changes)
		wantEqual(t, "links and attributes", p.sh(`stat -c %h twin1; getfattr --only-values -n user.tag delete`), "2\nkept")
	}
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	p := newHundredLines(t)
	p.staged(`sed -i '90s/.*/session/' f; mkdir d; echo s > d/session`)
	p.stagefs("commit")
	p.sh(`sed -i '2s/.*/owner/' f; echo o > other; echo o > d/owner`)
	p.stagefs("undo")
	wantEqual(t, "real", p.sh(`grep '[a-z]' f; find * -type f | sort`), "owner\nd/owner\nf\nother\n")
	p.stagefs("commit")
	wantEqual(t, "committed again", p.sh(`grep '[a-z]' f; ls d`), "owner\nsession\nowner\nsession\n")

	p.sh(`sed -i '90s/.*/owner too/' f`)
	before := p.fingerprint()
	wantContains(t, p.shExit(3, `stagefs undo`).stderr, "undo refused", "line 90")
	wantSameTree(t, "after a refused undo", p.fingerprint(), before)
}

func TestUndoGoesBackStepByStep(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo 0 > f`)
	p.staged(`echo 1 > f`)
	p.stagefs("commit")
	p.staged(`echo 2 > f; echo g > g`)
	p.stagefs("discard")
	p.staged(`echo h > h`)
	p.stagefs("daemon", "stop")
	p.stagefs("undo")
	wantEqual(t, "after undoing the discard", p.staged(`cat f g h`)+p.sh(`cat f`), "2\ng\nh\n1\n")
	p.stagefs("undo")
	wantEqual(t, "after undoing the commit", p.staged(`cat f g h`)+p.sh(`cat f`), "2\ng\nh\n0\n")
	wantContains(t, p.shExit(1, `stagefs undo`).stderr, "nothing to undo")
	p.stagefs("commit")
	wantEqual(t, "real", p.sh(`cat f g h`), "2\ng\nh\n")
}

func TestUndoSavesLaterWorkThatItReplaces(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo first > f`)
	p.stagefs("discard")
	p.staged(`echo second > f`)
	var undone struct {
		Saved int `json:"saved_checkpoint"`
	}
	p.decode(&undone, "undo")
	wantEqual(t, "after undo", p.staged(`cat f`), "first\n")
	p.stagefs("restore", fmt.Sprint(undone.Saved))
	wantEqual(t, "after restore", p.staged(`cat f`), "second\n")
}

func TestACommitThatCannotWriteChangesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir ro; echo a | tee a ro/f z > /dev/null`)
	p.staged(`echo b | tee a ro/f z new > /dev/null`)
	p.sh(`chmod 555 ro`)
	before, diff := p.fingerprint(), p.stagefs("diff")
	wantContains(t, p.shExit(1, `stagefs commit`).stderr, "ro/f", "permission denied", "still staged")
	wantSameTree(t, "real", p.fingerprint(), before)
	wantEqual(t, "staged", p.stagefs("diff"), diff)
	p.sh(`chmod 755 ro; stagefs commit`)
	p.staged(`echo c >> ro/f`)
	wantEqual(t, "after a second commit", p.sh(`stagefs commit > /dev/null; cat ro/f`), "b\nc\n")
}

func TestWritersLoseNothingAcrossCommits(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.timeout *= 2
	p.sh(`cat > ../writer.py <<'END'
import mmap, os
log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
with open("mapped", "w+b") as file:
    file.truncate(1 << 20)
    pages = mmap.mmap(file.fileno(), 0)
open("../started", "w").close()
count = 0
while not os.path.exists("../stop") and count < 1 << 20:
    os.write(log, b"%d\n" % count)
    pages[count * 4099 % (1 << 20)] = 1
    count += 1
    os.sched_yield()
print(count, end="")
END`)
	count := p.sh(`stagefs run -- python3 ../writer.py & until [ -e ../started ]; do sleep 0.01; done
		for i in 1 2 3 4 5 6; do stagefs commit >&2; done; touch ../stop; wait $!; stagefs commit >&2`)
	wantEqual(t, "lines and bytes", p.sh(`seq 0 $((`+count+` - 1)) | cmp - log; tr -d '\0' < mapped | wc -c`), count+"\n")
}

func TestWhatIsIgnoredOrGuardedLandsOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; printf '.env\nbuild/\n*.log\n' > .gitignore; mkdir docs; echo a | tee .env docs/a docs/x.log old.log t.log > /dev/null
		git add .gitignore docs/a; git add -f t.log; git commit -qm start`)
	p.staged(`echo b | tee .env t.log .stagefs.toml .git/hooks/pre-commit > /dev/null; rm -r docs old.log; mkdir -p build/x; touch build/x/{1,2,3}`)
	wantEqual(t, "status", p.changes(), "modified .env, added .git/hooks/pre-commit, added .stagefs.toml, added build, "+
		"deleted docs/a, deleted docs/x.log, deleted old.log, modified t.log")
	wantContains(t, p.stagefs("commit", "."), "docs/x.log", ".env", "build", "pre-commit")
	wantEqual(t, "after a plain commit", p.sh(`cat .env t.log; ls -A | paste -sd' '`), "a\nb\n.env .git .gitignore old.log t.log\n")
	p.stagefs("commit", "build", ".env")
	wantEqual(t, "after naming them", p.sh(`cat .env; ls build/x | wc -l`), "b\n3\n")
	p.stagefs("commit", "--ignored")
	wantEqual(t, "left", p.changes(), "added .git/hooks/pre-commit, added .stagefs.toml")
	p.stagefs("commit", ".git/hooks/pre-commit")
	wantEqual(t, "the hook", p.sh(`cat .git/hooks/pre-commit`), "b\n")
}

func TestPathsSelectWholeRenames(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir pkg; echo a | tee one two pkg/a pkg/b > /dev/null`)
	p.staged(`mkdir -p x/y; mv one x/y/uno; mv two dos; mv pkg lib; echo b | tee -a lib/a lib/b > /dev/null`)
	wantEqual(t, "status", p.changes(), "renamed two -> dos, renamed pkg -> lib, modified lib/a, modified lib/b, renamed one -> x/y/uno")
	p.stagefs("commit", "one")
	p.stagefs("discard", "dos", "lib/a")
	wantEqual(t, "left", p.changes(), "renamed pkg -> lib, modified lib/b")
	p.stagefs("commit", "lib/b")
	wantEqual(t, "real", strings.Join(strings.Fields(p.sh(`grep -rc . | sort`)), " "), "lib/a:1 lib/b:2 two:1 x/y/uno:1")
}
