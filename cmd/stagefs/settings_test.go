package main_test

import "testing"

func TestSettingsGiveRunItsDefaults(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.stagefs("daemon", "start") // it must go by the caller's environment, not its own
	p.setenv("XDG_CONFIG_HOME", p.top+"/config")
	p.sh(`mkdir -p ../config/stagefs ~/open; printf '[run]\nallow = ["~/open"]\nhome = "read-only"\n' > ../config/stagefs/config.toml
		printf '\xef\xbb\xbf[run]\r\nnew = true\r\n' > .stagefs.toml`)
	const probe = `echo $STAGEFS_SESSION; touch ~/open/f; touch ~/f 2>/dev/null; cd; find f open/f 2>/dev/null; true`
	wantEqual(t, "by default", p.stagefs("run", "sh", "-c", probe), "run-1\nopen/f\n")
	wantEqual(t, "with flags", p.stagefs("run", "--new=false", "--confine=false", "sh", "-c", probe), "default\nf\nopen/f\n")
	wantEqual(t, "with -s", p.stagedIn("mine", `stagefs run printenv STAGEFS_SESSION`), "mine\n")
	p.shExit(4, `echo 'stagefs commit' | SHELL=/bin/sh stagefs -s mine shell`)
}

func TestTheCheckComesFromTheRealTree(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo 'check = "test -e ready"' > .stagefs.toml`)
	wantContains(t, p.stagefs("commit"), "Nothing to commit")
	p.staged(`echo 'check = "true"' > .stagefs.toml; echo new > f`)
	wantContains(t, p.shExit(4, `stagefs commit`).stderr, "`test -e ready`")
	p.shExit(4, `echo 'stagefs commit' | SHELL=/bin/sh stagefs shell`)
	p.shExit(4, `stagefs call session.commit`)
	wantContains(t, p.stagefs("commit", "--dry-run"), "Would commit 1 change")
	p.stagefs("commit", "--check", "true")
	p.staged(`touch ready`)
	p.stagefs("commit")
	wantEqual(t, "real tree", p.sh(`ls`), "f\nready\n")
}

func TestBrokenSettingsStopOnlyWhatNeedsThem(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo new > f`)
	p.sh(`printf '[run]\nconfin = true\n' > .stagefs.toml; stagefs daemon stop`)
	for _, command := range []string{"stagefs run true", "stagefs commit"} {
		wantContains(t, p.shExit(2, command).stderr, p.path(".stagefs.toml")+":2: unknown key run.confin")
	}
	wantEqual(t, "changes", p.changes(), "added f")
	wantContains(t, p.stagefs("diff"), "+new")
	p.stagefs("discard")
	wantEqual(t, "changes", p.changes(), "")
}
