package main_test

import (
	"os"
	"path/filepath"
	"testing"
)

// The real tree under every frozen store, and what was done to make the store: a commit, a discard,
// a checkpoint, changes folded into bbolt, and more that only the log has.
const (
	frozenBase = `mkdir pkg; seq 9 | tee edited merged pkg/a pkg/b deleted > /dev/null`
	frozenWork = `S() { stagefs run -- sh -ec "$1"; }
		echo before > landed; S 'echo after > landed'; stagefs commit
		S 'echo back > discarded'; stagefs discard
		S 'sed -i 1s/1/one/ edited merged; rm deleted; mv pkg lib; echo 10 >> lib/a; ln -s edited link'
		stagefs checkpoint saved; stagefs daemon stop
		cd "$(stagefs mount)"; printf '\0binary' > "$(printf 'caf\351')"; chmod 750 caf*; ln caf* twin; setfattr -n user.k -v v twin`
	storeFiles = `manifest.db log.* work bodies`
)

// TestFrozenStoresOpen keeps the promise that a store of any released format opens whole. Its
// archives never change. STAGEFS_FREEZE=NAME makes one for a new format.
func TestFrozenStoresOpen(t *testing.T) {
	t.Parallel()
	if name := os.Getenv("STAGEFS_FREEZE"); name != "" {
		p := newProject(t)
		p.sh(frozenBase + "\n" + frozenWork)
		p.killDaemon()
		p.sh(`cd ~/.local/state/stagefs/*/store; tar --owner=0 --group=0 --numeric-owner -czf '` + name + `' ` + storeFiles)
		p.stagefs("status") // clears the dead mount
	}
	archives, err := filepath.Glob(checkoutPath("cmd/stagefs/testdata/store-*.tar.gz"))
	if err != nil || len(archives) == 0 {
		t.Fatalf("no frozen store: %v", err)
	}
	for _, archive := range archives {
		p := newProject(t)
		p.sh(frozenBase + `; echo after > landed; sed -i 9s/9/nine/ merged; stagefs daemon start; stagefs daemon stop
			cd ~/.local/state/stagefs/*/store; rm -rf ` + storeFiles + `; tar -xzf '` + archive + `'`)
		p.stagefs("fsck")
		wantEqual(t, "changes", p.changes(), `added "caf\351", deleted deleted, modified edited, renamed pkg -> lib, `+
			`modified lib/a, added link, modified merged, added twin`)
		p.sh(`stagefs session fork default fork; stagefs undo; stagefs undo`)
		wantEqual(t, "after undoing its history", p.sh(`cat landed`)+p.staged(`cat landed discarded`), "before\nafter\nback\n")
		p.sh(`stagefs restore saved; stagefs commit`)
		wantEqual(t, "the checkpoint", p.sh(`ls | paste -sd' '; head -1 edited; grep '[a-z]' merged; cat lib/* | wc -l`),
			"edited landed lib link merged\none\none\nnine\n19\n")
		p.stagefs("-s", "fork", "commit", "twin")
		wantEqual(t, "what only the log had", p.sh(`stat -c '%a %h' twin; tail -c 6 caf*; getfattr --only-values -n user.k twin`), "750 2\nbinaryv")
	}
}
