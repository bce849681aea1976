package main_test

import (
	"strings"
	"testing"
	"time"
)

// screen is `stagefs review` in a terminal, which tmux emulates.
type screen struct{ *project }

func startReview(p *project) screen {
	p.t.Helper()
	return startOnScreen(p, "80", "24", "stagefs review")
}

// startOnScreen starts the command again whenever Enter is pressed after it has ended.
func startOnScreen(p *project, columns, rows, command string) screen {
	p.t.Helper()
	s := screen{p}
	p.stagefs("daemon", "start")
	p.setenv("LC_ALL", "C.UTF-8")
	s.tmux("-f", "/dev/null", "new-session", "-d", "-x", columns, "-y", rows,
		`while `+command+`; echo "exit status $?"; read -r line; do clear; done`)
	p.t.Cleanup(func() { s.tmux("kill-server") })
	return s
}

func (s screen) tmux(args ...string) string {
	s.t.Helper()
	return s.execute(0, append([]string{"tmux", "-S", s.top + "/tmux"}, args...)...).stdout
}

// press sends keys as tmux names them, and waits until the screen shows all the texts, and none of
// those that start with "not ".
func (s screen) press(keys string, texts ...string) {
	s.t.Helper()
	if keys != "" {
		s.tmux(append([]string{"send-keys", "--"}, strings.Fields(keys)...)...)
	}
	var shown string
	if !eventually(time.Minute, func() bool {
		shown = s.tmux("capture-pane", "-p")
		for _, text := range texts {
			if text, unwanted := strings.CutPrefix(text, "not "); strings.Contains(shown, text) == unwanted {
				return false
			}
		}
		return true
	}) {
		s.t.Fatalf("after %q, want %q on the screen:\n%s", keys, texts, shown)
	}
}

func TestReviewTakesOneOfTwoHunks(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	s := startReview(p)
	s.press("", "M f", "+2 -2", "+ two", "+ nineteen")
	s.press("Enter s a", "2 of 2 ✓ accepted", "not 1 of 2 ✓")
	s.press("c", "Commit 1 and discard 0?", "f  (in part)")
	p.wantWords("", "two nineteen")
	s.press("y", "1 of 1", "+ two", "not + nineteen")
	s.press("q", "Committed 1 change", "exit status 0")
	wantEqual(t, "the real file", p.sh(`cat f`), p.sh(`seq 18; echo nineteen; echo 20`))
	wantEqual(t, "still staged", p.sh(`stagefs diff | grep '^[-+][^-+]'`), "-2\n+two\n")
}

func TestReviewAcceptsDiscardsAndSkipsWithinOneFile(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	p.staged(`sed -i 's/^5$/five\nmore/' f; chmod +x f`)
	s := startReview(p)
	s.press("", "1 of 3 ── mode 100644 -> 100755")
	s.press("Enter d x s a d c", "Commit 1 and discard 1?")
	s.press("y", "Committed 1 change", "Discarded 1 change")
	p.wantWords("five more", "two five more")
	wantEqual(t, "modes", p.sh(`stat -c %a f`)+p.staged(`stat -c %a f`), "644\n644\n")
}

func TestReviewFollowsAProgramAndAsksAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := startReview(p)
	s.press("", "No changes")
	mount := p.mount()
	p.sh(`echo seen >` + mount + `/f`)
	s.press("", "+ seen")
	s.press("a c", "Commit 1 and discard 0?")
	p.sh(`echo rewritten >` + mount + `/f`)
	s.press("", "f has changed since you marked it", "+ rewritten", "↻ 1 changed", "not accepted")
	s.press("y c", "Nothing is marked")
	wantEqual(t, "the real tree", p.sh(`ls`), "")
	s.press("a c y", "No changes")
	wantEqual(t, "the real file", p.sh(`cat f`), "rewritten\n")
}

func TestReviewShowsEveryKindOfChange(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo out >.gitignore; echo base >clash; echo same >old; echo bye >gone`)
	p.staged(`echo session >clash; mv old renamed; rm gone; printf '\0' >blob; ln -s clash link; mkdir out; touch out/{1,2,3}
		printf '\033]2;content\a\r\xe9\xe2\x80\xae' >$'esc\033]2;name\a'; echo 'exit 1' >.git/hooks/pre-commit`)
	p.sh(`echo owner >clash`)
	s := startReview(p)
	s.press("", "8 changes", "1 conflict", "! clash", "D gone", "R renamed", "3 files", "can run code", "+ exit 1")
	s.press("]", "binary, 0 B -> 1 B")
	s.press("]", "conflict: changed here and in the real tree")
	s.press("]", `"esc\033]2;name\a"`, `\033]2;content\007\015\351<U+202E>`, "No newline")
	s.press("] ]", "a symbolic link", "+ clash")
	s.press("]", "a tree that git ignores: 3 files")
	s.press("]", "old -> renamed", "the content is the same")
	s.press("?", "split the hunk", "changed since marked")

	s.press("q g a c y", "commit refused: 1 conflict", "clash: changed here")
	wantEqual(t, "the real tree", p.sh(`ls | xargs`), "clash gone old\n")
	s.press("q / c l a Enter", "/cla", "not gone")
	s.press("d c y", "Committed 5 changes", "Discarded 1 change")
	wantEqual(t, "left", p.changes(), "added .git/hooks/pre-commit, added out")
	wantEqual(t, "the real tree", p.sh(`cat clash renamed`), "owner\nsame\n")
}

func TestReviewEditsSwitchesAndCompares(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	p.stagedIn("other", `seq 200 >long`)
	p.setenv("EDITOR", `sed -i 's/^10$/edited/'`)
	s := startReview(p)
	s.press("", "+ two")
	s.press("e", "+ edited")
	s.press("C", "before editing f")
	s.press("Enter", "since checkpoint", "+ edited", "not + two")
	s.press("a", "only for reading")
	s.press("C", "+ two")
	s.press("a S", "Switch to a session", "other")
	s.press("j Enter", "A long", "+ 1", "not accepted")
	s.press("Tab / 5 7 Enter", "+ 57")
	s.press("n", "+ 157")
	s.press("S", "Switch to a session")
	s.press("k Enter", "+ two", "✓ 1 accepted")
	s.press("q", "Kept your marks on 1 change", "exit status 0")
	p.wantWords("", "two edited nineteen")
}

func TestReviewLoadsFilesAsTheyComeIntoView(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`mkdir d{0..9}; for f in d{0..9}/f{00..19}; do echo "in $f" >$f; done`)
	s := startReview(p)
	s.press("", "200 changes", "+ in d0/f00")
	s.press("G", "+ in d9/f19")
	s.press("h a c y", "180 changes")
	wantEqual(t, "the real tree", p.sh(`ls; ls d9 | wc -l`), "d9\n20\n")
}

func TestReviewRefusesWhatItCannotShow(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	wantContains(t, p.shExit(2, `stagefs review`).stderr, "needs a terminal")
	p.setenv("STAGEFS_SESSION", "typo")
	startReview(p).press("", "typo", "exit status 1")
	wantEqual(t, "sessions", p.sh(`stagefs session list --json | grep -c typo || true`), "0\n")
}
