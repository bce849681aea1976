package main_test

import "testing"

const daemonLog = ` ~/.local/state/stagefs/*/daemon.log`

func TestTheLogLevelSwitchesTheTraceOnAndOff(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	wantContains(t, p.shExit(2, `STAGEFS_LOG=loud stagefs status`).stderr, "STAGEFS_LOG", "no log level")
	p.sh(`STAGEFS_LOG=debug stagefs run -- touch before`)
	wantContains(t, p.sh(`stagefs daemon log-level`), "level debug")
	p.sh(`stagefs daemon log-level trace`)
	p.staged(`echo content >$'odd\n\033'; mv odd* moved; mkdir d; touch d/f; ! rmdir d`)
	p.sh(`stagefs daemon log-level info`)
	p.staged(`touch after`)
	log := p.sh(`cat` + daemonLog)
	wantContains(t, log, `level=INFO msg="daemon started"`, "level=DEBUG msg=call method=run.begin",
		"level=TRACE msg=request", `name="odd\n\x1b" to=moved`, "op=WRITE", "offset=0 size=8", "op=RMDIR status=ENOTEMPTY")
	wantLacks(t, log, "before", "after", "content", "\033")
}

func TestProfilesComeFromALiveDaemonAndNotIntoARun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	wantContains(t, p.shExit(1, `stagefs daemon profile goroutines`).stderr, "not running")
	p.mount()
	pid := p.daemonPID()
	wantContains(t, p.sh(`stagefs daemon profile goroutines`), "goroutine 1 [", "device.(*server).run")
	for kind, sample := range map[string]string{"cpu": "nanoseconds", "heap": "inuse_space", "allocs": "alloc_objects", "mutex": "contentions", "block": "delay"} {
		p.sh(`stagefs daemon profile ` + kind + ` --duration 10ms -o ~/profile; zcat <~/profile >~/plain; grep -qa ` + sample + ` ~/plain`)
	}
	wantContains(t, p.shExit(2, `stagefs daemon profile cpu --duration 1h`).stderr, "10 minutes")
	wantEqual(t, "the daemon", p.daemonPID(), pid)
	for _, command := range []string{"profile goroutines", "log-level trace"} {
		wantContains(t, p.stagedExit(4, `stagefs daemon `+command).stderr, "not permitted inside a run")
	}
}
