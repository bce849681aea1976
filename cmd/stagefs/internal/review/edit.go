package review

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"stagefs/control"
)

const handOverTime = 3 * time.Second

// edit opens the selected file in the session's mount. At the project's own path, an editor that
// hands the file to a window which is open already would edit the real one.
func (m *model) edit() tea.Cmd {
	change, session := m.tree.selected().change, m.session
	if change == nil {
		m.notice = "Select a file to edit"
		return nil
	}
	failed := func(err error) tea.Msg { return update(func() tea.Cmd { return m.fail(err) }) }
	var opened time.Time
	ended := func(err error) tea.Msg {
		// An editor that returns at once has handed the file to a window, which still needs the mount.
		handedOver := err == nil && time.Since(opened) < handOverTime
		if err := errors.Join(err, m.Client.EndRun(m.ctx, control.EndRunParams{Keep: handedOver})); err != nil {
			return failed(err)
		}
		return nil
	}
	return func() tea.Msg {
		run, err := m.Client.BeginRun(m.ctx, control.BeginRunParams{Session: session, Label: "editing " + change.Path.Display(), Owner: true})
		if err != nil {
			return failed(err)
		}
		// A link could lead out of the session.
		top, below := inView(run, string(change.Path))
		mount, err := filepath.EvalSymlinks(top)
		if err != nil {
			return ended(err)
		}
		file := filepath.Join(mount, below)
		if resolved, _ := filepath.EvalSymlinks(file); !filepath.IsLocal(below) || resolved != file || !isRegular(file) {
			return ended(fmt.Errorf("%s is not a regular file in the session", change.Path.Display()))
		}
		opened = time.Now()
		editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
		return tea.ExecProcess(exec.Command("/bin/sh", "-c", editor+` "$@"`, editor, file), func(err error) tea.Msg {
			if err != nil {
				err = fmt.Errorf("the editor %q failed: %w", editor, err)
			}
			return ended(err)
		})()
	}
}

// inView returns where a run has the root of a path, and the path in that.
func inView(run control.Run, path string) (top, below string) {
	for _, root := range run.Roots {
		if below, inside := strings.CutPrefix(path, string(root.Path)+"/"); inside {
			return string(root.View), below
		}
	}
	return string(run.Mount), path
}

func isRegular(file string) bool {
	info, err := os.Lstat(file)
	return err == nil && info.Mode().IsRegular()
}
