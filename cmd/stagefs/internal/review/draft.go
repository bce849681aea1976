package review

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/control"
)

// draft is a comment that is being typed.
type draft struct {
	// targets are what it can be put on: the whole hunk, and then each of its lines.
	targets []control.CommentParams
	at      int
	text    string
}

func (d *draft) target() control.CommentParams { return d.targets[d.at] }

// startDraft begins on the current hunk or, if that does not fit the screen, on a line that is in sight.
func (m *model) startDraft() {
	p := &m.pane
	var lines []pieces.Line
	if p.file != nil && len(p.pieces) > 0 && !p.pieces[p.current].IsMode() {
		lines = p.pieces[p.current].Lines(p.file)
	}
	if !slices.ContainsFunc(lines, func(line pieces.Line) bool { return line.Sign == '+' || line.Sign == '-' }) {
		m.notice = "There are no lines here to comment on"
		return
	}
	d := &draft{targets: []control.CommentParams{hunkTarget(lines)}, text: m.unsent}
	for _, line := range lines {
		d.targets = append(d.targets, targetOf([]pieces.Line{line}))
	}
	for i := range d.targets {
		d.targets[i].Session, d.targets[i].Path = m.session, p.file.Path
	}
	if tooTall := p.starts[p.current+1]-p.starts[p.current] > p.height; tooTall {
		inSight := slices.DeleteFunc(slices.Clone(p.visible()), func(r paneRow) bool { return r.piece != p.current || r.kind != codeRow })
		if len(inSight) > 0 {
			middle := inSight[len(inSight)/2].line
			d.at = 1 + slices.IndexFunc(lines, func(line pieces.Line) bool { return line.Sign == middle.Sign && line.Number == middle.Number })
		}
	}
	m.draft, m.inPane, m.unsent = d, true, ""
}

// hunkTarget covers the added lines of a hunk, or the removed ones if it adds none.
func hunkTarget(lines []pieces.Line) control.CommentParams {
	sign := byte('+')
	hasSign := func(line pieces.Line) bool { return line.Sign == sign }
	if !slices.ContainsFunc(lines, hasSign) {
		sign = '-'
	}
	side := slices.DeleteFunc(slices.Clone(lines), func(line pieces.Line) bool { return line.Sign == '-' && sign == '+' })
	side = side[slices.IndexFunc(side, hasSign):]
	for !hasSign(side[len(side)-1]) {
		side = side[:len(side)-1]
	}
	return targetOf(side)
}

// targetOf takes lines that follow one another on one side of the change.
func targetOf(lines []pieces.Line) control.CommentParams {
	var shown strings.Builder
	for _, line := range lines {
		shown.WriteString(line.Text)
	}
	first := lines[0]
	return control.CommentParams{Line: first.Number, EndLine: first.Number + len(lines) - 1, Old: first.Sign == '-', Shown: control.Text(shown.String())}
}

func (m *model) pressInDraft(key tea.KeyPressMsg) tea.Cmd {
	d := m.draft
	switch key.String() {
	case "esc":
		m.draft = nil
	case "enter":
		if strings.TrimSpace(d.text) != "" {
			return m.sendDraft()
		}
	case "down":
		d.at = (d.at + 1) % len(d.targets)
	case "up":
		d.at = (d.at + len(d.targets) - 1) % len(d.targets)
	case "pgdown":
		d.at = min(d.at+m.pane.height/2, len(d.targets)-1)
	case "pgup":
		d.at = max(d.at-m.pane.height/2, 0)
	case "ctrl+j", "alt+enter":
		d.text += "\n"
	default:
		d.text = typed(d.text, key)
	}
	return nil
}

// typed returns a text after a key has been pressed at its end.
func typed(text string, key tea.KeyPressMsg) string {
	switch runes := []rune(text); key.String() {
	case "backspace":
		return string(runes[:max(len(runes)-1, 0)])
	case "ctrl+w":
		return text[:1+strings.LastIndexAny(strings.TrimRight(text, " \n"), " \n")]
	case "ctrl+u":
		return ""
	default:
		return text + key.Text
	}
}

func (m *model) sendDraft() tea.Cmd {
	s, params := m.source, m.draft.target()
	params.Text, m.draft = m.draft.text, nil
	if params.Old && s.checkpoint != "" {
		m.unsent, m.notice = params.Text, "Removed lines take no comment in a comparison; m brings your text back"
		return nil
	}
	return m.outbox.send(func() (update, error) {
		_, err := m.Client.AddComment(m.ctx, params)
		return m.forSource(s, func() tea.Cmd {
			if s.outdated = true; err == nil {
				return nil
			}
			next := m.fail(err)
			if m.unsent = params.Text; m.dialog != nil {
				m.dialog.lines = []string{err.Error(), "", "m brings your text back."}
			}
			return next
		}), err
	})
}
