package overlaystore_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"stagefs/overlaystore"
)

// withNewlines spells a text of many lines: "1,2" is "1\n2\n".
func withNewlines(script string) string { return strings.ReplaceAll(script, ",", "\n") }

func TestRevert(t *testing.T) {
	type revertCase struct {
		steps []string
		// view and changes follow the revert of step, by default the first, unless it is refused for the reason.
		step, view, changes, reason string
	}
	const untouched = "d/ d/g=g f=1,2,3,4,5,"
	eachCase(t, map[string]revertCase{
		"a later edit elsewhere in the file stays": {steps: []string{"write f A,2,3,4,5,", "write f A,2,3,4,E,"}, view: "d/ d/g=g f=1,2,3,4,E,", changes: "modified f"},
		"a later edit of the same line":            {steps: []string{"write f A,2,3,4,5,", "write f B,2,3,4,5,"}, reason: "line 1"},
		"a deleted directory comes back":           {steps: []string{"rm d"}, view: untouched},
		"a moved directory moves back":             {steps: []string{"mv d e"}, view: untouched},
		"and the one that it replaced":             {steps: []string{"write e/g g", "rm d; mv e d"}, step: "@2", view: "d/ d/g=g e/ e/g=g f=1,2,3,4,5,", changes: "added e/g"},
		"with what was done in it since":           {steps: []string{"mv d e", "write e/g h; write e/n n"}, view: "d/ d/g=h d/n=n f=1,2,3,4,5,", changes: "modified d/g, added d/n"},
		"a renamed file keeps its later edit":      {steps: []string{"mv f h", "append h 6,"}, view: untouched + "6,", changes: "modified f"},
		"an edit is followed through a rename":     {steps: []string{"write f A,2,3,4,5,", "mv f h"}, view: "d/ d/g=g h=1,2,3,4,5,", changes: "renamed f -> h"},
		"a new directory stays for later files":    {steps: []string{"write n/a a", "write n/b b"}, view: untouched + " n/ n/b=b", changes: "added n/b"},
		"a mode goes back under a later edit":      {steps: []string{"chmod f 755", "append f 6,"}, view: untouched + "6,", changes: "modified f"},
		"a new file that was edited since":         {steps: []string{"write n 1,", "append n 2,"}, reason: "would delete it"},
		"an edited file that was deleted since":    {steps: []string{"append f 6,", "rm f"}, reason: "it was deleted"},
		"a name that was used again":               {steps: []string{"rm f", "write f other"}, reason: "another file"},
		"a binary file that changed since":         {steps: []string{"write f \x001", "write f \x002"}, reason: "only text"},
		"a file in place of its directory":         {steps: []string{"rm d/g", "rm d; write d x"}, reason: "a file stands"},
	}, func(t *testing.T, c revertCase) {
		p := newProject(t, withNewlines("write f 1,2,3,4,5,; write d/g g"))
		for _, script := range c.steps {
			p.step(withNewlines(script))
		}
		before := p.view().String()
		_, err := p.session.Revert(p.ctx, cmp.Or(c.step, "@1"))
		if c.reason != "" {
			p.wantRefusal(err, overlaystore.ErrConflict, c.reason)
		} else {
			p.must(err)
			p.wantView(withNewlines(c.view))
			p.wantChanges(c.changes)
			p.undo()
		}
		p.wantView(before)
	})
}

func TestRewindKeepsTheOwnersEdits(t *testing.T) {
	const ownersEdit, both, onlyOwners = "write f 1,2,3,4,owner,", "write f A,2,3,4,owner,", "f=1,2,3,4,owner,"
	eachCase(t, map[string]func(*project){
		"under the staged file": func(p *project) { p.own(withNewlines(ownersEdit)) },
		"after a sync":          func(p *project) { p.own(withNewlines(ownersEdit)); p.sync() },
		"after a discard":       func(p *project) { p.own(withNewlines(ownersEdit)); p.discard() },
		"merged by a commit":    func(p *project) { p.own(withNewlines(ownersEdit)); p.commit() },
		"after a commit":        func(p *project) { p.commit(); p.own(withNewlines(both)) },
		"between two steps": func(p *project) {
			p.commit()
			p.own(withNewlines(both))
			p.step(withNewlines("write f A,2,C,4,owner,"))
		},
	}, func(t *testing.T, meanwhile func(*project)) {
		p := newProject(t, withNewlines("write f 1,2,3,4,5,"))
		p.step(withNewlines("write f A,2,3,4,5,"))
		meanwhile(p)
		p.own("write new owners")
		_, err := p.session.Rewind(p.ctx, "@1", false)
		p.must(err)
		p.wantView(withNewlines(onlyOwners) + " new=owners")
		p.commit()
		p.wantReal(withNewlines(onlyOwners) + " new=owners")
	})
}

func TestRewindLeavesAndNamesWhatTheOwnerBuiltOn(t *testing.T) {
	t.Parallel()
	p := newProject(t, "write g old")
	p.step("write f agent; write g new")
	p.commit()
	p.own("write f owner")
	result, err := p.session.Rewind(p.ctx, "@1", false)
	p.must(err)
	p.wantView("f=owner g=old")
	wantEqual(t, "kept", fmt.Sprint(len(result.Kept), result.Kept[0].Path), "1f")
}

func TestIgnoredFilesMoveBackWithTheirDirectory(t *testing.T) {
	t.Parallel()
	p := newRepository(t, "write .gitignore *.o; write d/a.c c")
	p.own("write d/real.o o")
	p.step("write d/staged.o o; mv d e")
	wantEqual(t, "paths", strings.Join(p.steps()[0].Paths, " "), "d/a.c e/a.c")
	_, err := p.session.Rewind(p.ctx, "@1", false)
	p.must(err)
	p.wantView(".gitignore=*.o d/ d/a.c=c d/real.o=o d/staged.o=o")
}

func TestAHardLinkComesBackAsOne(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.step("write a 1; ln a b")
	p.step("rm a; rm b")
	_, err := p.session.RestoreTo(p.ctx, "@1", nil)
	p.must(err)
	p.step("append a 2")
	p.wantView("a=12 b=12")
}

func TestALargeDeletedFileIsOnlyNamed(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.sh("head -c 9000000 /dev/zero > large")
	p.step("rm large")
	_, err := p.session.Revert(p.ctx, "@1")
	p.must(err)
	p.wantChanges("")
	p.undo()
	p.sh("rm large")
	_, diff, err := p.session.ShowStep(p.ctx, "@1", overlaystore.StepQuery{})
	p.must(err)
	wantEqual(t, "not kept", fmt.Sprint(diff.NotKept), "[large]")
}

func goingBack(p *project) map[string]func() (overlaystore.StepsResult, error) {
	return map[string]func() (overlaystore.StepsResult, error){
		"rewind": func() (overlaystore.StepsResult, error) { return p.session.Rewind(p.ctx, "@1", false) },
		"revert": func() (overlaystore.StepsResult, error) { return p.session.Revert(p.ctx, "@1") },
	}
}

func TestAnIgnoredFileThatAStepMovedIntoViewGoesBack(t *testing.T) {
	eachCase(t, map[string]string{
		"a file":                    "mv key key.old",
		"over another file":         "mv key d/a",
		"a directory":               "mv out shown",
		"out of its directory":      "mv out/o o",
		"a rule that stays behind":  "mv d e",
		"out of a moved directory":  "mv d/log log; mv d e",
		"with a file made in place": "mv key key.old; write n new",
	}, func(t *testing.T, script string) {
		p := newRepository(t, withNewlines("write .gitignore /key,/out,/d/log; write key k; write out/o o; write out/p p; write d/a a; write d/log l"))
		before := p.view().String()
		p.step(script)
		after := p.view().String()
		for name, goBack := range goingBack(p) {
			_, err := goBack()
			p.must(err)
			wantEqual(t, "after "+name, p.view().String(), before)
			p.wantChanges("")
			p.undo()
			wantEqual(t, "after the undo of "+name, p.view().String(), after)
		}
	})
}

func TestALargeFileComesBackFromTheCommitThatReplacedIt(t *testing.T) {
	eachCase(t, map[string]string{"deleted": "rm large", "changed": "append large more"}, func(t *testing.T, script string) {
		for _, way := range []string{"rewind", "revert"} {
			p := newProject(t, "")
			sum := p.sh("truncate -s 9M large; echo end >> large; cksum large")
			p.step(script)
			p.commit()
			_, err := goingBack(p)[way]()
			p.must(err)
			p.commit()
			wantEqual(t, "after "+way, p.sh("cksum large"), sum)
		}
	})
}
