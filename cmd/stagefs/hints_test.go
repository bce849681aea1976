package main_test

import (
	"regexp"
	"strings"
	"testing"
)

// hintFor returns the command in backquotes that has the word.
func hintFor(t *testing.T, word, output string) string {
	t.Helper()
	found := regexp.MustCompile("`(stagefs [^`]*" + word + "[^`]*)`").FindStringSubmatch(output)
	if found == nil {
		t.Fatalf("no hint for %s in:\n%s", word, output)
	}
	return found[1]
}

func TestAHintReachesItsSessionFromWhereItWasPrinted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; ln -s project "../it's here"`)
	p.staged(`touch yesterday`)
	p.stagefs("commit")
	p.stagedIn("task", `touch today`)
	for _, c := range []struct{ place, command, want string }{
		{`:`, `stagefs -s task commit`, "stagefs -s task undo"},
		{`:`, `STAGEFS_SESSION=task stagefs commit`, "stagefs -s task undo"},
		{`cd /`, `stagefs -C "$HOME/../it's here" -s task commit`, "stagefs -C " + p.real + " -s task undo"},
	} {
		hint := hintFor(t, "undo", p.sh(c.place+"; "+c.command))
		wantEqual(t, c.command, hint, c.want)
		wantEqual(t, hint, p.sh(c.place+"; "+hint), "Took back the commit of 1 change in session task:\n  today\n")
		wantEqual(t, "the real tree", p.sh(`ls`), "yesterday\n")
	}
	p.staged(`touch x`)
	wantEqual(t, "against the variable", hintFor(t, "undo", p.sh(`STAGEFS_SESSION=task stagefs -s default discard`)), "stagefs -s default undo")

	p.sh(`mkdir doomed; touch doomed/f`)
	p.staged(`rm -r doomed`)
	p.sh(`cd doomed; said=$(stagefs commit); hint=${said#*\` + "`" + `}; ${hint%\` + "`" + `*}; test -e "$OLDPWD/doomed/f"`)
}

func TestAHintNamesAnOddPathFromASubdirectory(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const write = `printf '%s\0' > "-it's \$a` + "\\`stagefs undo\\`" + `" `
	p.sh(`git init -q; mkdir below; ` + write + `base`)
	p.stagedIn("task", write+`session`)
	p.sh(write + `owner`)

	refusal := p.shExit(3, `stagefs -s task commit`).stderr
	wantContains(t, refusal, "-it's $a`stagefs undo` ", "`stagefs -s task sync`", "`stagefs -s task commit --force`")
	wantContains(t, p.sh(`stagefs -s task status`), "-it's $a`stagefs undo` ", "`stagefs -s task sync`")
	_, advice, _ := strings.Cut(p.sh(`cd below; stagefs -s task sync`), "For it")
	p.sh(`cd below; ` + hintFor(t, "--force", advice))
	wantEqual(t, "the real file", p.sh(`cat ./-it*`), "session\x00")
}

func TestAHintToForceACommitLandsNoMoreThanWasAskedFor(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir d; echo base > 'd/a b'`)
	p.staged(`echo session > 'd/a b'; touch unreviewed`)
	refusal := p.shExit(3, `cd d; echo owner > 'a b'; stagefs commit 'a b' --check 'echo checked > ~/log'`).stderr
	p.sh(`cd d; ` + hintFor(t, "--force", refusal))
	wantEqual(t, "landed", p.sh(`cat d/* ~/log; ls`), "session\nchecked\nd\n")
}

func TestTheAPIsRemediesNameTheSession(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.stagedIn("task", `touch f`)
	wantContains(t, p.shExit(1, `stagefs call session.restore '{"session": "task", "checkpoint": "x"}'`).stdout, "`stagefs -s task log`")
	wantContains(t, p.shExit(4, `stagefs -s task commit --check 'stagefs undo'`).stderr, `so that "stagefs undo" passes`)
}
