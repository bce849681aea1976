package overlaystore_test

import (
	"strings"
	"testing"

	"stagefs/overlaystore"
)

const (
	lines        = "a\nb\nc\nd\n"
	firstChanged = "A\nb\nc\nd\n"
	lastChanged  = "a\nb\nc\nD\n"
	bothChanged  = "A\nb\nc\nD\n"
)

func TestEditsOnBothSidesMerge(t *testing.T) {
	type merge struct{ base, session, owner, want string }
	eachCase(t, map[string]merge{
		"other lines":      {"write f " + lines, "write f " + firstChanged, "write f " + lastChanged, "f=" + bothChanged},
		"CRLF":             {"write f a\r\nb\r\nc\r\n", "write f A\r\nb\r\nc\r\n", "write f a\r\nb\r\nC\r\n", "f=A\r\nb\r\nC\r\n"},
		"no last newline":  {"write f a\nb\nc", "write f A\nb\nc", "write f a\nb\nC", "f=A\nb\nC"},
		"BOM":              {"write f \ufeffa\nb\nc\n", "write f \ufeffA\nb\nc\n", "write f \ufeffa\nb\nC\n", "f=\ufeffA\nb\nC\n"},
		"Latin-1":          {"write f a\nb\xfc\nc\n", "write f \xe9\nb\xfc\nc\n", "write f a\nb\xfc\nC\n", "f=\xe9\nb\xfc\nC\n"},
		"renamed":          {"write f " + lines, "mv f g; write g " + firstChanged, "write f " + lastChanged, "g=" + bothChanged},
		"only renamed":     {"write f a\x00", "mv f g", "append f b", "g=a\x00b"},
		"only chmodded":    {"write f a", "chmod f 755", "append f b", "f=ab[755]"},
		"owner's mode":     {"write f a", "append f b", "chmod f 600", "f=ab[600]"},
		"the same mode":    {"write f a", "chmod f 600", "chmod f 600", "f=a[600]"},
		"deleted and made": {"write f " + lines, "rm f; write f " + firstChanged, "write f " + lastChanged, "f=" + bothChanged},
		"saved by rename":  {"write f " + lines, "write t " + firstChanged + "; mv t f", "write t " + lastChanged + "; mv t f", "f=" + bothChanged},
		"the same edit":    {"write f a\x00", "append f b", "append f b", "f=a\x00b"},
		"the same add":     {"", "write f a", "write f a", "f=a"},
		"both deleted":     {"write f a; write g a", "rm f", "rm f", "g=a"},
		"a real rewrite":   {"write f a\x00", "append f b", "write t a\x00; mv t f", "f=a\x00b"},
		"one new dir":      {"", "write d/a 1", "write d/b 2", "d/ d/a=1 d/b=2"},
		"in a moved dir":   {"write d/f " + lines, "mv d e; write e/f " + firstChanged, "write d/f " + lastChanged + "; write d/g 1", "e/ e/f=" + bothChanged + " e/g=1"},
		"the same move":    {"write d/f a", "mv d e", "mv d e", "e/ e/f=a"},
		"dir deleted":      {"write d/f a", "write d/g b", "rm d", "d/ d/g=b"},
	}, func(t *testing.T, c merge) {
		p := newProject(t, c.base)
		p.stage(c.session)
		p.status() // as at the end of a run
		p.own(c.owner)
		before := p.real().String()
		p.commitWith(overlaystore.CommitOptions{DryRun: true})
		p.wantReal(before)
		p.commit()
		p.wantReal(c.want)
		p.wantView(c.want)
		p.wantChanges("")
	})
}

func TestEachKindOfConflictIsNamedAndCanBeForced(t *testing.T) {
	type conflict struct{ base, session, owner, reason string }
	eachCase(t, map[string]conflict{
		"one line":            {"write f " + lines, "write f a\n1\nc\nd\n", "write f a\n2\nc\nd\n", "in the real tree, line 2"},
		"binary":              {"write f a\x00", "append f 1", "append f 2", "binary"},
		"too big":             {"write f " + strings.Repeat("a line.\n", 1<<20+1), "append f 1", "append f 2", "too big to merge"},
		"edit against delete": {"write f a", "append f 1", "rm f", "deleted in the real tree"},
		"delete against edit": {"write f a", "rm f", "append f 2", "deleted here, but changed"},
		"two adds":            {"", "write f 1", "write f 2", "added here and"},
		"new in deleted":      {"write f/a a", "rm f", "write f/n/b 2", `new files in it: "n"`},
		"file against dir":    {"", "write f 1", "write f/b 2", "added here and"},
		"dir against file":    {"", "write f/b 1", "write f 2", "added here and"},
		"two modes":           {"write f a", "chmod f 600", "chmod f 755", "mode"},
		"two link targets":    {"symlink f a", "rm f; symlink f b", "rm f; symlink f c", "changed here and"},
		"moved source gone":   {"write d/a a", "mv d f; write f/b 1", "rm d", "has gone"},
		"renamed onto an add": {"write g a", "mv g f", "write f 2", "added here and"},
	}, func(t *testing.T, c conflict) {
		p := newProject(t, c.base)
		p.stage(c.session + "; write other x")
		p.own(c.owner)
		before, view := p.real().String(), p.view().String()
		wantEqual(t, "status shows the conflict", strings.Contains(p.changes(), "(conflict)"), true)
		p.wantRefusal(p.tryCommit(), overlaystore.ErrConflict, "\nf: ", c.reason)
		p.wantReal(before)
		p.commitWith(overlaystore.CommitOptions{Force: true})
		p.wantReal(view)
		p.undo()
		p.wantReal(before)
	})
}

func TestSyncMarksAConflictUntilItIsResolved(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write f a\n; write g "+lines)
	p.stage("write f session\n; write g " + firstChanged)
	p.own("write f owner\n; write g " + lastChanged)
	before, view := p.real().String(), p.view().String()
	result := p.sync()
	wantEqual(t, "marked", strings.Join(result.Marked, " "), "f")
	wantEqual(t, "merged", strings.Join(result.Merged, " "), "g")
	p.wantView("f=<<<<<<< session\nsession\n||||||| base\na\n=======\nowner\n>>>>>>> real tree\n g=" + bothChanged)
	p.wantRefusal(p.tryCommit(), overlaystore.ErrConflict, "conflict markers")
	p.wantReal(before)
	p.undo()
	p.wantView(view)
	p.sync()
	p.stage("write f both\n")
	p.commit()
	p.wantReal("f=both\n g=" + bothChanged)
}

func TestSyncKeepsADirectoryThatGotANewFile(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write d/e/old 1")
	p.stage("rm d")
	p.own("write d/e/new 2")
	p.sync()
	p.commit()
	p.wantReal("d/ d/e/ d/e/new=2")
}

func TestUndoMergesWithLaterEditsOrRefuses(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write f "+lines)
	p.stage("write f " + firstChanged)
	p.commit()
	p.own("write f X\nb\nc\nd\n")
	_, err := p.session.Undo(p.ctx)
	p.wantRefusal(err, overlaystore.ErrConflict, "f: ", "line 1")
	p.own("write f " + bothChanged)
	wantEqual(t, "merged", strings.Join(p.undo().Merged, " "), "f")
	p.wantReal("f=" + lastChanged)
	p.commit()
	p.wantReal("f=" + bothChanged)
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	t.Parallel()
	const edit = "cp -p f ../old; printf X 1<> f; touch -r ../old f"
	p := newProject(t, "write f a\n")
	p.stage("write f 1\n")
	p.failPoint = onHit("swap", 1, func() error { p.sh(edit); return nil })
	p.wantRefusal(p.tryCommit(), overlaystore.ErrConflict, "changed in the real tree just now")
	p.wantRefusal(p.tryCommit(), overlaystore.ErrConflict, "line 1")
	p.wantReal("f=X\n")
}
