package supervisor

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// job delivers signals to the command. For a foreground command it also keeps up the pretence,
// towards the user's shell, that the caller and the command are one process.
type job struct {
	pid           int
	caller        int
	callerGroup   int
	terminal      int // the controlling terminal, or -1
	callerStopped bool
}

func newJob(plan Plan, pid, caller int) *job {
	command := &job{pid: pid, caller: caller, callerGroup: plan.CallerGroup, terminal: -1}
	if plan.Foreground {
		command.terminal = openTerminal()
	}
	return command
}

// openTerminal returns a descriptor of the controlling terminal, or -1.
func openTerminal() int {
	fd, _ := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	return fd
}

func (j *job) signal(request signalRequest) {
	group, err := unix.Getpgid(j.pid)
	if err != nil {
		return
	}
	// An interactive shell, for one, leaves the caller's group for its own.
	sharesGroup := group == j.callerGroup
	switch {
	case !request.Forwarded:
	case request.Signal == unix.SIGCONT:
		// The shell's fg reaches the caller's group, and no other.
		if j.callerStopped && !sharesGroup {
			j.callerStopped = false
			if foregroundGroup(j.terminal) == j.callerGroup {
				j.giveTerminal(group)
			}
			_ = unix.Kill(-group, unix.SIGCONT)
		}
		return
	case sharesGroup && request.FromTerminal:
		return // many programs take a second Ctrl-C as the order to quit at once
	}
	_ = unix.Kill(j.pid, request.Signal)
}

// sentByTerminal guesses, since Go does not tell who sent a signal. The caller must ask, and not the
// supervisor: a Ctrl-Z that follows takes the terminal away, but only once the caller has stopped.
func sentByTerminal(signal unix.Signal) bool {
	terminal := openTerminal()
	defer func() { _ = unix.Close(terminal) }()
	if foregroundGroup(terminal) != unix.Getpgrp() {
		return false
	}
	if signal == unix.SIGINT || signal == unix.SIGQUIT {
		modes, err := unix.IoctlGetTermios(terminal, unix.TCGETS)
		return err == nil && modes.Lflag&unix.ISIG != 0
	}
	return signal == unix.SIGWINCH
}

// mirror stops and continues the caller with the command, which may have stopped only itself.
// Without a terminal there is no job control, and nobody who would continue the caller.
func (j *job) mirror(change unix.WaitStatus) {
	if j.terminal < 0 || unix.Getppid() != j.caller {
		return
	}
	session, _ := unix.Getsid(0)
	switch {
	case change.Continued():
		// This news may come after the next Ctrl-Z.
		if j.callerStopped && !isStopped(j.pid) {
			j.callerStopped = false
			_ = unix.Kill(j.caller, unix.SIGCONT)
		}
	case j.callerGroup != session:
		j.callerStopped = true
		// Ctrl-Z stops both, and this news may come after the fg that ended it.
		if !isStopped(j.caller) && isStopped(j.pid) {
			_ = unix.Kill(j.caller, unix.SIGTSTP)
		}
	case change.StopSignal() == unix.SIGTSTP:
		// No shell is there to type fg in, as under `ssh -t`. The kernel drops Ctrl-Z for such a
		// group, but takes this process, the command's parent, for that shell.
		_ = unix.Kill(-j.callerGroup, unix.SIGCONT)
		_ = unix.Kill(j.pid, unix.SIGCONT)
	}
}

// returnTerminal gives the terminal back if the command took it and died without doing so.
func (j *job) returnTerminal() {
	if group := foregroundGroup(j.terminal); group > 0 && unix.Kill(-group, 0) == unix.ESRCH {
		j.giveTerminal(j.callerGroup)
	}
}

// foregroundGroup is the process group that has the terminal, or -1.
func foregroundGroup(terminal int) int {
	group, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return int(group)
}

func (j *job) giveTerminal(group int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer blockTTOU()()
	_ = unix.IoctlSetPointerInt(j.terminal, unix.TIOCSPGRP, group)
}

// blockTTOU lets the calling thread use the terminal from the background. Ignoring the signal
// would do too, but the command would inherit that.
func blockTTOU() (restore func()) {
	var blocked, before unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGTTOU - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before)
	return func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }
}
