package main_test

import (
	"syscall"
	"testing"
)

func TestRunLeavesUnreadInputToItsCaller(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// The file is larger than a pipe, so that the copy is still under way when each command ends.
	p.sh(`seq 100000 > ~/lines`)
	for _, flags := range []string{"", "--confine"} {
		reader := `{ read -r _; stagefs run ` + flags + ` true; stagefs run ` + flags + ` sh -c 'read -r line; echo $line'
			stagefs run ` + flags + ` missing || true; wc -l; }`
		wantEqual(t, "from a file "+flags, p.sh(reader+` < ~/lines`), "2\n99998\n")
		wantEqual(t, "from a pipe "+flags, p.sh(`cat ~/lines | `+reader), "2\n99998\n")
	}
	wantEqual(t, "read to the end", p.sh(`{ stagefs run --confine wc -l; wc -l; } < ~/lines`), "100000\n0\n")
}

func TestRunDiesOfTheKeystrokeThatEndedItsCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for script, want := range map[string]syscall.WaitStatus{
		`kill -INT $$`:               syscall.WaitStatus(syscall.SIGINT),
		`ulimit -c 0; kill -QUIT $$`: syscall.WaitStatus(syscall.SIGQUIT),
		`kill -TERM $$`:              143 << 8,
		`exit 130`:                   130 << 8,
	} {
		cmd := p.command("stagefs", "run", "sh", "-c", script)
		said, _ := cmd.CombinedOutput()
		wantEqual(t, "the wait status after "+script, cmd.ProcessState.Sys().(syscall.WaitStatus), want)
		wantEqual(t, "what it says", string(said), "stagefs: nothing is staged in session default\n")
	}
}

func TestCtrlCEndsALoopOfRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo 'for i in 1 2; do echo $i >> ~/started; stagefs run sh -c "echo running; exec sleep 600"; done' > ~/loop`)
	terminal := onTerminal(p, "bash", "-c", `trap : INT; bash ~/loop; echo "ended with $?"; read -r _`)
	terminal.await("running")
	terminal.press("\x03", "ended with 130")
	wantEqual(t, "the runs that started", p.sh(`cat ~/started`), "1\n")
}

func TestRunLetsSSHReadRootsFilesThatTheUserIncludes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir ~/.ssh; echo 'Include /etc/ssh/ssh_config' > ~/.ssh/config`)
	for _, flags := range []string{"", "--confine"} {
		wantEqual(t, "the port "+flags, p.limited(flags, `ssh -F ~/.ssh/config -G stagefs-test | grep ^port`).stdout, "port 2222\n")
	}
}

func TestADotfilesHomeLeavesTheDirectoriesThatItIgnores(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git -C ~ init -q; echo '*' > ~/.gitignore; mkdir -p ~/scratch/below`)
	p.real = p.home + "/scratch"
	p.staged(`touch made`)
	p.sh(`cd below; stagefs run touch deeper`)
	wantEqual(t, "changes", p.changes(), "added below/deeper, added made")
	wantEqual(t, "the real tree", p.sh(`find . -type f; stagefs commit > /dev/null; find . -type f | sort`), "./below/deeper\n./made\n")
}
