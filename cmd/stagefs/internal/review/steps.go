package review

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/control"
)

// stepSeries is the timeline: the session's steps, newest first.
type stepSeries struct{}

func (stepSeries) name() string { return "steps" }

func (stepSeries) hints() []string {
	return []string{"w rewind", "W rewind prompt", "v revert", "T files"}
}

func (stepSeries) verdictOf(*model, *entry) verdict { return undecided }

func (stepSeries) list(ctx context.Context, options Options, _ control.Status) (entries []entry, whyNone string, err error) {
	list, err := options.Client.Steps(ctx, control.StepsParams{Session: options.Session})
	for _, step := range list.Steps {
		e := entry{
			key: step.ID, tag: step.ID, title: display.OneLine(step.Command),
			diff: &control.DiffParams{Session: options.Session, Step: step.ID},
		}
		if step.Open {
			e.key += time.Now().String() // its patch may have grown
		}
		if step.PromptID != "" {
			e.notes = append(e.notes, note{factRow, step.PromptID + ": " + display.OneLine(step.Prompt)})
		}
		when := step.Time.Local().Format(time.DateTime)
		e.notes = append(e.notes, note{textRow, step.Command}, note{textRow, when + "  " + display.StepEffect(step)}, note{textRow, ""})
		entries = append(entries, e)
	}
	return entries, "The session has no steps. T goes back to the files.", err
}

func (stepSeries) press(m *model, key string, selected *entry) tea.Cmd {
	if selected == nil {
		return nil
	}
	session, id := m.session, selected.tag
	var question string
	var call func() (control.RewindResult, error)
	switch key {
	case "w", "W":
		if question = "Rewind to just before " + id + "?"; key == "W" {
			question = "Rewind to just before the prompt of " + id + "?"
		}
		call = func() (control.RewindResult, error) {
			return m.Client.Rewind(m.ctx, control.RewindParams{Session: session, Step: id, Prompt: key == "W"})
		}
	case "v":
		question = "Revert " + id + ", and keep the later steps?"
		call = func() (control.RewindResult, error) {
			return m.Client.Revert(m.ctx, control.RevertParams{Session: session, Step: id})
		}
	default:
		return nil
	}
	m.dialog = &dialog{
		title: question, lines: []string{selected.title, "", "The real tree is not touched, and undo takes it back."},
		confirm: func() tea.Cmd { return m.goBack(session, key == "v", call) },
	}
	return nil
}

func (m *model) goBack(session string, reverts bool, call func() (control.RewindResult, error)) tea.Cmd {
	m.applying = true
	m.refreshes++
	return func() tea.Msg {
		result, err := call()
		return update(func() tea.Cmd {
			if m.applying, m.outdated = false, true; err != nil {
				return m.fail(err)
			}
			report := m.DescribeWentBack(session, reverts, result)
			m.report += report
			m.dialog = &dialog{title: "Done", lines: strings.Split(strings.TrimSpace(report), "\n")}
			return nil
		})
	}
}

// madeBy names the steps behind a piece, for its heading. A lone one comes with its command.
func madeBy(file *control.FileHunks, piece pieces.Piece) string {
	var steps []string
	var command string
	for _, unit := range piece.Units() {
		if unit < 0 || unit >= len(file.Hunks) {
			continue // the mode
		}
		if hunk := file.Hunks[unit]; hunk.Step != "" && !slices.Contains(steps, hunk.Step) {
			steps, command = append(steps, hunk.Step), hunk.Command
		}
	}
	switch len(steps) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("── %s %s ", steps[0], display.OneLine(command))
	}
	return fmt.Sprintf("── %s ", strings.Join(steps, " "))
}
