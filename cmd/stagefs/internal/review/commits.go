package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
)

// commitSeries is the git commits that a commit of everything brings, after an entry that sums them up.
type commitSeries struct{}

func (commitSeries) name() string { return "git commits" }

func (commitSeries) hints() []string {
	return []string{"a accept all", "s leave staged", "c apply", "L files"}
}

func (commitSeries) list(_ context.Context, options Options, status control.Status) ([]entry, string, error) {
	if !status.GitPending {
		return nil, "No git commits are staged. L goes back to the files.", nil
	}
	entries := []entry{{
		key: "all", title: "All git state", warns: needsAttention(status),
		notes: []note{
			{textRow, options.DescribeGit(options.Session, status)},
			{factRow, "Commits, refs and the index land together, with all the files. a accepts all that, and s leaves the git state staged."},
		},
	}}
	for _, repository := range status.Git {
		if repository.Arrivals == nil {
			continue
		}
		for _, commit := range repository.Commits {
			entries = append(entries, commitEntry(options.Session, repository.Arrivals, commit))
		}
	}
	return entries, "", nil
}

func commitEntry(session string, arrivals *control.Arrivals, commit control.ArrivingCommit) entry {
	e := entry{
		key: commit.ID, tag: fmt.Sprintf("%.7s", commit.ID), title: commit.Subject, remarks: map[control.Path]string{},
		diff: &control.DiffParams{Session: session, Commit: commit.ID},
	}
	flag := func(paths []control.PathReason, kind rowKind, remark string) {
		for _, each := range paths {
			if e.remarks[each.Path] = remark; slices.Contains(commit.Paths, each.Path) {
				e.warns, e.notes = true, append(e.notes, note{kind, each.Path.Display() + ": " + each.Reason})
			}
		}
	}
	flag(arrivals.Unseen, factRow, "not in the pending diff")
	flag(arrivals.TakenBack, warningRow, "taken back")
	if commit.PathCount > len(commit.Paths) {
		e.diff.Paths = commit.Paths
		e.notes = append(e.notes, note{warningRow, fmt.Sprintf("Only the first %d of its %d paths are shown.", len(commit.Paths), commit.PathCount)})
	}
	if e.notes != nil {
		e.notes = append(e.notes, note{textRow, ""})
	}
	return e
}

func (commitSeries) verdictOf(m *model, _ *entry) verdict {
	if len(m.marks) == 0 && !m.gitAccepted || !m.landsGit() {
		return undecided
	}
	return accepted
}

func (commitSeries) press(m *model, key string, _ *entry) tea.Cmd {
	switch {
	case !m.status.GitPending:
	case key == "a" || key == "A":
		m.acceptEverything()
	case key == "s" && m.status.Branch != nil:
		m.notice = "In a branch session the commits land with any commit"
	case key == "s":
		m.leaveGit, m.gitAccepted = true, false
	case key == "d" || key == "D":
		m.notice = "Commits cannot be discarded here; s leaves them staged"
	}
	return nil
}

// acceptEverything accepts the git state, and each file that has no mark yet.
func (m *model) acceptEverything() {
	m.leaveGit, m.gitAccepted = false, true
	for i, change := range m.status.Changes {
		if mark := m.marks[change.Path]; !needsName(change) && mark.all()&(discarded|outdated) == 0 {
			m.marks.setWhole(&m.status.Changes[i], change.Version, accepted)
		}
	}
	if !m.landsGit() {
		m.notice = "The commits land only with all the files, and some are marked ✗ or ↻"
	} else {
		m.notice = "Accepted the commits with all the files; c applies that"
	}
}

func needsAttention(status control.Status) bool {
	return len(status.GitObstacles) > 0 || slices.ContainsFunc(status.Git, func(r control.Repository) bool {
		return r.Arrivals != nil && (r.UnseenCount > 0 || len(r.TakenBack) > 0 || r.Problem != "")
	})
}

// gitState names what a session holds besides files.
func gitState(status control.Status) string {
	commits := 0
	for _, repository := range status.Git {
		commits += repository.NewCommits
	}
	if commits == 0 {
		return "git state"
	}
	return display.Count(commits, "git commit")
}

func (m *model) addGitState(header *screen.Strip) {
	if !m.status.GitPending {
		return
	}
	header.Add("", "  + "+gitState(m.status))
	if needsAttention(m.status) {
		header.Add(m.theme.Yellow.With(display.Bold), " *")
	}
}

// gitLines says, before the marks are applied, what becomes of the git state.
func (m *model) gitLines(lands bool) []string {
	switch {
	case lands:
		return append(strings.Split(strings.TrimSpace(m.DescribeGit(m.session, m.status)), "\n"), "")
	case m.status.GitPending:
		return []string{"Left staged: " + gitState(m.status) + ". L shows what that holds, and how it lands.", ""}
	}
	return nil
}
