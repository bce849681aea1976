package review

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/cmd/stagefs/internal/syntax"
	"stagefs/control"
)

func drawChanges(t *rapid.T, m *model) {
	name := rapid.SampledFrom([]string{"a", "a.go", "b", "日本語の長い名前", "\x1b[2J", "\xe9\n", strings.Repeat("long", 30)})
	line := rapid.SampledFrom([]string{"\n", "\tif x {\n", "dos\r\n", "\x1b]0;t\a\u009b\xff\u202e\n", strings.Repeat("語 e\u0301", 60) + "\n"})
	text := func(most int) control.Text {
		return control.Text(strings.Join(rapid.SliceOfN(line, 0, most).Draw(t, "lines"), ""))
	}
	var status control.Status
	paths := rapid.Map(rapid.SliceOfN(name, 1, 3), func(names []string) string { return strings.Join(names, "/") })
	for _, path := range rapid.SliceOfNDistinct(paths, 0, 8, rapid.ID).Draw(t, "paths") {
		file := &control.FileHunks{
			Path: control.Path(path), Version: fmt.Sprint(rapid.Uint64().Draw(t, "version")), Divisible: rapid.Bool().Draw(t, "divisible"),
			OldMode: "100644", NewMode: rapid.SampledFrom([]string{"100644", "100755"}).Draw(t, "mode"),
		}
		for number := range rapid.IntRange(0, 4).Draw(t, "hunks") {
			hunk := control.Hunk{OldLine: 4 + 8*number, NewLine: 4 + 8*number, Before: "1\n2\n3\n", Removed: text(4), Added: text(9), After: "1\n2\n3\n"}
			file.Hunks = append(file.Hunks, hunk)
		}
		change := control.Change{Path: file.Path, Kind: control.Modified, Version: file.Version, ConflictReason: path}
		change.Conflict = rapid.Bool().Draw(t, "conflict")
		status.Changes, m.files[file.Path] = append(status.Changes, change), loaded{askedFor: file.Version, file: file}
	}
	slices.SortFunc(status.Changes, treeOrder)
	m.comments = nil
	for i, change := range status.Changes {
		m.comments = append(m.comments, control.Comment{ID: i, Path: change.Path, Line: 3 * i, EndLine: 4 * i, Text: string(text(3))})
	}
	arrivals := &control.Arrivals{}
	for i, path := range rapid.SliceOfN(paths, 0, 3).Draw(t, "committed") {
		commit := control.ArrivingCommit{ID: fmt.Sprint(i), Subject: string(text(2)), Paths: []control.Path{control.Path(path)}}
		arrivals.Commits, arrivals.Unseen = append(arrivals.Commits, commit), append(arrivals.Unseen, control.PathReason{Path: commit.Paths[0], Reason: path})
	}
	status.Git, status.GitPending = []control.Repository{{Arrivals: arrivals}}, len(arrivals.Commits) > 0
	m.take(status)
}

// answerSeries stands in for the commands that fill an open series.
func answerSeries(m *model) {
	if s := m.series; s != nil {
		entries, _, _ := s.kind.list(m.ctx, m.Options, m.status)
		s.setEntries(entries)
		if e := s.selected(); e != nil && e.key != s.patchKey {
			s.patch, s.patchKey = new(parsePatch(shownCommit+strings.Repeat("++\x1b[2J\xff "+e.title+"\n", 30))), e.key
		}
		m.layOut()
	}
}

// No command is run, so the model needs no daemon.
func TestAnyKeysLeaveAHarmlessScreenThatFits(t *testing.T) {
	ctx := t.Context()
	keys := []tea.Key{{Code: tea.KeyEnter}, {Code: tea.KeyEscape}, {Code: tea.KeyTab}, {Code: tea.KeySpace}, {Code: tea.KeyPgDown}, {Code: tea.KeyUp}}
	for _, r := range "jjkhl[]bgGadsADxxc/nN?qLLmmM" {
		keys = append(keys, tea.Key{Code: r, Text: string(r)})
	}
	rapid.Check(t, func(t *rapid.T) {
		m := &model{ctx: ctx, theme: themeFor(0, nil)}
		m.DescribeGit = func(string, control.Status) string { return "git\x1b[2J\n" }
		m.open("default", "")
		resize := func() tea.Msg {
			return tea.WindowSizeMsg{Width: rapid.IntRange(10, 150).Draw(t, "width"), Height: rapid.IntRange(3, 40).Draw(t, "height")}
		}
		m.Update(resize())
		drawChanges(t, m)
		for step := range 40 {
			// Enter would send a comment, or resolve one.
			key := rapid.SampledFrom(keys).Draw(t, "key")
			if key.Code == tea.KeyEnter && (m.draft != nil || m.dialog != nil && m.dialog.verb != "") {
				key.Code = tea.KeyEscape
			}
			switch m.applying = false; step % 20 {
			case 9:
				m.Update(resize())
			case 19:
				m.Update(update(func() tea.Cmd { drawChanges(t, m); return nil }))
			default:
				m.Update(tea.KeyPressMsg(key))
			}
			answerSeries(m)
			rows := strings.Split(m.View().Content, "\n")
			if len(rows) > m.height {
				t.Fatalf("%d rows on a screen of %d", len(rows), m.height)
			}
			for _, row := range rows {
				if plain := styles.ReplaceAllString(row, ""); plain != display.Harmless(plain) || ansi.StringWidth(row) > m.width {
					t.Fatalf("on a screen %d wide: %q", m.width, row)
				}
			}
			if p := m.pane; len(p.lines) > 0 && !slices.ContainsFunc(p.visible(), func(r paneRow) bool { return r.piece == p.current }) {
				t.Fatalf("the current hunk is out of sight")
			}
		}
	})
}

var styles = regexp.MustCompile(`\x1b\[[0-9;]*m`)

func BenchmarkOpenOnTenThousandChanges(b *testing.B) {
	var status control.Status
	for i := range 10000 {
		status.Changes = append(status.Changes, control.Change{Path: control.Path(fmt.Sprintf("d%02d/f%02d", i/100, i%100)), Kind: control.Added})
	}
	for b.Loop() {
		m := &model{ctx: b.Context(), theme: themeFor(0, nil)}
		m.open("default", "")
		m.take(status)
		m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
		m.View()
	}
}

func TestChangedWordsAreMarked(t *testing.T) {
	for _, c := range []struct{ removed, added, want string }{
		{"wait(30, café)\n", "wait(10, café)\n", "30|10"},
		{"say one thing today\n", "say two more today\n", "one thing|two more"},
		{"same\r\n", "same\n", "\r|"},
		{"x\n", "\tx\n", "|\t"},
		{"all of this\n", "went away now\n", "|"},
	} {
		var marked []string
		lines := []pieces.Line{{Sign: '-', Text: c.removed}, {Sign: '+', Text: c.added}}
		for _, line := range paint(lines, syntax.Language{}, time.Now().Add(time.Hour)) {
			text := ""
			for at := range len(line.Text) {
				if line.changed != nil && line.changed[at] {
					text += line.Text[at : at+1]
				}
			}
			marked = append(marked, text)
		}
		if got := strings.Join(marked, "|"); got != c.want {
			t.Errorf("%q to %q marks %q, want %q", c.removed, c.added, got, c.want)
		}
	}
}
