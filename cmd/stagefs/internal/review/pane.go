package review

import (
	"slices"
	"strconv"
	"time"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/cmd/stagefs/internal/syntax"
	"stagefs/control"
)

// pane is the diff of one file, or the patch of an entry. The current piece always has a row on the
// screen, so that no key marks what is out of sight.
type pane struct {
	change control.Change
	file   *control.FileHunks
	pieces []pieces.Piece
	// entry and patch are set in place of those three.
	entry *entry
	patch *patch
	// notes come first. lines has those of each piece, or of each section of the patch.
	notes []note
	lines [][]codeLine
	rows  []paneRow
	// balloons are set for a file.
	balloons []balloon
	// starts has the first row of each piece, and then the number of rows.
	starts                []int
	width, height, digits int
	top, current          int
	// match is the row where the search for query last stopped.
	query string
	match int
}

type rowKind uint8

const (
	warningRow rowKind = iota
	factRow
	textRow
	headingRow
	codeRow
	noNewlineRow
	balloonLabelRow
	balloonTextRow
)

// note is a text above the diff. Its kind comes before headingRow.
type note struct {
	kind rowKind
	text string
}

// paneRow is a row of the screen. Code is wrapped, so a row has the bytes of its line from start to end.
type paneRow struct {
	kind       rowKind
	piece      int
	text       string
	line       *codeLine
	start, end int
	balloon    *balloon
}

// show brings the pane up to date, and keeps its place while the path stays the same.
func (p *pane) show(change control.Change, file *control.FileHunks, balloons []balloon, width, height int) {
	samePath := p.file != nil && p.file.Path == file.Path
	sameFile := samePath && (p.file == file || file.Version != "" && p.file.Version == file.Version)
	if p.height = height; sameFile && width == p.width && change == p.change && slices.Equal(balloons, p.balloons) {
		p.scroll(0)
		return
	}
	if !samePath {
		p.top, p.current = 0, 0
	}
	rewrapped := samePath && width != p.width && p.top > 0
	if p.change, p.file, p.width = change, file, width; !sameFile {
		p.pieces = pieces.Of(file)
		p.lines = p.paint(p.pieces)
	}
	p.notes, p.balloons = nil, balloons
	for kind, texts := range [...][]string{warningRow: display.Warnings(change), factRow: pieces.Facts(change, file)} {
		for _, text := range texts {
			p.notes = append(p.notes, note{rowKind(kind), text})
		}
	}
	if p.wrap(); rewrapped {
		p.reveal(p.current)
	}
	p.scroll(0)
}

func (p *pane) paint(some []pieces.Piece) (lines [][]codeLine) {
	language, deadline := syntax.For(string(p.file.Path)), time.Now().Add(wordBudget)
	for _, piece := range some {
		lines = append(lines, paint(piece.Lines(p.file), language, deadline))
	}
	return lines
}

func paintSections(loaded *patch) (lines [][]codeLine) {
	if loaded == nil {
		return nil
	}
	deadline := time.Now().Add(wordBudget)
	for _, s := range loaded.sections {
		lines = append(lines, paint(s.lines, syntax.For(string(s.path)), deadline))
	}
	return lines
}

// gutter is the width of the bar, the line number and the sign.
func (p *pane) gutter() int { return p.digits + 4 }

func (p *pane) wrap() {
	p.rows, p.starts = nil, nil
	for _, note := range p.notes {
		for _, text := range screen.Wrap(note.text, p.width-2) {
			p.rows = append(p.rows, paneRow{kind: note.kind, text: text})
		}
	}
	highest := 100
	for _, lines := range p.lines {
		for _, line := range lines {
			highest = max(highest, line.Number)
		}
	}
	p.digits = len(strconv.Itoa(highest))
	balloons := p.placeBalloons()
	p.addBalloons(balloons[nil], 0)
	for piece, lines := range p.lines {
		p.starts = append(p.starts, len(p.rows))
		p.rows = append(p.rows, paneRow{kind: headingRow, piece: piece})
		for i := range lines {
			line := &lines[i]
			for start, first := 0, true; first || start < len(line.Text); first = false {
				end := start + fitting(line.Text[start:], p.width-p.gutter())
				p.rows, start = append(p.rows, paneRow{kind: codeRow, piece: piece, line: line, start: start, end: end}), end
			}
			if line.noNewline && line.Sign != ' ' {
				p.rows = append(p.rows, paneRow{kind: noNewlineRow, piece: piece})
			}
			p.addBalloons(balloons[line], piece)
		}
	}
	p.starts = append(p.starts, len(p.rows))
}

func (p *pane) visible() []paneRow { return p.rows[p.top:min(len(p.rows), p.top+p.height)] }

func (p *pane) scroll(by int) {
	p.top = max(0, min(p.top+by, len(p.rows)-p.height))
	if shown := p.visible(); len(shown) > 0 {
		p.current = max(shown[0].piece, min(p.current, shown[len(shown)-1].piece))
	}
}

// reveal makes a piece the current one, and shows as much of it as fits.
func (p *pane) reveal(piece int) (exists bool) {
	if piece < 0 || piece >= len(p.lines) {
		return false
	}
	if p.current, p.top = piece, min(max(p.top, p.starts[piece+1]-p.height), p.starts[piece]); piece == 0 {
		p.top = 0
	}
	p.scroll(0)
	return true
}

const scrollStep = 3

// down scrolls through the current piece, and then goes to the next.
func (p *pane) down() {
	if len(p.lines) == 0 || p.starts[p.current+1] > p.top+p.height {
		p.scroll(scrollStep)
	} else {
		p.reveal(p.current + 1)
	}
}

func (p *pane) up() {
	if p.current == 0 || p.starts[p.current] < p.top {
		p.scroll(-scrollStep)
	} else {
		p.reveal(p.current - 1)
	}
}

func (p *pane) split() (could bool) {
	if len(p.pieces) == 0 || len(p.pieces[p.current].Units()) == 1 {
		return false
	}
	parts := p.pieces[p.current].Split()
	p.lines = slices.Replace(p.lines, p.current, p.current+1, p.paint(parts)...)
	p.pieces = slices.Replace(p.pieces, p.current, p.current+1, parts...)
	p.wrap()
	return p.reveal(p.current)
}

func (p *pane) matchesAt(i int) bool {
	r := p.rows[i]
	return p.query != "" && r.kind == codeRow && r.start == 0 && matches(r.line.Text, p.query)
}

// find returns the nearest matching row from start, going round; -1 if there is none.
func (p *pane) find(start, step int) int {
	for tried := range p.rows {
		if i := (start + step*tried + len(p.rows)) % len(p.rows); p.matchesAt(i) {
			return i
		}
	}
	return -1
}

// toMatch goes to the next match in a direction; with a step of 0, to the first from the top row on.
func (p *pane) toMatch(step int) (found bool) {
	at := p.find(p.top, 1)
	if step != 0 {
		at = p.find(min(p.match, len(p.rows))+step, step)
	}
	if at < 0 {
		return false
	}
	if p.match, p.current = at, p.rows[at].piece; at < p.top || at >= p.top+p.height {
		p.top = at - p.height/3
	}
	p.scroll(0)
	return true
}
