package dashboard

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

// call is a call to the daemon that the user is waiting for.
type call struct {
	doing  string
	cancel context.CancelFunc
}

// perform makes a call about a session, and hands its result to done. The list stays live meanwhile.
func perform[Result any](m *model, session, doing string, ask func(context.Context) (Result, error), done func(Result)) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	m.call = &call{doing: doing, cancel: cancel}
	return func() tea.Msg {
		defer cancel()
		result, err := ask(ctx)
		return update(func() tea.Cmd {
			switch m.call = nil; {
			case errors.Is(err, context.Canceled):
				m.notice = "Cancelled. It took effect whole or not at all; the list shows which."
			case err != nil:
				m.dialog = errorDialog(err, m.Reader(session))
			default:
				done(result)
			}
			return nil
		})
	}
}

func (m *model) review(session control.WatchedSession) tea.Cmd {
	return m.handOver(session.Name, "review")
}

func (m *model) steps(session control.WatchedSession) tea.Cmd {
	return m.handOver(session.Name, "review", "--steps")
}

func (m *model) shell(session control.WatchedSession) tea.Cmd {
	return m.handOver(session.Name, "shell", "--as-started")
}

// handOver gives the terminal to another command of stagefs until that ends.
func (m *model) handOver(session string, args ...string) tea.Cmd {
	return tea.Exec(&guest{m.Command(session, args...)}, func(err error) tea.Msg {
		return update(func() tea.Cmd {
			if err != nil {
				m.dialog = errorDialog(err, m.Reader(session))
			}
			return nil
		})
	})
}

// guest is a command in the dashboard's terminal. What it said before failing stays until it has been read.
type guest struct{ *exec.Cmd }

func (g *guest) SetStdin(input io.Reader)   { g.Stdin = input }
func (g *guest) SetStdout(output io.Writer) { g.Stdout = output }
func (g *guest) SetStderr(output io.Writer) { g.Stderr = output }

func (g *guest) Run() error {
	err := g.Cmd.Run()
	if _, failed := errors.AsType[*exec.ExitError](err); !failed {
		return err
	}
	fmt.Fprintf(g.Stderr, "\nEnded with %v. Press Enter to go back to the dashboard. ", err)
	_, _ = bufio.NewReader(g.Stdin).ReadString('\n') // the end of input will do too
	return nil
}

func (m *model) confirmSync(session control.WatchedSession) tea.Cmd {
	name := session.Name
	text := "Newer edits to the real tree are merged into the session. Conflict markers go in the session only."
	if session.Branch != "" {
		text = "Its commits are rebased on " + control.Path(session.From).Display() + ", and uncommitted work is kept."
	}
	text += m.Reader(name).Complete("\n`stagefs undo` takes that back.") + whileRunning(session, "Files may change under it.")
	m.dialog = question("Sync "+name+"?", text, func() tea.Cmd {
		return perform(m, name, "Syncing "+name, func(ctx context.Context) (control.SyncResult, error) {
			return m.Client.SyncWith(ctx, control.SyncParams{Session: name, Env: m.Env})
		}, func(result control.SyncResult) { m.dialog = textDialog("Sync of "+name, m.DescribeSync(name, result)) })
	})
	return nil
}

// whileRunning is a paragraph for a session in which something is running, and otherwise empty.
func whileRunning(session control.WatchedSession, consequence string) string {
	if len(session.Running) == 0 {
		return ""
	}
	return fmt.Sprintf("\n\n%q is still running. %s", display.OneLine(session.Running[0].Command), consequence)
}

// prepareCommit shows a fresh status, and commits only the changes that it shows.
func (m *model) prepareCommit(session control.WatchedSession) tea.Cmd {
	name := session.Name
	return perform(m, name, "Reading "+name, func(ctx context.Context) (control.Status, error) {
		return m.Client.Status(ctx, control.StatusParams{Session: name})
	}, func(status control.Status) {
		if !status.GitPending && !hasPlainChange(status) {
			m.notice = name + " has nothing to commit"
			return
		}
		d := textDialog("Commit "+name+" to the real tree?", m.DescribeStatus(status))
		d.addText(whileRunning(session, "If it changes more meanwhile, the commit is refused."))
		if branch := status.Branch; branch != nil {
			d.title, d.asksForText = "Commit "+name+" to the branch "+control.Path(branch.Name).Display()+"?", len(branch.UncommittedPaths) > 0
		}
		d.confirm = func(message string) tea.Cmd {
			return perform(m, name, "Committing "+name, func(ctx context.Context) (control.CommitResult, error) {
				return m.Client.Commit(ctx, control.CommitParams{Session: name, Expect: status.Digest, Message: message, Env: m.Env})
			}, func(result control.CommitResult) {
				m.dialog = textDialog("Commit of "+name, m.DescribeCommit(name, result))
			})
		}
		m.dialog = d
	})
}

func hasPlainChange(status control.Status) bool {
	for _, change := range status.Changes {
		if !change.Ignored && !change.Guarded {
			return true
		}
	}
	return false
}

func (m *model) confirmStop(session control.WatchedSession) tea.Cmd {
	name := session.Name
	if len(session.Running) == 0 {
		m.notice = "Nothing is running in " + name
		return nil
	}
	var text string
	for _, running := range session.Running {
		text += "  " + display.OneLine(running.Command) + "\n"
	}
	m.dialog = question("Stop what is running in "+name+"?", text+"\nWhat --keep has left in it ends too. What has been written stays staged.", func() tea.Cmd {
		return perform(m, name, "Stopping "+name, func(ctx context.Context) (control.StopResult, error) {
			return m.Client.StopSession(ctx, control.SessionParams{Session: name})
		}, func(result control.StopResult) {
			m.notice = "Stopped " + display.Count(len(result.Stopped), "command") + " in " + name
		})
	})
	return nil
}

// confirmRemove says what would be lost, and removes the session only if that is still all.
func (m *model) confirmRemove(session control.WatchedSession) tea.Cmd {
	name := session.Name
	if len(session.Running) > 0 {
		m.notice = "Something is running in " + name + "; x stops it"
		return nil
	}
	return perform(m, name, "Reading "+name, func(ctx context.Context) (control.Losses, error) {
		return m.Client.Losses(ctx, control.SessionParams{Session: name})
	}, func(losses control.Losses) {
		title, text := "Remove "+name+"?", "It has nothing left to land."
		if losses.Work != "" {
			title, text = "Remove "+name+", and lose its work?", "It has work that has not landed: "+losses.Work+"."
		}
		text += "\n\nThis cannot be undone. With it go:\n  " + strings.Join(append(losses.Leftovers, "its history"), "\n  ")
		m.dialog = question(title, text, func() tea.Cmd {
			return perform(m, name, "Removing "+name, func(ctx context.Context) (control.SessionResult, error) {
				return m.Client.RemoveSession(ctx, control.RemoveParams{Session: name, Force: losses.Work != "", Expect: losses.Digest})
			}, func(control.SessionResult) { m.notice = "Removed " + name })
		})
	})
}

func (m *model) showDetails(session control.WatchedSession) tea.Cmd {
	d := &dialog{title: session.Name}
	for _, fact := range m.facts(session) {
		d.lines = append(d.lines, line{text: fact.Label + ": " + fact.Text, style: fact.Style})
	}
	if len(session.Refusals) > 0 && len(session.Running) > 0 {
		d.addText("\n" + m.Reader(session.Name).Complete(fmt.Sprintf("`stagefs net allow %q` lets the first refused host through.", session.Refusals[0].Allow)))
	}
	m.dialog = d
	return nil
}
