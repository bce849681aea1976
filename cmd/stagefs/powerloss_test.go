package main_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// cuts are the two extremes of a power loss: nothing unsynced reaches the disk, or all names and
// sizes do and none of the data.
var cuts = []string{"cut", "cut-after-journal"}

var (
	powerDisk = fixturesDir + "/power/disk"
	// powerInUse is held by the test that has the disk.
	powerInUse sync.Mutex
	// cutsThatLostData shows that the disk works. Not every cut does: anyone may sync just before it.
	cutsThatLostData int
)

// power sends a request to serve_power in scripts/unprivileged.
func power(t *testing.T, request string) {
	t.Helper()
	noError(t, os.WriteFile(fixturesDir+"/power/request", []byte(request+"\n"), 0))
	reply, err := os.ReadFile(fixturesDir + "/power/reply")
	noError(t, err)
	if string(reply) != "ok\n" {
		t.Fatalf("%s the disk: %s", request, reply)
	}
}

// newPowerProject has its real tree and its store on a new ext4 disk that can lose power.
func newPowerProject(t *testing.T) *project {
	t.Helper()
	powerInUse.Lock()
	t.Cleanup(powerInUse.Unlock)
	power(t, "format")
	cutsThatLostData = 0
	t.Cleanup(func() { wantEqual(t, "a cut lost unsynced data", cutsThatLostData > 0, true) })
	p := newProject(t)
	p.real = powerDisk + "/project"
	p.setenv("XDG_STATE_HOME", powerDisk+"/state")
	noError(t, os.Mkdir(p.real, 0o755))
	return p
}

// losePower cuts the disk off, ends the project's processes, and brings the disk back.
func (p *project) losePower(cut string) {
	p.t.Helper()
	witness := powerDisk + "/witness"
	noError(p.t, os.RemoveAll(witness))
	noError(p.t, os.WriteFile(witness, []byte("unsynced"), 0o644))
	power(p.t, cut)
	p.killEverything()
	power(p.t, "restore")
	if kept, _ := os.ReadFile(witness); string(kept) != "unsynced" {
		cutsThatLostData++
	}
}

func TestPowerLossKeepsWhatWasFsynced(t *testing.T) {
	t.Parallel()
	p := newPowerProject(t)
	for _, cut := range cuts {
		p.setenv("STAGEFS_SESSION", cut)
		p.sh(`for f in appended saved deleted moved mode late; do seq 3000 > $f; done; sync -f .`)
		untouched := p.fingerprint()
		// On a lasting mount: the checkpoint of a run would make everything durable.
		mount := p.mount()
		p.sh(`cd ` + mount + `; mkdir -p new/deep; seq 50000 > new/deep/f; echo more >> appended
			echo saved > t; sync t; mv t saved; rm deleted; mv moved new/here; chmod 700 mode; ln -s saved link
			sync new/deep/f appended .`)
		synced := fingerprintOf(t, mount)
		p.sh(`cd ` + mount + `; mkdir unsynced; for n in {1..20}; do seq 9000 > unsynced/$n; done; echo new > unsynced/t; mv unsynced/t late`)
		p.losePower(cut)

		p.stagefs("fsck")
		view := fingerprintOf(t, p.mount())
		wantSameTree(t, cut+": the view", view.without("unsynced", "late"), synced.without("unsynced", "late"))
		if late := p.staged(`cat late`); late != "new\n" && view["late"] != synced["late"] {
			t.Errorf("%s: a save left neither version: %.40q", cut, late)
		}
		wantSameTree(t, cut+": the real tree", p.fingerprint(), untouched)

		p.sh(`cd ` + p.mount() + `; seq 7000 > written-just-before`)
		view = fingerprintOf(t, p.mount())
		p.stagefs("commit")
		p.losePower(cut)
		wantEqual(t, cut+": staged after a commit", p.changes(), "")
		wantSameTree(t, cut+": committed", p.fingerprint(), view)
		p.stagefs("undo")
		p.losePower(cut)
		p.stagefs("fsck")
		wantSameTree(t, cut+": undone", p.fingerprint(), untouched)
		wantSameTree(t, cut+": staged again", fingerprintOf(t, p.mount()), view)
	}
}

func TestPowerLossDuringACommitLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	p := newPowerProject(t)
	p.sh(everyKindBase + `; git init -q; git add .; git commit -qm start`)
	p.staged(everyKindEdit + `; git commit -qam staged`)
	before, changes := p.world(), p.changes()
	p.stagefs("commit")
	after := p.world()
	p.stagefs("undo")

	try := func(cut, hit string) (reached bool) {
		what := fmt.Sprint(cut, " at ", hit)
		// Objects from the last round would make up for any that this one fails to sync.
		p.sh(`git reflog expire --expire=now --all; git prune; git repack -adq; sync -f .`)
		finished := p.withFailPoint(hit, "", `stagefs commit`)
		p.losePower(cut)
		left := p.changes()
		p.sh(`stagefs fsck; git fsck --strict`)
		if finished || left == "" {
			wantSameTree(t, what+": landed", p.world(), after)
			p.stagefs("undo")
		} else {
			wantEqual(t, what+": staged", left, changes)
		}
		wantSameTree(t, what+": not landed, or undone", p.world(), before)
		return !finished
	}
	for _, cut := range cuts {
		if os.Getenv("STAGEFS_SOAK") != "" {
			for _, point := range failPoints {
				eachHit(t, point, func(hit string) bool { return try(cut, hit) })
			}
			continue
		}
		for hit := range strings.FieldsSeq("build:4 swap:7 swapped landed forget") {
			if wantEqual(t, hit+" was reached", try(cut, hit), true); t.Failed() {
				return
			}
		}
	}
}
