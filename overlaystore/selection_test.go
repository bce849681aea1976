package overlaystore_test

import (
	"strings"
	"testing"

	"stagefs/overlaystore"
)

func TestStatusListsTheNetEffect(t *testing.T) {
	type effect struct{ edit, want string }
	eachCase(t, map[string]effect{
		"added":            {"write n/f 1; mkdir empty", "added empty/, added n/f"},
		"modified":         {"append f 1; chmod d/a 755", "modified d/a, modified f"},
		"deleted":          {"rm f; rm d", "deleted d/a, deleted d/b, deleted f"},
		"renamed":          {"mv f g; mv d e", "renamed d -> e/, renamed f -> g"},
		"another type":     {"rm f; symlink f x", "typechange f"},
		"written back":     {"write f other; write f old", ""},
		"moved back":       {"mv f g; mv g f; mv d e; mv e d", ""},
		"made and deleted": {"write n/f 1; rm n", ""},
		"deleted and made": {"rm d; write d/a old; write d/b old", ""},
		"touched":          {"touch f", ""},
	}, func(t *testing.T, c effect) {
		p := newProject(t, "write f old; write d/a old; write d/b old")
		p.stage(c.edit)
		view := p.view().String()
		p.wantChanges(c.want)
		p.reopen()
		p.wantChanges(c.want)
		p.wantView(view)
		p.wantReal("d/ d/a=old d/b=old f=old")
	})
}

// Each row has what the path alone brings to the real tree, and what is left without it.
func TestAPathTakesAlongOnlyWhatItNeeds(t *testing.T) {
	type selection struct{ edit, path, committed, discarded string }
	eachCase(t, map[string]selection{
		"a file":             {"write f 1; write d/a 1", "f", "d/ d/a=0 d/b=0 f=1", "d/ d/a=1 d/b=0 f=0"},
		"a directory":        {"write f 1; write d/a 1; rm d/b", "d", "d/ d/a=1 f=0", "d/ d/a=0 d/b=0 f=1"},
		"in a new directory": {"write n/x 1; write n/y 1", "n/x", "d/ d/a=0 d/b=0 f=0 n/ n/x=1", "d/ d/a=0 d/b=0 f=0 n/ n/y=1"},
		"the only new file":  {"write n/m/x 1; rm f", "n/m/x", "d/ d/a=0 d/b=0 f=0 n/ n/m/ n/m/x=1", "d/ d/a=0 d/b=0"},
		"a new name":         {"mv f g; rm d", "g", "d/ d/a=0 d/b=0 g=0", "f=0"},
		"an old name":        {"mv f g; rm d", "f", "d/ d/a=0 d/b=0 g=0", "f=0"},
		"in a deleted dir":   {"rm d", "d/a", "d/ d/b=0 f=0", "d/ d/a=0 f=0"},
		"in a moved dir":     {"mv d e; write e/a 1; rm f", "e/a", "e/ e/a=1 e/b=0 f=0", "e/ e/a=0 e/b=0"},
		"a moved directory":  {"mv d e; write e/a 1; rm f", "e", "e/ e/a=1 e/b=0 f=0", "d/ d/a=0 d/b=0"},
		"a similar name":     {"write d2 1; write d/a 1", "d", "d/ d/a=1 d/b=0 f=0", "d/ d/a=0 d/b=0 d2=1 f=0"},
		"a file for a dir":   {"rm d; write d 1; rm f", "d", "d=1 f=0", "d/ d/a=0 d/b=0"},
	}, func(t *testing.T, c selection) {
		p := newProject(t, "write f 0; write d/a 0; write d/b 0")
		p.stage(c.edit)
		before, view, changes := p.real().String(), p.view().String(), p.changes()
		wantUndone := func() {
			p.undo()
			p.wantReal(before)
			p.wantView(view)
			p.wantChanges(changes)
		}
		p.commit(c.path)
		p.wantReal(c.committed)
		p.wantView(view)
		wantUndone()
		p.discard(c.path)
		p.wantView(c.discarded)
		wantUndone()
	})
}

func TestAPathThatNamesNothingIsRefused(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.stage("write f 1")
	for path, kind := range map[string]error{"typo": overlaystore.ErrNotFound, "../f": overlaystore.ErrInvalid, "/f": overlaystore.ErrInvalid} {
		p.wantRefusal(p.tryCommit(path), kind, path)
		_, err := p.session.Discard(p.ctx, overlaystore.Selection{Paths: []string{path}})
		p.wantRefusal(err, kind, path)
	}
	p.wantChanges("added f")
}

func TestIgnoredAndGuardedFilesLandOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	p := newRepository(t, "write .gitignore *.o")
	p.stage("write a.o 1; write b.o 1; write f 1; write .stagefs.toml #; write .git/hooks/pre-commit 1")
	wantEqual(t, "committed", strings.Join(p.commit().Committed, " "), "f")
	p.commit("a.o")
	p.wantChanges("added .git/hooks/pre-commit (guarded), added .stagefs.toml (guarded), added b.o (ignored)")
	p.commitWith(overlaystore.CommitOptions{Selection: overlaystore.Selection{Ignored: true}})
	p.wantReal(".gitignore=*.o a.o=1 b.o=1 f=1")
	p.commit(".stagefs.toml", ".git/hooks/pre-commit")
	p.wantChanges("")
}

func TestExpectLandsOnlyWhatWasReviewed(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write f 0")
	p.stage("write f 1")
	reviewed := overlaystore.CommitOptions{Expect: p.status().Digest}
	p.stage("write f 2")
	_, err := p.session.Commit(p.ctx, reviewed)
	p.wantRefusal(err, overlaystore.ErrConflict, "digest")
	p.wantReal("f=0")
	p.stage("write f 1")
	p.commitWith(reviewed)
	p.wantReal("f=1")
}

func TestSessionsAreApartUntilOneLands(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write f "+lines)
	other := p.in("other")
	p.stage("write f " + firstChanged + "; write g 1")
	other.stage("write f " + lastChanged)
	other.wantView("f=" + lastChanged)
	p.commit()
	other.wantView("f=" + lastChanged + " g=1")
	other.commit()
	p.wantView("f=" + bothChanged + " g=1")
}
