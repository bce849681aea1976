package main_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

type reportedLog struct {
	Entries []struct {
		ID    int    `json:"id"`
		Kind  string `json:"kind"`
		Label string `json:"label"`
		After string `json:"after"`
	} `json:"entries"`
}

func (p *project) log() reportedLog {
	p.t.Helper()
	var log reportedLog
	p.decode(&log, "log")
	return log
}

// storeFiles lists the files of the store that match a find expression.
func (p *project) storeFiles(expression string) []string {
	p.t.Helper()
	return strings.Fields(p.sh(`find ~/.local/state/stagefs -type f ` + expression))
}

func TestAnyCommandCanBeTakenBack(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo 0 > f`)
	p.staged(`true`)
	p.staged(`true`)
	wantEqual(t, "checkpoints of an unchanged session", len(p.log().Entries), 1)
	p.stagefs("run", "sed", "-i", "s/0/1/", "f")
	p.stagefs("run", "mv", "f", "g")
	wantContains(t, p.stagefs("log"), "  (after mv f g)\n", "(before mv f g) (after sed -i s/0/1/ f)\n")
	entries := p.log().Entries
	wantEqual(t, "entries", len(entries), 3)
	p.stagefs("restore", fmt.Sprint(entries[1].ID))
	wantEqual(t, "before the last command", p.staged(`grep . * -H`), "f:1\n")
	p.stagefs("restore", fmt.Sprint(entries[2].ID))
	wantEqual(t, "before the first", p.changes(), "")
}

func TestRestoreByPathAndFork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo 1 | tee a b > /dev/null`)
	p.stagefs("checkpoint", "first")
	p.staged(`echo 2 | tee a b c > /dev/null`)
	p.stagefs("session", "fork", "default", "copy")
	p.stagefs("restore", "first", "a", "c")
	wantEqual(t, "restored", p.staged(`grep . *`), "a:1\nb:2\n")
	p.stagefs("session", "rm", "--force", "default")
	p.stagefs("gc")
	wantEqual(t, "the fork", p.stagedIn("copy", `echo 3 >> a; grep . *`), "a:2\na:3\nb:2\nc:2\n")
	wantEqual(t, "the real tree", p.sh(`ls`), "")
}

func TestRestoreAfterItsMoveHasLanded(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir pkg; echo a > pkg/a`)
	p.staged(`mv pkg lib`)
	p.sh(`stagefs checkpoint moved; stagefs commit; stagefs restore moved`)
	wantEqual(t, "view", p.staged(`grep -r .`), "lib/a:a\n")
}

func TestNewIgnoredTreesAreNeitherHashedNorLost(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo build > .git/info/exclude`)
	p.staged(`mkdir build; echo output > build/out`)
	p.staged(`echo source > f`)
	p.stagefs("status")
	wantEqual(t, "bodies of build output", len(p.storeFiles(`-path '*/bodies/*' -exec grep -lx output {} ';'`)), 0)
	p.stagefs("restore", fmt.Sprint(p.log().Entries[1].ID))
	wantEqual(t, "after restore", p.staged(`grep -r . *`), "build/out:output\n")
}

func TestGCFreesOnlyWhatHistoryNoLongerNeeds(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`head -c 3000000 /dev/urandom > dropped`)
	p.stagefs("discard")
	p.staged(`head -c 2000000 /dev/urandom > staged`)
	sum := p.staged(`sha256sum staged`)
	p.stagefs("gc")
	megabytes := func() string {
		return p.sh(`find ~/.local/state/stagefs/*/store/bodies -type f -exec cat {} + | wc -c | cut -c1`)
	}
	wantEqual(t, "megabytes while undo needs one file", megabytes(), "5\n")
	wantContains(t, p.stagefs("gc", "--keep", "0"), "freed", "MiB")
	wantEqual(t, "megabytes", megabytes(), "2\n")
	wantEqual(t, "staged work", p.staged(`sha256sum staged`), sum)
}

func TestDamagedContentIsNamedAndNeverLands(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo precious > bad; echo fine > good`)
	noError(t, os.WriteFile(p.storeFiles(`-path '*/bodies/*' -exec grep -lx precious {} ';'`)[0], []byte("pxecious\n"), 0o600))
	report := p.shExit(1, `stagefs fsck`)
	wantContains(t, report.stdout+report.stderr, "bad", "does not match its hash", "committed by path")
	wantContains(t, p.shExit(1, `stagefs commit`).stderr, "damaged", "fsck")
	wantEqual(t, "real", p.sh(`ls -A`), "")
	p.stagefs("commit", "good")
	p.staged(`echo precious > bad`)
	wantEqual(t, "once written again", p.sh(`stagefs commit > /dev/null; cat bad good`), "precious\nfine\n")
}
