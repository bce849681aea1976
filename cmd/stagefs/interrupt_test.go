package main_test

import (
	"strings"
	"testing"
)

// stall starts a commit, as $commit, and returns when the daemon waits at a failure point. The daemon
// goes on when descriptor 3 is closed. Job control keeps SIGINT from being ignored in the background.
func stall(point string) string {
	return `set -m; stagefs daemon stop >&2; rm -f ~/gate; mkfifo ~/gate
		STAGEFS_FAILPOINT=` + point + ` STAGEFS_FAILPOINT_ACTION=wait:$HOME/gate stagefs daemon start >&2
		stagefs commit > ~/said 2>&1 & commit=$!; exec 3> ~/gate
		`
}

func TestAnInterruptedCommandSaysWhetherItTookEffect(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo new > f`)
	// The pauses only give the signal time to arrive. If it is late, the commit lands and is undone.
	interrupt := func(point, signal string) string {
		return p.sh(stall(point) + `kill -` + signal + ` $commit; sleep 1; exec 3>&-; wait $commit && echo 0 || echo $?; cat ~/said; ls`)
	}
	waitUntil(t, "a commit is stopped in time", func() bool {
		said := interrupt("built", "INT")
		if strings.HasPrefix(said, "0\n") {
			p.stagefs("undo")
			return false
		}
		wantEqual(t, "in time", said, "130\nstagefs: interrupted before it took effect; nothing was changed\n")
		return true
	})
	wantEqual(t, "still staged", p.changes(), "added f")
	wantContains(t, interrupt("swapped", "TERM"), "0\n", "too late to stop it: it took effect", "Committed 1 change", "\nf\n")
}

func TestACommandThatWaitsShowsItAndCanBeInterrupted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo new > f`)
	p.stagedIn("other", `echo other > g`)
	p.setenv("TERM", "xterm")
	for command, says := range map[string]string{"discard": "before it took effect", "status": "interrupted; nothing was changed", "gc": "nothing was changed"} {
		shown := p.sh(stall("built") + `rm -f ~/shown
			{ until grep -qs -e 'Waiting for another command' -e 'Reading the sessions' ~/shown; do sleep .05; done; stagefs -s other status > ~/other; printf '\3'; } 3>&- |
				script -qefc 'stagefs ` + command + `' ~/shown > /dev/null 3>&- || echo "status $?"
			exec 3>&-; wait $commit; stagefs undo; cat ~/shown ~/other`)
		wantContains(t, shown, "status 130", says, " g")
	}
}
