package main_test

import (
	"fmt"
	"testing"
)

func TestAFailingGitStopsNeitherStatusNorDiscard(t *testing.T) {
	for name, c := range map[string]struct{ breaks, mends string }{
		"missing":  {`mkdir ~/path; ln -s "$(command -v stagefs)" "$(command -v fusermount3)" "$(command -v bash)" ~/path; PATH=~/path`, ``},
		"crashing": {`printf '#!/bin/sh\nkill -SEGV $$\n' > ../bin/git; chmod +x ../bin/git`, `rm ../bin/git`},
		"config":   {`cp .git/config ~/saved; echo '[broken' >> .git/config`, `cp ~/saved .git/config`},
		"global":   {`cp ~/.gitconfig ~/saved; echo '[broken' >> ~/.gitconfig`, `cp ~/saved ~/.gitconfig`},
		"index":    {`cp .git/index ~/saved; echo junk > .git/index`, `cp ~/saved .git/index`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`git init -q; echo '*.o' > .gitignore; seq 9 > f; git add .; git commit -qm start`)
			p.staged(`sed -i 1d f; echo g > g; git add g; git commit -qm agent; echo o > a.o`)
			p.stagedIn("other", `echo o > b.o`)
			p.sh(`echo 10 >> f; stagefs daemon stop`)
			before := p.fingerprint().without(".git")

			// The daemon keeps the PATH that it starts with.
			status := p.shExit(0, c.breaks+`; stagefs status`)
			wantContains(t, status.stdout, " f", " g", "a.o")
			wantContains(t, status.stderr, "git failed")
			wantContains(t, p.shExit(1, `stagefs commit`).stderr, "git", "still staged")
			wantSameTree(t, "after the failed commit", p.fingerprint().without(".git"), before)
			p.sh(`stagefs checkpoint saved; stagefs discard g; stagefs undo; stagefs discard`)
			wantEqual(t, "after discard", p.changes("--all"), "")
			p.sh(`stagefs restore saved; stagefs run -- bash -c '[[ -e g ]]'; stagefs session rm --force other`)

			p.sh(c.mends + "\nstagefs daemon stop; stagefs commit")
			wantEqual(t, "once git works", p.sh(`ls; head -1 f; tail -1 f; git log -1 --format=%s`), "f\ng\n2\n10\nagent\n")
		})
	}
}

func TestDeepAndLongPathsAreOrdinary(t *testing.T) {
	for name, c := range map[string]struct{ depth, nameLength int }{"deep": {60, 1}, "long": {25, 200}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`git init -q; printf '*.o\nbuild/\n' > .gitignore; git add .; git commit -qm start`)
			// python3 changes directory by the last name, where a shell uses the whole path.
			below := func(script string) string {
				return fmt.Sprintf(`python3 -c 'import os
for _ in range(%d): os.makedirs("n" * %[2]d, exist_ok=True); os.chdir("n" * %[2]d)
exit(os.system("%s") != 0)'`, c.depth, c.nameLength, script)
			}
			const list = `find n* -type f -printf '%f\n' | sort | xargs`
			p.staged(below(`seq 9 > x; echo > y.o; mkdir build; echo > build/z`))
			p.sh(`stagefs status; stagefs diff; stagefs discard; stagefs undo; stagefs commit`)
			wantEqual(t, "committed", p.sh(list), "x\n")
			p.staged(below(`sed -i 1d x`))
			p.sh(below(`echo 10 >> x; echo > real.o`))
			wantEqual(t, "the view", p.staged(list), "real.o x y.o z\n")
			p.stagefs("commit", "--ignored")
			wantEqual(t, "merged", p.sh(below(`xargs < x`)), "2 3 4 5 6 7 8 9 10\n")
			p.staged(`rm -r n*`)
			p.stagefs("commit")
			wantEqual(t, "removed", p.sh(`ls`), "")
			p.stagefs("undo")
			wantEqual(t, "brought back", p.sh(list), "real.o x y.o z\n")
			p.sh(`rm -r n*`) // the harness cannot remove so long a path
		})
	}
}

// The mounts are made in a user namespace, where overlayfs cannot rename a lower directory.
func TestEveryKindOfChangeLandsWhereDirectoriesCannotBeRenamed(t *testing.T) {
	const overlay = `mkdir ../lower ../upper ../work; cp -a . ../lower; %s
		mount -t overlay -o userxattr,lowerdir=../lower,upperdir=../upper,workdir=../work none "$PWD"; cd "$PWD"
		[[ $(python3 -c 'import os; os.rename("keep", "other")' 2>&1) == *cross-device* ]]`
	for name, mounts := range map[string]string{
		"a lower layer":      fmt.Sprintf(overlay, ``),
		"on another disk":    fmt.Sprintf(overlay, `mount -t tmpfs none ../lower; cp -a . ../lower`),
		"into another mount": `mkdir new; mount -t tmpfs -o mode=755 none new`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(everyKindBase)
			p.setenv("EDIT", everyKindEdit)
			p.execute(0, append([]string{"unshare", "--user", "--map-root-user", "--mount"}, bashArgv(mounts+`
				trap 'stagefs daemon stop > /dev/null' EXIT
				show() (cd "$1"; find . -printf '%p %M %l\n' -type f -exec cat {} \; | sort)
				view=$(stagefs mount)
				(cd "$view"; eval "$EDIT")
				show . > ~/before; show "$view" > ~/after
				for _ in 1 2; do
					stagefs commit; show . | diff ~/after -; show "$view" | diff ~/after -
					stagefs undo; show . | diff ~/before -; show "$view" | diff ~/after -
				done`)...)...)
		})
	}
}
