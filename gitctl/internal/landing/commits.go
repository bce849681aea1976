package landing

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

// line is a line of history that arrives: a branch, a tag or a detached HEAD that the session moved.
type line struct {
	// ref is empty for a detached HEAD.
	ref, tip string
	// dir is the work tree that its paths lie in. checkedOut says that the view has it there, or has a
	// line that builds on it.
	dir        string
	checkedOut bool
	// listedIn is the real work tree that reports it.
	listedIn *worktree
}

func (l *line) branch() string {
	if branch, ok := strings.CutPrefix(l.ref, repo.BranchPrefix); ok {
		return branch
	}
	return ""
}

func (l *line) title() string {
	if l.ref == "" {
		return "the detached HEAD"
	}
	return refTitle(l.ref)
}

// lines leaves out remote-tracking refs: what was only fetched changes no branch of the owner's.
func (s *survey) lines() []*line {
	main := s.worktrees[0]
	var lines []*line
	for _, name := range s.changedRefs() {
		if tip := s.view.refs[name]; tip != "" && !strings.HasPrefix(name, remotePrefix) {
			lines = append(lines, &line{ref: name, tip: tip, dir: cmp.Or(main.dir, "."), listedIn: main})
		}
	}
	for _, w := range slices.Concat(s.worktrees, s.made) {
		at := slices.IndexFunc(lines, func(l *line) bool { return l.ref != "" && l.ref == w.view.Ref })
		if w.view.Ref == "" && w.view.Commit != "" && w.view != w.base {
			at, lines = len(lines), append(lines, &line{tip: w.view.Commit, dir: cmp.Or(main.dir, "."), listedIn: main})
		}
		if at < 0 || w.dir == "" {
			continue
		}
		lines[at].dir, lines[at].checkedOut = w.dir, true
		if !slices.Contains(s.made, w) {
			lines[at].listedIn = w
		}
	}
	return lines
}

// knownTips returns where the lines' history stops being new. Other real refs do not count: a commit
// that was pushed, or put on another branch, is still new to the branch that it lands on.
func (s *survey) knownTips(lines []*line) []string {
	known := slices.Collect(maps.Values(s.base.refs))
	for _, l := range lines {
		known = append(known, s.realRefs[l.ref])
	}
	for _, w := range s.worktrees {
		known = append(known, w.base.Commit, w.real.Commit)
	}
	return slices.DeleteFunc(known, func(id string) bool { return id == "" })
}

func tipsOf(lines []*line) []string {
	tips := make([]string, len(lines))
	for i, l := range lines {
		tips[i] = l.tip
	}
	return tips
}

// newCommit is a commit that arrives.
type newCommit struct {
	id      string
	parents []string
	line    *line
	// subject and changes are filled in by describeCommits. A merge's changes are those of its own,
	// which no parent has.
	subject string
	changes []treeChange
}

// newHistory is the commits that arrive in one repository.
type newHistory struct {
	// lines has those with a new commit at their tip; the others only move to a known one.
	lines, toKnown []*line
	// commits is sorted newest first.
	commits []*newCommit
	byID    map[string]*newCommit
}

func (s *survey) readNewHistory(ctx context.Context) (*newHistory, error) {
	lines := s.lines()
	return s.historyOf(ctx, lines, s.knownTips(lines))
}

// historyOf reads the commits that some lines have, and the known commits lack.
func (s *survey) historyOf(ctx context.Context, lines []*line, known []string) (*newHistory, error) {
	h := &newHistory{lines: lines, byID: map[string]*newCommit{}}
	if len(h.lines) == 0 {
		return h, nil
	}
	if err := s.copyObjects(); err != nil {
		return nil, err
	}
	if err := s.peel(ctx, h.lines); err != nil {
		return nil, err
	}
	records, err := s.commitsBetween(ctx, tipsOf(h.lines), known, "--parents", "--date-order")
	position := map[string]int{}
	for i, record := range records {
		ids := strings.Fields(record)
		commit := &newCommit{id: ids[0], parents: ids[1:]}
		h.commits, h.byID[commit.id], position[commit.id] = append(h.commits, commit), commit, i
	}
	h.toKnown = slices.DeleteFunc(slices.Clone(h.lines), func(l *line) bool { return h.byID[l.tip] != nil })
	h.lines = slices.DeleteFunc(h.lines, func(l *line) bool { return h.byID[l.tip] == nil })

	// A commit on several lines goes under a branch of the owner's, else under the one that had it first.
	rank := func(l *line) int {
		return slices.Index([]bool{l.branch() != "" && s.realRefs[l.ref] != "", l.branch() != "", l.ref == "", true}, true)
	}
	elsewhere := func(l *line) int { return slices.Index([]bool{l.checkedOut, true}, true) }
	slices.SortStableFunc(h.lines, func(a, b *line) int {
		return cmp.Or(rank(a)-rank(b), position[b.tip]-position[a.tip], elsewhere(a)-elsewhere(b))
	})
	for _, l := range h.lines {
		h.walk(l.tip, func(commit *newCommit) bool {
			unclaimed := commit.line == nil
			commit.line = cmp.Or(commit.line, l)
			return unclaimed
		})
	}
	h.spreadCheckedOut()
	return h, err
}

func (h *newHistory) spreadCheckedOut() {
	for _, l := range slices.DeleteFunc(slices.Clone(h.lines), func(l *line) bool { return !l.checkedOut }) {
		seen := map[string]bool{}
		h.walk(l.tip, func(commit *newCommit) bool {
			if below := commit.line; below.tip == commit.id && !below.checkedOut {
				below.dir, below.checkedOut = l.dir, true
			}
			isNew := !seen[commit.id]
			seen[commit.id] = true
			return isNew
		})
	}
}

// peel replaces each annotated tag by its commit.
func (s *survey) peel(ctx context.Context, lines []*line) error {
	tags := slices.DeleteFunc(slices.Clone(lines), func(l *line) bool { return !strings.HasPrefix(l.ref, tagPrefix) })
	if len(tags) == 0 {
		return nil
	}
	out, err := s.git().Output(ctx, gitcmd.Join(tipsOf(tags), "^{}\n"), "cat-file", "--batch-check=%(objectname)")
	for i, id := range gitcmd.Split(out, "\n") {
		if repo.IsID(id) {
			tags[i].tip = id
		}
	}
	return err
}

// walk visits the new commits from tip down, and goes on to the parents of those that visit accepts.
func (h *newHistory) walk(tip string, visit func(*newCommit) bool) {
	for pending := []string{tip}; len(pending) > 0; pending = pending[1:] {
		if commit := h.byID[pending[0]]; commit != nil && visit(commit) {
			pending = append(pending, commit.parents...)
		}
	}
}

// starts returns the known commits that a line builds on; "" stands for the start of all history.
func (h *newHistory) starts(l *line) []string {
	var starts []string
	seen := map[string]bool{}
	h.walk(l.tip, func(commit *newCommit) bool {
		if seen[commit.id] {
			return false
		}
		seen[commit.id] = true
		for _, parent := range commit.parents {
			if h.byID[parent] == nil && !slices.Contains(starts, parent) {
				starts = append(starts, parent)
			}
		}
		return true
	})
	if starts == nil {
		return []string{""}
	}
	return starts
}

// netChanges returns what a line changes in all, by path in the workspace. What it only takes over
// by merging a known commit is left out.
func (s *survey) netChanges(ctx context.Context, h *newHistory, l *line) (map[string]treeChange, error) {
	const mostStarts = 8
	starts := h.starts(l)
	var net map[string]treeChange
	for _, start := range starts[:min(len(starts), mostStarts)] {
		changes, err := s.treeChanges(ctx, l.dir, start, l.tip)
		if err != nil {
			return nil, err
		}
		if net == nil {
			net = changes
		}
		maps.DeleteFunc(net, func(name string, _ treeChange) bool { return changes[name].path == "" })
	}
	return net, nil
}

// treeChange is a path that differs between two trees. An entry is zero where there is none.
type treeChange struct {
	// path is relative to the workspace.
	path          string
	before, after repo.Entry
}

// treeChanges compares two commits of the work tree dir. "" stands for the empty tree.
func (s *survey) treeChanges(ctx context.Context, dir, from, to string) (map[string]treeChange, error) {
	empty := s.format.EmptyID("tree")
	out, err := s.git().Output(ctx, "", "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", cmp.Or(from, empty), cmp.Or(to, empty))
	if err != nil {
		return nil, err
	}
	changes := map[string]treeChange{}
	for record := range slices.Chunk(gitcmd.Split(out, "\x00"), 2) {
		change := parseChange(record[0], dir, record[1])
		changes[change.path] = change
	}
	return changes, nil
}

// parseChange reads git's raw format: a colon for each parent, the modes, the IDs, and the status.
func parseChange(record, dir, name string) treeChange {
	fields := strings.Fields(strings.TrimLeft(record, ":"))
	sides := len(fields) / 2
	entry := func(side int) repo.Entry {
		if strings.Trim(fields[side], "0") == "" {
			return repo.Entry{}
		}
		return repo.Entry{Path: name, Mode: fields[side], ID: fields[sides+side]}
	}
	return treeChange{path: path.Join(dir, name), before: entry(0), after: entry(sides - 1)}
}

// log runs git log on exactly these commits. The session's attributes must not hide what they hold.
func (s *survey) log(commits []*newCommit, options ...string) (git gitcmd.Git, input string, args []string) {
	var ids strings.Builder
	for _, commit := range commits {
		ids.WriteString(commit.id + "\n")
	}
	return s.git().WithEnv("GIT_ATTR_SOURCE=" + s.format.EmptyID("tree")), ids.String(),
		slices.Concat([]string{"log", "--stdin", "--no-walk=unsorted", "--root", "--no-notes", "--no-mailmap", "--ignore-submodules=none"}, options)
}

func (s *survey) describeCommits(ctx context.Context, commits []*newCommit) error {
	if len(commits) == 0 {
		return nil
	}
	git, input, args := s.log(commits, "-z", "--raw", "-c", "--no-renames", "--no-abbrev", "--format=subject %s")
	out, err := git.Output(ctx, input, args...)
	if err != nil {
		return err
	}
	at, records := -1, gitcmd.Split(out, "\x00")
	for i := 0; i < len(records); i++ {
		record := strings.TrimPrefix(records[i], "\n")
		if subject, starts := strings.CutPrefix(record, "subject "); starts {
			at++
			commits[at].subject = subject
		} else if strings.HasPrefix(record, ":") {
			i++
			commits[at].changes = append(commits[at].changes, parseChange(record, commits[at].line.dir, records[i]))
		}
	}
	return nil
}
