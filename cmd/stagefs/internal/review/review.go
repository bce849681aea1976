// Package review is the full-screen review of a session.
//
// Keys only set marks. A mark holds the version of the change that was shown, and goes when the
// daemon reports another; applying the marks sends those versions, so what lands is what was seen.
//
// The daemon keeps the marks, so the next review goes on from them.
//
// The model is touched only by Bubble Tea's loop. Calls to the daemon run as commands, and come back
// as updates that the loop applies.
//
// Trap: all that comes from a session is untrusted. Names go through control.Path.Display, messages
// through display.Harmless, and content through glyphAt.
package review

import (
	"context"
	"errors"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"stagefs/control"
	"stagefs/control/hint"
)

// Options says what to review.
type Options struct {
	Client  *control.Client
	Session string
	// AtSteps begins at the timeline, and not at the files.
	AtSteps bool
	// Env is the environment of a commit's check.
	Env []control.Path
	// Reader completes the hints about a session.
	Reader func(session string) hint.Reader
	// DescribeWentBack words a rewind or a revert.
	DescribeWentBack func(session string, reverted bool, result control.RewindResult) string
	// DescribeGit words the git state of a status.
	DescribeGit func(session string, status control.Status) string
	// DescribeCommit words the result of a commit.
	DescribeCommit func(session string, result control.CommitResult) string
}

// Run shows the screen until the user leaves, and returns a report of what was applied.
func Run(ctx context.Context, options Options) (report string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{Options: options, ctx: ctx, theme: themeFor(colorprofile.Unknown, nil)}
	m.open(options.Session, "")
	if options.AtSteps {
		m.toggleSeries(stepSeries{})
	}
	if _, err := tea.NewProgram(m).Run(); err != nil && !errors.Is(err, tea.ErrInterrupted) {
		return m.report, err
	}
	if m.failure == nil {
		m.keepMarks(true)
		if m.failure = m.outbox.wait(); m.failure == nil {
			m.report += m.partingNote()
		}
	}
	if m.applying {
		m.report += m.Reader(m.session).Complete("Interrupted; `stagefs status` shows what is still staged.\n")
	}
	return m.report, m.failure
}

type model struct {
	Options
	ctx context.Context
	*source
	tree tree
	pane pane
	// series takes the place of the tree while it is open.
	series *series

	width, height int
	profile       colorprofile.Profile
	background    *tea.BackgroundColorMsg
	theme         theme

	inPane, searching bool
	dialog            *dialog
	draft             *draft
	// unsent is the text of a comment that could not be added, for the next draft to start with.
	unsent string
	outbox outbox
	// notice replaces the hints until the next key.
	notice   string
	applying bool
	report   string
	failure  error
}

// update is the message with which a command hands over its result.
type update func() tea.Cmd

// Init implements tea.Model.
func (m *model) Init() tea.Cmd { return tea.RequestBackgroundColor }

// Update implements tea.Model.
func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	switch message := message.(type) {
	case update:
		next = message()
	case tea.KeyPressMsg:
		next = m.press(message)
	case tea.PasteMsg:
		if m.dialog != nil && m.dialog.submit != nil {
			m.dialog.typeText(message.Content)
		} else if m.draft != nil {
			m.draft.text += strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(message.Content)
		} else if m.searching {
			m.setQuery(m.query() + strings.TrimSpace(strings.ReplaceAll(message.Content, "\n", " ")))
		}
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tea.ColorProfileMsg:
		m.profile = message.Profile
		m.theme = themeFor(m.profile, m.background)
	case tea.BackgroundColorMsg:
		m.background = &message
		m.theme = themeFor(m.profile, m.background)
	}
	m.layOut()
	return m, tea.Batch(next, m.refresh(), m.load(), m.listSeries(), m.loadPatch(), m.keepMarks(false))
}

// open starts afresh on a session, compared with a checkpoint unless that is empty.
func (m *model) open(session, checkpoint string) {
	next := newSource(m.ctx, session, checkpoint)
	if m.source != nil {
		m.keepMarks(true)
		if m.stop(); session == m.session {
			next.marks, next.leaveGit, next.kept = m.marks, m.leaveGit, m.kept
		}
	}
	m.source, m.tree, m.pane, m.inPane = next, tree{closed: map[string]bool{}}, pane{}, false
	m.series = nil
}

// fail shows an error. Without a daemon, or a session to show, it ends the review.
func (m *model) fail(err error) tea.Cmd {
	if errors.Is(err, control.ErrDisconnected) || !m.listed && m.checkpoint == "" && m.session == m.Session {
		m.failure = err
		return tea.Quit
	}
	m.dialog = errorDialog(err, m.Reader(m.session))
	return nil
}
