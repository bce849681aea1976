package supervisor

import (
	"errors"
	"os"
	"syscall"
	"time"

	"stagefs/control/sandbox/internal/bridge"
	"stagefs/control/sandbox/internal/helper"
)

// BridgeRole is the argv[0] of an ACP agent's bridge. The agent's own arguments follow it.
const BridgeRole = "stagefs-acp"

// exitPatience is how long an agent may go on after it has closed its output.
const exitPatience = 2 * time.Second

// ServeBridge is the bridge's whole life. It starts the agent, and returns that one's exit status.
func ServeBridge(argv []string) int {
	status, err := runBridged(argv)
	if err == nil {
		return status
	}
	say(err.Error())
	if unstartable, ok := errors.AsType[*commandError](err); ok {
		return unstartable.exitCode
	}
	return 1
}

func runBridged(argv []string) (int, error) {
	stdin, toAgent, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	// Unlike a pipe, a socket can be read to its end while the agent's children still hold it.
	fromAgent, stdout, err := helper.SocketPair()
	if err != nil {
		return 0, err
	}
	pid, err := forkExec(argv, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{stdin.Fd(), stdout.Fd(), 2}})
	if closeFiles([]*os.File{stdin, stdout}); err != nil {
		return 0, err
	}
	exited := make(chan syscall.WaitStatus, 1)
	go func() {
		var status syscall.WaitStatus
		for err := error(syscall.EINTR); err == syscall.EINTR; {
			_, err = syscall.Wait4(pid, &status, 0, nil)
		}
		_ = syscall.Shutdown(int(fromAgent.Fd()), syscall.SHUT_RD)
		exited <- status
	}()
	bridge.Serve(argv, toAgent, fromAgent)
	select {
	case status := <-exited:
		if status.Signaled() {
			return 128 + int(status.Signal()), nil
		}
		return status.ExitStatus(), nil
	case <-time.After(exitPatience):
		return 0, errors.New("the agent closed its output, and did not exit")
	}
}
