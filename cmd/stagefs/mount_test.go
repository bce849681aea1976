package main_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

// holdRun starts a run that lasts until the returned function is called.
func (p *project) holdRun() (end func()) {
	p.t.Helper()
	command := p.command("stagefs", "run", "--", "sh", "-c", "echo ready; cat")
	input, err := command.StdinPipe()
	noError(p.t, err)
	output, err := command.StdoutPipe()
	noError(p.t, err)
	noError(p.t, command.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	noError(p.t, err)
	return func() {
		input.Close()
		_, _ = io.Copy(io.Discard, output)
		noError(p.t, command.Wait())
	}
}

func TestRunsAndMountShareOneMount(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// Held open, it shows that later commands use this very mount.
	first := strings.TrimSpace(p.staged(`echo "$STAGEFS_MOUNT"`))
	held, err := os.Open(first)
	noError(t, err)
	wantEqual(t, "second run", p.staged(`echo new > f; echo "$STAGEFS_MOUNT"`), first+"\n")
	wantEqual(t, "lasting mount", p.mount(), first)
	names, err := held.Readdirnames(0)
	noError(t, err)
	wantEqual(t, "listing through the first run's mount", fmt.Sprint(names), "[f]")
	held.Close()

	wantContains(t, p.shExit(1, `stagefs mount ../view`).stderr, "already mounted at "+first, "unmount")
	wantContains(t, p.stagefs("unmount"), "Unmounted")
	wantContains(t, p.stagefs("unmount"), "not mounted")
	wantEqual(t, "mounts", len(p.mounts()), 0)
	wantEqual(t, "changes", p.changes(), "added f")
}

func TestMountReplacesOnlyAnIdleMount(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo new > f`)
	end := p.holdRun()
	wantContains(t, p.shExit(1, `stagefs mount ../view`).stderr, "in use by a run")
	end()
	view := p.top + "/my view"
	wantEqual(t, "path", p.mount("--allow-other", "../my view"), view)
	wantEqual(t, "path again", p.mount(view), view)
	wantEqual(t, "mounts", fmt.Sprint(p.mounts()), "["+view+"]")
	wantEqual(t, "as another user", p.sh(fmt.Sprintf(`cd '%s'; %s f`, view, catAsOtherUser())), "new\n")
	wantEqual(t, "a run's mount", p.staged(`echo "$STAGEFS_MOUNT"`), view+"\n")
}

func TestBadMountPointsAreRefused(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir sub ../full; touch ../full/f ../file; ln -s project/sub ../link`)
	p.mount("-s", "other", "../taken")
	for dir, reason := range map[string]string{
		".": "inside the workspace", "new": "inside the workspace", "../link": "inside the workspace", "..": "above the workspace",
		"../full": "not empty", "../file": "not a directory", "../taken": "already mounted", "../taken/sub": "already mounted",
		"../run/stagefs/x": "stagefs's own files",
	} {
		wantContains(t, p.execute(2, "stagefs", "mount", dir).stderr, reason)
	}
	wantContains(t, p.shExit(2, `stagefs call session.mount '{"dir": "'$PWD'/../link"}'`).stderr, "absolute")
	wantContains(t, p.shExit(2, `stagefs call session.mount '{"dir": "`+p.top+`/link"}'`).stderr, "symbolic link")
	wantEqual(t, "real tree", p.sh(`ls`), "sub\n")
}

func TestCommandsInsideAMountUseItsSession(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir sub`)
	view := p.mount("-s", "side")
	p.sh(`cd ` + view + `/sub; echo a > a; echo b > b; STAGEFS_SESSION=other stagefs commit a`)
	wantEqual(t, "real tree", p.sh(`ls sub`), "a\n")
	wantEqual(t, "changes", p.changes("-C", view), "added sub/b")
	p.stagefs("-C", view, "unmount")
	wantEqual(t, "mounts", len(p.mounts()), 0)
}

func TestALiveRunIsNeverPulledAway(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	end := p.holdRun()
	for _, command := range []string{"unmount", "session rm --force default", "daemon stop"} {
		wantContains(t, p.shExit(1, "stagefs "+command).stderr, "in use by a run")
	}
	wantContains(t, p.stagefs("session", "list", "--json"), `"runs": 1`)
	end()
	p.stagefs("session", "rm", "default")
	wantEqual(t, "mounts", len(p.mounts()), 0)
}

func TestABusyMountNamesItsUsers(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	file, err := os.Create(p.mount() + "/f")
	noError(t, err)
	defer file.Close()
	for _, command := range []string{"unmount", "session rm --force default", "daemon stop"} {
		wantContains(t, p.shExit(1, "stagefs "+command).stderr, "in use by", fmt.Sprintf("(pid %d)", os.Getpid()))
	}
	_, err = file.WriteString("still works\n")
	noError(t, err)
	p.stagefs("daemon", "stop", "--force")
	wantEqual(t, "content", p.staged(`cat f`), "still works\n")
}

func TestARunInOneSessionHoldsNoOtherMount(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo new > ` + p.mount("-s", "other") + `/f`)
	defer p.holdRun()()
	p.stagefs("-s", "other", "unmount")
	wantEqual(t, "content", p.stagedIn("other", `cat f`), "new\n")
}

func TestKeptProcessesOutliveTheRunButNotTheDaemon(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("STAGEFS_LINGER", "1ms")
	p.sh(`mkfifo ../go ../done ../end
		stagefs run --keep -- sh -c '(cat ../go; echo new > f; stagefs status > ../done; cat ../end) &'`)
	wantContains(t, p.sh(`: > ../go; cat ../done`), "added", " f")
	p.stagefs("unmount")
	wantContains(t, p.shExit(1, `stagefs mount`).stderr, "still hold its old mount", "daemon stop")
	p.stagefs("daemon", "stop")
	wantEqual(t, "content", p.staged(`cat f`), "new\n")
	p.sh(`: > ../end`)
}

func TestMissingFuseIsExplained(t *testing.T) {
	t.Run("device", func(t *testing.T) {
		p := newProject(t)
		withClosedFuseDevice(t)
		wantContains(t, p.shExit(1, `stagefs run -- true`).stderr, "/dev/fuse")
		p.stagefs("status")
	})
	t.Run("fusermount3", func(t *testing.T) {
		p := newProject(t)
		// The daemon starts in a mount namespace where the program is covered up.
		failed := p.shExit(1, `unshare --map-current-user --mount --keep-caps sh -ec '
			mount --bind /dev/null "$(command -v fusermount3)"; stagefs mount'`)
		wantContains(t, failed.stderr, "fusermount3 is not installed", "fuse3")
	})
	t.Run("user_allow_other", func(t *testing.T) {
		p := newProject(t)
		withoutAllowOther(t)
		wantContains(t, p.shExit(1, `stagefs mount --allow-other`).stderr, "user_allow_other", "/etc/fuse.conf")
		p.mount()
	})
}

func TestUnmountOutwaitsAGlance(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// This fusermount3 has a program in the mount the first time that it is asked to unmount.
	p.sh(`printf '%s\n' '#!/bin/bash' '[[ $1 == -u ]] && mkdir '"$PWD"'/../glanced && cd "${@: -1}"' \
		"$(command -v fusermount3)"' "$@"; exit' > ../bin/fusermount3; chmod +x ../bin/fusermount3`)
	p.mount()
	p.stagefs("unmount")
	p.sh(`test -d ../glanced`)
	wantEqual(t, "mounts", len(p.mounts()), 0)
}
