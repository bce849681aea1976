package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The real tree and the work of the frozen stores that have large content, whose names changed with
// format 2. The links make a checkpoint that is large itself.
const (
	largeBase = `big() { head -c "$2" < <(yes "$1"); }
		big landed 1500K > landed; big text 1200K > text; { printf '\0'; big image 9M; } > image; cp image touched`
	largeWork = `S() { stagefs run -- bash -ec "$(declare -f big); $1"; }
		S 'echo line >> landed'; stagefs commit
		S 'big discarded 2M > discarded'; stagefs discard
		S 'echo line >> text; for f in image touched; do echo row | dd of=$f bs=1M seek=5 conv=notrunc status=none; done
			big new 3M > new; ln new twin; truncate -s 1200M sparse; echo end >> sparse
			mkdir links; for n in {1..270}; do ln -s "$(printf %04000d $n)" links/$n; done'
		stagefs checkpoint saved; S 'echo later >> new; rm -r links'; stagefs daemon stop
		cd "$(stagefs mount)"; big unsealed 2M > unsealed; echo last >> text`
)

// thaw puts a frozen store in the place of the project's.
func (p *project) thaw(archive string) {
	p.t.Helper()
	p.sh(`stagefs daemon start; stagefs daemon stop
		cd ~/.local/state/stagefs/*/store; rm -rf ` + storeFiles + `; tar -xzf '` + archive + `'`)
}

// freeze archives the store as a kill leaves it.
func (p *project) freeze(archive string) {
	p.t.Helper()
	p.killDaemon()
	p.sh(`cd ~/.local/state/stagefs/*/store; tar --sparse --owner=0 --group=0 --numeric-owner -czf '` + archive + `' ` + storeFiles)
	p.stagefs("status") // clears the dead mount
}

func thawLarge(t *testing.T, archive string) *project {
	p := newProject(t)
	p.sh(largeBase + `; echo line >> landed`)
	p.thaw(archive)
	return p
}

// wantLargeWorkWhole uses all that largeWork left: pending changes, a checkpoint, and undo.
func (p *project) wantLargeWorkWhole() {
	p.t.Helper()
	p.sh(`stagefs gc; stagefs fsck`)
	// The real files have new inodes, so only their content shows that they are the bases.
	wantEqual(p.t, "changes", p.changes(), "modified image, added new, added sparse, modified text, modified touched, added twin, added unsealed")
	p.sh(`big() { head -c "$2" < <(yes "$1"); }; V=$(stagefs mount)
		cmp $V/unsealed <(big unsealed 2M); cmp $V/text <(big text 1200K; echo line; echo last); cmp $V/twin <(big new 3M; echo later)
		stagefs undo; cmp $V/discarded <(big discarded 2M)
		stagefs undo; cmp landed <(big landed 1500K); cmp $V/landed <(big landed 1500K; echo line)
		stagefs restore saved; stagefs commit
		cmp new <(big new 3M); test new -ef twin; cmp text <(big text 1200K; echo line); cmp image touched`)
	wantEqual(p.t, "the checkpoint", p.sh(`ls links | wc -l; tail -c 4 sparse; stat -c %s sparse; grep -ac 'row$' image`), "270\nend\n1258291204\n1\n")
}

// STAGEFS_FREEZE_LARGE=NAME makes an archive for a new format.
func TestFrozenStoresWithLargeContentOpen(t *testing.T) {
	t.Parallel()
	if name := os.Getenv("STAGEFS_FREEZE_LARGE"); name != "" {
		p := newProject(t)
		p.sh(largeBase + "\n" + largeWork)
		p.freeze(name)
	}
	archives, err := filepath.Glob(checkoutPath("cmd/stagefs/testdata/large-store-*.tar.gz"))
	if err != nil || len(archives) == 0 {
		t.Fatalf("no frozen store: %v", err)
	}
	for _, archive := range archives {
		thawLarge(t, archive).wantLargeWorkWhole()
	}
}

func TestAKillDuringTheMigrationLosesNothing(t *testing.T) {
	t.Parallel()
	p := thawLarge(t, checkoutPath("cmd/stagefs/testdata/large-store-1.tar.gz"))
	failed := p.shExit(1, `STAGEFS_FAILPOINT=upgrade-body:3 STAGEFS_FAILPOINT_ACTION=error stagefs status`)
	wantContains(t, failed.stderr, "keeps format 1")
	// Each attempt starts from what the last one left.
	for point := range strings.FieldsSeq("upgrade-body:1 upgrade-body:2 upgrade-body:5 upgrade-body:8 upgrade upgraded") {
		p.shExit(1, `STAGEFS_FAILPOINT=`+point+` stagefs daemon start`)
	}
	p.wantLargeWorkWhole()
}
