package landing

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
)

// chooseHeads says where each real work tree will stand: at the view's HEAD, or where it is.
func (p *planner) chooseHeads(judged verdicts) []repo.Head {
	heads := make([]repo.Head, len(p.worktrees))
	for i, w := range p.worktrees {
		heads[i] = w.real
		if p.canFollow(w, judged) {
			heads[i] = w.view
		}
	}
	return heads
}

func (p *planner) canFollow(w *worktree, judged verdicts) bool {
	if w.view == w.base || w.foreign || w.begun.Name != "" || w.busy.Name != "" {
		return false
	}
	// The owner may have gone to the session's branch, as long as that left the files alone.
	if w.real.Commit != w.base.Commit || w.real.Ref != w.base.Ref && w.real.Ref != w.view.Ref {
		return false
	}
	name := w.view.Ref
	if name == "" {
		return true
	}
	if slices.ContainsFunc(p.worktrees, func(other *worktree) bool {
		return other != w && !other.leaving && (other.real.Ref == name || other.busy.Ref == name)
	}) {
		return false
	}
	reason, pending := judged[name]
	return pending && reason == "" || p.realRefs[name] == w.view.Commit
}

// planArriving names the linked worktrees that come or go with the commit's files.
func (p *planner) planArriving(ctx context.Context) error {
	for _, w := range slices.Concat(p.worktrees, p.made) {
		if w.leaving || slices.Contains(p.made, w) {
			p.plan.Arriving = append(p.plan.Arriving, intent.Bytes(path.Join(p.dir, w.inCommon)))
		}
	}
	// A new worktree may never arrive, so its commits need a ref.
	for _, w := range p.made {
		if w.view.Ref == "" && w.view.Commit != "" {
			if err := p.keepIfLoose(ctx, w, "detached", w.view.Commit, "The session's detached HEAD is at %s."); err != nil {
				return err
			}
		}
		if err := p.keepWaitingIndex(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

// keepWaitingIndex is for a new worktree that stays staged. Its objects move to the real repository,
// where git would prune those that only its index names.
func (p *planner) keepWaitingIndex(ctx context.Context, w *worktree) error {
	if !p.touched("objects") || slices.Contains(p.state.Landing, path.Join(p.dir, w.inCommon, "gitdir")) {
		return nil
	}
	if present, err := p.loadIndex(w); !present || err != nil {
		return err
	}
	return p.keepIndex(ctx, w)
}

// loadIndex gives the view's shadow a work tree's index, if the view has one.
func (p *planner) loadIndex(w *worktree) (present bool, err error) {
	gitDir := p.view.dir.Sub(w.inCommon)
	content, err := gitDir.Read("index")
	if err != nil || content == "" {
		return false, err
	}
	return true, p.view.shadow.PutIndex([]byte(content), gitDir)
}

func (p *planner) planWorktree(ctx context.Context, w *worktree, head repo.Head) error {
	if err := p.planHead(ctx, w, head); err != nil {
		return err
	}
	if err := p.keepUnfinished(ctx, w); err != nil {
		return err
	}
	changes, err := p.planIndex(ctx, w, head)
	if err != nil || changes == nil && head == w.real {
		return err
	}
	p.plan.Worktrees = append(p.plan.Worktrees, intent.Worktree{
		GitDir: intent.Bytes(path.Join(p.dir, w.inCommon)), Dir: intent.Bytes(w.dir), Index: changes,
		Old: intent.Head{Ref: intent.Bytes(w.real.Ref), Commit: w.real.Commit},
		New: intent.Head{Ref: intent.Bytes(head.Ref), Commit: head.Commit},
	})
	return nil
}

func (p *planner) planHead(ctx context.Context, w *worktree, head repo.Head) error {
	switch {
	case head.Ref != w.real.Ref && head.Ref != "":
		p.note(w, "Switched to %s.", refTitle(head.Ref))
	case head != w.real && head.Ref == "":
		p.note(w, "HEAD is now detached at %s.", short(head.Commit))
	case head != w.view && w.view != w.base:
		p.note(w, "HEAD stays at %s, so the session's files arrive as uncommitted changes.", printable(describe(head)))
	}
	// No branch holds the commits of a detached HEAD, on either side.
	if w.view.Ref == "" && w.view != w.base {
		if err := p.keepIfLoose(ctx, w, "detached", w.view.Commit, "The session's detached HEAD is at %s."); err != nil {
			return err
		}
	}
	if w.real.Ref == "" && head != w.real {
		return p.keepIfLoose(ctx, w, "previous", w.real.Commit, "The commit that HEAD was detached at is at %s.")
	}
	return nil
}

// keepIfLoose keeps a commit that no ref will reach, and says so with a sentence that takes the ref.
func (p *planner) keepIfLoose(ctx context.Context, w *worktree, name, id, sentence string) error {
	loose, err := p.commitsBetween(ctx, []string{id}, slices.Collect(maps.Values(p.final.ids)), "--max-count=1")
	if loose != nil {
		p.note(w, sentence, p.keep(name, id))
	}
	return err
}

// keepUnfinished keeps the commits that only an unfinished operation names.
func (p *planner) keepUnfinished(ctx context.Context, w *worktree) error {
	merging, putAside := "", w.autostash
	if w.begun.Name != "" {
		p.note(w, "The session left a %s unfinished; it is not carried over, so check the files for conflict markers.", w.begun.Name)
		gitDir := p.view.dir.Sub(w.inCommon)
		byRebase, err := gitDir.Read(path.Join(w.begun.Marker, "autostash"))
		if err == nil {
			merging, err = gitDir.Read("MERGE_HEAD")
		}
		if err != nil {
			return err
		}
		putAside += " " + byRebase
	}
	for _, source := range []struct{ ids, name, sentence string }{
		{merging, "merging", "What it was merging is at %s."},
		{putAside, "autostash", "The changes that it had put aside are at %s, for `git stash apply`."},
	} {
		for _, id := range strings.Fields(source.ids) {
			if !repo.IsID(id) {
				continue
			}
			if err := p.keepIfLoose(ctx, w, source.name, id, source.sentence); err != nil {
				return err
			}
		}
	}
	return nil
}

// planIndex merges the session's index into the real one, path by path, as a two-tree merge does:
// an entry that the owner has changed since the pin stays. The view's index makes sense only
// against the view's HEAD, so it stays behind with that.
func (p *planner) planIndex(ctx context.Context, w *worktree, head repo.Head) ([]intent.IndexChange, error) {
	if w.index == nil {
		return nil, nil
	}
	// An index that was only deleted says nothing about what should be in it.
	if present, err := p.loadIndex(w); !present || err != nil {
		return nil, err
	}
	if w.foreign {
		return nil, p.keepIndex(ctx, w)
	}
	if headStays := head != w.view && w.view != w.base; headStays || w.begun.Name != "" {
		flags, err := p.planSparseFlags(ctx, w)
		return flags, errors.Join(err, p.keepIndex(ctx, w))
	}
	wanted, err := p.withoutPlaceholders(ctx, w.index)
	if err == nil {
		wanted, err = p.withoutTakenBack(ctx, w, wanted)
	}
	if err != nil {
		return nil, err
	}
	inReal, err := p.realIndex(ctx, w, wanted)
	if err != nil {
		return nil, err
	}
	var changes []intent.IndexChange
	var contested []string
	for _, change := range wanted {
		switch now := intent.Entries(inReal, change.Path); {
		case slices.Equal(now, change.New):
		case intent.SameContent(now, change.Old):
			changes = append(changes, intent.IndexChange{Path: change.Path, Old: now, New: change.New})
		case !intent.SameContent(now, change.New):
			contested = append(contested, string(change.Path))
		}
	}
	if changes != nil && head == w.real {
		p.note(w, "Updated the index for %s.", list(pathsOf(changes), printable))
	}
	if contested == nil {
		return changes, nil
	}
	p.note(w, "The real index keeps its own version of %s.", list(contested, printable))
	return changes, p.keepIndex(ctx, w)
}

// realIndex returns a work tree's real index, with an entry of its own for each of the changes.
func (p *planner) realIndex(ctx context.Context, w *worktree, changes []intent.IndexChange) (repo.Index, error) {
	index, err := p.readIndex(ctx, repo.Disk(p.real.CommonDir), w)
	if err != nil {
		return nil, err
	}
	return index.Expand(ctx, p.git(), intent.Holding(changes))
}

// sparseChanges returns the changes that take a path out of a sparse checkout, or put it back in.
func (w *worktree) sparseChanges() []intent.IndexChange {
	return slices.DeleteFunc(slices.Clone(w.index), func(change intent.IndexChange) bool {
		return len(change.Old) != 1 || len(change.New) != 1 || change.Old[0].SkipWorktree == change.New[0].SkipWorktree
	})
}

// planSparseFlags is for an index that stays behind. The files of a sparse checkout come and go all
// the same, so the real index must learn which are left out.
func (p *planner) planSparseFlags(ctx context.Context, w *worktree) (changes []intent.IndexChange, err error) {
	wanted := w.sparseChanges()
	if len(wanted) == 0 {
		return nil, nil
	}
	inReal, err := p.realIndex(ctx, w, wanted)
	for _, change := range wanted {
		if now := intent.Entries(inReal, change.Path); len(now) == 1 && now[0].SkipWorktree != change.New[0].SkipWorktree {
			flagged := now[0]
			flagged.SkipWorktree = change.New[0].SkipWorktree
			changes = append(changes, intent.IndexChange{Path: change.Path, Old: now, New: []intent.Entry{flagged}})
		}
	}
	return changes, err
}

func pathsOf(changes []intent.IndexChange) []string {
	paths := make([]string, len(changes))
	for i, change := range changes {
		paths[i] = string(change.Path)
	}
	return paths
}

// withoutPlaceholders takes out the entries of `git add --intent-to-add`, which would otherwise
// arrive as empty files ready to be committed.
func (p *planner) withoutPlaceholders(ctx context.Context, changes []intent.IndexChange) ([]intent.IndexChange, error) {
	emptyBlob := p.format.EmptyID("blob")
	isEmpty := func(change intent.IndexChange) bool { return len(change.New) == 1 && change.New[0].ID == emptyBlob }
	if !slices.ContainsFunc(changes, isEmpty) {
		return changes, nil
	}
	out, err := p.git().Output(ctx, "", "diff-index", "--cached", "--ita-invisible-in-index", "--name-only", "-z", p.format.EmptyID("tree"))
	added := gitcmd.Split(out, "\x00")
	changes = slices.Clone(changes)
	for i, change := range changes {
		if _, found := slices.BinarySearch(added, string(change.Path)); isEmpty(change) && !found {
			changes[i].New = nil
		}
	}
	return changes, err
}

// keepIndex keeps the view's index as a commit, if it holds anything that the view's HEAD does not.
func (p *planner) keepIndex(ctx context.Context, w *worktree) error {
	against, parent := p.format.EmptyID("tree"), []string(nil)
	if w.view.Commit != "" {
		against, parent = w.view.Commit, []string{"-p", w.view.Commit}
	}
	err := p.git().Run(ctx, "", "diff-index", "--cached", "--quiet", "--ita-invisible-in-index", against, "--")
	if gitcmd.ExitCode(err) != 1 {
		return err
	}
	id := p.format.ZeroID()
	if !p.dryRun {
		index, err := p.readIndex(ctx, p.view.dir, w)
		if err == nil {
			index, err = index.Expand(ctx, p.git(), func(repo.Entry) bool { return true })
		}
		if err != nil {
			return err
		}
		// Of a conflict, a commit can hold only one side; ours is the session's own.
		var merged []repo.Entry
		for _, entry := range index {
			if entry.Stage == 0 || entry.Stage == 2 {
				merged = append(merged, repo.Entry{Path: entry.Path, Mode: entry.Mode, ID: entry.ID})
			}
		}
		git := repo.OwnIndex(intent.Durable(p.real.Git()), filepath.Join(p.base.shadow.Dir, strings.ReplaceAll(w.inCommon, "/", "-")+".index")).
			WithEnv("GIT_AUTHOR_NAME=stagefs", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=stagefs", "GIT_COMMITTER_EMAIL=")
		if err := repo.SetEntries(ctx, git, merged); err != nil {
			return err
		}
		tree, err := git.Line(ctx, "write-tree", "--missing-ok")
		if err != nil {
			return err
		}
		if id, err = git.Line(ctx, slices.Concat([]string{"commit-tree", "-m", "Index of session " + p.state.Session}, parent, []string{tree})...); err != nil {
			return err
		}
	}
	p.note(w, "What the session had added to its index is the commit %s.", p.keep("index", id))
	return nil
}
