package main_test

import "testing"

func TestViewOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	p := newProject(t)
	p.setenv("XDG_STATE_HOME", disk)
	p.sh(`seq 500000 > large; echo small > small`)
	before := p.fingerprint()
	p.staged(`echo precious > staged`)
	mount := p.mount()
	want := fingerprintOf(t, mount)

	free := fillDisk(t, disk, 256<<10)
	for _, write := range []string{`echo more >> large`, `head -c 9M /dev/zero > flood`} {
		wantContains(t, p.shExit(1, `cd `+mount+`;`+write).stderr, "No space left on device")
	}
	wantEqual(t, "reading meanwhile", p.sh(`cd `+mount+`; cat staged small; tail -1 large`), "precious\nsmall\n500000\n")

	free()
	p.staged(`rm flood`)
	wantSameTree(t, "the view", fingerprintOf(t, mount), want)
	p.killDaemon()
	wantSameTree(t, "the view after a crash", fingerprintOf(t, p.mount()), want)
	p.staged(`echo more >> large`)
	wantEqual(t, "changes", p.changes(), "modified large, added staged")
	wantCommitGivesView(p, before)
}

func TestViewAdmitsOtherUsersOnlyOnRequest(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`chmod 755 ..; echo public > public; (umask 077; echo private > private)`)
	view := p.mount(p.top + "/view")
	wantContains(t, p.execute(1, catAsOtherUser(), view+"/public").stderr, "Permission denied")
	p.stagefs("unmount")

	p.mount("--allow-other", view)
	wantEqual(t, "a public file", p.execute(0, catAsOtherUser(), view+"/public").stdout, "public\n")
	wantContains(t, p.execute(1, catAsOtherUser(), view+"/private").stderr, "Permission denied")
}

func TestViewNamesWhatTheMachineForbids(t *testing.T) {
	p := newProject(t)
	p.staged(`echo precious > f`)
	p.stagefs("daemon", "stop")
	t.Run("allow_other", func(t *testing.T) {
		withoutAllowOther(t)
		wantContains(t, p.shExit(anyExit, `stagefs mount --allow-other`).stderr, "user_allow_other", "/etc/fuse.conf")
	})
	t.Run("device", func(t *testing.T) {
		withClosedFuseDevice(t)
		wantContains(t, p.shExit(anyExit, `stagefs mount`).stderr, "/dev/fuse")
	})
	wantEqual(t, "mounts", len(p.mounts()), 0)
	wantEqual(t, "staged work", p.staged(`cat f`), "precious\n")
}

func TestViewsOfTwoSessionsShareNoChange(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir d; echo base | tee d/f g`)
	for _, session := range []string{"a", "b"} {
		p.mount("-s", session)
		p.stagedIn(session, `echo same >> g`)
		p.stagefs("-s", session, "status")
	}
	p.stagedIn("a", `mv d e; echo a | tee -a g e/f`)
	const show = `grep -r '' . | sort`
	wantEqual(t, "session a", p.stagedIn("a", show), "./e/f:a\n./e/f:base\n./g:a\n./g:base\n./g:same\n")
	wantEqual(t, "session b", p.stagedIn("b", show), "./d/f:base\n./g:base\n./g:same\n")
}
