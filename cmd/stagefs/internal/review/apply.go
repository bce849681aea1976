package review

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

// confirmApply says what the marks would do, and asks.
func (m *model) confirmApply() {
	if m.status.Branch != nil {
		m.confirmInBranch()
		return
	}
	landsGit, gitDigest := m.landsGit(), ""
	lines := m.gitLines(landsGit)
	for _, part := range []struct {
		heading string
		verdict verdict
	}{{"Commit to the real tree:", accepted}, {"Discard:", discarded}} {
		choices := m.marks.choices(part.verdict)
		if len(choices) > 0 {
			lines = append(lines, part.heading)
		}
		for _, choice := range choices {
			if lines = append(lines, "  "+choice.Path.Display()); choice.Hunks != nil {
				lines[len(lines)-1] += "  (in part)"
			}
		}
	}
	if !landsGit && m.marks.count(accepted|discarded) == 0 {
		m.notice = "Nothing is marked: a accepts, d discards"
		return
	}
	title := fmt.Sprintf("Commit %d and discard %d? The rest stays staged.", m.marks.count(accepted), m.marks.count(discarded))
	if landsGit {
		gitDigest = m.status.Digest
		title = fmt.Sprintf("Commit %d, land %s, and discard %d?", m.marks.count(accepted), gitState(m.status), m.marks.count(discarded))
	}
	if n := m.marks.count(outdated); n > 0 {
		lines = append([]string{display.Count(n, "file") + " changed after you marked it (↻), and will be left out.", ""}, lines...)
	}
	m.dialog = &dialog{title: title, lines: lines, confirm: func() tea.Cmd { return m.apply(applying{gitDigest: gitDigest}) }, aboutMarks: true, aboutGit: landsGit}
}

// applying says how the marks are applied.
type applying struct {
	// gitDigest, if set, lands the git state too, provided that status still has this digest.
	gitDigest string
	// message and onlyDiscards are for a branch session.
	message      string
	onlyDiscards bool
}

// apply commits first: if that is refused, nothing has been discarded either. With the digest of the
// status that was shown, it lands the git state too.
func (m *model) apply(how applying) tea.Cmd {
	m.applying = true
	m.refreshes++
	session, left := m.session, maps.Clone(m.marks)
	return func() tea.Msg {
		committed, err := m.commit(session, how, left)
		dropped := ""
		if err == nil {
			dropped, err = m.discard(session, left)
		}
		return update(func() tea.Cmd {
			report := committed + dropped
			m.applying, m.outdated, m.marks, m.report = false, true, left, m.report+report
			m.gitAccepted = false
			lines := strings.Split(strings.TrimSpace(report), "\n")
			if err != nil {
				next := m.fail(err)
				if m.dialog != nil && report != "" {
					m.dialog.lines = append(append(m.dialog.lines, "", "Before that:"), lines...)
				}
				return next
			}
			if m.notice = lines[0]; len(lines) > 1 {
				m.dialog = &dialog{title: "Done", lines: lines}
			}
			return nil
		})
	}
}

// commit lands what is accepted, and takes it out of the marks.
func (m *model) commit(session string, how applying, left marks) (report string, err error) {
	choices := left.choices(accepted)
	params := control.CommitParams{Session: session, Select: choices, Env: m.Env, Message: how.message}
	var result control.CommitResult
	switch {
	case how.onlyDiscards:
		return "", nil
	case how.gitDigest != "":
		result, err = commitWithGit(m.ctx, m.Client, params, how.gitDigest)
	case len(choices) == 0:
		return "", nil
	default:
		result, err = m.Client.Commit(m.ctx, params)
		if failure, ok := errors.AsType[*control.Error](err); ok {
			retry := m.Reader(session)
			retry.CommitArgs = []string{"--patch"}
			failure.Remedy = retry.Complete(failure.Remedy)
		}
	}
	if err != nil {
		return "", err
	}
	for _, choice := range choices {
		old := left[choice.Path]
		if delete(left, choice.Path); old.all()&discarded == 0 {
			continue
		}
		params := control.HunksParams{Session: session, Paths: []control.Path{choice.Path}}
		left[choice.Path] = &mark{whole: outdated}
		if rest := fetch(m.ctx, m.Client, params)[choice.Path].file; rest != nil {
			if carried := old.afterCommit(rest); carried != nil {
				left[choice.Path] = carried
				continue
			}
		}
		report += fmt.Sprintf("Not discarded, since its hunks are different now: %s\n", choice.Path.Display())
	}
	return m.DescribeCommit(session, result) + report, nil
}

func (m *model) discard(session string, left marks) (report string, err error) {
	choices := left.choices(discarded)
	if len(choices) == 0 {
		return "", nil
	}
	result, err := m.Client.Discard(m.ctx, control.DiscardParams{Session: session, Select: choices})
	if err != nil {
		return "", err
	}
	for _, choice := range choices {
		delete(left, choice.Path)
	}
	report = fmt.Sprintf("Discarded %s; `stagefs undo` takes that back.\n", display.Count(len(result.DiscardedPaths), "change"))
	return m.Reader(session).Complete(report), nil
}
