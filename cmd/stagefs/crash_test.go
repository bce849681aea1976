package main_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"
)

// failPoints are those that a commit passes when nothing goes wrong.
var failPoints = []string{"journal", "build", "built", "git", "swap", "exchange", "aside", "verify", "swapped", "landed", "clean-up", "forget"}

// withFailPoint runs a script with a fresh daemon that has a failure point, and says whether it
// succeeded. The daemon may have died.
func (p *project) withFailPoint(point, action, script string) bool {
	p.t.Helper()
	return p.shExit(anyExit, fmt.Sprintf(`stagefs daemon stop; export STAGEFS_FAILPOINT=%s STAGEFS_FAILPOINT_ACTION=%s; %s`, point, action, script)).exit == 0
}

// world is all that a commit changes: the files, and what git says of the real repository.
func (p *project) world() fingerprint {
	p.t.Helper()
	found := p.fingerprint().without(".git")
	found[".git"] = p.sh(`git for-each-ref; git ls-files -s; find .git -name '*.lock' -o -name '.stagefs-*'`)
	return found
}

// newLandingProject has every kind of change staged, and a git commit. It returns the world before
// and after they land.
func newLandingProject(t *testing.T) (p *project, before, after fingerprint) {
	p = newProject(t)
	p.sh(everyKindBase + `; git init -q; git add .; git commit -qm start`)
	p.staged(everyKindEdit + `; git commit -qam staged`)
	before = p.world()
	p.stagefs("commit")
	after = p.world()
	p.stagefs("undo")
	return p, before, after
}

// eachHit calls try with each hit of a failure point, until the command no longer reaches it.
func eachHit(t *testing.T, point string, try func(hit string) (reached bool)) {
	hit := 1
	for try(fmt.Sprintf("%s:%d", point, hit)) && !t.Failed() {
		hit++
	}
	if hit == 1 {
		t.Errorf("the failure point %s was never reached", point)
	}
}

// The store's own tests kill a commit at each file too. Here git's refs and index must follow.
func TestAKillAtEveryStepLeavesAllOrNothing(t *testing.T) {
	for _, point := range []string{"journal", "built", "git", "swapped", "landed", "forget"} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			p, before, after := newLandingProject(t)
			changes := p.changes()
			eachHit(t, point, func(hit string) bool {
				finished := p.withFailPoint(hit, "", `stagefs commit`)
				if finished {
					return false
				}
				left := p.changes()
				p.stagefs("fsck")
				if left == "" {
					wantSameTree(t, hit, p.world(), after)
					p.stagefs("undo")
				} else {
					wantEqual(t, hit+": staged", left, changes)
				}
				wantSameTree(t, hit, p.world(), before)
				return true
			})
			wantSameTree(t, "at last", p.world(), after)
			p.sh(`stagefs daemon stop; git fsck --strict`)
		})
	}
}

func TestAKillDuringUndoOrRecoveryLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	p, before, after := newLandingProject(t)
	for _, hit := range []string{"roll-back:1", "roll-back:9"} {
		p.withFailPoint("swapped", "", `stagefs commit`)
		wantEqual(t, hit+": finished", p.withFailPoint(hit, "", `stagefs status`), false)
		p.stagefs("status")
		wantSameTree(t, hit, p.world(), before)
	}
	p.sh(`stagefs daemon stop; stagefs commit`)
	for _, hit := range []string{"build:3", "swap:2", "verify:9", "git", "swapped"} {
		wantEqual(t, hit+": finished", p.withFailPoint(hit, "", `stagefs undo`), false)
		wantEqual(t, hit+": staged", p.changes(), "")
		wantSameTree(t, hit, p.world(), after)
	}
	wantEqual(t, "finished", p.withFailPoint("landed", "", `stagefs undo`), false)
	p.stagefs("status")
	wantSameTree(t, "after undo", p.world(), before)
}

func TestAFailedStepIsTakenBack(t *testing.T) {
	t.Parallel()
	p, before, after := newLandingProject(t)
	view := p.staged(`find . -name .git -prune -o -type f -exec sha256sum {} + | sort`)
	for _, hit := range []string{"journal", "build:4", "built", "git", "swap:7", "aside:5", "verify:12", "swapped"} {
		wantEqual(t, hit+": succeeded", p.withFailPoint(hit, "error", `stagefs mount; stagefs commit`), false)
		wantSameTree(t, hit, p.world(), before)
		wantEqual(t, hit+": view", p.staged(`find . -name .git -prune -o -type f -exec sha256sum {} + | sort`), view)
	}
	// An error there stands for a filesystem without RENAME_EXCHANGE.
	wantEqual(t, "without exchange", p.withFailPoint("exchange", "error", `stagefs commit`), true)
	wantSameTree(t, "without exchange", p.world(), after)
}

func TestRecoveryOverwritesNothingEditedAfterTheCrash(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo old | tee a b c gone > /dev/null`)
	p.staged(`mkdir d; echo new | tee a b c d/x > /dev/null; rm gone`)
	p.withFailPoint("swapped", "", `stagefs commit`)
	p.sh(`echo owner >> a; echo owner > t; mv t b; echo owner | tee d/mine gone > /dev/null`)
	wantContains(t, p.shExit(0, `stagefs status`).stderr, "taken back", `"a" was edited`, "was kept at")
	wantEqual(t, "real", p.sh(`grep -r . | sort | paste -sd' '`), "a:new a:owner b:owner c:old d/mine:owner gone:owner\n")
	wantEqual(t, "rescued", len(p.storeFiles(`-path '*/rescued/*' -exec grep -lx old {} +`)), 3)
}

// TestRandomKillsLeaveAllOrNothing kills commits, and undos of those that landed.
func TestRandomKillsLeaveAllOrNothing(t *testing.T) {
	t.Parallel()
	kills := 8
	if os.Getenv("STAGEFS_SOAK") != "" {
		kills = 200
	}
	p := newProject(t)
	p.sh(`for d in {1..20}; do mkdir $d; for f in {1..75}; do echo old $d $f > $d/$f; done; done`)
	p.staged(`for d in {1..20}; do for f in {26..100}; do echo new $d $f > $d/$f; done; rm $d/{1..25}; done`)
	before, start := p.fingerprint(), time.Now()
	p.stagefs("commit")
	span, after := time.Since(start), p.fingerprint()
	p.stagefs("undo")
	landed := 0
	for range kills {
		pid, commit := p.daemonPID(), p.command("stagefs", "commit")
		noError(t, commit.Start())
		time.Sleep(rand.N(span))
		noError(t, syscall.Kill(pid, syscall.SIGKILL))
		_ = commit.Wait() // it may have finished, or started a new daemon
		left := len(p.status().Changes)
		p.stagefs("fsck")
		if found := p.fingerprint(); left == 0 && maps.Equal(found, after) {
			landed++
			p.stagefs("undo")
		} else if wantSameTree(t, "not landed", found, before); left != 2000 || t.Failed() {
			t.Fatalf("%d changes are staged", left)
		}
	}
	t.Logf("%d of %d commits had landed", landed, kills)
}

func TestARealDiskThatFillsUpLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	p := newProject(t)
	p.real = disk + "/project"
	noError(t, os.Mkdir(p.real, 0o755))
	p.sh(`for f in {1..100}; do echo old > $f; done`)
	p.staged(`for f in {51..200}; do head -c 40000 /dev/urandom > $f; done; rm {1..10}`)
	before, view := p.fingerprint(), fingerprintOf(t, p.mount())
	free := fillDisk(t, disk, 3<<20)
	wantContains(t, p.shExit(1, `stagefs commit`).stderr, "disk is full", "still staged")
	wantSameTree(t, "on a full disk", p.fingerprint(), before)
	for _, hit := range []string{"build:40", "forget"} {
		wantEqual(t, hit+": succeeded", p.withFailPoint(hit, "", `stagefs commit`), false)
		p.stagefs("fsck")
		wantSameTree(t, hit, p.fingerprint(), before)
	}
	free()
	p.stagefs("commit")
	wantSameTree(t, "with room", p.fingerprint(), view)
}
