package main_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// whichSucceed tries each script under run with the flags, and returns those that succeed.
func whichSucceed(p *project, flags []string, scripts ...string) string {
	p.t.Helper()
	const driver = `for script; do if bash -ec "$script" >&2; then echo "$script"; fi; done`
	argv := append(append([]string{"run"}, flags...), "bash", "-c", driver, "bash")
	return strings.TrimSuffix(p.stagefs(append(argv, scripts...)...), "\n")
}

func wantOnlyConfinementStops(p *project, flag string, scripts ...string) {
	p.t.Helper()
	wantEqual(p.t, "what succeeds with "+flag, whichSucceed(p, []string{flag}, scripts...), "")
	wantEqual(p.t, "what succeeds without it", whichSucceed(p, nil, scripts...), strings.Join(scripts, "\n"))
}

// standIn listens for the length of the test, and returns a script that connects.
func standIn(t *testing.T, network, address string) string {
	t.Helper()
	if filepath.IsAbs(address) {
		noError(t, os.MkdirAll(filepath.Dir(address), 0o700))
	}
	listener, err := net.Listen(network, address)
	noError(t, err)
	t.Cleanup(func() { listener.Close() })
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
		return fmt.Sprintf("exec 3<>/dev/tcp/127.0.0.1/%d", tcp.Port)
	}
	return fmt.Sprintf(`python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("%s")'`, strings.Replace(address, "@", `\0`, 1))
}

func TestConfineLeavesOnlyTheViewWritable(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo mine >~/file; ln -s ~/file link`)
	wantOnlyConfinementStops(p, "--home=read-only",
		`echo x >>~/file`, `echo x >link`, `touch ~/new`, `chmod 600 ~/file`, `touch -d 2001-01-01 ~/file`, `mkdir ../beside`,
		`unshare -rm sh -ec 'mount -o remount,bind,rw "$(stat -c %m ~)" || true; touch ~/nested'`, `rm ~/file`)
	p.stagefs("run", "--confine", "sh", "-ec", `echo staged >file; stagefs status; echo >/dev/null; head -c1 /dev/urandom`)
	wantEqual(t, "changes", p.changes(), "added file")
}

func TestConfineGivesPrivateTemporaryDirectories(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	other, err := os.CreateTemp("/tmp", "stagefs-neighbour")
	noError(t, err)
	defer os.Remove(other.Name())
	noError(t, other.Close())
	wantOnlyConfinementStops(p, "--confine", "test -e "+other.Name())
	for made := range strings.FieldsSeq(p.stagefs("run", "--confine", "sh", "-ec", `mktemp; for dir in /tmp /var/tmp /dev/shm "$XDG_RUNTIME_DIR"; do mktemp -p "$dir"; done`)) {
		if _, err := os.Lstat(made); err == nil {
			t.Errorf("%s shows outside", made)
		}
	}
}

func TestConfineAWorkspaceDirectlyUnderTmp(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("/tmp", "stagefs-project")
	noError(t, err)
	t.Cleanup(func() { noError(t, os.Remove(dir)) })
	p := newProject(t)
	p.real = dir
	p.stagefs("run", "--confine", "touch", dir+"/file", "/tmp/private")
	wantEqual(t, "changes", p.changes(), "added file")
}

func TestConfineHidesServices(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("DOCKER_HOST", "unix://"+p.home+"/engine.sock")
	p.setenv("SSH_AUTH_SOCK", p.home+"/agent")
	p.setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+p.home+"/bus,guid=0")
	var connect []string
	for _, socket := range []string{
		p.runtimeDir + "/docker.sock", p.runtimeDir + "/bus", p.runtimeDir + "/systemd/private",
		p.home + "/.docker/run/docker.sock", p.home + "/engine.sock", p.home + "/agent", p.home + "/bus",
	} {
		connect = append(connect, standIn(t, "unix", socket))
	}
	wantOnlyConfinementStops(p, "--confine", connect...)
	wantEqual(t, "with --allow", whichSucceed(p, []string{"--allow", p.runtimeDir + "/docker.sock", "--allow", p.home + "/agent"}, connect...),
		connect[0]+"\n"+connect[5])

	// The system's own sockets, stood in for in a /run of the test's.
	p.mount()
	const system = `mount -t tmpfs run /run; mkdir -p /run/dbus /run/systemd/resolve
		touch /run/docker.sock /run/dbus/system_bus_socket /run/systemd/private /run/systemd/resolve/resolv.conf
		stagefs run --confine find /run -type f`
	wantEqual(t, "left in /run", p.execute(0, "unshare", "-rm", "sh", "-ec", system).stdout, "/run/systemd/resolve/resolv.conf\n")
}

func TestConfineKeepsTheCommandFromOtherProcesses(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	reach := []string{fmt.Sprintf("kill -0 %d", os.Getpid()), standIn(t, "unix", "@"+p.top)}
	if said := p.execute(0, "stagefs", "run", "--confine", "true").stderr; strings.Contains(said, "can still signal") {
		wantEqual(t, "what this kernel was said to allow", whichSucceed(p, []string{"--confine"}, reach...), strings.Join(reach, "\n"))
	} else {
		wantOnlyConfinementStops(p, "--confine", reach...)
	}
	wantEqual(t, "ways out through /proc", whichSucceed(p, []string{"--confine"}, fmt.Sprintf("ls /proc/%d/root/", os.Getpid())), "")
}

func TestConfineClosesInheritedWaysOut(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo real >file; stagefs status`)
	before := p.fingerprint()
	output := p.sh(`stagefs run --confine sh -c 'cat - "$0"; echo x >/dev/stdin; echo x >/dev/fd/3/file; true' <(echo pipe) <file 3<.`)
	wantEqual(t, "input", output, "real\npipe\n")
	wantSameTree(t, "the real tree", p.fingerprint(), before)
}

func TestConfineGuardsTerminals(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// Without the filter, the answer is "typed", or EIO where the kernel has dropped the ioctl.
	noError(t, os.WriteFile(p.path("program"), []byte(`
import errno, fcntl, os, termios
print("terminals:", os.listdir("/dev/pts"), os.ttyname(0), os.ttyname(os.openpty()[1]))
try:
    fcntl.ioctl(0, termios.TIOCSTI, b" ")
    print("typed")
except OSError as error:
    print(errno.errorcode[error.errno])
`), 0o644))
	onTerminal(p, "stagefs", "run", "--confine", "python3", "program").
		press("", "terminals: ['ptmx'] /dev/console /dev/pts/0", "EPERM", "nothing is staged")
}

func TestAllow(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir sub ~/'a, b' ~/closed; touch ~/file; ln -s "$PWD/sub" ~/into-project`)
	before := p.fingerprint()
	writes := []string{`touch ~/'a, b'/new`, `echo >~/file`, `touch ~/closed/new`}
	writes = append(writes, `touch ../beside`)
	wantEqual(t, "two paths", whichSucceed(p, []string{"--allow", "../home/a, b", "--allow", p.home + "/file"}, writes...), strings.Join(writes[:3], "\n"))
	wantEqual(t, "what is real", p.sh(`cd; find 'a, b' closed file -name new -o -size +0 -type f`), "a, b/new\nfile\n")

	// Neither a path above the project nor one inside it opens the real tree or the store.
	wide := []string{"--allow", p.top, "--allow", "sub", "--allow", p.home + "/into-project"}
	wantEqual(t, "wide paths", whichSucceed(p, wide, `touch sub/made ~/into-project/linked`, `ls ~/.local/state/stagefs/*`), `touch sub/made ~/into-project/linked`)
	wantEqual(t, "changes", p.changes(), "added sub/linked, added sub/made")
	wantSameTree(t, "the real tree", p.fingerprint(), before)

	for path, reason := range map[string]string{"/": "confine nothing", p.home + "/absent": "no such file", p.home + "/.local/state/stagefs": "protects"} {
		wantContains(t, p.execute(1, "stagefs", "run", "--allow", path, "true").stderr, "cannot allow", reason)
	}
	p.execute(2, "stagefs", "run", "--allow", "", "true")
}

func TestProfilesFollowTheCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`printf '#!/bin/sh\nfor f in .claude/x .claude.json .codex/x .npm/x .bashrc; do echo $MARK >>~/$f; done 2>/dev/null; true' >../bin/claude
		chmod +x ../bin/claude; for name in codex npx other; do cp ../bin/claude ../bin/$name; done`)
	for i, c := range [][2]string{
		{"other claude", "\n"},
		{"claude", ".claude/x .claude.json\n"},
		{"codex", ".codex/x\n"},
		{"npx -y @openai/codex@1", ".codex/x .npm/x\n"},
		{"other claude", ".npm/x\n"},
	} {
		wantEqual(t, "open to "+c[0], p.sh(fmt.Sprintf(`export MARK=run-%d; stagefs run --confine %s
			cd; { grep -ls $MARK .claude/x .claude.json .codex/x .npm/x .bashrc || true; } | xargs`, i, c[0])), c[1])
	}
}

func TestAFirstGoBuildWorksConfined(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("GOCACHE", "")
	p.sh(`printf 'module m\n' >go.mod; echo 'package m' >m.go`)
	p.stagefs("run", "--confine", "go", "build", ".")
	p.sh(`test -e ~/.cache/go-build/README`)
}

func TestASandboxCanNestInsideConfine(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.stagefs("run", "--confine", "--no-network", "unshare", "-rmnpf", "--mount-proc", "sh", "-ec", `mount -t tmpfs own /mnt; touch /mnt/x made`)
	wantEqual(t, "changes", p.changes(), "added made")
}

func TestNoNetworkLeavesAWorkingLoopbackOfItsOwn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	wantOnlyConfinementStops(p, "--no-network", standIn(t, "tcp", "127.0.0.1:0"))
	const program = `
import socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
print({line.split()[0] for line in open("/proc/net/route")})`
	wantEqual(t, "routes", p.stagefs("run", "--no-network", "python3", "-c", program), "{'Iface'}\n")
}
