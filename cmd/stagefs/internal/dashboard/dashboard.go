// Package dashboard is the live screen of a workspace's sessions.
//
// One call of session.watch is always waiting, and the only timer is the one that ages "3 min ago".
// The model is touched only by Bubble Tea's loop: calls run as commands, and come back as updates.
//
// Trap: commands, paths and hosts come from programs that nobody has vetted. They go through package
// display before they are drawn.
package dashboard

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
	"stagefs/control/hint"
)

// Options says which workspace to show.
type Options struct {
	Client    *control.Client
	Workspace string
	// Session is selected at first, if it exists.
	Session string
	// Env is the environment of a commit and a sync.
	Env []control.Path
	// Command prepares stagefs itself, with these arguments, for a session.
	Command func(session string, args ...string) *exec.Cmd
	// Reader completes the hints about a session.
	Reader func(session string) hint.Reader
	// These word a result as the command of that name does.
	DescribeStatus func(control.Status) string
	DescribeCommit func(session string, result control.CommitResult) string
	DescribeSync   func(session string, result control.SyncResult) string
}

// Run shows the screen until the user leaves.
func Run(ctx context.Context, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{Options: options, ctx: ctx, palette: screen.PaletteFor(colorprofile.Unknown, nil)}
	if _, err := tea.NewProgram(m).Run(); err != nil && !errors.Is(err, tea.ErrInterrupted) {
		return err
	}
	return m.failure
}

type model struct {
	Options
	ctx context.Context

	sessions []control.WatchedSession
	listed   bool
	// cursor is the selected session, and top the first one on the screen.
	cursor, top int

	width, height int
	profile       colorprofile.Profile
	background    *tea.BackgroundColorMsg
	palette       screen.Palette

	dialog *dialog
	// call is nil unless one is under way.
	call *call
	// notice replaces the hints until the next key.
	notice string
	// agesAt is when the timer that is set will redraw the ages.
	agesAt  time.Time
	failure error
}

// update is the message with which a command hands over its result.
type update func() tea.Cmd

// Init implements tea.Model.
func (m *model) Init() tea.Cmd { return tea.Batch(tea.RequestBackgroundColor, m.watch) }

// Update implements tea.Model.
func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	switch message := message.(type) {
	case update:
		next = message()
	case tea.KeyPressMsg:
		next = m.press(message)
	case tea.PasteMsg:
		if m.dialog != nil && m.dialog.asksForText {
			m.dialog.text += message.Content
		}
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tea.ColorProfileMsg:
		m.profile = message.Profile
	case tea.BackgroundColorMsg:
		m.background = &message
	}
	m.palette = screen.PaletteFor(m.profile, m.background)
	m.scroll()
	return m, tea.Batch(next, m.ageLater())
}

func (m *model) watch() tea.Msg {
	watched, err := m.Client.WatchSessions(m.ctx)
	return update(func() tea.Cmd {
		if err != nil {
			m.failure = err
			return tea.Quit
		}
		// The cursor stays on its session, wherever that is now.
		if selected := m.selected(); selected != nil {
			m.Session = selected.Name
		}
		m.sessions, m.listed = watched.Sessions, true
		if at := m.find(m.Session); at >= 0 {
			m.cursor = at
		}
		return m.watch
	})
}

func (m *model) find(name string) int {
	return slices.IndexFunc(m.sessions, func(session control.WatchedSession) bool { return session.Name == name })
}

// selected is nil if there is no session.
func (m *model) selected() *control.WatchedSession {
	if m.cursor >= len(m.sessions) {
		return nil
	}
	return &m.sessions[m.cursor]
}

// ageLater has the screen drawn again in a minute, while it shows any age.
func (m *model) ageLater() tea.Cmd {
	hasAge := func(session control.WatchedSession) bool {
		return session.LatestStep != nil || len(session.Running) > 0
	}
	if time.Now().Before(m.agesAt) || !slices.ContainsFunc(m.sessions, hasAge) {
		return nil
	}
	m.agesAt = time.Now().Add(time.Minute)
	return tea.Tick(time.Minute, func(time.Time) tea.Msg { return update(func() tea.Cmd { return nil }) })
}
