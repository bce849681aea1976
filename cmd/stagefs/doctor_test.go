package main_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// doctor runs a command that ends in `stagefs doctor --json`, and gives each check as "status: detail fix".
func (p *project) doctor(exit int, argv ...string) map[string]string {
	p.t.Helper()
	var report struct {
		OK     bool `json:"ok"`
		Checks []struct {
			Name   string `json:"name"`
			Status string `json:"status"`
			Detail string `json:"detail"`
			Fix    string `json:"fix"`
		} `json:"checks"`
	}
	result := p.execute(exit, argv...)
	noError(p.t, json.Unmarshal([]byte(result.stdout), &report))
	wantEqual(p.t, "ok", report.OK, result.exit == 0)
	checks := map[string]string{}
	for _, check := range report.Checks {
		wantEqual(p.t, check.Name+" has a fix", check.Fix != "", check.Status != "ok")
		checks[check.Name] = check.Status + ": " + check.Detail + " " + check.Fix
	}
	return checks
}

func doctorAfter(script string) []string { return bashArgv(script + "\nstagefs doctor --json") }

// doctorInNamespace lets the script mount, and set the limits in /proc/sys/user.
func doctorInNamespace(script string) []string {
	return append([]string{"unshare", "--map-current-user", "--mount", "--keep-caps"}, doctorAfter(script)...)
}

func TestDoctorPassesAWorkingMachineAndLeavesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	checks := p.doctor(anyExit, doctorAfter("")...) // other tests make dead mounts
	for _, name := range []string{"fuse_device", "fusermount3", "mount", "user_namespaces", "inotify", "git"} {
		wantContains(t, checks[name], "ok: ")
	}
	wantContains(t, checks["disk_space"], "the store in "+p.home)
	wantContains(t, checks["landlock"], "version")
	wantContains(t, p.shExit(anyExit, `cd; stagefs doctor`).stdout, "ok       mount            a trial mount worked\n")
	wantEqual(t, "what is left", p.sh(`find . ~ "$XDG_RUNTIME_DIR"/stagefs -mindepth 1 ! -name .gitconfig`), "")
	wantEqual(t, "processes", len(p.processes()), 0)
	wantContains(t, p.stagedExit(4, `stagefs doctor`).stderr, "inside a run")
}

func TestDoctorNamesEachFix(t *testing.T) {
	t.Parallel()
	const fakeGit = `printf '#!/bin/sh\necho %s\n' "$answer" >../bin/git; chmod +x ../bin/git`
	for _, c := range []struct {
		check string
		argv  []string
		want  []string
	}{
		{"fuse_device", doctorInNamespace(`mount --bind ~/.gitconfig /dev/fuse`), []string{"failed", "modprobe fuse"}},
		{"fusermount3", doctorInNamespace(`mount --bind /dev/null "$(command -v fusermount3)"`), []string{"failed", "install fuse3"}},
		{"mount", append([]string{"setpriv", "--no-new-privs"}, doctorAfter("")...), []string{"failed", "no-new-privileges"}},
		{"mount", doctorAfter(`XDG_RUNTIME_DIR=$TMPDIR; mkdir -m 777 "$TMPDIR/stagefs"`), []string{"failed", "chmod 700"}},
		{"user_namespaces", doctorInNamespace(`echo 0 >/proc/sys/user/max_user_namespaces`), []string{"warning", "sysctl user.max_user_namespaces="}},
		{"user_namespaces", append(withoutNamespaces["mounts are denied"][:3:3], doctorAfter("")...), []string{"warning", "mounting in one", "--confine"}},
		{"inotify", doctorInNamespace(`echo 0 >/proc/sys/user/max_inotify_instances`), []string{"warning", "max_user_instances="}},
		{"inotify", doctorInNamespace(`echo 0 >/proc/sys/user/max_inotify_watches`), []string{"warning", "in use", "max_user_watches="}},
		{"inotify", doctorInNamespace(`echo 1 >/proc/sys/user/max_inotify_watches`), []string{"warning", "directories", "max_user_watches="}},
		{"git", doctorAfter(`PATH=$PWD/../bin`), []string{"failed", "install git"}},
		{"git", doctorAfter(`answer='git version 2.25.1'; ` + fakeGit), []string{"warning", "2.36 or later"}},
		{"git", doctorAfter(`answer=nonsense; ` + fakeGit), []string{"failed", "nonsense"}},
		{"disk_space", doctorInNamespace(`mount -t tmpfs -o size=1m none ~`), []string{"failed", "1.0 MiB free for the store", "stagefs gc"}},
		{"disk_space", doctorInNamespace(`mount -t tmpfs -o size=2g,nr_inodes=9 none ~`), []string{"failed", "inodes"}},
		{"disk_space", doctorInNamespace(`mount -t tmpfs -o size=2g none ~`), []string{"warning", "lost at a restart"}},
		{"disk_space", doctorInNamespace(`mount -t tmpfs -o size=1m none "$PWD"`), []string{"failed", "free for the project"}},
		{"disk_space", doctorAfter(`export XDG_STATE_HOME=/usr/state`), []string{"failed", "cannot be written", "XDG_STATE_HOME"}},
		{"disk_space", []string{"stagefs", "-C", "mistyped", "doctor", "--json"}, []string{"failed", "mistyped"}},
	} {
		exit := anyExit
		if c.want[0] == "failed" {
			exit = 1
		}
		wantContains(t, newProject(t).doctor(exit, c.argv...)[c.check], c.want...)
	}
}

// It is not parallel, because other tests make dead mounts.
func TestDoctorFindsHungAndDeadMounts(t *testing.T) {
	p := newProject(t)
	view := p.mount("../it's a view")
	p.setenv("VIEW", view)
	p.setenv("DAEMON", fmt.Sprint(p.daemonPID()))
	wantEqual(t, "a live mount", p.doctor(0, doctorAfter("")...)["dead_mounts"], "ok: none ")

	hung := p.doctor(1, doctorAfter(`kill -STOP $DAEMON; trap 'kill -CONT $DAEMON' EXIT`)...)
	wantContains(t, hung["dead_mounts"], "failed", view, "does not answer")

	dead := p.doctor(1, doctorAfter(`cd "$VIEW"; kill -9 $DAEMON; while kill -0 $DAEMON; do sleep 0.01; done`)...)
	wantContains(t, dead["dead_mounts"], "failed", view, "lost its daemon")
	p.sh(strings.Split(dead["dead_mounts"], "`")[1])
	wantEqual(t, "after the fix", p.doctor(0, doctorAfter("")...)["dead_mounts"], "ok: none ")
}

// A security policy can refuse one option, or one place.
func TestDoctorMountsAsTheDaemonDoes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`printf '#!/bin/sh\n[ "$1" != -o ] || echo "$2" >>%s\nexec %s "$@"\n' ~/options "$(command -v fusermount3)" >../bin/fusermount3
		chmod +x ../bin/fusermount3; stagefs doctor || true; stagefs mount`)
	wantEqual(t, "mounts, and kinds of them", p.sh(`grep -c noatime ~/options; sort -u ~/options | wc -l`), "2\n1\n")

	const ubuntu = `printf '#!/bin/sh\necho "mount failed: Permission denied" >&2; exit 1\n' >../bin/fusermount3; chmod +x ../bin/fusermount3
		mount -t tmpfs none /etc; mkdir /etc/apparmor.d; touch /etc/apparmor.d/fusermount3
		mount -t tmpfs none /srv; export XDG_STATE_HOME=/srv/state XDG_RUNTIME_DIR=/srv/run; mkdir -m 700 /srv/run; chmod u+s ../bin/fusermount3`
	wantContains(t, newProject(t).doctor(1, doctorInNamespace(ubuntu)...)["mount"], "Permission denied", "only under the home, /mnt")
}
