package task

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

// forecastRebase counts the commits that From has gained, and finds where a rebase on them would stop.
// loose is the uncommitted work, which is put back last.
func (rv *review) forecastRebase(ctx context.Context, loose []*change) (behind int, conflicts []string, err error) {
	w := rv.top
	if behind, err = rv.countBehind(ctx); behind == 0 || w.unfinished.Name != "" {
		return behind, nil, err
	}
	if key := strings.Join([]string{rv.onto, rv.fork, w.headOrBase(), rv.digest(wholePicks(loose))}, " "); key != rv.forecast.key {
		if conflicts, err = rv.rehearse(ctx, loose); err != nil {
			return behind, nil, err
		}
		rv.forecast.key, rv.forecast.conflicts = key, conflicts
	}
	return behind, rv.forecast.conflicts, nil
}

func (rv *review) countBehind(ctx context.Context) (int, error) {
	if rv.onto == "" || rv.onto == rv.fork {
		return 0, nil
	}
	count, err := rv.top.git.Line(ctx, "rev-list", "--count", rv.onto, "^"+rv.top.headOrBase())
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

// rehearse replays, among the drafts, the commits that change a path which From has changed too.
func (rv *review) rehearse(ctx context.Context, loose []*change) (conflicts []string, err error) {
	w := rv.top
	upstream, err := w.differences(ctx, rv.fork, rv.onto)
	if err != nil {
		return nil, err
	}
	contested := overlapsWith(slices.Collect(maps.Keys(upstream)))
	steps, err := rv.stepsOfRebase(ctx)
	if err != nil {
		return nil, err
	}
	loose = slices.DeleteFunc(slices.Clone(loose), func(c *change) bool { return c.tree != w || w.foreign[c.path] })
	last := step{parent: w.headOrBase()}
	for _, c := range loose {
		last.paths = append(last.paths, c.path)
	}
	steps = append(steps, last)
	// Steps after the last one that overlaps cannot conflict.
	for len(steps) > 0 && !slices.ContainsFunc(steps[len(steps)-1].paths, contested) {
		steps = steps[:len(steps)-1]
	}
	git := w.git.WithEnv("GIT_AUTHOR_NAME=stagefs", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=stagefs", "GIT_COMMITTER_EMAIL=")
	if len(steps) > 0 && steps[len(steps)-1].commit == "" {
		if steps[len(steps)-1].commit, err = rv.draftCommit(ctx, git, loose); err != nil {
			return nil, err
		}
	}
	// A long history is replayed in one step, which can only miss a conflict that a later commit removes.
	const mostSteps = 40
	if len(steps) > mostSteps {
		steps = []step{{commit: steps[len(steps)-1].commit, parent: rv.fork}}
	}
	tree := rv.onto + "^{tree}"
	for _, next := range steps {
		// With the step's parent as its own, the tree so far merges as in a cherry-pick.
		soFar, err := git.Line(ctx, "commit-tree", "-m", "rehearsal", "-p", next.parent, tree)
		if err != nil {
			return nil, err
		}
		if tree, conflicts, err = mergeTrees(ctx, git, soFar, next.commit); err != nil {
			// A git that cannot merge without a work tree leaves only the paths to go by.
			return slices.DeleteFunc(next.paths, func(name string) bool { return !contested(name) }), ctx.Err()
		}
		if conflicts != nil {
			return conflicts, nil
		}
	}
	return nil, nil
}

// overlapsWith returns a test for a path that is one of names, lies below one, or holds one.
func overlapsWith(names []string) func(string) bool {
	files, dirs := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		files[name] = true
		for dir := path.Dir(name); dir != "." && !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	return func(name string) bool {
		for above := name; above != "."; above = path.Dir(above) {
			if files[above] {
				return true
			}
		}
		return dirs[name]
	}
}

// step is a commit that a rebase replays. That of the uncommitted work is made only if it is needed.
type step struct {
	commit, parent string
	paths          []string
}

// stepsOfRebase lists the commits oldest first. Like a rebase, it leaves out merges and what From has already.
func (rv *review) stepsOfRebase(ctx context.Context) (steps []step, err error) {
	out, err := rv.top.git.Output(ctx, "", "log", "--reverse", "--topo-order", "--no-merges", "--cherry-pick", "--right-only", "--no-renames",
		"--name-only", "-z", "--format=/%H %P", rv.onto+"..."+rv.top.headOrBase(), "^"+rv.fork)
	for _, record := range gitcmd.Split(out, "\x00") {
		// No path starts with a slash.
		if ids, starts := strings.CutPrefix(record, "/"); starts {
			commit, parent, _ := strings.Cut(ids, " ")
			steps = append(steps, step{commit: commit, parent: parent})
		} else if last := len(steps) - 1; len(steps[last].paths) == 0 {
			steps[last].paths = []string{strings.TrimPrefix(record, "\n")}
		} else {
			steps[last].paths = append(steps[last].paths, record)
		}
	}
	return slices.DeleteFunc(steps, func(s step) bool { return s.parent == "" }), err
}

func (rv *review) draftCommit(ctx context.Context, git gitcmd.Git, changes []*change) (string, error) {
	edits := make([]repo.Entry, len(changes))
	for i, c := range changes {
		edits[i] = c.new
	}
	tree, err := rv.writeTree(ctx, git, edits)
	if err != nil {
		return "", err
	}
	return git.Line(ctx, "commit-tree", "-m", "uncommitted", "-p", rv.top.headOrBase(), tree)
}

// writeTree writes the tree of the session's HEAD with some entries changed.
func (rv *review) writeTree(ctx context.Context, git gitcmd.Git, edits []repo.Entry) (string, error) {
	dir, remove, err := rv.workspace.TempDir()
	if err != nil {
		return "", err
	}
	defer remove()
	git = repo.OwnIndex(git, filepath.Join(dir, "index"))
	if err := git.Run(ctx, "", "read-tree", rv.top.headOrBase()); err != nil {
		return "", err
	}
	if err := rv.top.setEntries(ctx, git, edits); err != nil {
		return "", err
	}
	// A partial clone lacks blobs, and must not fetch them for this.
	return git.Line(ctx, "write-tree", "--missing-ok")
}
