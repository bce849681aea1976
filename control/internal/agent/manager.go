package agent

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"stagefs/control"
)

// Manager has the turns of one workspace.
type Manager struct {
	root, dir string

	mu sync.Mutex // guards queues
	// queues has each session's turns in order. The first is running.
	queues map[string][]*ticket
}

// ticket is a turn's place in its session's queue.
type ticket struct {
	turn string
	// first is closed when no turn is ahead.
	first chan struct{}
	stop  context.CancelFunc
	inbox inbox
}

// NewManager serves the workspace at root, and keeps its files in dir.
func NewManager(root, dir string) *Manager {
	m := &Manager{root: root, dir: dir, queues: map[string][]*ticket{}}
	if err := os.RemoveAll(m.attachmentsDir()); err != nil { // left by a daemon that was killed
		slog.Warn("cannot delete old attachments", "error", err)
	}
	return m
}

func (m *Manager) attachmentsDir() string { return filepath.Join(m.dir, "attachments") }

// join puts a turn at the end of its session's queue, and says how many are ahead of it.
func (m *Manager) join(session, turn string, stop context.CancelFunc) (_ *ticket, ahead int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	queue := m.queues[session]
	if slices.ContainsFunc(queue, func(other *ticket) bool { return other.turn == turn }) {
		return nil, 0, control.NewError(control.Conflict, fmt.Sprintf("session %s already has a turn called %q", session, turn), "")
	}
	t := &ticket{turn: turn, first: make(chan struct{}), stop: stop}
	if len(queue) == 0 {
		close(t.first)
	}
	m.queues[session] = append(queue, t)
	return t, len(queue), nil
}

func (m *Manager) leave(session string, t *ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	at := slices.Index(m.queues[session], t)
	queue := slices.Delete(m.queues[session], at, at+1)
	if m.queues[session] = queue; len(queue) == 0 {
		delete(m.queues, session)
	} else if at == 0 {
		close(queue[0].first)
	}
}

// find returns a session's turn of that name, or with no name the one that is running.
func (m *Manager) find(session, turn string) (*ticket, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.queues[session] {
		if turn == "" || t.turn == turn {
			return t, nil
		}
	}
	return nil, control.NewError(control.NotFound, fmt.Sprintf("no such agent turn is under way in session %s", session), resumeRemedy)
}

const resumeRemedy = "`stagefs agent resume` continues the session's last conversation."

// Message hands a message to the session's running turn, and returns that turn's name.
func (m *Manager) Message(session, text string, mode control.MessageMode) (string, error) {
	if !slices.Contains([]control.MessageMode{control.InterruptImmediate, control.FinishStep, control.WaitForCompletion}, mode) {
		return "", invalidf("there is no mode %.80q; use interrupt_immediate, finish_step or wait_for_completion", mode)
	}
	if err := checkText("the message", text); err != nil {
		return "", err
	}
	t, err := m.find(session, "")
	if err != nil {
		return "", err
	}
	return t.turn, t.inbox.post(message{text, mode})
}

// StopAll cancels a session's turns, the last first, so that none begins when the one before it ends.
func (m *Manager) StopAll(session string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range slices.Backward(m.queues[session]) {
		t.stop()
	}
}

// Stop cancels a turn, and returns its name without waiting for it.
func (m *Manager) Stop(session, turn string) (string, error) {
	t, err := m.find(session, turn)
	if err != nil {
		return "", err
	}
	t.stop()
	return t.turn, nil
}
