package main_test

import (
	"strings"
	"testing"
)

// TestNothingIsLost holds sequences in which work once vanished. In each script S runs a command in
// the view, and what goes to descriptor 3 is compared.
func TestNothingIsLost(t *testing.T) {
	const (
		repository = `git init -q; seq 30 > f; echo o > o; git add .; git commit -qm 1; `
		pinned     = repository + `S 'echo p > o; git add o'; `
		crash      = `stagefs daemon stop; ! STAGEFS_FAILPOINT=`
	)
	for name, c := range map[string]struct{ script, want string }{
		"git clean after a crash": {repository + `echo unsaved > gone; mkdir d; ln -s f d/l; git add gone d
			S 'echo A > o; rm -r gone d'; ` + crash + `swapped stagefs commit; git clean -fdq; stagefs status
			cat o gone >&3; readlink d/l >&3`, "o unsaved f"},
		"git clean after a crash in a move": {repository + `mkdir d; echo kept > d/x; git add d; S 'mv d e; echo > z'
			` + crash + `swap:1 stagefs commit; git clean -fdq; stagefs status; cat d/x >&3`, "kept"},
		"a new repository where a moved one stood": {`git init -q sub; git -C sub commit -q --allow-empty -m old
			S 'mv sub sub.old; git init -q sub; git -C sub commit -q --allow-empty -m new'; stagefs commit
			git -C sub log --format=%s >&3; git -C sub.old log --format=%s >&3`, "new old"},
		"a file renamed to where a directory was": {`mkdir d; echo x > d/x; echo 1 > f; S 'mv d e; mv f d'; echo owner >> f
			stagefs commit; cat d e/x >&3`, "1 owner x"},
		"the owner takes back a commit that the session inherited": {pinned + `sed -i '2a debug' f; git commit -qam 2
			S 'sed -i s/^25$/session/ f'; sed -i /debug/d f; stagefs commit; grep '[a-z]' f >&3`, "session"},
		"a reset after sync": {repository + `S 'echo 31 >> f; git add f'; sed -i 1s/1/owner/ f; git commit -qam 2
			stagefs sync; S 'git reset -q --hard'; stagefs commit; head -1 f >&3`, "owner"},
		"a checkout after the owner's chmod": {pinned + `chmod 755 f; git commit -qam 2; S 'git checkout .'; stagefs commit
			stat -c %a f >&3`, "755"},
		"a rename of a file that the pinned commit lacks": {pinned + `echo 1 > n; git add n; git commit -qm 2; S 'mv n m'
			echo 2 >> n; stagefs commit; cat m >&3; test ! -e n`, "1 2"},
		"a repack, then the owner's commit": {repository + `S 'git repack -adq'; for i in {1..300}; do echo $i > n$i; done
			git add .; git commit -qm 2; S 'git fsck --no-dangling --no-reflogs && echo whole' >&3`, "whole"},
		"both sides make the same move": {`mkdir d; echo 1 > d/a; S 'mv d e; echo 2 > e/b'; mv d e; S 'cat e/*' >&3
			stagefs commit; cat e/* >&3`, "1 2 1 2"},
		"a forced move whose source has gone": {`mkdir d; echo 1 > d/a; S 'mv d e'; cp -r d e; rm -r d
			stagefs commit --force; cat e/a >&3`, "1"},
		"restore over a rebuilt ignored tree": {`git init -q; echo build > .gitignore; mkdir build; echo 0 > build/c
			S 'echo 1 > build/c; echo > build/o'; S 'rm -r build; mkdir build; echo precious > build/c'
			stagefs restore 2; stagefs undo; S 'cat build/c' >&3`, "precious"},
		"sync with markers keeps the owner's mode": {`seq 5 > f; S 'sed -i s/2/S/ f'; sed -i s/2/R/ f; chmod 600 f
			stagefs sync || true; S 'seq 6 > f'; stagefs commit; stat -c %a f >&3`, "600"},
		"undo of one name of a hard link": {`echo x > a; ln a b; S 'rm a'; stagefs commit; stagefs undo; stat -c %h a b >&3`, "2 2"},
		"undo of a forced commit": {`seq 9 > f; S 'sed -i s/2/S/ f'; sed -i s/2/owner/ f; stagefs commit --force
			S 'echo more >> f'; stagefs undo; stagefs commit || echo $? >&3; grep '[a-z]' f >&3`, "3 owner"},
		"undo of a moved repository": {`git init -q sub; git -C sub commit -q --allow-empty -m 1
			S 'mv sub sub2; git -C sub2 commit -q --allow-empty -m 2'; stagefs commit; stagefs undo
			git -C sub log --format=%s >&3; S 'git -C sub2 log --format=%s' >&3`, "1 2 1"},
		"a cached read, written back after a commit": {`seq 5 > f; M=$(stagefs mount); cat $M/f; echo > $M/g; stagefs commit
			x=$(cat $M/f); echo owner >> f; stagefs status; echo "$x S" > $M/f
			stagefs status --json | grep -c '"edited_meanwhile": true' >&3`, "1"},
		"a write after another session replaced the file": {`seq 9 > log; M=$(stagefs -s b mount); cat $M/log; exec 7>> $M/log
			S 'sed -i 1s/1/a/ log'; stagefs commit; stagefs -s b status; echo b >&7; exec 7>&-
			stagefs -s b commit; grep '[a-z]' log >&3`, "a b"},
		"a write after status found no change": {`echo 1 > f; M=$(stagefs mount); exec 7> $M/f; echo 1 >&7; cp f t; mv t f
			stagefs status; echo work >&7; exec 7>&-; stagefs commit; cat f >&3`, "1 work"},
		"restore of a deletion under a move": {`mkdir c; touch c/x c/y; S 'rm c/x'; stagefs checkpoint k; S 'mv c d; echo n > d/x'
			stagefs restore k; S 'ls c' >&3; stagefs undo; S 'cat d/x' >&3; stagefs restore k c d; S 'ls c' >&3`, "y n y"},
		"undo of a restore of a deleted directory": {`mkdir a; echo 1 | tee a/f a/g; S 'echo 2 > a/f'; stagefs checkpoint k; S 'rm -r a'
			stagefs restore k; stagefs undo; S 'ls | wc -l' >&3`, "0"},
		"a rename onto an ignored file": {`git init -q; echo '*.bak' > .gitignore; echo old > n.bak; echo precious > n
			S 'mv n n.bak'; stagefs commit; cat n.bak >&3`, "precious"},
		"a deletion after the owner linked the file elsewhere": {`echo x > a; M=$(stagefs mount); ls -l $M; ln a ../twin; rm $M/a
			stagefs commit; ls | wc -l >&3`, "0"},
		"one name of a new hard link": {`echo x > a; S 'ln a b'; stagefs commit a; S 'echo y >> a; cat b' >&3`, "x y"},
		"a name like a temporary one": {`S 'echo x > .stagefs-tmp-mine'; stagefs commit; S 'cat .stagefs-tmp-mine' >&3`, "x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output := newProject(t).sh(`exec 3>&1 >&2; S() { stagefs run -- sh -ec "$1" 3>&-; }; ` + c.script)
			wantEqual(t, "output", strings.Join(strings.Fields(output), " "), c.want)
		})
	}
}

func TestAFileThatFillsTheDiskCanBeDiscarded(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	p := newProject(t)
	p.setenv("XDG_STATE_HOME", disk)
	p.sh(`M=$(stagefs mount); echo keep > $M/k; ! cat /dev/urandom > $M/big; stagefs daemon stop`)
	p.sh(`stagefs discard big; stagefs gc --keep 0; stagefs commit`)
	wantEqual(t, "real", p.sh(`grep -H . *`), "k:keep\n")
	p.staged(`head -c 20000000 /dev/zero > big`)
}

func TestWritesToAReplacedOpenFileAreReported(t *testing.T) {
	const warning = `In session default, a program has had "d/log" open since before`
	for name, c := range map[string]struct {
		step     string
		warnings int
	}{
		"discard":            {`echo 10 >&7; stagefs discard`, 1},
		"discard of a tree":  {`rm -r $M/d d; mkdir $M/d; exec 7>> $M/d/log; stagefs discard d`, 1},
		"restore":            {`stagefs checkpoint k; echo 10 >&7; stagefs restore k`, 1},
		"sync":               {`echo 10 >&7; sed -i 1s/1/owner/ d/log; stagefs sync`, 1},
		"undo":               {`echo 10 >&7; stagefs discard; exec 7>> $M/d/log; stagefs undo`, 1},
		"commit":             {`echo 10 >&7; stagefs commit`, 0},
		"another file":       {`echo 10 >&7; echo > $M/d/other; stagefs discard d/other`, 0},
		"removed on purpose": {`echo 10 >&7; rm $M/d/log; stagefs discard`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			said := newProject(t).sh(`exec 2>&1; mkdir d; seq 9 > d/log; M=$(stagefs mount); exec 7>> $M/d/log
				` + c.step + `; echo 11 >&7; stagefs status; echo 12 >&7; stagefs status`)
			wantEqual(t, "warnings in "+said, strings.Count(said, warning), c.warnings)
		})
	}
}

func TestALostWriteIsReportedByTheRunOrAfterARestart(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const write = `exec 7>> $M/log; stagefs discard; echo lost >&7; exec 7>&-`
	wantContains(t, p.shExit(0, `stagefs shell <<< 'M=.; `+write+`'`).stderr, `"log" open since`)
	p.sh(`M=$(stagefs mount); ` + write + `; stagefs daemon stop`)
	wantContains(t, p.shExit(0, `stagefs status`).stderr, `"log" open since`)
	wantEqual(t, "a second time", p.shExit(0, `stagefs daemon stop; stagefs status`).stderr, "")
}

func TestSyncRefusesARealFileSavedWhileItRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`seq 9 > f; mkfifo ../pause`)
	p.staged(`sed -i s/9/session/ f`)
	p.sh(`sed -i s/1/first/ f`)
	p.withFailPoint("merged", "wait:"+p.top+"/pause", `stagefs sync > ../said 2>&1 & sed -i s/5/second/ f 3> ../pause
		wait $! || echo "exit $?" >> ../said`)
	wantContains(t, p.sh(`cat ../said`), "exit 3", `"f" was edited in the real tree while it ran`)
	wantEqual(t, "staged", p.staged(`grep '[a-z]' f`), "session\n")
	wantEqual(t, "landed", p.sh(`stagefs sync >&2; stagefs commit >&2; grep '[a-z]' f`), "first\nsecond\nsession\n")
}
