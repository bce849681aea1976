package landing

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/history"
	"stagefs/gitctl/internal/operations"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Position describes where a real HEAD is: its ref, or "HEAD" when detached, then its commit.
func Position(ctx context.Context, workspace repo.Workspace, dir string) string {
	repository, ok := workspace.At(dir)
	if !ok {
		return ""
	}
	head, err := repository.Head(ctx)
	if err != nil {
		return ""
	}
	if head.Ref == "" {
		head.Ref = "HEAD"
	}
	return head.Ref + " " + head.Commit
}

func parsePosition(position string) repo.Head {
	ref, commit, _ := strings.Cut(position, " ")
	if ref == "HEAD" {
		ref = ""
	}
	return repo.Head{Ref: ref, Commit: commit}
}

// inspection gathers a report.
type inspection struct {
	state        overlaystore.GitState
	report       overlaystore.GitReport
	repositories map[string]overlaystore.Repository
	// pending describes what Prepare would import.
	pending strings.Builder
	facts   operations.Facts
}

// Inspect reports on the top repository, and on each one that the session has worked in.
func Inspect(ctx context.Context, indexes *repo.Indexes, state overlaystore.GitState) (overlaystore.GitReport, error) {
	workspace := indexes.Workspace
	in := &inspection{state: state, repositories: map[string]overlaystore.Repository{}}
	in.facts = operations.Facts{Imported: map[string]repo.Config{}, Sparse: map[string][]string{}, NewRefs: map[string]bool{}}
	groups := groupStaged(workspace, state.Staged)
	positions := map[string]string{".": ""}
	maps.Copy(positions, state.Positions)
	for dir, position := range positions {
		repository, ok := workspace.At(dir)
		if _, staged := workspace.HoldsWorkTree(repository.WorkTree); !ok || !staged {
			continue
		}
		head, err := repo.ReadHead(ctx, repo.Disk(repository.GitDir), repository.Git(), nil)
		if err != nil {
			return in.report, err
		}
		entry := overlaystore.Repository{Path: dir, Branch: head.Branch()}
		if then := parsePosition(position); position != "" && then.Ref != head.Ref {
			now, err := repository.Head(ctx)
			if err != nil {
				return in.report, err
			}
			if now.Commit != then.Commit {
				entry.SwitchedFrom, entry.SwitchedTo = describe(then), describe(now)
			}
		}
		in.repositories[dir] = entry
		if common, inside := workspace.Rel(repository.CommonDir); inside && groups[common] == nil && in.pinnedBehind(workspace, repository, head) {
			groups[common] = nil
		}
	}

	for _, dir := range slices.Sorted(maps.Keys(groups)) {
		err := withSurvey(ctx, indexes, state, dir, groups[dir], func(s *survey) error { return in.add(ctx, s) })
		if gitcmd.ExitCode(err) > 0 {
			// Status and discard must work after a session has damaged its git directory. Prepare
			// meets the same error, and explains it.
			fmt.Fprintf(&in.pending, "unreadable %q\n", dir)
		} else if err != nil {
			return in.report, err
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(in.repositories)) {
		in.report.Repositories = append(in.report.Repositories, in.repositories[dir])
	}
	if in.pending.Len() > 0 {
		in.report.Digest = fmt.Sprintf("%x", sha256.Sum256([]byte(in.pending.String())))
	}
	return in.report, operations.Find(ctx, workspace, state, in.facts, &in.report)
}

// pinnedBehind reports, without running git, whether the real HEAD may have left the pinned one.
func (in *inspection) pinnedBehind(workspace repo.Workspace, repository repo.Repository, head repo.Head) bool {
	files := []string{path.Join(repository.GitDir, "HEAD"), path.Join(repository.CommonDir, "reftable/tables.list")}
	if head.Ref != "" {
		files = append(files, path.Join(repository.CommonDir, head.Ref))
	}
	base, now := repo.Dir{Tree: in.state.Base, Path: "."}, workspace.Real()
	differs := func(file string) bool {
		rel, _ := workspace.Rel(file)
		pinned, _ := base.Read(rel)
		current, _ := now.Read(rel)
		return pinned != current
	}
	if head.Ref != "" && !repo.Disk(repository.CommonDir).Has(head.Ref) {
		files = append(files, path.Join(repository.CommonDir, "packed-refs"))
	}
	return slices.ContainsFunc(files, differs)
}

func (in *inspection) add(ctx context.Context, s *survey) error {
	for _, w := range s.worktrees {
		entry, listed := in.repositories[w.dir]
		if w.dir == "" || !listed && w.inCommon != "." && !w.changed() {
			continue
		}
		entry.Path, entry.Branch, entry.HeadMoved = w.dir, w.view.Branch(), w.base != w.real
		if err := in.addAncestors(ctx, s, w); err != nil {
			// Not wrapped, so that it is not taken for damage and passed over: without the
			// ancestors, a commit could revert the owner's.
			return fmt.Errorf("reading the commit that the session is pinned at: %v", err)
		}
		var err error
		if entry.NewCommits, err = s.countNewCommits(ctx, w); err != nil {
			return err
		}
		in.repositories[w.dir] = entry
		for _, change := range w.sparseChanges() {
			gitDir := path.Join(s.dir, w.inCommon)
			in.facts.Sparse[gitDir] = append(in.facts.Sparse[gitDir], path.Join(w.dir, string(change.Path)))
		}
	}
	for _, name := range s.changedRefs() {
		in.facts.NewRefs[path.Join(s.dir, name)] = s.base.refs[name] == ""
	}
	settings, err := s.upstreams(ctx)
	if err != nil {
		return err
	}
	for _, setting := range settings {
		config := path.Join(s.dir, "config")
		in.facts.Imported[config] = append(in.facts.Imported[config], repo.Setting{Key: string(setting.Key), Value: string(setting.Value)})
		fmt.Fprintf(&in.pending, "setting %q %q\n", s.dir, setting)
	}
	return s.describeWork(&in.pending)
}

func (w *worktree) changed() bool {
	return w.view != w.base || w.index != nil || w.begun.Name != "" || w.autostash != ""
}

// describeWork writes a line for each thing that the session did to the repository.
func (s *survey) describeWork(out io.Writer) error {
	if s.removed {
		fmt.Fprintf(out, "removed %q\n", s.dir)
	}
	if s.migrated() {
		fmt.Fprintf(out, "migrated %q\n", s.dir)
	}
	for _, name := range s.changedRefs() {
		fmt.Fprintf(out, "ref %q %q %s %s\n", s.dir, name, s.base.refs[name], s.view.refs[name])
	}
	for _, w := range s.worktrees {
		if w.changed() {
			fmt.Fprintf(out, "worktree %q %q %q %q%s\n", s.dir, w.inCommon, w.view, w.begun, w.autostash)
		}
		for _, change := range w.index {
			fmt.Fprintf(out, "index %q %v\n", change.Path, change.New)
		}
	}
	for _, w := range s.made {
		if w.view.Ref == "" && s.touched("objects") {
			fmt.Fprintf(out, "detached %q %q %s\n", s.dir, w.inCommon, w.view.Commit)
		}
	}
	if s.view.refs[stashRef] != s.base.refs[stashRef] || s.touched("logs/"+stashRef) {
		log, err := s.view.dir.Read("logs/" + stashRef)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "stash %q %s %q\n", s.dir, s.view.refs[stashRef], log)
	}
	if s.touched("shallow") {
		cut, err := shallowCommits(s.view.dir)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "shallow %q %s\n", s.dir, cut)
	}
	for _, file := range s.stagedMatching(lfsObject) {
		fmt.Fprintf(out, "lfs %q %q\n", s.dir, file)
	}
	return nil
}

// countNewCommits counts those of the lines that a work tree reports.
func (s *survey) countNewCommits(ctx context.Context, w *worktree) (int, error) {
	lines := s.lines()
	known := s.knownTips(lines)
	tips := tipsOf(slices.DeleteFunc(lines, func(l *line) bool { return l.listedIn != w || strings.HasPrefix(l.ref, tagPrefix) }))
	if len(tips) == 0 {
		return 0, nil
	}
	if !s.format.SHA256 {
		stop := map[string]bool{}
		for _, id := range known {
			stop[id] = true
		}
		// The walk saves copying the session's objects for git, which status should not pay for.
		if met, err := history.Walk(ctx, s.view.dir, s.stagedMatching(packFile), tips, stop); err == nil {
			onlyInSession, err := repo.Missing(ctx, s.git(), met)
			if err != nil {
				return 0, err
			}
			unreachable, err := s.commitsBetween(ctx, met, known)
			return len(onlyInSession) + len(unreachable), err
		}
	}
	if err := s.copyObjects(); err != nil {
		return 0, err
	}
	commits, err := s.commitsBetween(ctx, tips, known)
	return len(commits), err
}
