package main_test

import (
	"strings"
	"testing"
)

// monitoredRepository has a file monitor that knows of no edit, as one that watches the real tree would.
func monitoredRepository(t *testing.T, scope string) *project {
	p := newProject(t)
	p.sh(`git init -q; echo old > f; touch -d '1 minute ago' f; git add f; git commit -qm first; git branch config
		printf '#!/bin/sh\nprintf "token\\0"\n' > ~/monitor; chmod +x ~/monitor
		git config ` + scope + ` core.fsmonitor ~/monitor; git status; git status`)
	return p
}

func TestGitFileMonitorHidesNoEdit(t *testing.T) {
	t.Parallel()
	for _, scope := range []string{"--local", "--global"} {
		t.Run(scope, func(t *testing.T) {
			t.Parallel()
			p := monitoredRepository(t, scope)
			wantEqual(t, "in a run", p.staged(`echo edit >> f; git status -s 2>&1`), " M f\n")
			wantEqual(t, "in a run with no environment", p.staged(`env -i HOME=~ PATH="$PATH" git status -s 2>&1`), " M f\n")
			p.setenv("VIEW", p.mount())
			wantEqual(t, "in a mount", p.sh(`git -C "$VIEW" status -s 2>&1`), " M f\n")
			wantEqual(t, "a branch named config", p.sh(`cat "$VIEW/.git/refs/heads/config"`), p.sh(`git rev-parse config`))

			// Git's own monitor refuses a FUSE mount with a warning, where git has one.
			p.sh(`git config ` + scope + ` core.fsmonitor true`)
			wantEqual(t, "git's own, in a run", p.staged(`git status -s 2>&1`), " M f\n")
			wantEqual(t, "git's own, in a mount", p.sh(`git -C "$VIEW" status -s 2>&1`), " M f\n")
			wantEqual(t, "changes", p.changes("--all"), "modified f")
		})
	}
}

func TestGitFileMonitorThatIsSetWhileMounted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q`)
	p.setenv("VIEW", p.mount())
	p.sh(`cmp .git/config "$VIEW/.git/config"; git config --global core.fsmonitor true; stagefs mount`)
	wantEqual(t, "the monitor", p.sh(`git -C "$VIEW" config core.fsmonitor`), "\n")
}

func TestGitFileMonitorLeavesNoTraceInAnEditedConfiguration(t *testing.T) {
	t.Parallel()
	const edits = `git config core.abbrev 9; git config --add include.path other; git remote add origin ../nowhere
		git config core.fsmonitor ~/monitor; sed -i s/nowhere/elsewhere/ .git/config; echo '# note' >> .git/config`
	p := monitoredRepository(t, "--local")
	want := p.sh(`cp -a . ../copy; cd ../copy; ` + edits + `; cat .git/config`)
	p.setenv("VIEW", p.mount())
	wantEqual(t, "status", p.sh(`cd "$VIEW"; `+edits+`; echo edit >> f; git status -s`), " M f\n")
	p.stagefs("commit", ".git/config")
	wantEqual(t, "the configuration", p.sh(`cat .git/config`), want)

	// An edit by offset goes by the file as it was shown.
	shown := p.sh(`cat "$VIEW/.git/config"`)
	p.sh(`python3 -c 'import sys; f = open(sys.argv[1], "r+"); f.seek(0, 2); f.write("# end\n")' "$VIEW/.git/config"; stagefs status`)
	wantEqual(t, "after an edit in place", p.sh(`cat "$VIEW/.git/config"`), shown+"# end\n")
}

func TestGitIncludesThatAMountLosesAreNamed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; printf '[user]\nemail = work@example.invalid\n' > ~/'my work.inc'; echo '[a]b' | tee ~/other.inc > ~/all.inc
		git config --global "includeIf.gitdir:/nowhere/.path" other.inc
		git config --global "includeIf.gitdir:/.path" '~/all.inc'`)
	wantEqual(t, "with nothing lost", p.shExit(0, `stagefs mount`).stderr, "")

	p.sh(`git config --global "includeIf.gitdir/i:$PWD/.path" 'my work.inc'`)
	said := p.shExit(0, `stagefs mount`).stderr
	wantContains(t, said, "includeIf", p.home+"/my work.inc", "gitdir/i:"+p.real)
	wantEqual(t, "warnings", strings.Count(said, "warning"), 1)
	wantContains(t, p.stagefs("mount", "--json"), `"lost_includes"`, "my work.inc")

	p.sh(strings.Split(said, "`")[1])
	wantEqual(t, "after the hint", p.shExit(0, `git -C "$(stagefs mount)" config user.email`), outcome{stdout: "work@example.invalid\n"})
}
