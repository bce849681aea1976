package main_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// startDashboard is startReview for `stagefs dashboard`, in a terminal of any size.
func startDashboard(p *project, columns, rows int) screen {
	p.t.Helper()
	s := screen{p}
	p.stagefs("daemon", "start")
	p.setenv("LC_ALL", "C.UTF-8")
	p.setenv("SHELL", "/bin/sh")
	s.tmux("-f", "/dev/null", "new-session", "-d", "-x", fmt.Sprint(columns), "-y", fmt.Sprint(rows), `stagefs dashboard; echo "exit status $?"; exec cat`)
	p.t.Cleanup(func() { s.tmux("kill-server") })
	return s
}

// row waits until a line of the screen starts with these words.
func (s screen) row(words string) {
	s.t.Helper()
	var shown string
	if !eventually(time.Minute, func() bool {
		shown = s.tmux("capture-pane", "-p")
		for line := range strings.Lines(shown) {
			if strings.HasPrefix(strings.Join(strings.Fields(line), " "), words) {
				return true
			}
		}
		return false
	}) {
		s.t.Fatalf("want a row that starts with %q:\n%s", words, shown)
	}
}

func TestDashboardFollowsATaskFromStartToBranch(t *testing.T) {
	t.Parallel()
	needOwnNetwork(t)
	p := newTaskProject(t)
	s := startDashboard(p, 80, 24)
	s.press("", "No sessions yet", "stagefs start")
	p.sh(`printf 'sed -i s/^1$/one/ f\ncurl -s http://unlisted.example\nsleep 1000\n' >work; git add work; git commit -qm work
		(stagefs start retry --port 3000 -- sh work || echo "status $?") >../task 2>&1 &`)
	s.press("", "1 running", "unlisted.example:80 (1 time)", "3000 at http://127.0.0.1:", "sed -i 's/^1$/one/' f")
	s.row("● retry retry 1 · +1 -1 1 refused sh work")

	p.sh(`sed -i s/^1$/uno/ f; git commit -qam owner`)
	s.press("", "1 with conflicts", "with main in f", "1 commit behind main")
	p.sh(`git reset -q --hard HEAD~; echo newer >g; git commit -qam newer`)
	s.press("", "not conflict", "1 commit behind main")

	s.press("D", "x stops it")
	s.press("x", "Stop what is running in retry?", "sh work")
	s.press("y", "Stopped 1 command", "not 1 running", "not 3000", "unlisted.example")
	waitUntil(t, "the end of start", func() bool { return strings.Contains(p.sh(`cat ../task`), "status 143") })
	s.press("u", "Sync retry?")
	s.press("y", `Rebased on "main"`)
	s.press("q", "up to date with main")

	s.press("s", "shell in session retry: confined, secrets hidden", "(stagefs:retry)")
	s.tmux("send-keys", `echo "[$GITHUB_TOKEN]" >token; exit`, "Enter")
	s.row("retry retry 2 · +2 -1")
	s.press("t", "▸ steps", "sed -i")
	s.press("q", "1 session")
	s.press("Enter", "M f", "+ one")
	s.press("q", "1 session")

	s.press("c", "Commit retry to the branch retry?", "Message:", "token")
	p.stagedIn("retry", `echo late >unseen`)
	s.press("n o Enter", "That did not work")
	s.press("q c", "Message:", "unseen")
	s.tmux("send-keys", "-l", `Say "one" $(x)`)
	s.press("Enter", `Created the branch "retry"`)
	wantEqual(t, "the branch", p.sh(`git log -1 --format=%s retry; git show retry:token retry:g`), "Say \"one\" $(x)\n[]\nnewer\n")
	s.press("q")
	s.row("retry retry · ·")
	s.press("D", "Remove retry?", "nothing left to land")
	s.press("y", "No sessions yet")
	s.press("q", "exit status 0")
}

func TestDashboardShowsTwentySessionsWithOddNames(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	long := strings.Repeat("w", 64)
	p.sh(`echo base >shared; for i in $(seq -w 15); do stagefs session new task-$i; done; stagefs session new ` + long + `; stagefs session new é@1.x+y`)
	p.stagedIn("a", `echo from a >shared; touch $'esc\033]2;title\a' "two words"`)
	p.stagedIn("b", `echo from b >shared; echo x >$'esc\033]2;title\a'`)
	p.stagefs("-s", "日本語のとても長いセッションの名前です", "run", "--", "touch", "新\033[2J\xff")

	s := startDashboard(p, 80, 24)
	s.press("", "20 sessions", "1 of 20", `with b in "esc\033]2;title\a", shared`, "not 日本語")
	s.row("a live 3 · +1 -1 overlap")
	s.press("G", "20 of 20", "─ 日本語のとても長いセッションの名前です", `新\033[2J`, "www…", "not overlap", "D remove")
	p.sh(`stagefs session rename task-01 z; stagefs session rm task-02`)
	s.press("", "19 of 19", "─ 日本語")
	s.press("g v", "Compare a with", "b  (both changed 2 paths)")
	s.press("Enter", "From a (-) to b (+)", "-from a", "+from b")
	s.press("q ?", "Keys for the selected session")

	s.tmux("resize-window", "-x", "200", "-y", "50")
	s.press("q", "BRANCH", "LAST STEP", "é@1.x+y", "日本語", "not 1 of 19")
	p.sh(`echo owner >shared`)
	s.press("", "2 with conflicts", "1 conflict, overlap", "with the real tree in shared")
	s.press("c", "Commit a to the real tree?")
	s.press("y", "commit refused: 1 conflict")
	s.press("q D", "Remove a, and lose its work?", "3 changes")
	s.press("Enter n", "19 sessions", "not Remove a")
	s.press("D", "Remove a,")
	s.press("y", "18 sessions", "not overlap")
	wantEqual(t, "the terminal's title", strings.Contains(s.tmux("display-message", "-p", "#{pane_title}"), "title"), false)

	s.tmux("resize-window", "-x", "24", "-y", "6")
	s.press("", "SESSION", "not ─")
	p.stagefs("daemon", "stop")
	s.press("", "exit status 1")
}

// Each look at a branch session runs git, so a git that keeps a log shows whether the dashboard rests.
func TestAnIdleDashboardLooksAtNothing(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	p.sh(`printf '#!/bin/sh\necho >>%s/looks\nexec %s "$@"\n' ` + p.top + ` "$(command -v git)" >../bin/git; chmod +x ../bin/git`)
	p.sh(`stagefs start task -- sh -c 'echo x >g; git commit -qam x; touch h'`)
	s := startDashboard(p, 80, 24)
	s.row("task task 2 1")
	looks := func() string { return p.sh(`wc -l <../looks`) }
	waitUntil(t, "three seconds without git", func() bool {
		before := looks()
		time.Sleep(3 * time.Second)
		return looks() == before
	})
	before := looks()
	p.sh(`echo edit >>f`)
	waitUntil(t, "a look after an edit", func() bool { return looks() != before })
}

func TestDashboardNeedsATerminal(t *testing.T) {
	t.Parallel()
	wantContains(t, newProject(t).shExit(2, `stagefs dashboard`).stderr, "needs a terminal", "`stagefs session list`")
}
