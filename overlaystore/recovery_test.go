package overlaystore_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"stagefs/overlaystore"
)

const (
	everyKindBase = "write edit old; write gone old; write mode old; write name old; write tree/sub/f old; write dir/f old; " +
		"write x/f x; write y/f y; write toDir old; write toFile/f old; symlink link old; write out/kept/f old"
	everyKindEdit = "write edit new; rm gone; chmod mode 755; mv name renamed; rm tree; mv dir moved; write moved/f new; " +
		"exchange x y; rm toDir; write toDir/f new; rm toFile; write toFile new; rm link; symlink link new; " +
		"write new/sub/f new; ln new/sub/f twin; mv out/kept kept; rm out"
)

// failPoints are those that a commit of files passes when nothing goes wrong.
var failPoints = []string{"journal", "build", "built", "swap", "exchange", "aside", "verify", "swapped", "landed", "clean-up", "forget"}

const victimCommand = "be-killed"

// runVictim opens a project's store, runs an operation, and kills itself at a failure point.
func runVictim(args []string) {
	p := &project{top: args[0], root: args[1], unmovableDirs: args[5] == "true"}
	hit, _ := strconv.Atoi(args[4])
	p.failPoint = onHit(args[3], hit, func() error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) })
	ctx := context.Background()
	store, err := overlaystore.Open(ctx, p.options())
	if err == nil {
		p.session, err = store.Session("default")
	}
	switch {
	case err != nil:
	case args[2] == "commit":
		_, err = p.session.Commit(ctx, overlaystore.CommitOptions{})
	case args[2] == "undo":
		_, err = p.session.Undo(ctx)
	}
	if err != nil {
		panic(explained(err))
	}
}

// onHit returns a failure point that acts the given time that it is reached.
func onHit(point string, hit int, act func() error) func(string) error {
	return func(name string) error {
		if name != point {
			return nil
		}
		if hit--; hit != 0 {
			return nil
		}
		return act()
	}
}

// killAt has another process commit, undo or just recover, and reports whether it got to the point
// and died there. The store must be closed.
func (p *project) killAt(operation, point string, hit int) (killed bool) {
	p.t.Helper()
	victim := exec.Command("/proc/self/exe", victimCommand, p.top, p.root, operation, point, strconv.Itoa(hit), strconv.FormatBool(p.unmovableDirs))
	victim.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	output, err := victim.CombinedOutput()
	if err != nil && err.Error() != "signal: killed" {
		p.t.Fatalf("%s, to be killed at %s:%d: %v\n%s", operation, point, hit, err, output)
	}
	return err != nil
}

// wantAllOrNothingWhenKilled kills a commit of what is staged at each hit of a point, and then its undo.
func (p *project) wantAllOrNothingWhenKilled(point string) {
	p.t.Helper()
	before, view, changes := p.real().String(), p.view().String(), p.changes()
	landed := func(what string) bool {
		p.t.Helper()
		p.wantSound()
		wantEqual(p.t, what+": the view", p.view().String(), view)
		if p.changes() == "" {
			wantEqual(p.t, what+": the real tree, with nothing staged", p.real().String(), view)
			return true
		}
		wantEqual(p.t, what+": the real tree, with changes staged", p.real().String(), before)
		wantEqual(p.t, what+": the changes", p.changes(), changes)
		return false
	}
	for _, operation := range []string{"commit", "undo"} {
		for hit, killed := 1, true; killed; hit++ {
			p.close()
			killed = p.killAt(operation, point, hit)
			p.open()
			if hit == 1 && !killed {
				p.t.Fatalf("%s never reached %s", operation, point)
			}
			switch hasLanded := landed(fmt.Sprintf("%s killed at %s:%d", operation, point, hit)); {
			case !killed:
				wantEqual(p.t, "landed, after a whole "+operation, hasLanded, operation == "commit")
			case hasLanded && operation == "commit":
				p.undo()
			case !hasLanded && operation == "undo":
				p.commit()
			}
		}
	}
}

func eachFailPoint(t *testing.T, points []string, run func(t *testing.T, point string)) {
	cases := map[string]string{}
	for _, point := range points {
		cases[point] = point
	}
	eachCase(t, cases, run)
}

func TestAKillAtEachPointLeavesAllOrNothing(t *testing.T) {
	eachFailPoint(t, failPoints, func(t *testing.T, point string) {
		p := newProject(t, everyKindBase)
		p.stage(everyKindEdit)
		p.wantAllOrNothingWhenKilled(point)
	})
}

func TestAKilledRecoveryIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t, everyKindBase)
	p.stage(everyKindEdit)
	p.wantRecoveryToSurviveKills("swapped", 1)
}

// wantRecoveryToSurviveKills kills a commit at one point, and its recovery at each step.
func (p *project) wantRecoveryToSurviveKills(point string, commitHit int) {
	p.t.Helper()
	before, view := p.real().String(), p.view().String()
	for hit, killed := 1, true; killed; hit++ {
		p.close()
		wantEqual(p.t, "the commit was killed", p.killAt("commit", point, commitHit), true)
		killed = p.killAt("recover", "roll-back", hit)
		wantEqual(p.t, "a recovery was killed", killed || hit > 1, true)
		p.open()
		p.wantReal(before)
		p.wantView(view)
	}
}

func TestAnErrorAtEachPointIsTakenBack(t *testing.T) {
	eachFailPoint(t, []string{"journal", "build", "built", "swap", "aside", "verify", "swapped"}, func(t *testing.T, point string) {
		p := newProject(t, everyKindBase)
		p.stage(everyKindEdit)
		p.wantErrorsToBeTakenBack(point)
	})
}

func (p *project) wantErrorsToBeTakenBack(point string) {
	p.t.Helper()
	before, view, changes := p.real().String(), p.view().String(), p.changes()
	for hit := 1; ; hit++ {
		p.failPoint = onHit(point, hit, func() error { return errors.New("the disk broke") })
		err := p.tryCommit()
		if err == nil && hit > 1 {
			break
		}
		p.wantRefusal(err, overlaystore.ErrWrite, "the disk broke", "still staged")
		p.wantReal(before)
		p.wantView(view)
		p.wantChanges(changes)
	}
	p.wantReal(view)
}

func TestCommitAndUndoNeedNoAtomicExchange(t *testing.T) {
	t.Parallel()
	p := newProject(t, everyKindBase)
	p.stage(everyKindEdit)
	before, view := p.real().String(), p.view().String()
	p.failPoint = func(name string) error {
		if name == "exchange" {
			return syscall.EINVAL
		}
		return nil
	}
	p.commit()
	p.wantReal(view)
	p.undo()
	p.wantReal(before)
}

func TestASaveDuringTheCommitIsKept(t *testing.T) {
	eachCase(t, map[string]struct{ save, want string }{
		"in place":          {"append f +", "a=old d/ d/x=old f=old+"},
		"by rename":         {"write t own; mv t f", "a=old d/ d/x=old f=own"},
		"a new name":        {"write new own", "a=old d/ d/x=old f=old new=own"},
		"in a deleted tree": {"write d/late own", "a=old d/ d/late=own d/x=old f=old"},
		"deleted":           {"rm f", "a=old d/ d/x=old"},
	}, func(t *testing.T, c struct{ save, want string }) {
		p := newProject(t, "write a old; write f old; write d/x old")
		p.stage("write a new; write f new; write new new; rm d")
		p.failPoint = onHit("swap", 1, func() error { return runEdits(p.disk, c.save) })
		p.wantRefusal(p.tryCommit(), overlaystore.ErrConflict, "changed in the real tree just now")
		p.wantReal(c.want)
		p.wantView("a=new f=new new=new")
	})
}

func TestRecoveryKeepsEditsMadeAfterTheCrash(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write a old; write b old; write c old; write gone old")
	p.stage("write a new; write b new; write c new; write d/x new; rm gone")
	p.close()
	p.killAt("commit", "swapped", 1)
	p.own("append a +; write t own; mv t b; write d/mine own; write gone own")
	p.open()
	p.wantReal("a=new+ b=own c=old d/ d/mine=own gone=own")
	wantEqual(t, "rescued", strings.Fields(p.sh("cat ../store/rescued/*/*"))[0], "oldoldold")
}

func TestRecoveryRebuildsWhatWasCleanedAway(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write f old; write d/e/x old; symlink d/l x")
	p.stage("write f new; rm d")
	p.close()
	p.killAt("commit", "swapped", 1)
	p.sh("rm -r .stagefs-tmp-*")
	p.open()
	p.wantReal("d/ d/e/ d/e/x=old d/l->x f=old")
	p.wantView("f=new")
}
