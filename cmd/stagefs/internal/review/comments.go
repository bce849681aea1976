package review

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
)

// balloon is a comment, or the draft of one, as the pane shows it: below the last of its lines.
type balloon struct {
	// old says that first and last count the lines before the change.
	old         bool
	first, last int
	label, text string
	isDraft     bool
}

func (b balloon) covers(line *codeLine) bool {
	return (line.Sign == '-') == b.old && b.first <= line.Number && line.Number <= b.last
}

// balloonsOf returns the open comments on a file, and the draft.
func (m *model) balloonsOf(path control.Path) (balloons []balloon) {
	for _, comment := range m.comments {
		if comment.Path != path {
			continue
		}
		b := balloon{first: comment.Line, last: comment.EndLine, text: comment.Text}
		if comment.OldLine > 0 && !comment.Outdated {
			b.old, b.first, b.last = true, comment.OldLine, comment.OldLine+pieces.CountLines(comment.Code)-1
		}
		if b.label = fmt.Sprintf("Comment %d on %s", comment.ID, b.lines()); comment.Outdated {
			b.label += " (" + display.CommentState(comment) + ")"
		}
		balloons = append(balloons, b)
	}
	if d := m.draft; d != nil {
		target := d.target()
		b := balloon{old: target.Old, first: target.Line, last: target.EndLine, text: d.text + caret, isDraft: true}
		if b.label = "New comment on " + b.lines(); d.at == 0 {
			b.label = "New comment on this hunk, " + b.lines()
		}
		if target.Path != path { // its file has left the list meanwhile
			b.label, b.first, b.last = b.label+" of "+target.Path.Display(), 0, 0
		}
		balloons = append(balloons, b)
	}
	return balloons
}

func (b balloon) lines() string {
	noun := "line "
	if b.last > b.first {
		noun = "lines "
	}
	if b.old {
		noun = "removed " + noun
	}
	return noun + display.Lines(b.first, b.last)
}

// placeBalloons gives each balloon to the last line of it that is shown; to nil if none is.
func (p *pane) placeBalloons() map[*codeLine][]*balloon {
	placed := map[*codeLine][]*balloon{}
	for i := range p.balloons {
		b := &p.balloons[i]
		var below *codeLine
		for piece, lines := range p.lines {
			// Pieces that were split share their context, and a draft belongs in the current one.
			if b.isDraft && below != nil && piece > p.current {
				break
			}
			for j := range lines {
				if b.covers(&lines[j]) {
					below = &lines[j]
				}
			}
		}
		placed[below] = append(placed[below], b)
	}
	return placed
}

func (p *pane) addBalloons(balloons []*balloon, piece int) {
	for _, b := range balloons {
		for _, text := range screen.Wrap(b.label, p.width-p.gutter()-1) {
			p.rows = append(p.rows, paneRow{kind: balloonLabelRow, piece: piece, text: text, balloon: b})
		}
		for _, text := range screen.Wrap(b.text, p.width-p.gutter()-1) {
			p.rows = append(p.rows, paneRow{kind: balloonTextRow, piece: piece, text: text, balloon: b})
		}
	}
}

// revealDraft keeps the caret on the screen, and the line above the draft too if there is room.
func (p *pane) revealDraft() {
	isDraft := func(r paneRow) bool { return r.balloon != nil && r.balloon.isDraft }
	first := slices.IndexFunc(p.rows, isDraft)
	if first < 0 {
		return
	}
	end := first
	for end < len(p.rows) && isDraft(p.rows[end]) {
		end++
	}
	p.top = max(min(p.top, first-1), end-p.height)
	p.scroll(0)
}

// isDraftOn reports whether the comment that is being typed would be about a line.
func (p *pane) isDraftOn(line *codeLine) bool {
	return slices.ContainsFunc(p.balloons, func(b balloon) bool { return b.isDraft && b.covers(line) })
}

func (m *model) drawBalloon(row paneRow) string {
	style, textStyle := m.theme.Yellow, display.Style("")
	if row.balloon.isDraft {
		style = m.theme.Accent
	}
	if row.kind == balloonLabelRow {
		textStyle = style.With(display.Bold)
	}
	return strings.Repeat(" ", m.pane.digits+1) + style.Apply("┃") + " " + textStyle.Apply(row.text)
}

func (m *model) commentsOn(path control.Path) (count int) {
	for _, comment := range m.comments {
		if comment.Path == path {
			count++
		}
	}
	return count
}

// listComments offers the open comments to resolve, those on files that have no change among them.
func (m *model) listComments() {
	s, comments := m.source, m.comments
	d := &dialog{title: "Open comments", verb: "resolve", pick: func(i int) tea.Cmd {
		return m.outbox.send(func() (update, error) {
			_, err := m.Client.ResolveComments(m.ctx, control.ResolveParams{Session: s.session, IDs: []int{comments[i].ID}})
			return m.forSource(s, func() tea.Cmd {
				if s.outdated = true; err != nil {
					return m.fail(err)
				}
				m.notice = fmt.Sprintf("Resolved comment %d", comments[i].ID)
				return nil
			}), err
		})
	}}
	for _, comment := range comments {
		d.lines = append(d.lines, fmt.Sprintf("%3d  %s  %s", comment.ID, keepEnd(display.Place(comment), m.width/2), oneLine(comment.Text)))
	}
	d.at = max(0, slices.IndexFunc(comments, func(comment control.Comment) bool { return string(comment.Path) == m.tree.selected().path }))
	m.offer(d, "There are no open comments; m makes one")
}
