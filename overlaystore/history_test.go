package overlaystore_test

import (
	"fmt"
	"testing"

	"stagefs/overlaystore"
)

func TestUndoBringsBackADiscardWhateverTheRealTreeDid(t *testing.T) {
	type history struct{ first, owner, then string }
	eachCase(t, map[string]history{
		"a file where a directory was": {"rm d/s/f", "rm d", "write d precious"},
		"a link where a directory was": {"rm d/s/f", "rm d/s", "symlink d/s elsewhere"},
		"a directory became a file":    {"write d/s/f 1; rm d/g", "rm d; write d owner", "write d/new 1"},
		"a file became a directory":    {"write d/g 1", "rm d/g; write d/g/x owner", "write a 1"},
		"a moved directory has gone":   {"mv d e; rm e/g", "rm d", "write d 1; write e/h 1"},
	}, func(t *testing.T, c history) {
		p := newProject(t, "write d/s/f 0; write d/g 0")
		p.stage(c.first)
		p.own(c.owner)
		p.stage(c.then)
		view := p.view().String()
		p.wantSound()
		p.checkpoint("saved")
		p.discard()
		p.wantView(p.real().String())
		p.undo()
		p.wantView(view)
		p.discard()
		p.restore("saved")
		p.wantView(view)
		p.must(p.store.Remove(p.ctx, "default", true))
	})
}

func TestAMovedDirectoryFollowsItsOriginWhenTheOneAboveIsReplaced(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write d/s/f 0; write x/s/g 1")
	p.stage("mv d/s m")
	p.wantView("d/ m/ m/f=0 x/ x/s/ x/s/g=1")
	p.own("exchange d x")
	p.wantView("d/ m/ m/g=1 x/ x/s/ x/s/f=0")
}

func TestUndoOfACommitMakesTheDirectoriesThatHaveGoneSince(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write d/s/f 0; write d/s/m/g 0")
	p.stage("rm d/s/f; mv d/s/m m")
	p.commit()
	p.own("rm d; write d owner")
	_, err := p.session.Undo(p.ctx)
	p.wantRefusal(err, overlaystore.ErrConflict, "\nd: ")
	p.own("rm d")
	p.undo()
	p.wantReal("d/ d/s/ d/s/f=0 d/s/m/ d/s/m/g=0")
	p.wantChanges("deleted d/s/f, renamed d/s/m -> m/")
}

func TestUndoSavesLaterWorkThatIsInItsWay(t *testing.T) {
	type history struct{ discarded, later, want string }
	eachCase(t, map[string]history{
		"the same file":           {"write n 1", "write n 2", "d/ d/f=0 n=1 other=1"},
		"a file above it":         {"write d/f 1", "rm d; write d 2", "d/ d/f=1 other=1"},
		"files below it":          {"write n 1", "write n/x 2", "d/ d/f=0 n=1 other=1"},
		"another move of one dir": {"mv d e", "mv d g; write g/x 2", "e/ e/f=0 other=1"},
	}, func(t *testing.T, c history) {
		p := newProject(t, "write d/f 0")
		p.stage(c.discarded)
		p.discard()
		p.stage(c.later + "; write other 1")
		later := p.view().String()
		saved := p.undo().Saved
		p.wantView(c.want)
		p.restore(fmt.Sprint(saved))
		p.wantView(later)
	})
}

// A row with no later edit discards all after the checkpoint.
func TestAPathIsRestoredWhereverDirectoriesHaveMoved(t *testing.T) {
	type history struct{ before, after, path, want string }
	eachCase(t, map[string]history{
		"from its old place":     {"", "mv d e; write e/f 2", "d/f", "d/ d/f=0 e/ e/f=2 e/s/ e/s/g=0"},
		"a directory from there": {"write d/s/h 1", "mv d e; rm e/s", "d/s", "d/ d/s/ d/s/g=0 d/s/h=1 e/ e/f=0"},
		"from its new place":     {"", "mv d e", "e/f", "e/ e/s/ e/s/g=0"},
		"moved on":               {"mv d e; write e/f 1", "mv e x", "e/f", "e/ e/f=1 x/ x/f=1 x/s/ x/s/g=0"},
		"moved back":             {"mv d e", "mv e d", "e/s", "d/ d/f=0 d/s/ d/s/g=0 e/ e/s/ e/s/g=0"},
		"moved in both":          {"mv d e", "write e/f 2; rm e/s", "e/f", "e/ e/f=0"},
		"under a file":           {"", "mv d e; write d 2", "d/f", "d/ d/f=0 e/ e/f=0 e/s/ e/s/g=0"},
		"above it was a file":    {"rm d; write d 1", "", "d/f", "d/ d/s/ d/s/g=0"},
		"above it was made anew": {"rm d; write d/n 1", "", "d/n", "d/ d/f=0 d/n=1 d/s/ d/s/g=0"},
		"the directory itself":   {"", "mv d e", "d", "d/ d/f=0 d/s/ d/s/g=0"},
	}, func(t *testing.T, c history) {
		p := newProject(t, "write d/f 0; write d/s/g 0")
		p.stage(c.before)
		p.checkpoint("saved")
		if p.stage(c.after); c.after == "" {
			p.discard()
		}
		view := p.view().String()
		p.restore("saved", c.path)
		p.wantView(c.want)
		wantEqual(t, "undo had to save", p.undo().Saved, 0)
		p.wantView(view)
		p.restore("saved", c.path)
		p.commit()
		p.wantReal(c.want)
	})
}

func TestRestoreGoesBackPastTheSessionsOwnCommits(t *testing.T) {
	type history struct{ before, after, changes string }
	eachCase(t, map[string]history{
		"an added file":       {"write n 1", "write n 2", "modified n"},
		"a changed file":      {"write f 1", "write f 2", "modified f"},
		"a deleted file":      {"rm f", "write f 2", "deleted f"},
		"deleted afterwards":  {"write f 1", "rm f", "added f"},
		"changed afterwards":  {"", "write f 2; write n/x 2; rm d; chmod f 755", "added d/g, modified f, deleted n/x"},
		"moved afterwards":    {"write d/g 1", "mv d e; write e/g 2", "renamed e -> d/, modified d/g"},
		"a directory's mode":  {"", "chmod d 700", "modified d/"},
		"nothing but landing": {"write n/x 1; mv d e; write e/g 1; rm f", "", ""},
	}, func(t *testing.T, c history) {
		p := newProject(t, "write f 0; write d/g 0")
		p.stage(c.before)
		p.checkpoint("saved")
		view := p.view().String()
		p.stage(c.after)
		p.commit()
		p.stage("write later 1")
		p.commit()
		p.stage("rm later")
		p.commit()
		p.restore("saved")
		p.wantView(view)
		p.wantChanges(c.changes)
		p.commit()
		p.wantReal(view)
	})
}

func TestACheckpointOutlastsTheUndoOfAnEarlierCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write d/f 0")
	p.stage("mv d e; write n 1")
	p.commit()
	p.stage("write e/f 1")
	p.checkpoint("saved")
	p.undo()
	p.discard()
	p.reopen()
	_, err := p.store.GC(p.ctx, overlaystore.GCOptions{Keep: 1})
	p.must(err)
	p.restore("saved")
	p.commit()
	p.wantReal("e/ e/f=1 n=1")
}

func TestAnAutomaticCheckpointIsNotUsedAgainAcrossACommit(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	wantToComeBack := func(view string) {
		entry, err := p.session.Checkpoint(p.ctx, overlaystore.CheckpointOptions{Automatic: true})
		p.must(err)
		p.restore(fmt.Sprint(entry.ID))
		p.wantView(view)
	}
	wantToComeBack("")
	p.stage("write f 1")
	p.commit()
	wantToComeBack("f=1")
	p.undo()
	p.discard()
	wantToComeBack("")
}

func TestGoingBackPastACommitLeavesItsGitCommits(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write f 0")
	p.checkpoint("saved")
	p.stage("write f 1; write .git/HEAD ref: refs/heads/main\n; mkdir .git/objects; mkdir .git/refs")
	p.commit()
	p.restore("saved")
	p.wantChanges("modified f")
}

func TestGoingBackPastACommitKeepsTheOwnersEdits(t *testing.T) {
	type history struct{ beforeCommit, afterCommit string }
	const ownersEdit = "write f 2\nb\nc\nD\n"
	eachCase(t, map[string]history{
		"merged by the commit": {"write f " + lastChanged, ""},
		"made after it":        {"", ownersEdit},
	}, func(t *testing.T, c history) {
		p := newProject(t, "write f "+lines)
		p.stage("write f " + firstChanged)
		p.checkpoint("saved")
		p.stage("write f 2\nb\nc\nd\n")
		p.own(c.beforeCommit + "; write mine 1")
		p.commit()
		p.own(c.afterCommit)
		p.restore("saved")
		p.commit()
		p.wantReal("f=" + bothChanged + " mine=1")
	})
}

func TestGoingBackPastACommitDoesNotOverwriteWhatSyncBroughtIn(t *testing.T) {
	eachCase(t, map[string]string{"changed": "write f 0\n", "added": ""}, func(t *testing.T, base string) {
		p := newProject(t, base)
		p.stage("write f 1\n")
		p.checkpoint("saved")
		p.own("write f owner\n")
		p.sync()
		p.stage("write f both\n")
		p.commit()
		p.restore("saved")
		p.wantRefusal(p.tryCommit(), overlaystore.ErrConflict, "f: ")
	})
}

func TestDiscardJoinsHardLinksAgain(t *testing.T) {
	eachCase(t, map[string]string{
		"one name removed":      "rm d/y",
		"its directory removed": "rm d",
		"one name replaced":     "write t 2; mv t d/y",
		"written":               "append x +",
		"written and removed":   "append x +; rm d/y",
		"renamed":               "mv d/y z",
	}, func(t *testing.T, edit string) {
		for _, restart := range []bool{false, true} {
			p := newProject(t, "write x 1; mkdir d; ln x d/y")
			p.stage(edit)
			if p.discard(); restart {
				p.reopen()
			}
			p.stage("append x 2")
			p.wantView("d/ d/y=12 x=12")
		}
	})
}
