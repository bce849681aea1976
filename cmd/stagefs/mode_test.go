package main_test

import (
	"testing"

	"stagefs/control"
)

func TestImmediateModeWritesThrough(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo staged > f`)
	wantContains(t, p.shExit(4, `stagefs session mode immediate`).stderr, "pending changes")
	p.stagefs("discard")
	p.mount()
	wantContains(t, p.shExit(4, `stagefs session mode immediate`).stderr, "is mounted")
	p.stagefs("unmount")
	p.shExit(2, `stagefs session mode eager`)
	p.shExit(2, `stagefs call session.set_mode '{"mode":"eager"}'`)
	wantContains(t, p.stagefs("session", "mode", "immediate", "--json"), `"previous_mode": "staged"`)
	p.killDaemon()
	wantEqual(t, "mode", p.status().Mode, "immediate")
	wantContains(t, p.stagefs("status")+p.stagefs("session", "list"), "in immediate mode", "default  immediate")

	events := p.followEvents("fs.changed")
	wantContains(t, p.stagedExit(0, `echo run > a; stagefs call fs.write '{"path":"d/b","content":"api\n"}'`).stderr, "writes went to the real tree")
	events.awaitFiles("real_tree created a", "api created d")
	p.sh(`stagefs run --confine -- sh -c 'echo confined > c'`)
	p.sh(`cd ` + p.mount() + `; echo mount > e; mv e d/e; stagefs status`)
	wantEqual(t, "real tree", p.sh(`cat a d/b c d/e`), "run\napi\nconfined\nmount\n")
	for _, command := range []string{"commit", "discard", "sync", "undo", "checkpoint", "restore 1"} {
		wantContains(t, p.shExit(4, "stagefs "+command).stderr, "is in immediate mode")
	}
	p.stagefs("unmount")

	owner := p.apiClient()
	_, err := owner.BeginRun(t.Context(), control.BeginRunParams{})
	noError(t, err)
	wantContains(t, p.shExit(4, `stagefs session mode staged`).stderr, "has a run")
	p.shExit(1, `stagefs session rm default`)
	p.shExit(1, `stagefs daemon stop`)
	noError(t, owner.EndRun(t.Context(), control.EndRunParams{}))
	p.sh(`stagefs session mode staged; stagefs undo`)
	p.staged(`rm a`)
	wantEqual(t, "staged again", p.changes()+"|"+p.sh(`echo *`), "deleted a, added f|a c d\n")
}

func TestImmediateMountAppendsAfterWhatTheRealTreeGot(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir d; echo old > d/opened; stagefs session mode immediate`)
	p.sh(`M=` + p.mount() + `
		for f in d/opened created; do
			exec 7>> $M/$f; echo first >&7; echo owner >> $f; echo second >&7; exec 7>&-
			printf X | dd of=$M/$f conv=notrunc status=none
			cmp $f $M/$f
		done`)
	wantEqual(t, "real tree", p.sh(`cat d/opened created`), "Xld\nfirst\nowner\nsecond\nXirst\nowner\nsecond\n")
}

func TestImmediateMountTakesDirectIO(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo old > opened; head -c 64K /dev/urandom > ../source; stagefs session mode immediate`)
	p.sh(`M=` + p.mount() + `
		for f in opened created; do
			dd if=../source of=$M/$f bs=4K oflag=direct status=none; cmp ../source $f
			dd if=$M/$f bs=4K iflag=direct status=none | cmp ../source
		done`)
}

func TestImmediateModeShowsRealEditsUnderAnEqualRewrite(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo same > f`)
	p.staged(`echo same > f`)
	p.sh(`stagefs session mode immediate; echo edited > f`)
	wantContains(t, p.stagefs("call", "fs.read", `{"path":"f"}`), "edited")
}

func TestImmediatePatchesOfTwoDaemonsHaveOneWinner(t *testing.T) {
	t.Parallel()
	first := newProject(t)
	second := *first
	second.env = append([]string{"XDG_STATE_HOME=" + first.top + "/state"}, first.env...)
	first.sh(`ln -s count alias; stagefs session mode immediate`)
	second.stagefs("session", "mode", "immediate")
	defer second.stagefs("daemon", "stop")
	if first.daemonPID() == second.daemonPID() {
		t.Fatal("there is only one daemon")
	}
	racePatches(t, map[control.Path]*control.Client{"count": first.apiClient(), "alias": second.apiClient()})
}
