package overlaystore_test

import (
	"strings"
	"testing"

	"stagefs/overlaystore"
)

func TestTheMergeAttributeCanForbidAMerge(t *testing.T) {
	type setting struct{ setup, driver string }
	eachCase(t, map[string]setting{
		"merge=binary":     {`echo 'f merge=binary' > .gitattributes`, "binary"},
		"-merge":           {`echo 'f -merge' > d/.gitattributes`, "binary"},
		"the binary macro": {`printf 'f binary\r\n' > .gitattributes`, "binary"},
		"info/attributes":  {`mkdir .git/info; echo 'd/f merge=ours' > .git/info/attributes`, "ours"},
		"a program":        {`echo 'f merge=mine' > .gitattributes; git config merge.mine.driver 'touch ran'`, "mine"},
		"merge.default":    {`git config merge.default binary`, "binary"},
		"a nested repo":    {`git init -q d; echo '/f merge=inner' > d/.gitattributes`, "inner"},
	}, func(t *testing.T, c setting) {
		p := newRepository(t, "write d/f "+lines)
		p.sh(c.setup)
		// The session's own attributes count for nothing.
		p.stage("write d/f " + firstChanged + "; write .git/info/attributes * merge=text")
		p.commit("d/f")
		p.own("write d/f " + bothChanged)
		_, err := p.session.Undo(p.ctx)
		p.wantRefusal(err, overlaystore.ErrConflict, `driver "`+c.driver+`"`)

		p.stage("write d/f " + lastChanged)
		p.own("append d/f \n\ne\n")
		before, view := p.real().String(), p.view().String()
		p.wantRefusal(p.tryCommit(), overlaystore.ErrConflict, "d/f: ", `driver "`+c.driver+`"`)
		wantEqual(t, "kept by sync", len(p.sync().Kept), 1)
		p.wantReal(before)
		p.wantView(view)
		p.commitWith(overlaystore.CommitOptions{Force: true})
		wantEqual(t, "forced", p.real()["d/f"].content, lastChanged)
	})
}

func TestEitherNameOfARenamedFileCanForbidAMerge(t *testing.T) {
	eachCase(t, map[string]string{"the old": "old", "the new": "new"}, func(t *testing.T, name string) {
		p := newRepository(t, "write old "+lines+"; write .gitattributes "+name+" -merge")
		p.stage("mv old new; write new " + firstChanged)
		p.own("write old " + lastChanged)
		p.wantRefusal(p.tryCommit(), overlaystore.ErrConflict, `driver "binary"`)
	})
}

func TestAUnionKeepsTheLinesOfBothSides(t *testing.T) {
	type union struct{ base, session, owner, want string }
	eachCase(t, map[string]union{
		"appended":        {"write f a\n", "a\ns\n", "a\no\n", "a\no\ns\n"},
		"added on both":   {"", "s\n", "o\n", "o\ns\n"},
		"CRLF":            {"write f a\r\n", "a\r\ns\r\n", "a\r\no\r\n", "a\r\no\r\ns\r\n"},
		"no last newline": {"write f a\n", "a\ns", "a\no", "a\no\ns"},
		"BOM":             {"write f \ufeffa\n", "\ufeffs\na\n", "\ufeffo\na\n", "\ufeffo\ns\na\n"},
	}, func(t *testing.T, c union) {
		p := newRepository(t, "write .gitattributes f merge=union; "+c.base)
		p.stage("write f " + c.session)
		p.own("write f " + c.owner)
		wantEqual(t, "merged by sync", strings.Join(p.sync().Merged, " "), "f")
		wantEqual(t, "after sync", p.view()["f"].content, c.want)
		p.undo()
		p.commit()
		wantEqual(t, "after commit", p.real()["f"].content, c.want)
		p.undo()
		wantEqual(t, "after undo", p.real()["f"].content, c.owner)
	})
}

func TestUndoDoesNotPassAUnionOffAsARevert(t *testing.T) {
	t.Parallel()
	p := newRepository(t, "write .gitattributes f merge=union; write f a\n")
	p.stage("append f session\n")
	p.commit()
	p.own("append f owner\n")
	_, err := p.session.Undo(p.ctx)
	p.wantRefusal(err, overlaystore.ErrConflict, "f: ")
}

func TestSyncPutsNoMarkersInIgnoredFiles(t *testing.T) {
	t.Parallel()
	p := newRepository(t, "write .gitignore cache\n*.log; write cache/v 1\n; write a.log 1\n; write b.log "+lines)
	p.stage("write cache/v 2\n; write a.log 2\n; write b.log " + firstChanged + "; write new.log 2\n")
	p.own("write cache/v 3\n; write a.log 3\n; write b.log " + lastChanged + "; write new.log 3\n")
	result := p.sync()
	wantEqual(t, "marked", len(result.Marked), 0)
	wantEqual(t, "kept", len(result.Kept), 3)
	p.wantView(".gitignore=cache\n*.log a.log=2\n b.log=" + bothChanged + " cache/ cache/v=2\n new.log=2\n")
}

func TestUntrackedFilesUnderHooksPathAreGuarded(t *testing.T) {
	type hooks struct{ setup, edit, left string }
	const husky = `git config core.hooksPath .hooks/_; mkdir -p .hooks/_; echo '*' > .hooks/_/.gitignore; echo old > .hooks/_/h`
	eachCase(t, map[string]hooks{
		"ignored":            {husky, "write .hooks/_/pre-commit 1", "added .hooks/_/pre-commit (guarded)"},
		"changed":            {husky, "write .hooks/_/h 1", "modified .hooks/_/h (guarded)"},
		"deleted":            {husky, "rm .hooks/_/h", "deleted .hooks/_/h (guarded)"},
		"renamed into place": {husky, "mv tools/pre-commit .hooks/_/pre-commit", "added .hooks/_/pre-commit (guarded)"},
		"beside them":        {husky, "write .hooks/other 1; write .hooks/_x 1", ""},
		"a new directory":    {`git config core.hooksPath new/hooks/`, "write new/hooks/pre-commit 1", "added new/hooks/pre-commit (guarded)"},
		"absolute":           {`git config core.hooksPath "$PWD/h"`, "write h/pre-commit 1", "added h/pre-commit (guarded)"},
		"included":           {`echo '[core] hooksPath = h' > .git/more; git config include.path more`, "write h/x 1", "added h/x (guarded)"},
		"through a link":     {`ln -s tools h; git config core.hooksPath h`, "write tools/pre-push 1", "added tools/pre-push (guarded)"},
		"a link to them":     {`git config core.hooksPath h`, "symlink h tools", "added h (guarded)"},
		"a link above them":  {`git config core.hooksPath h/tools`, "symlink h .", "added h (guarded)"},
		"a moved directory":  {`git config core.hooksPath h`, "mv tools h", "renamed tools -> h/ (guarded)"},
		"moved above them":   {`git config core.hooksPath h/_`, "mv tools h; write h/x 1", "renamed tools -> h/ (guarded), added h/x (guarded)"},
		"tracked":            {`git config core.hooksPath tools`, "write tools/pre-commit 2; write tools/pre-push 1", "added tools/pre-push (guarded)"},
		"a nested repo":      {`git init -q sub; git -C sub config core.hooksPath h`, "write sub/h/x 1; write h/x 1", "added sub/h/x (guarded)"},
		"the top itself":     {`git config core.hooksPath .`, "write pre-push 1; write src/pre-push 1", "added pre-push (guarded)"},
		"turned off":         {`git config core.hooksPath h; git config --add core.hooksPath /dev/null`, "write h/x 1", ""},
	}, func(t *testing.T, c hooks) {
		p := newRepository(t, "write tools/pre-commit 1")
		p.sh(c.setup)
		p.stage(c.edit + "; write f 1")
		view := p.view().String()
		p.commitWith(overlaystore.CommitOptions{Selection: overlaystore.Selection{Ignored: true}})
		p.wantChanges(c.left)
		wantEqual(t, "the other file", p.real()["f"].content, "1")
		for _, change := range p.status().Changes {
			p.commit(change.Path)
		}
		p.wantReal(view)
	})
}
