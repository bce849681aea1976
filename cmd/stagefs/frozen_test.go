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
		p.freeze(name)
	}
	archives, err := filepath.Glob(checkoutPath("cmd/stagefs/testdata/store-*.tar.gz"))
	if err != nil || len(archives) == 0 {
		t.Fatalf("no frozen store: %v", err)
	}
	for _, archive := range archives {
		p := newProject(t)
		p.sh(frozenBase + `; echo after > landed; sed -i 9s/9/nine/ merged`)
		p.thaw(archive)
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

// What format 2 added: checkpoints in shared pieces, a branch session, and steps. The archive has the
// real tree too, since a branch session needs its repository.
const repositoryWork = `git init -q --template=; seq 9 > f; git add f; git commit -qm start
	stagefs -s many run -- bash -ec 'mkdir a b; for n in {1..600}; do echo a > a/$n; echo a > b/$n; done'; stagefs -s many checkpoint first
	stagefs -s many run -- sh -c 'echo changed > a/1'; stagefs -s many checkpoint second; stagefs -s many discard
	stagefs -s topic run --from main -- bash -ec 'echo committed > c; git add c; git commit -qm topic; echo pending > p'
	stagefs -s stepped run -- bash -ec 'sed -i 1s/1/one/ f; sed -i 5s/5/five/ f; true'
	echo 10 >> f; git commit -qam later; git gc -q`

// STAGEFS_FREEZE_REPOSITORY=NAME makes an archive for a new format.
func TestFrozenStoresWithARepositoryOpen(t *testing.T) {
	t.Parallel()
	const store = `~/.local/state/stagefs/*/store`
	if name := os.Getenv("STAGEFS_FREEZE_REPOSITORY"); name != "" {
		p := newProject(t)
		p.sh(repositoryWork + `; stagefs daemon stop; cd ` + store + `; cp -a "$OLDPWD" real
			tar --owner=0 --group=0 --numeric-owner -czf '` + name + `' real ` + storeFiles)
	}
	archives, err := filepath.Glob(checkoutPath("cmd/stagefs/testdata/repository-store-*.tar.gz"))
	if err != nil || len(archives) == 0 {
		t.Fatalf("no frozen store: %v", err)
	}
	for _, archive := range archives {
		p := newProject(t)
		p.thaw(archive)
		p.sh(`cp -a ` + store + `/real/. .; stagefs gc; stagefs fsck`)
		for checkpoint, want := range map[string]string{"first": "a\n1200\n", "second": "changed\n1200\n"} {
			p.stagefs("-s", "many", "restore", checkpoint)
			wantEqual(t, checkpoint, p.stagedIn("many", `cat a/1; cat a/* b/* | wc -l`), want)
		}
		wantEqual(t, "the branch session's view", p.stagedIn("topic", `tail -1 f; cat c p`), "9\ncommitted\npending\n")
		wantEqual(t, "its commits", p.sh(`stagefs -s topic commit -m rest >&2; git log --format=%s topic`), "rest\ntopic\nstart\n")
		p.stagefs("-s", "stepped", "revert", "@1")
		wantEqual(t, "after a revert", p.sh(`stagefs -s stepped commit >&2; sed -n '1p;5p;$p' f`), "1\nfive\n10\n")
	}
}
