package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"stagefs/control"
	"stagefs/control/internal/agent/adapter"
)

const (
	memoryFormat    = 1
	rememberedTurns = 4
	// A turn is remembered up to these bounds.
	maxRememberedText  = 16 << 10
	maxRememberedPaths = 100
)

// memory is the file that keeps a session's last turns, oldest first.
type memory struct {
	Format int        `json:"format"`
	Turns  []pastTurn `json:"turns"`
}

type pastTurn struct {
	Agent   string         `json:"agent"`
	Request string         `json:"request"`
	Answer  string         `json:"answer"`
	Changed []control.Path `json:"changed"`
	// Outcome says in words what became of the work.
	Outcome string  `json:"outcome"`
	Choices choices `json:"choices"`
	// Conversation is the CLI's own; empty if the model never answered. Its totals so far follow.
	Conversation string `json:"conversation"`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
}

func (p pastTurn) totals() adapter.Tokens {
	return adapter.Tokens{Input: p.InputTokens, Output: p.OutputTokens}
}

func (m *Manager) memoryFile(session string) string { return filepath.Join(m.dir, session+".json") }

func (m *Manager) recall(session string) ([]pastTurn, error) {
	name := m.memoryFile(session)
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var kept memory
	if err == nil {
		err = json.Unmarshal(data, &kept)
	}
	if err == nil && kept.Format != memoryFormat {
		err = fmt.Errorf("its format is %d, and this release reads %d", kept.Format, memoryFormat)
	}
	if err != nil {
		return nil, control.NewError(control.Failed, fmt.Sprintf("cannot read the earlier agent turns of session %s: %v", session, err),
			fmt.Sprintf("Staged work is safe. Remove %s to go on without them.", name))
	}
	return kept.Turns, nil
}

// remember replaces the session's memory. Only its running turn may call it.
func (m *Manager) remember(session string, turns []pastTurn) error {
	data, err := json.Marshal(memory{memoryFormat, turns[max(0, len(turns)-rememberedTurns):]})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	draft := m.memoryFile(session) + ".new"
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return os.Rename(draft, m.memoryFile(session))
}

// Forget drops the turns of a session that has been removed.
func (m *Manager) Forget(session string) error {
	if err := os.Remove(m.memoryFile(session)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Rename gives the turns of a session its new name.
func (m *Manager) Rename(from, to string) error {
	if err := os.Rename(m.memoryFile(from), m.memoryFile(to)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
