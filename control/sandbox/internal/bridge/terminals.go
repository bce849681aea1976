package bridge

import (
	"fmt"
	"io/fs"
	"os/exec"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/coder/acp-go-sdk"
	"golang.org/x/sys/unix"
)

const (
	maxTerminals   = 64
	maxOutputBytes = 1 << 20
	// maxShownBytes is how much of the end of a command's output the client is sent.
	maxShownBytes  = 16 << 10
	terminalPrefix = "stagefs-terminal-"
)

// terminals are the agent's commands. Only the goroutine that reads the agent uses the table.
type terminals struct {
	open    map[acp.TerminalId]*terminal
	created int
}

type terminal struct {
	group int
	// status is set before ended is closed.
	status acp.TerminalExitStatus
	ended  chan struct{}
	// shownIn is zero unless the agent has put it in a tool call.
	shownIn place

	mu        sync.Mutex // guards what follows
	limit     int
	printed   []byte
	truncated bool
}

type terminalParams struct {
	ID acp.TerminalId `json:"terminalId"`
}

func (ts *terminals) create(params acp.CreateTerminalRequest) (none acp.CreateTerminalResponse, err error) {
	if params.Command == "" {
		return none, invalidError("the command is missing")
	}
	if len(ts.open) >= maxTerminals {
		return none, fmt.Errorf("%d terminals are open, which is the limit; release one", maxTerminals)
	}
	t := &terminal{ended: make(chan struct{}), limit: maxOutputBytes}
	if params.OutputByteLimit != nil {
		t.limit = int(max(0, min(maxOutputBytes, *params.OutputByteLimit)))
	}
	command := commandOf(params)
	command.Stdout, command.Stderr = t, t
	if err := command.Start(); err != nil {
		return none, err
	}
	t.group = command.Process.Pid
	go t.await(command)

	if ts.created++; ts.open == nil {
		ts.open = map[acp.TerminalId]*terminal{}
	}
	id := acp.TerminalId(fmt.Sprint(terminalPrefix, ts.created))
	ts.open[id] = t
	return acp.CreateTerminalResponse{TerminalId: id}, nil
}

func commandOf(params acp.CreateTerminalRequest) *exec.Cmd {
	// The shell finds the program by the command's own PATH and directory.
	argv := append([]string{"-c", `exec "$@"`, "sh", params.Command}, params.Args...)
	// Editors give a command that has no arguments to a shell, and agents count on that.
	if _, err := exec.LookPath(params.Command); err != nil && len(params.Args) == 0 {
		argv = []string{"-c", params.Command}
	}
	command := exec.Command("/bin/sh", argv...)
	if params.Cwd != nil {
		command.Dir = *params.Cwd
	}
	command.Env = command.Environ()
	for _, variable := range params.Env {
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.WaitDelay = time.Second // what it leaves in the background holds its output open
	return command
}

func (t *terminal) await(command *exec.Cmd) {
	defer close(t.ended)
	_ = command.Wait() // the status tells
	if status, ok := command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		t.status.Signal = new(unix.SignalName(status.Signal()))
	} else {
		t.status.ExitCode = new(int64(command.ProcessState.ExitCode()))
	}
}

func (t *terminal) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.printed = append(t.printed, data...); len(t.printed) > t.limit {
		t.printed, t.truncated = lastBytes(t.printed, t.limit), true
	}
	return len(data), nil
}

// lastBytes starts at a whole character.
func lastBytes(text []byte, limit int) []byte {
	start := max(0, len(text)-limit)
	for cut := 1; start > 0 && start < len(text) && cut < utf8.UTFMax && !utf8.RuneStart(text[start]); cut++ {
		start++
	}
	return text[start:]
}

func (t *terminal) hasEnded() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

// kill leaves a command that has ended alone, since its number may be another's by now.
func (t *terminal) kill() {
	if !t.hasEnded() {
		_ = syscall.Kill(-t.group, syscall.SIGKILL)
	}
}

func (ts *terminals) find(id acp.TerminalId) (*terminal, error) {
	if t := ts.open[id]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("terminal %.80q: %w", id, fs.ErrNotExist)
}

func (ts *terminals) output(params terminalParams) (result acp.TerminalOutputResponse, err error) {
	t, err := ts.find(params.ID)
	if err != nil {
		return result, err
	}
	if t.hasEnded() {
		result.ExitStatus = &t.status
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	result.Output, result.Truncated = string(t.printed), t.truncated
	return result, nil
}

func (ts *terminals) kill(params terminalParams) (none struct{}, err error) {
	t, err := ts.find(params.ID)
	if err == nil {
		t.kill()
	}
	return none, err
}

func (ts *terminals) release(params terminalParams) (struct{}, error) {
	defer delete(ts.open, params.ID)
	return ts.kill(params)
}

func (ts *terminals) killAll() {
	for _, t := range ts.open {
		t.kill()
	}
}
