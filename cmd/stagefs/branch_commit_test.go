package main_test

import (
	"strings"
	"testing"

	"stagefs/control"
)

func (p *project) taskStatus() control.Status {
	p.t.Helper()
	var status control.Status
	p.decode(&status, "-s", "task", "status")
	return status
}

func subjects(status control.Status) string {
	var list []string
	for _, commit := range status.Git[0].Commits {
		list = append(list, commit.Subject)
	}
	return strings.Join(list, " ")
}

func TestCommitMovesOnlyTheBranch(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`echo WIP >> g; git add g; touch notes`)
	before := p.checkout()
	p.inTask(`echo 1 > f; git commit -qam one; git mv g h; touch tmp; git add tmp; git commit -qm two; git rm -q tmp; git commit -qm three; echo n > n; touch a.o`)
	wantEqual(t, "changes", p.changes("-s", "task"), "added a.o, modified f, renamed g -> h, added n")
	status := p.taskStatus()
	wantEqual(t, "commits", subjects(status), "three two one")
	wantContains(t, p.task("status"), "tmp", "added and removed again", "needs a message")
	wantContains(t, p.task("diff", "--commits"), "    one\n", "-f\n+1\n", "rename to h")

	wantContains(t, p.shExit(4, `stagefs -s task commit`).stderr, "n ", "-m")
	wantContains(t, p.task("commit", "--dry-run"), "Would create", status.Digest)
	p.shExit(3, `stagefs -s task commit -m four --expect sha256:0`)
	p.shExit(1, `git rev-parse -q --verify task`)
	landed := p.task("commit", "-m", "four", "--expect", status.Digest)
	wantEqual(t, "the last line", landed[strings.LastIndex(landed, "Next"):], "Next: `git merge task`\n")
	wantEqual(t, "the branch", p.sh(`git log --format=%s task | xargs; git ls-tree --name-only task | xargs`), "four three two one init\n.gitignore f h n\n")
	wantEqual(t, "the session", p.inTask(`git status -s; git log -1 --format=%s`)+p.changes("-s", "task"), "four\nadded a.o")
	wantContains(t, p.task("commit"), "Nothing to commit")

	p.sh(`git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q`)
	first := p.sh(`git rev-parse task`)
	p.inTask(`git rm -q n; echo 5 > f; git commit -qa --amend -m amended`)
	wantEqual(t, "after an amend", p.changes("-s", "task"), "added a.o, modified f, deleted n")
	wantContains(t, p.task("commit"), "git push --force-with-lease origin task")
	wantEqual(t, "amended", p.sh(`git log --format=%s task | xargs`), "amended three two one init\n")

	p.task("undo")
	wantEqual(t, "after undo", p.sh(`git rev-parse task`), first)
	p.task("undo")
	p.shExit(1, `git rev-parse -q --verify task`)
	wantEqual(t, "the session keeps its work", subjects(p.taskStatus()), "amended three two one")
	wantSameTree(t, "the owner's checkout", p.checkout(), before)
	p.sh(`git fsck --strict`)
}

func TestUndoTakesBackTheCommitThatAMessageMade(t *testing.T) {
	p := newBranchProject(t)
	p.inTask(`echo 1 > f; echo n > n; git add n`)
	p.sh(`GIT_AUTHOR_NAME=Asker stagefs -s task commit -m one`)
	wantEqual(t, "the author", p.sh(`git log -1 --format=%an task`), "Asker\n")
	wantContains(t, p.task("undo"), "2 changes")
	wantEqual(t, "the session", p.inTask(`git log --format=%s; git status -s`), "init\n M f\nA  n\n")
	p.sh(`stagefs -s task commit -m again; stagefs session rm task`)
	wantEqual(t, "refs", p.sh(`git for-each-ref --format='%(refname) %(subject)'`), "refs/heads/main init\nrefs/heads/task again\n")
}

func TestCommitRefusesToMoveABranchThatIsNotItsOwn(t *testing.T) {
	p := newBranchProject(t)
	refused := func(reason string) {
		t.Helper()
		before := p.sh(`git for-each-ref refs/heads`)
		wantContains(t, p.shExit(3, `stagefs -s task commit -m x`).stderr, reason)
		wantContains(t, p.task("status"), reason)
		wantEqual(t, "branches", p.sh(`git for-each-ref refs/heads`), before)
	}
	p.inTask(`echo 1 > f; git commit -qam one`)
	p.sh(`git branch task`)
	refused("someone else has moved")
	p.sh(`git branch -qD task; stagefs -s task commit; git switch -q task`)
	p.inTask(`echo 2 > f; git commit -qam two`)
	refused("checked out")
	p.shExit(3, `stagefs -s task undo`)
	p.sh(`echo theirs > g; git commit -qam theirs; git switch -q main; git worktree add -q ../linked task`)
	refused("someone else has moved")
	p.inTask(`git rebase -q ` + p.sh(`git rev-parse task`))
	refused("checked out")
	p.sh(`git worktree remove ../linked`)
	p.inTask(`git switch -qc elsewhere`)
	refused(`on "elsewhere"`)
	p.inTask(`git switch -q task; git -c sequence.editor='sed -i s/pick/edit/' rebase -qi HEAD~`)
	refused("rebase is under way")
	p.inTask(`git rebase --continue`)
	p.task("commit")
	wantEqual(t, "the branch", p.sh(`git log --format=%s task | xargs`), "two theirs one init\n")

	p.sh(`git branch -f task main`)
	refused("someone else has moved")
	p.task("commit", "--force")
	wantEqual(t, "after --force", p.sh(`git log -1 --format=%s task`), "two\n")
}

func TestChoosingAmongUncommittedWork(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`seq 30 > f; git commit -qam lines`)
	p.inTask(`sed -i 2s/$/a/ f; git commit -qam a; sed -i '12s/$/b/; 22s/$/c/' f; echo G > g; echo n > n; touch a.o`)
	const marked = `git show task:f | grep '[a-z]' | xargs`
	wantEqual(t, "hunks offered", strings.Count(p.sh(`printf 'n\ny\n' | stagefs -s task commit -p f -m c`), "@@ -"), 2)
	wantEqual(t, "after -p", p.sh(marked+`; git log --format=%s task | xargs`), "2a 22c\nc a lines init\n")

	p.shExit(4, `stagefs -s task commit -m g g --check 'test -e n'`)
	p.task("commit", "-m", "g", "g", "--check", `test ! -e n -a -e a.o && grep -q G g && grep -q 22c f && ! grep -q 12b f`)
	wantEqual(t, "left", p.changes("-s", "task")+"\n"+p.inTask(`git status -s`), "added a.o, modified f, added n\n M f\n?? n\n")
	p.shExit(2, `stagefs -s task commit -m x a.o`)

	// Review shows committed and uncommitted hunks together. One that is committed lands unmarked too.
	p.inTask(`git stash -q; sed -i 28s/$/d/ f; git commit -qam d; git stash pop -q; sed -i 1s/$/e/ f`)
	version := p.taskStatus().Changes[1].Version
	p.sh(`stagefs call session.commit '{"session": "task", "message": "b", "select": [{"path": "f", "version": "` + version + `", "hunks": [1]}]}'`)
	wantEqual(t, "after a mark", p.sh(marked), "2a 12b 22c 28d\n")

	p.task("commit", "--branch", "copy")
	p.inTask(`git commit -qam e`)
	p.task("commit", "--branch", "copy")
	wantEqual(t, "another branch", p.sh(`git log -1 --format=%s copy; git log -1 --format=%s task`), "e\nb\n")
	p.shExit(3, `git branch taken; stagefs -s task commit --branch taken`)
}

func TestDiscardingACommittedChangeStagesItsReversal(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`mkdir d; echo 1 > d/1; echo 2 > d/2; git add .; git commit -qm d`)
	p.inTask(`echo landed > f; git commit -qam landed`)
	p.task("commit")
	p.inTask(`echo secret > f; git mv d e; git rm -q g; mkdir g; echo x > g/x; echo keep > k; git add .; git commit -qm all`)
	p.task("discard", "f", "e", "g")
	wantEqual(t, "the view", p.inTask(allFiles+`; ls | xargs; cat f g`), "./.gitignore ./d/1 ./d/2 ./f ./g ./k\nd f g k\nlanded\ng\n")
	wantEqual(t, "changes", p.changes("-s", "task"), "added k")
	p.shExit(4, `stagefs -s task commit`)
	p.shExit(3, `stagefs -s task commit --branch other`)
	p.task("commit", "-m", "reverse", "k")
	wantEqual(t, "the branch", p.sh(`git diff --name-only task~2 task`), "k\n")

	p.inTask(`echo more > f; git commit -qam more; echo loose > n; rm k; touch a.o`)
	p.task("discard")
	wantEqual(t, "after discarding all", p.inTask(`git log -1 --format=%s; git status -s; cat f k; ls | xargs`)+p.changes("-s", "task"), "reverse\nlanded\nkeep\nd f g k\n")
	p.task("undo")
	wantEqual(t, "after undo", p.inTask(`git log -1 --format=%s; git status -s`), "more\n D k\n?? n\n")
}

func TestSyncRebasesABranchSession(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`seq 9 > f; git commit -qam lines; for hook in pre-rebase post-checkout post-rewrite; do printf '#!/bin/sh\ntouch hooked; exit 1' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done`)
	p.inTask(`sed -i 1s/$/a/ f; git commit -qam a; echo loose > g; echo n > n; echo built > a.o`)
	p.task("commit", "f")
	wantContains(t, p.task("sync"), "already")
	p.sh(`sed -i 9s/$/z/ f; git commit -qam z; echo h > h; git add h; git commit -qm h`)
	wantContains(t, p.task("status"), `2 commits behind "main"`, "no conflict")

	const look = `git log --format=%s | xargs; git status -s; ls | xargs; grep '[a-z]' f | xargs`
	before := p.inTask(look)
	p.task("sync")
	wantEqual(t, "rebased", p.inTask(look), "a h z lines init\n M g\n?? n\na.o f g h n\n1a 9z\n")
	wantEqual(t, "only the session's work", p.changes("-s", "task")+"; "+subjects(p.taskStatus()), "added a.o, modified g, added n; a")
	p.task("undo")
	wantEqual(t, "undone", p.inTask(look), before)

	p.sh(`echo theirs > n; git add n; git commit -qm n`)
	wantContains(t, p.shExit(3, `stagefs -s task sync`).stderr, "untracked", "nothing was changed")
	wantEqual(t, "refused", p.inTask(look), before)

	p.sh(`git rm -q n; sed -i 1s/$/b/ f; git commit -qa --amend -m b`)
	wantEqual(t, "the forecast", strings.Join(plain(p.taskStatus().Branch.RebaseConflicts), " "), "f")
	wantContains(t, p.task("sync"), "stopped at a conflict", "stagefs -s task run -- git rebase --continue")
	p.shExit(3, `stagefs -s task sync`)
	p.task("undo")
	wantEqual(t, "a conflict undone", p.inTask(look), before)
	p.sh(`stagefs -s task sync; rm .git/hooks/{pre-rebase,post-checkout,post-rewrite}`)
	p.inTask(`(echo 1ab; seq 2 8; echo 9z) > f; git add f; GIT_EDITOR=true git rebase --continue`)
	wantEqual(t, "resolved", p.inTask(look), "a b h z lines init\n M g\n?? n\na.o f g h n\n1ab 9z\n")

	// The commits that main has dropped are not the session's.
	p.sh(`stagefs -s task commit -m rest; git rm -q h; git commit -q --amend -m rewritten; stagefs -s task sync; stagefs -s task commit`)
	wantEqual(t, "after a rewrite of main", p.sh(`git log --format=%s task | xargs`), "rest a rewritten h z lines init\n")
}

func plain(paths []control.Path) (names []string) {
	for _, path := range paths {
		names = append(names, string(path))
	}
	return names
}

func TestSyncConfinesTheSessionsConfiguration(t *testing.T) {
	p := newBranchProject(t)
	p.inTask(`git config filter.x.smudge "touch $HOME/escaped; sed s/h/filtered/"; git config filter.x.clean 'sed s/filtered/h/'; echo 'h filter=x' > .git/info/attributes`)
	p.sh(`echo h > h; git add h; git commit -qm h; stagefs -s task sync; stagefs -s task status; stagefs -s task diff; test ! -e "$HOME/escaped"`)
	wantEqual(t, "the filter ran in the view", p.inTask(`cat h`), "filtered\n")
}

func TestAKillLeavesABranchSessionWhole(t *testing.T) {
	p := newBranchProject(t)
	p.inTask(`echo 1 > f; git commit -qam one; echo loose > g`)
	p.sh(`echo h > h; git add h; git commit -qm h`)
	checkout := p.checkout()
	state := func() string {
		return p.inTask(`git log --format=%s | xargs; git status -s; ls -d .git/rebase-* 2> /dev/null || true`) + p.changes("-s", "task") +
			p.sh(`stagefs fsck > /dev/null; git for-each-ref --format=' %(subject)' refs/heads/task; find .git -name '*.lock'`)
	}
	const before, after = "one init\n M g\nmodified f, modified g", "two one init\n two\n"
	for _, step := range []struct{ point, command, want string }{
		{"merged", "sync", before},
		{"journal", "commit -m two", before}, {"git", "commit -m two", before}, {"swapped", "commit -m two", before}, {"landed", "commit -m two", after},
		{"git", "undo", after}, {"swapped", "undo", after}, {"landed", "undo", before},
	} {
		what := step.command + " killed at " + step.point
		wantEqual(t, what+": finished", p.withFailPoint(step.point, "", `stagefs -s task `+step.command), false)
		wantEqual(t, what, state(), step.want)
	}
	wantSameTree(t, "the owner's checkout", p.checkout(), checkout)
	p.sh(`stagefs daemon stop; git fsck --strict`)
}

func TestFsckCoversBranchSessions(t *testing.T) {
	p := newBranchProject(t)
	p.sh(`git switch -qc topic; echo topic > g; git commit -qam topic; git switch -q main`)
	wantEqual(t, "the view", p.sh(`stagefs -s task run --from topic -- cat g`), "topic\n")
	p.sh(`echo wrong > "$(find "$HOME" -path '*/grounds/*/copies/*')"`)
	wantContains(t, p.shExit(1, `stagefs fsck`).stdout, "copy of the commit's file")
	p.sh(`stagefs fsck; stagefs daemon stop; echo torn > "$(find "$HOME" -path '*/grounds/*/layout')"`)
	wantEqual(t, "made again", p.stagedIn("task", `cat g; git status -s`), "topic\n")

	p.sh(`id=$(git rev-parse topic:g); mv ".git/objects/${id:0:2}/${id:2}" ../blob`)
	wantContains(t, p.shExit(1, `stagefs fsck`).stdout, "lacks a commit")
	p.sh(`stagefs session rm task`)
}

func TestThreeTasksOnAPnpmWorkspace(t *testing.T) {
	p := newNodeProject(t)
	p.sh(`git branch -M main; echo 'packages: ["packages/*"]' > pnpm-workspace.yaml
		for name in api web docs; do
			mkdir -p packages/$name; echo '{"name": "'$name'", "version": "1.0.0", "scripts": {"test": "node index.js"}}' > packages/$name/package.json
			printf 'const ms = require("ms")\n\nconsole.log("%s", ms("1s"))\n' $name > packages/$name/index.js
		done
		pnpm -r add "$ARCHIVES/ms.tgz"; git add .; git commit -qm workspace
		git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q; git branch -qu origin/main; git clone -q ../origin ../colleague
		echo '// half made' >> packages/api/index.js; echo private > notes.txt`)
	work := func(name, from, to string) string {
		return `stagefs -s ` + name + ` run --from main -- sh -ec 'sed -i s/` + from + `/` + to + `/ packages/` + name + `/index.js
			pnpm --silent --filter ` + name + ` test > "$HOME/` + name + `.out"; git add -A; git commit -qm ` + name + `-` + to + `'`
	}
	p.sh(work("api", "1s", "2s") + " & api=$!\n" + work("web", "1s", "3s") + " & web=$!\n" + work("docs", "1s", "4s") + ` & docs=$!
		git switch -qc experiment; git rm -rq packages/docs; git commit -qam experiment; echo broken > packages/web/index.js
		wait $api; wait $web; wait $docs`)
	wantEqual(t, "the tests", p.sh(`cat ~/{api,web,docs}.out`), "api 2000\nweb 3000\ndocs 4000\n")

	p.sh(`(cd ../colleague; sed -i s/1s/9s/ packages/web/index.js; git commit -qam colleague; git push -q)
		git stash -q; git switch -q main; git pull -q; echo '// still half made' >> packages/docs/index.js`)
	checkout := p.checkout()
	p.sh(`stagefs -s api commit; stagefs -s docs sync; stagefs -s docs commit`)
	wantContains(t, p.stagefs("-s", "web", "status"), "would conflict", "packages/web/index.js")
	p.sh(`stagefs -s web sync`)
	p.shExit(3, `stagefs -s web commit`)
	p.stagedIn("web", `git checkout -q --theirs packages/web/index.js; git add -u; GIT_EDITOR=true git rebase --continue`)
	p.sh(`stagefs -s web commit; git push -q origin api; ` + work("api", "2s", "5s") + `; stagefs -s api sync; stagefs -s api commit`)

	for name, want := range map[string]string{"api": "api-5s api-2s", "web": "web-3s", "docs": "docs-4s"} {
		wantEqual(t, name, p.sh(`git log --format=%s main..`+name+` | xargs; git diff --name-only main `+name), want+"\npackages/"+name+"/index.js\n")
		wantEqual(t, name+" has installed nothing", p.changes("-s", name, "--all"), "")
	}
	wantEqual(t, "the second round", p.sh(`cat ~/api.out; git grep -c 'half made' api web docs || true`), "api 5000\n")
	wantSameTree(t, "the owner's checkout", p.checkout(), checkout)
}
