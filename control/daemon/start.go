package daemon

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"stagefs/control"
	"stagefs/control/internal/workspace"
)

// maxLogBytes is the size past which a starting daemon gets a fresh log.
const maxLogBytes = 1 << 20

// startReport is the one line that a starting daemon writes to its standard output.
type startReport struct {
	Error *control.Error `json:"error,omitempty"`
}

// start starts a daemon that shares nothing with this process but its environment, and waits until
// it listens.
func start(w workspace.Workspace) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	if info, err := os.Stat(w.Log()); err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(w.Log(), w.Log()+".old") // at worst the log grows
	}
	log, err := os.OpenFile(w.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return stateDirError(err)
	}
	defer func() { _ = log.Close() }()

	command := exec.Command(executable, "daemon", "serve", w.Root)
	command.Dir = "/"
	command.Stderr = log
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	reports, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return fmt.Errorf("cannot start the daemon: %w", err)
	}
	var report startReport
	if json.NewDecoder(reports).Decode(&report) != nil {
		_ = command.Wait() // ProcessState says how it ended
		return control.NewError(control.Failed, fmt.Sprintf("the daemon ended while it started (%s)", command.ProcessState),
			fmt.Sprintf("Staged work is safe. Try again; its log is %s.", w.Log()))
	}
	if report.Error != nil {
		_ = command.Wait() // so that its lock is free for the next attempt
		return report.Error
	}
	go func() { _ = command.Wait() }()
	return nil
}
