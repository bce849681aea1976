package main_test

import (
	"fmt"
	"strings"
	"testing"
)

// newBranchProject has the files f and g on main, and ignores deps/ and *.o.
func newBranchProject(t *testing.T) *project {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; printf 'deps/\n*.o\n' > .gitignore; echo f > f; echo g > g; git add .; git commit -qm init`)
	return p
}

// inTask runs a script in the branch session "task", which it makes from main if need be.
func (p *project) inTask(script string) string {
	p.t.Helper()
	return p.execute(0, append([]string{"stagefs", "-s", "task", "run", "--from", "main", "--"}, bashArgv(script)...)...).stdout
}

func (p *project) task(args ...string) string {
	p.t.Helper()
	return p.stagefs(append([]string{"-s", "task"}, args...)...)
}

// checkout is the owner's work tree, index and HEAD.
func (p *project) checkout() fingerprint {
	p.t.Helper()
	found := p.fingerprint().without(".git")
	found[".git"] = p.sh(`cat .git/HEAD; git rev-parse HEAD; cksum .git/index; git stash list`)
	return found
}

const allFiles = `find . -name .git -prune -o ! -type d -print | sort | xargs`

func TestABranchSessionShowsTheCommitAndWhatItIgnores(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`mkdir -p deps sub/deep private/obj venv clone; echo lib > deps/lib; echo '/only' > sub/.gitignore; touch sub/kept; git add sub; git commit -qm sub
		touch sub/only sub/deep/only private/notes private/obj/a.o notes excluded; echo '*' > venv/.gitignore; touch venv/python
		git init -q clone; touch clone/b.o; echo excluded >> .git/info/exclude
		echo WIP >> g; git stash -q; echo more >> g; echo notes >> .gitignore; git add notes -f; rm f`)
	const want = "./.gitignore ./deps/lib ./excluded ./f ./g ./private/obj/a.o ./sub/.gitignore ./sub/kept ./sub/only ./venv/.gitignore ./venv/python\nf\ng\ntask\n"
	const look = allFiles + `; cat f g; git branch --show-current; git status -s; git stash list`
	wantEqual(t, "the view", p.inTask(look), want)
	wantEqual(t, "changes", p.changes("-s", "task"), "")
	p.sh(`git commit -qam other; git switch -qc other; echo again > g; git commit -qam again; git pack-refs --all`)
	wantEqual(t, "after the owner's commits and switch", p.inTask(look), want)
	p.killDaemon()
	wantEqual(t, "after a restart", p.inTask(look), want)

	p.sh(`echo newer > deps/lib; rm -r private; mkdir -p later/on; touch later/on/c.o later/x`)
	wantEqual(t, "ignored files are live", p.inTask(`cat deps/lib; ls -d later/* later/on/*; ls -d private || true`), "newer\nlater/on\nlater/on/c.o\n")
	p.sh(`rm later/on/c.o; rm -r sub; mkdir sub; echo back > sub/only`)
	wantEqual(t, "also in a directory that was replaced", p.inTask(`cat sub/only; ls sub; ls -d later || true`), "back\nkept\nonly\n")
}

func TestTheOwnersEditsNeverShowInABranchSession(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`mkdir many; for i in $(seq 300); do seq 3000 > many/$i; done; git add .; git commit -qm many; sleep 0.1; git status -s; stagefs session new task --from main`)
	view := p.mount("-s", "task")
	// Each file is first read while the owner overwrites it, in place and with its time put back.
	got := p.sh(fmt.Sprintf(`touch -r many/1 ../time; seq 3000 | tr 1 2 > ../other
		(while [ ! -e ../done ]; do for f in many/*; do dd if=../other of=$f conv=notrunc status=none; done; touch -r ../time many/*; git checkout -q many; done) &
		for f in %s/many/*; do cksum < $f; done | uniq; touch ../done; wait`, view))
	wantEqual(t, "what was read", got, p.sh(`seq 3000 | cksum`))
}

func TestABranchSessionDistrustsTheOwnersIndex(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`echo h > h; git add h; git commit -qm h; git update-index --assume-unchanged f; git update-index --skip-worktree h
		touch -r g ../time; echo F > f; echo G > g; echo H > h; touch -r ../time f g h; git update-index --index-version 4`)
	wantEqual(t, "the view", p.inTask(`cat f g h; git status -s`), "f\ng\nh\n")
}

func TestABranchSessionHasFilesAsGitChecksThemOut(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git lfs install --local > /dev/null; git config filter.rot.smudge ./rot; git config filter.rot.clean ./rot
		printf '#!/bin/sh\ntr a-z n-za-m\n' > rot; chmod +x rot
		printf '*.bat eol=crlf\n*.auto text=auto\n*.rot filter=rot\n*.id ident\n*.bin filter=lfs -text\n' > .gitattributes
		printf 'a\nb\n' > x.bat; printf 'a\r\nb\r\n' > x.auto; echo secret > x.rot; echo '$Id$' > x.id; seq 5000 > x.bin; seq 6000 > y.bin
		ln -s f link; ln -s nowhere dangling; mkdir $'odd\ndir'; echo odd > $'odd\ndir/\xff "q"'; : > empty
		git add . 2> /dev/null; git commit -qm kinds; git clone -q --no-checkout . ../clone; cp -r .git/lfs ../clone/.git; cp .git/config ../clone/.git; cp rot ../clone
		git -C ../clone checkout -qf main; chmod 600 f; chmod +x g; rm y.bin link; echo '* -text -filter' > .gitattributes`)
	const describe = `find . -name .git -prune -o ! -type d -printf '%p %M %s %l\n' | sort; find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 cksum`
	before := p.fingerprint().except(func(path, _ string) bool { return strings.HasPrefix(path, ".git/refs/stagefs") })
	want := p.sh(`cd ../clone; ` + describe)
	wantEqual(t, "the view", p.inTask(describe+`; git status -s`), want)
	wantSameTree(t, "the real tree", p.fingerprint().except(func(path, _ string) bool { return strings.HasPrefix(path, ".git/refs/stagefs") }), before)

	p.sh(`stagefs daemon stop; rm x.*; git config core.autocrlf true`)
	wantEqual(t, "once the real files have gone", p.inTask(describe), want)
	p.sh(`git config core.autocrlf false`)

	p.inTask(`printf 'c\r\n' >> x.bat; echo more >> x.rot; seq 7000 > x.bin; git commit -qam committed; seq 8000 > z.bin; printf 'a\r\nb\r\n' > x.auto`)
	wantEqual(t, "changes", p.changes("-s", "task"), "modified x.bat, modified x.bin, modified x.rot, added z.bin")
	wantContains(t, p.task("diff", "x.rot", "x.bat"), " secret\n+more\n", " b\r\n+c\r\n")
	p.task("commit", "-m", "loose")
	wantEqual(t, "the branch", p.sh(`git show task:x.bat task:x.rot; for f in x z; do git show task:$f.bin | git lfs smudge | wc -l; done`), "a\nb\nc\nfrperg\nzber\n7000\n8000\n")
	wantEqual(t, "left", p.changes("-s", "task")+p.inTask(`git diff HEAD --name-only`), "")
}

func TestABranchSessionHasTheOwnersSubmodules(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git config --global protocol.file.allow always; git init -q ../lib; (cd ../lib; echo 1 > v; echo out > .gitignore; git add .; git commit -qm 1)
		git submodule -q add ../lib lib; git submodule -q add ../lib unused; git commit -qm libs; git submodule -q deinit unused
		cd lib; echo 2 > v; git commit -qam 2; echo WIP > v; echo built > out; touch notes`)
	wantEqual(t, "the view", p.inTask(`cat lib/v lib/out; ls lib unused | xargs; git status -s; git -C lib status -s; git -C lib log --format=%s`), "1\nbuilt\nlib: out v unused:\n1\n")

	p.sh(`git commit -qam bump`)
	p.task("sync")
	wantEqual(t, "after a sync", p.inTask(`cat lib/v; git status -s`)+p.changes("-s", "task"), "2\n")

	p.inTask(`echo 3 > lib/v`)
	wantContains(t, p.shExit(3, `stagefs -s task commit -m x`).stderr, "lib/v", "submodule")
	p.inTask(`git -C lib commit -qam 3`)
	p.task("commit", "-m", "Bump lib")
	wantEqual(t, "the submodule's commit", p.sh(`git -C lib show "$(git rev-parse task:lib):v"; cat lib/v`), "3\nWIP\n")
	wantEqual(t, "left", p.changes("-s", "task"), "")
}

func TestOtherRefsFollowTheRealRepository(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q; git remote set-head origin main`)
	p.inTask(`echo 1 > f; git commit -qam one; echo stashed > g; git stash -q; git branch mine; git gc -q`)
	p.sh(`git commit -q --allow-empty -m later; git tag v1; git push -q origin main; git branch task/sub-branch; echo own > g; git stash -q`)
	wantEqual(t, "the session's view", p.inTask(`git log -1 --format=%s main v1 origin/HEAD; git log --format=%s task mine; git stash list | wc -l; git stash show -p | tail -1; git fsck --no-dangling`),
		"later\none\ninit\n1\n+stashed\n")
	p.sh(`git branch -qD task/sub-branch; git -C ../origin update-ref refs/heads/main "$(git -C ../origin commit-tree -p main -m pushed 'main^{tree}')"`)
	p.inTask(`git fetch -q`)
	p.sh(`git pull -q --ff-only origin main; git commit -q --allow-empty -m newest; git push -q origin main`)
	wantEqual(t, "a ref that both have fetched", p.inTask(`git log -1 --format=%s origin/main`), "newest\n")
	wantEqual(t, "the owner's refs", p.sh(`git branch --format='%(refname:short)'; git stash list | wc -l`), "main\n1\n")
}

func TestBuildsInABranchSessionAreRightAndWarm(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`printf 'all: f.o g.o\nf.o g.o: %%.o: %%\n\t@cp $< $@; echo built $@\n' > Makefile; git add .; git commit -qm make; touch -d '1 hour ago' f g; make -s; sleep 0.05`)
	wantEqual(t, "the time of an equal file", p.inTask(`stat -c %y f; make -s`), p.sh(`stat -c %y f`))
	p.sh(`echo owner > g; make -s`)
	wantEqual(t, "after the owner's build", p.inTask(`make -s; cat g.o`), "built g.o\ng\n")
	wantEqual(t, "in a new session", p.execute(0, "stagefs", "run", "--new", "--from", "main", "--", "sh", "-c", `make -s; cat g.o`).stdout, "built g.o\ng\n")
	p.inTask(`echo edited > f; make -s`)
	p.task("discard", "f")
	p.sh(`echo owner > f`)
	wantEqual(t, "after a discard", p.inTask(`make -s; cat f.o`), "built f.o\nf\n")
}

func TestABranchSessionKeepsItsCommitsAndNothingElse(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git switch -qc topic; echo topic > g; git commit -qam topic; git switch -qc next; echo next > h; git add h; git commit -qm next; git switch -q main`)
	before := p.fingerprint()
	p.sh(`stagefs -s task run --from topic -- sh -c 'echo 1 > f; git commit -qam one; git rebase -q next'; stagefs -s task checkpoint rebased
		stagefs -s task run -- git reset -q --hard topic; stagefs -s task diff`)
	wantSameTree(t, "the real tree", p.fingerprint().except(func(path, _ string) bool { return strings.HasPrefix(path, ".git/refs/stagefs") }), before)

	p.sh(`git branch -qD topic next; git reflog expire --expire=now --all; git gc -q --prune=now; stagefs daemon stop; stagefs -s task restore rebased; stagefs fsck`)
	wantEqual(t, "after a prune", p.stagedIn("task", `git log --format=%s | xargs; cat g h; git fsck --no-dangling`), "one next topic init\ntopic\nnext\n")
	p.shExit(4, `stagefs session rm task`)
	wantEqual(t, "refs after removal", p.sh(`stagefs session rm --force task > /dev/null; git for-each-ref --format='%(refname)'; find "$HOME" -path '*/grounds/*'`), "refs/heads/main\n")
}

func TestFromIsRefusedWhereItCannotHold(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git branch other; git branch dir/x; stagefs session new task --from main; stagefs -s live run -- touch new`)
	for script, want := range map[string]string{
		`stagefs -s task run --from other -- true`:           "another base",
		`stagefs -s task run --from main --branch b -- true`: "another base",
		`stagefs -s live run --from main -- true`:            "live changes",
		`stagefs session new x --from mian`:                  "names no commit",
		`stagefs session new x --from=--all`:                 "not the name of one revision",
		`stagefs session new x --from main --branch 'a b'`:   "not a valid name",
		`stagefs session new dir --from main`:                `there is a branch "dir/x"`,
		`stagefs -s task session mode immediate`:             "branch session",
		`stagefs -s task commit --no-git`:                    "branch session",
		`git init -q ../empty; cd ../empty; trap 'stagefs daemon stop' EXIT; stagefs run --from main -- true`: "no commit yet",
		`mkdir ../plain; cd ../plain; trap 'stagefs daemon stop' EXIT; stagefs run --from main -- true`:       "not a git repository",
	} {
		refused := p.shExit(anyExit, script)
		if wantContains(t, refused.stderr, want); refused.exit == 0 {
			t.Errorf("%s succeeded", script)
		}
	}
	wantEqual(t, "sessions", p.sh(`stagefs session list --json | grep -o '"name": *"[^"]*"' | cut -d'"' -f4 | xargs`), "live task\n")

	// A live session with no changes gives up its name, and keeps its history under another.
	p.sh(`stagefs -s live discard`)
	wantEqual(t, "the new session", p.sh(`stagefs -s live run --from main -- git branch --show-current`), "live\n")
	p.sh(`stagefs -s live-live undo`)
	wantEqual(t, "the old one", p.changes("-s", "live-live"), "added new")
}

func TestFromAsASettingAndAnExistingBranch(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git branch run-1; git switch -qc feature/x; echo x > f; git commit -qam x; git switch -q main; echo WIP > g; echo 'from = "main"' > .stagefs.toml`)
	wantEqual(t, "--new", p.sh(`stagefs run --new -- sh -c 'git branch --show-current; cat g'`), "run-2\ng\n")
	wantEqual(t, "without --new", p.staged(`cat g`), "WIP\n")

	wantEqual(t, "a continued branch", p.sh(`stagefs -s task run --from main --branch feature/x -- sh -c 'cat f; echo y > y'`), "x\n")
	wantEqual(t, "its changes", p.changes("-s", "task"), "added y")
	p.sh(`git commit -qam later; stagefs -s task commit -m y; stagefs -s task sync; stagefs -s task commit`)
	wantEqual(t, "the branch", p.sh(`git log --format=%s feature/x | xargs`), "y x later init\n")

	p.sh(`stagefs -s task run -- sh -c 'echo z > z; git add z; git commit -qm z'; stagefs session fork task copy; stagefs -s copy commit`)
	wantEqual(t, "a fork", p.sh(`git log --format=%s copy | xargs; git log -1 --format=%s feature/x`)+p.stagedIn("copy", `git status -sb`), "z y x later init\ny\n## copy\n")
	wantEqual(t, "compare", p.sh(`stagefs compare run-2 copy --name-only; echo; stagefs compare default copy --name-only`), "f\ng\ny\nz\n\n.stagefs.toml\nf\ny\nz\n")
}

func TestABranchSessionInOtherKindsOfRepository(t *testing.T) {
	for name, setUp := range map[string]string{
		"linked worktree": `git init -q ../main; (cd ../main; fill); git -C ../main worktree add -q -b side "$PWD"`,
		"SHA-256":         `git init -q --object-format=sha256; fill`,
		"split index":     `git init -q; git config core.splitIndex true; fill`,
		"shallow":         `git init -q ../main; (cd ../main; fill; git commit -q --allow-empty -m more); git clone -q --depth 1 "file://$PWD/../main" .`,
		"sparse and partial": `git init -q ../main; (cd ../main; fill; git config uploadpack.allowFilter true)
			git clone -q --filter=blob:none --sparse "file://$PWD/../main" .; git sparse-checkout set --sparse-index in`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`fill() { mkdir in out; echo f > f; echo i > in/i; echo o > out/o; git add .; git commit -qm init; }; ` + setUp)
			files := p.sh(allFiles)
			p.sh(`echo WIP > f`)
			wantEqual(t, "the view", p.inTask(allFiles+`; cat f; git status -s; echo 1 > in/i; git commit -qam one; echo 2 > f`), files+"f\n")
			wantEqual(t, "changes", p.changes("-s", "task"), "modified f, modified in/i")
			p.task("commit", "-m", "two")
			wantEqual(t, "the branch", p.sh(`git diff --name-only main task; git fsck --no-dangling`)+p.inTask(`git status -s`), "f\nin/i\n")
		})
	}
}

func TestANewSessionTakesNothingFromTheEarlierOneOfItsName(t *testing.T) {
	t.Parallel()
	p := newTaskProject(t)
	p.sh(`stagefs run --new --from main -- touch new; stagefs session rename run-1 retry`)
	for _, command := range []string{`start run-1 -- true`, `session fork retry run-1`} {
		wantContains(t, p.shExit(3, "stagefs "+command).stderr, `the branch "run-1" is that of the session "retry"`)
	}
	wantContains(t, p.shExit(0, `stagefs run --new --from main -- true`).stderr, "new session run-2")

	p.sh(`stagefs session new notes; stagefs -s notes comment f:1 why; stagefs start notes --from main -- true`)
	wantContains(t, p.stagefs("-s", "notes-live", "comments"), "why")
}
