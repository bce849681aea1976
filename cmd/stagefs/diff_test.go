package main_test

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// inColourTerminal returns all that a script prints to a terminal that has colours.
func (p *project) inColourTerminal(script string) string {
	p.t.Helper()
	process := p.command("TERM=xterm", "timeout", "--foreground", "120", "bash", "-c", script)
	terminal, err := pty.StartWithSize(process, &pty.Winsize{Rows: 24, Cols: 80})
	noError(p.t, err)
	defer terminal.Close()
	output, _ := io.ReadAll(terminal) // it ends in EIO
	noError(p.t, process.Wait())
	return strings.ReplaceAll(string(output), "\r\n", "\n")
}

func TestDiffAndStatusUseColourAndThePager(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; printf 'a\r\nb\r\n' >dos; printf 'a\r\n' >ends; git config core.pager 'sed "s/^/$LESS:/"'`)
	p.staged(`printf 'a\r\nB\033[2J\r\n' >dos; echo a >ends; printf '\0' >blob; git config core.pager 'echo staged pager'`)
	wantContains(t, p.inColourTerminal(`stagefs diff`),
		"FRX: a\n", "FRX:\x1b[31m-b\x1b[m\n", "FRX:\x1b[32m+B\\033[2J\x1b[m\n", `-a\015`, "FRX:Binary files differ\nFRX:\x1b[1mdiff")
	wantContains(t, p.inColourTerminal(`cd "$(stagefs mount)"; LESS=own stagefs status`), "own:\x1b[32m  added       blob\x1b[m\n")
	for _, script := range []string{`NO_COLOR=1 stagefs diff`, `stagefs status --color=never`, `stagefs diff --stat | cat`, `TERM=dumb stagefs diff`} {
		if output := p.inColourTerminal(script); strings.Contains(output, "\x1b") || !strings.Contains(output, "dos") {
			t.Errorf("%s printed %q", script, output)
		}
	}
	wantContains(t, p.sh(`stagefs diff --color dos`), "\x1b[32m+B\\033")
	wantContains(t, p.inColourTerminal(`GIT_PAGER=absent stagefs diff; echo "exit $?"`), `the pager "absent" cannot be run`, "exit 1")
	p.shExit(2, `stagefs diff --color=sometimes`)
}

func TestDiffIsQuietWhenItsReaderLeaves(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`seq 100000 >long`)
	wantEqual(t, "a pipe", p.shExit(141, `stagefs diff | head -c4`), outcome{"diff", "", 141})
	wantEqual(t, "a pager", p.inColourTerminal(`NO_COLOR=1 GIT_PAGER='head -c4' stagefs diff`), "diff")
}

func TestDiffAndStatusListAndExitLikeGit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo '*.o' >.gitignore; seq 3 >f`)
	p.staged(`touch x.o`)
	p.sh(`stagefs diff --exit-code; stagefs status --exit-code`)
	p.staged(`seq 2 5 >f; seq 48 >$'odd\nname'`)
	wantEqual(t, "diff", p.shExit(1, `stagefs diff --name-only --exit-code`), outcome{"f\n\"odd\\nname\"\n", "", 1})
	wantEqual(t, "status", p.shExit(1, `stagefs status --name-only --exit-code`).stdout, "f\n\"odd\\nname\"\nx.o\n")
	const stat = ` f           |  3 +-
 "odd\nname" | 48 ++++++++++++++++++++++++
 2 files changed, 50 insertions(+), 1 deletion(-)
`
	wantEqual(t, "stat", p.stagefs("diff", "--stat"), stat)
	wantContains(t, p.stagefs("status", "--stat"), "2 changes to commit", stat)
}

func TestDiffFromACheckpoint(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo out >.gitignore; mkdir dir moved; for f in same twice later reverted back dir/a moved/b; do echo $f >$f; done`)
	p.staged(`echo 1 | tee -a same twice reverted >brief; rm back; mv moved first; cp -a . "$TMPDIR/then"`)
	p.stagefs("checkpoint", "then")
	wantEqual(t, "at once", p.stagefs("diff", "--from", "then"), "")
	p.staged(`echo 2 | tee -a twice later >new; rm brief; mv dir dir2; mv first second; chmod +x later; mkdir out; touch out/o`)
	p.stagefs("discard", "reverted", "back")
	p.sh(`stagefs diff --from then >../patch; cd "$TMPDIR/then"; git apply ../../patch`)
	p.staged(`diff -r -x .git -x out . "$TMPDIR/then"; test -x "$TMPDIR/then/later" -a ! -e "$TMPDIR/then/out"`)
	wantEqual(t, "by path", p.stagefs("diff", "--from", "then", "--name-only", "same", "twice", "brief"), "brief\ntwice\n")
	wantContains(t, p.shExit(1, `stagefs diff --from never`).stderr, `no checkpoint "never"`)
}
