package main_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"stagefs/control"
)

// storeKiB is what the store's content takes on disk.
func (p *project) storeKiB() int {
	p.t.Helper()
	blocks := p.sh(`find ~/.local/state/stagefs/*/store/{bodies,work} -ignore_readdir_race -type f -printf '%k\n' | awk '{n += $1} END {print n + 0}'`)
	size, err := strconv.Atoi(strings.TrimSpace(blocks))
	noError(p.t, err)
	return size
}

// Reading a terabyte of zeros would outlast the harness's time limit.
func TestAHoleCostsNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; poke() { echo $1 | dd of=$2 bs=1G seek=$3 conv=notrunc status=none; }; declare -f poke > ~/poke`)
	p.staged(`. ~/poke; truncate -s 1T disk.img; poke first disk.img 512; truncate -s 300M small.img`)
	wantContains(t, p.stagefs("diff", "--stat"), "disk.img", "binary")
	wantContains(t, p.shExit(2, `stagefs diff`).stderr, "disk.img", "too large", "--stat")
	wantContains(t, p.shExit(2, `git commit -q --allow-empty -m start; stagefs commit --branch b -m m`).stderr, "disk.img", "holes")
	p.sh(`stagefs checkpoint holes; stagefs discard; stagefs undo; stagefs commit --check true; stagefs fsck; stagefs gc`)

	p.staged(`mv disk.img moved.img; chmod +x moved.img`)
	wantContains(t, p.stagefs("diff"), "rename from disk.img", "new mode 100755")
	p.staged(`. ~/poke; poke second moved.img 700`)
	wantContains(t, p.shExit(2, `stagefs diff`).stderr, "moved.img", "too large")
	p.sh(`stagefs status --stat; stagefs commit; stagefs undo; stagefs commit; stagefs fsck`)
	wantEqual(t, "the real file", p.sh(`stat -c %s moved.img; for at in 512 700; do dd if=moved.img bs=5 count=1 skip=${at}G iflag=skip_bytes status=none; done`),
		"1099511627776\nfirstsecon")
	wantEqual(t, "real files of over 1 MiB on disk", p.sh(`du -k *.img | awk '$1 > 1024'`), "")
	wantEqual(t, "the store is under 1 MiB", p.storeKiB() < 1024, true)
}

func TestALineOrARowOfALargeFileCostsLittle(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`head -c 12M /dev/urandom > data; cp data ~/data`)
	edit := func(script string) {
		p.staged(script)
		p.sh(`cd; ` + script)
	}
	edit(`echo first >> data`)
	p.stagefs("gc")
	before := p.storeKiB()
	edit(`echo line >> data`)
	edit(`echo row | dd of=data bs=1M seek=7 conv=notrunc status=none`)
	p.sh(`stagefs commit; cmp data ~/data`)
	edit(`cp data saved; echo by an editor >> saved; mv saved data`)
	edit(`fallocate --punch-hole -o 1000000 -l 300000 data; truncate -s -3000000 data; echo end >> data`)
	p.sh(`stagefs commit; cmp data ~/data; stagefs gc`)
	if grown := p.storeKiB() - before; grown > 2048 {
		t.Errorf("five edits and two commits took %d KiB", grown)
	}
}

func TestALargeFileThatFillsTheDiskAsItGrowsCanBeDiscardedAndBroughtBack(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	p := newProject(t)
	p.setenv("XDG_STATE_HOME", disk)
	p.sh(`cd "$(stagefs mount)"; head -c 3M /dev/urandom > log; stagefs status; ! cat /dev/urandom >> log; cp log ~/log`)
	p.sh(`stagefs discard; stagefs undo; stagefs fsck; cmp "$(stagefs mount)/log" ~/log; stagefs commit; cmp log ~/log`)
}

func TestPowerLossLeavesEachPageOfALargeFileOldOrNew(t *testing.T) {
	t.Parallel()
	p := newPowerProject(t)
	for _, cut := range cuts {
		p.setenv("STAGEFS_SESSION", cut)
		const poke = `poke() { echo $1 | dd of=$2 bs=64K seek=$3 conv=notrunc status=none; }; `
		p.sh(poke + `cd ` + p.mount() + `; seq 300000 | tee ~/synced > f; stagefs checkpoint
			for f in f ~/synced; do poke synced $f 3; echo line >> $f; sync $f; done
			cp ~/synced ~/unsynced; poke unsynced ~/unsynced 20; sync -f ~; poke unsynced f 20; stagefs status`)
		p.losePower(cut)
		p.sh(`stagefs fsck; cd ` + p.mount() + `; cmp f ~/synced || cmp f ~/unsynced`)
	}
}

func TestHistoryIsThinnedAsTheSettingsSay(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	historyMiB := func() int64 {
		var list control.Sessions
		p.decode(&list, "session", "list")
		return list.Sessions[0].HistoryBytes >> 20
	}
	for range 3 {
		p.staged(`head -c 2M /dev/urandom > f`)
	}
	wantEqual(t, "MiB of history", historyMiB(), 4)
	wantContains(t, p.stagefs("session", "list"), "HISTORY", "4.0 MiB")

	for setting, phrase := range map[string]string{`max-size = "lots"`: "500MiB", `max-age = 7`: "30d", `undo-age = "29d"`: "only copy"} {
		wantContains(t, p.shExit(2, `printf '[history]\n%s\n' '`+setting+`' > .stagefs.toml; stagefs run -- true`).stderr, "history.", phrase)
	}
	// The run's own checkpoint is the oldest by the time that it looks.
	p.sh(`printf '[history]\nmax-size = "1KiB"\n' > .stagefs.toml; sha1sum < "$(stagefs mount)/f" > ~/before
		stagefs run -- sh -c 'head -c 2M /dev/urandom > f; touch ~/begun; until [ -e ~/done ]; do sleep .05; done' &
		until [ -e ~/begun ]; do sleep .05; done
		stagefs checkpoint named; stagefs gc; stagefs log --json > ~/log; touch ~/done; wait $!`)
	wantEqual(t, "entries during the run", p.sh(`grep -c '"kind"' ~/log`), "2\n")
	p.staged(`echo x > g`)
	waitUntil(t, "the history is thinned by itself", func() bool { return historyMiB() == 0 && p.storeKiB() < 3<<10 })
}

func TestAPatchIsStreamed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// Characters of every length meet the ends of the parts.
	p.staged(`head -n 40000 < <(yes 'aé€😀 "<\') > text`)
	same := func(what string) {
		var streamed control.Diff
		p.decode(&streamed, "diff")
		patch, err := streamed.Bytes()
		noError(t, err)
		wantEqual(t, what+": JSON has the patch", string(patch) == p.stagefs("diff"), true)
		wantEqual(t, what+": files", streamed.Files[0].Path, "text")
	}
	same("UTF-8")
	p.staged(`printf 'caf\351\n' >> text`)
	same("Latin-1")
	p.sh(`stagefs diff | git apply; stagefs run -- cat text | cmp - text`)

	lines := p.sh(`printf '%s\n' '{"jsonrpc":"2.0","id":7,"method":"session.diff","params":{"stream":true,"from":"1"}}' | stagefs serve --stdio |
		awk '/"method":"patch","params":{"id":7,/ {parts++} length > 200000 {long++} END {print (parts > 5), long + 0}'`)
	wantEqual(t, "many parts, and no long line", lines, "1 0\n")
}

func TestGitReadingAHoleForAnEventHoldsUpNoRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// The index keeps 32 bits of a size, so git has to read this file to see that it has changed.
	p.sh(`git init -q; echo x > f; git add f; git commit -qm start; truncate -s $((2 ** 40 + 2)) "$(stagefs mount)/f"`)
	events := p.command("stagefs", "events", "--type", "git.changed")
	noError(t, events.Start())
	defer func() { noError(t, events.Process.Kill()); _ = events.Wait() }()
	gitRuns := func() bool {
		return p.shExit(anyExit, fmt.Sprintf(`pgrep -P "$(pgrep -d, -P %d)" -x git`, p.daemonPID())).exit == 0
	}
	waitUntil(t, "git runs for the event", func() bool {
		p.sh(`echo x >> "$(stagefs mount)/g"`)
		return gitRuns()
	})
	p.stagedIn("other", `true`)
	waitUntil(t, "git is run again", gitRuns)
}
