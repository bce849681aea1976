package main_test

import "testing"

func TestEverydayPrograms(t *testing.T) {
	compareWithPlain(t, []behaviour{{
		name: "vim saves in place and by renaming",
		base: `echo draft | tee yes no`,
		script: `for copy in yes no; do
				vim --clean -es -i NONE -c "set writebackup backupskip= backupcopy=$copy" -c s/draft/final/ -c w -c 's/$/!/' -c wq $copy
			done; grep '' yes no; ls -A`,
	}, {
		name: "rsync and tar find their copies exact",
		base: `mkdir -p site/img; echo page > site/index; ln -s index site/home; chmod 750 site/img; touch -h -d 2001-02-03 site/* site`,
		script: `rsync -aHX site/ mirror/; echo "left to do: $(rsync -aHXi site/ mirror/)"
			mkdir unpacked; tar -c site | tar -xp -C unpacked; tar -c site | tar -d -C unpacked; stat -c '%n %a %Y' mirror/* unpacked/site`,
	}, {
		name: "a Python virtual environment",
		script: `python3 -m venv --without-pip env; . env/bin/activate
			echo 'answer = 42' > "$(python -c 'import site; print(site.getsitepackages()[0])')/mine.py"
			python -B -c 'import mine, sys; print(mine.answer, sys.prefix)'`,
	}})
}

func TestGitInTheView(t *testing.T) {
	const start = `git init -q; mkdir src; seq 9 | tee src/a src/b > c; git add .; git commit -qm start;`
	compareWithPlain(t, []behaviour{{
		name: "a new repository branches, merges and packs",
		script: `mkdir new; cd new;` + start + `git checkout -qb side; sed -i 1d c; git mv src lib; git commit -qam side
			git checkout -q main; echo 10 >> c; git commit -qam main; git merge -q --no-edit side
			git gc -q --prune=now; git fsck --full; git log --format='%H %s' --topo-order`,
	}, {
		name: "an existing repository stashes, rebases and packs",
		base: start,
		script: `git checkout -qb side; echo side > s; git add s; git commit -qm side; git checkout -q main
			echo 10 >> c; git stash -q; git rm -q src/a; git commit -qm less; git rebase -q main side; git stash pop -q
			git repack -adq; git fsck --no-dangling; git log --format='%H %s'; git status --short`,
	}, {
		name: "line endings and filters",
		base: `git init -q; printf '*.bat eol=crlf\n*.rot filter=rot\n' > .gitattributes
			git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
			printf 'rem\r\n' > go.bat; echo plain > s.rot; git add .; git commit -qm start`,
		script: `touch *; git status --short; rm go.bat s.rot; git checkout -q .; git status --short; od -c go.bat; git show :s.rot`,
	}, {
		name: "ignore rules",
		base: start + `printf '/build/\n*.o\n!keep.o\n' > .gitignore; echo '*.swp' >> .git/info/exclude
			echo 1 > tracked.o; git add -f .; git commit -qm rules`,
		script: `mkdir -p build/deep src/build; touch build/deep/x src/build/x a.o keep.o c.swp; echo 2 > tracked.o
			git status --short --ignored`,
	}, {
		name: "index extensions and a linked worktree",
		base: `mkdir repo; cd repo;` + start + `git update-index --index-version 4 --split-index --untracked-cache`,
		script: `cd repo; git status --short; touch src/new; git status --short
			git worktree add -q --detach ../linked; cd ../linked; rm c; git status --short`,
	}, {
		name: "a forced checkout spares untracked files",
		base: start + `echo local.conf >> .git/info/exclude; echo mine | tee local.conf src/todo`,
		script: `rm -r c src/a; echo junk > src/b; git checkout -qf HEAD; echo junk > c; git reset -q --hard
			git status --short --ignored; cat local.conf src/todo`,
	}})
}

func TestDiffAppliesForEveryKindOfChange(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir moved-dir gone-dir dir-to-file; seq 50 > edited; seq 60 > moved; seq 70 > moved-edited
		for f in deleted emptied made-executable file-to-link file-to-dir {moved-dir,gone-dir,dir-to-file}/f 'a b' $'\xff"\n'; do echo "$f" > "$f"; done
		printf 'no newline' > unended; printf '\xef\xbb\xbfone\r\ntwo\r\n' > windows; head -c 300 /bin/bash > binary
		ln -s edited retargeted; ln -s edited link-to-file; git add .; git commit -qm start; cp -a . ../copy`)
	p.staged(`sed -i 25d edited; mv moved elsewhere; mv moved-edited also; echo 71 >> also; mv moved-dir there
		rm -r deleted gone-dir dir-to-file file-to-link file-to-dir link-to-file; : > emptied; chmod +x made-executable
		echo f | tee dir-to-file link-to-file; ln -s edited file-to-link; mkdir file-to-dir; echo n > file-to-dir/n
		echo more | tee -a 'a b' $'\xff"\n'; printf ' still' >> unended; printf 'three\r\n' >> windows
		printf '\0' >> binary; printf '\0\1\2' > new-binary; touch new-empty; ln -sfn unended retargeted`)
	p.sh(`stagefs diff > ../patch; cd ../copy; git apply ../patch`)
	wantSameTree(t, "the patched copy", fingerprintOf(t, p.top+"/copy").without(".git"), fingerprintOf(t, p.mount()).without(".git"))
}
