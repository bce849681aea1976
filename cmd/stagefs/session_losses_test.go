package main_test

import "testing"

func TestPruneKeepsWhatMayExistNowhereElse(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	p.sh(`printf '*.env\nout/\n' >.gitignore; echo old >a.env; git add .; git commit -qm ignore
		stagefs start cache -- sh -c 'mkdir ~/.tool; touch ~/.tool/state'
		stagefs start comment -- true; stagefs -s comment comment f:1 why
		stagefs start config -- git config a.b c
		stagefs -s forced run -- sh -c 'echo session >g'; echo owner >g; stagefs -s forced commit --force
		stagefs start home -- sh -c 'echo text >~/notes.md'
		stagefs start ignored -- sh -c 'echo new >a.env; git init -q out'
		stagefs -s saved run -- touch new; stagefs -s saved checkpoint first-try; stagefs -s saved discard`)
	wantContains(t, p.stagefs("session", "prune"), `Removed session cache.
Kept comment: it has open comments (f:1).
Kept config: it has changes that a commit leaves out (.git/config).
Kept forced: it has the only copy of what a forced commit wrote over.
Kept home: it has changes in your home (~/notes.md).
Kept ignored: it has changes to ignored files (a.env, out).
Kept saved: it has saved checkpoints (first-try).
`, "--leftovers")
	wantEqual(t, "after undo", p.sh(`stagefs -s forced undo >/dev/null; cat g`), "owner\n")
	wantContains(t, p.stagefs("session", "prune", "--leftovers"), "Removed session comment.", "Removed session saved.\nKept forced: it has work to land.\n")
}

func TestDashboardRemovesOnlyWhatItHasNamed(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	p.sh(`echo '*.env' >>.git/info/exclude; stagefs start task -- touch new a.env`)
	s := startDashboard(p, 80, 24)
	s.row("task task 1")
	for _, arrival := range []string{
		`run -- sh -c 'echo more >new'`, `run -- sh -c 'echo key >a.env'`, `run -- sh -c 'echo x >g; git stash -q'`, `comment f:1 why`,
	} {
		s.press("D", "Remove task, and lose its work?", "1 change", "changes to ignored files (a.env)")
		p.sh(`stagefs -s task ` + arrival)
		s.press("y", "has changed since it was looked at")
		s.press("q", "1 session", "not running", "not looked at")
	}
	s.press("D", "open comments (f:1)")
	s.press("y", "No sessions yet")
}
