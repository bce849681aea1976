package main_test

import (
	"fmt"
	"testing"
)

// withoutDaemon runs a script in a view whose daemon answers nothing, and reports whether it got
// through. It does if the kernel has all that it needs.
func (p *project) withoutDaemon(view string, seconds int, script string) bool {
	p.t.Helper()
	return p.shExit(anyExit, fmt.Sprintf(`cd %q; kill -STOP %[2]d; trap 'kill -CONT %[2]d' EXIT; timeout -s KILL %d sh -ec %q`,
		view, p.daemonPID(), seconds, script)).exit == 0
}

func TestAnIdleMountLearnsItsNames(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo build/ > .gitignore; mkdir -p a/b/c build/x; echo old | tee a/b/c/f build/x/f`)
	view := p.mount()
	waitUntil(t, "the deepest directory is watched, and the helper has gone", func() bool {
		return p.shExit(anyExit, fmt.Sprintf(`grep -q "ino:$(printf %%x $(stat -c %%i a/b/c)) " /proc/%[1]d/fdinfo/* &&
			! grep -qs stagefs-warmer $(sed 's|[0-9]\+|/proc/&/cmdline|g' /proc/%[1]d/task/*/children) /dev/null`, p.daemonPID())).exit == 0
	})
	wantEqual(t, "the kernel knows the project's names", p.withoutDaemon(view, 30, `test -s a/b/c/f; test ! -e a/b/.gitignore`), true)
	wantEqual(t, "the kernel knows ignored ones", p.withoutDaemon(view, 1, `test -s build/x/f`), false)

	// Warming is no read: an edit that follows it is not one that the session has missed.
	p.sh(`echo newer > a/b/c/f; touch a/b/.gitignore`)
	wantEqual(t, "real edits", p.staged(`ls -A a/b; echo mine > a/b/c/f`), ".gitignore\nc\n")
	wantEqual(t, "edited meanwhile", p.status().Changes[0].EditedMeanwhile, false)
}
