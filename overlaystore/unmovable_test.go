package overlaystore_test

import (
	"testing"

	"stagefs/overlaystore"
)

// newUnmovableProject has a real tree that refuses to rename a directory, as overlayfs does.
func newUnmovableProject(t tester, script string) *project {
	p := newProject(t, script)
	p.unmovableDirs = true
	return p
}

func TestDirectoriesThatCannotBeRenamedStillLand(t *testing.T) {
	eachCase(t, map[string]string{
		"removed":                 "rm d",
		"read-only, removed":      "rm closed",
		"replaced by a file":      "rm d; write d new",
		"moved":                   "mv d n",
		"read-only, moved":        "mv closed n",
		"moved and edited":        "mv d n; write n/f new; rm n/e/g; write n/e/h new; chmod n/e 700",
		"moved into a new one":    "mkdir n; mv d n/d",
		"moved out of a moved":    "mv d n; mv n/e e",
		"moved out of a removed":  "mv d/e e; rm d",
		"moved over a removed":    "rm x; mv d x",
		"moved, and made anew":    "mv d n; write d/f new",
		"swapped":                 "exchange d x",
		"turned inside out":       "mv d/e t; mv d t/d; mv t d",
		"beside a change of mode": "mv d/e e; chmod d 700",
	}, func(t *testing.T, edit string) {
		p := newUnmovableProject(t, "write d/f old; write d/e/g old; symlink d/l f; mkdir d/empty; write x/f x; chmod d/f 755; "+
			"write closed/in/f old; chmod closed/in 555")
		p.stage(edit)
		before, view, changes := p.real().String(), p.view().String(), p.changes()
		for range 2 {
			p.commit()
			p.wantReal(view)
			p.wantView(view)
			p.wantChanges("")
			p.undo()
			p.wantReal(before)
			p.wantView(view)
			p.wantChanges(changes)
		}
	})
}

func TestACopiedDirectoryKeepsTimesAndLinks(t *testing.T) {
	t.Parallel()
	p := newUnmovableProject(t, "write d/a 1; ln d/a d/b")
	p.sh("touch -d @1000 d/a")
	p.stage("mv d e")
	p.commit()
	wantEqual(t, "times and links", p.sh("stat -c '%Y %h' e/a e/b"), "1000 2\n1000 2\n")
}

const (
	unmovableBase = "write gone/in/f old; chmod gone/in 555; write gone/g old; write d/f old; write d/g old; write x/f x"
	unmovableEdit = "rm gone; exchange d x; write x/f new"
)

func TestAKillLeavesAllOrNothingWhereDirectoriesCannotBeRenamed(t *testing.T) {
	eachFailPoint(t, []string{"journal", "by-file", "aside", "swapped", "clean-up"}, func(t *testing.T, point string) {
		p := newUnmovableProject(t, unmovableBase)
		p.stage(unmovableEdit)
		p.wantAllOrNothingWhenKilled(point)
	})
}

func TestAKilledRecoveryOfHalfADirectoryIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	p := newUnmovableProject(t, unmovableBase)
	p.stage("rm gone")
	p.wantRecoveryToSurviveKills("by-file", 6)
}

func TestAnErrorInHalfADirectoryIsTakenBack(t *testing.T) {
	t.Parallel()
	p := newUnmovableProject(t, unmovableBase)
	p.stage(unmovableEdit)
	p.wantErrorsToBeTakenBack("by-file")
}

func TestHalfADirectoryIsRebuiltAfterItWasCleanedAway(t *testing.T) {
	t.Parallel()
	p := newUnmovableProject(t, "write d/a 1; write d/b 2; write d/c 3")
	p.stage("rm d")
	p.close()
	p.killAt("commit", "by-file", 4)
	p.sh("rm -r .stagefs-tmp-*")
	p.wantReal("d/ d/c=3")
	p.open()
	p.wantReal("d/ d/a=1 d/b=2 d/c=3")
}

func TestASaveIntoADirectoryThatIsBeingCopiedIsKept(t *testing.T) {
	type save struct{ edit, want string }
	eachCase(t, map[string]save{
		"in place":   {"append d/b +", "d/ d/a=1 d/b=2+"},
		"a new name": {"write d/c 3", "d/ d/a=1 d/b=2 d/c=3"},
		"deleted":    {"rm d/b", "d/ d/a=1"},
	}, func(t *testing.T, c save) {
		p := newUnmovableProject(t, "write d/a 1; write d/b 2")
		p.stage("mv d e")
		p.failPoint = onHit("by-file", 3, func() error { return runEdits(p.disk, c.edit) })
		p.wantRefusal(p.tryCommit(), overlaystore.ErrConflict, "changed in the real tree just now")
		p.wantReal(c.want)
	})
}
