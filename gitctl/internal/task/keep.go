package task

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/checkout"
	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// The refs that the real repository has for a session, below its prefix. They go with the session.
const (
	// keptDir has a ref for each real commit that the session has ever built on, unless another covers it.
	keptDir = "kept/"
	// borrowedDir has a ref for each real file or tree that the session's own commits or its index use,
	// and that no kept commit has.
	borrowedDir = "objects/"
	// forkRef is the last commit of From that the session built on. It still tells the session's commits
	// from those of From after that has been rewritten.
	forkRef = "fork"
	// landedDir says where the session last put each real branch. Such a ref moves with its branch, so
	// undo and recovery take it back too.
	landedDir = "landed/"
)

func (t *Task) prefix() string {
	return path.Join("refs/stagefs", t.session, checkout.BookkeepingDir, t.spec.Token) + "/"
}

func (t *Task) keptRefs(ctx context.Context, r *checkout.Repository, below string) (repo.Refs, error) {
	out, err := r.Real.Git().Output(ctx, "", "for-each-ref", "--format=%(objectname) %(refname)", t.prefix()+below)
	return checkout.UnpackRefs(out), err
}

// Inspect implements overlaystore.Branch.
func (t *Task) Inspect(ctx context.Context, state overlaystore.BranchState) (digest string, overtaken []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := sha256.New()
	for _, r := range t.base.Repositories {
		s, err := t.readSide(ctx, state, r)
		if err != nil {
			return "", nil, err
		}
		if err := s.keepCommits(ctx); err != nil {
			return "", nil, err
		}
		if err := s.keepBorrowedObjects(ctx); err != nil {
			return "", nil, err
		}
		behind, err := s.overtakenRefs(ctx)
		if err != nil {
			return "", nil, err
		}
		overtaken = append(overtaken, behind...)
		_, _ = fmt.Fprintln(sum, r.Dir, s.head, s.unfinished, s.own)
		for _, name := range s.indexChanges() {
			_, _ = fmt.Fprintln(sum, name, s.currentIndex().At(name))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), overtaken, nil
}

// indexChanges returns the paths at which the index differs from the base, sorted.
func (s *side) indexChanges() (names []string) {
	if !slices.Contains(s.staged, "index") {
		return nil
	}
	base, now := s.Index(), s.currentIndex()
	for len(base) > 0 || len(now) > 0 {
		switch {
		case len(now) == 0 || len(base) > 0 && base[0].Path < now[0].Path:
			names, base = append(names, base[0].Path), base[1:]
		case len(base) == 0 || base[0] != now[0]:
			names, now = append(names, now[0].Path), now[1:]
		default:
			base, now = base[1:], now[1:]
		}
	}
	return distinct(names)
}

// keepCommits makes sure that refs reach the base, and the real commits in the session's history.
func (s *side) keepCommits(ctx context.Context) error {
	o, err := s.objects()
	tips := distinct(append(s.tips(), s.Commit))
	if err != nil || o.kept == strings.Join(tips, " ") || !repo.Disk(s.Real.GitDir).Has("HEAD") {
		return err
	}
	refs, err := s.task.keptRefs(ctx, s.Repository, keptDir)
	if err != nil {
		return err
	}
	kept := distinct(slices.Collect(maps.Values(refs)))
	wanted, covered := []string{s.Commit}, map[string]bool{}
	if len(tips) > 1 {
		if wanted, covered, err = s.realCommitsIn(ctx, tips, append(kept, s.Commit)); err != nil {
			return err
		}
		wanted = append(wanted, s.Commit)
	}
	var commands strings.Builder
	for _, id := range distinct(slices.Concat(wanted, kept)) {
		switch has := slices.Contains(kept, id); {
		case has && covered[id] && id != s.Commit:
			fmt.Fprintf(&commands, "delete %s%s%s\n", s.task.prefix(), keptDir, id)
		case !has:
			fmt.Fprintf(&commands, "update %s%s%s %s\n", s.task.prefix(), keptDir, id, id)
		}
	}
	if err := updateRefs(ctx, s.Repository, commands.String()); err != nil {
		return err
	}
	o.kept = strings.Join(tips, " ")
	return nil
}

// realCommitsIn returns the newest commits that tips reach, known does not, and the real repository
// has; and the parents of all that it has.
func (s *side) realCommitsIn(ctx context.Context, tips, known []string) (newest []string, parents map[string]bool, err error) {
	git, err := s.git()
	if err != nil {
		return nil, nil, err
	}
	out, err := git.Output(ctx, gitcmd.Join(tips, "\n")+"^"+strings.Join(known, "\n^")+"\n", "rev-list", "--parents", "--ignore-missing", "--stdin")
	if err != nil {
		return nil, nil, err
	}
	history := map[string][]string{}
	for _, line := range gitcmd.Split(out, "\n") {
		ids := strings.Fields(line)
		history[ids[0]] = ids[1:]
	}
	onlyInSession, err := s.missingInReal(ctx, slices.Collect(maps.Keys(history)))
	for _, id := range onlyInSession {
		delete(history, id)
	}
	parents = map[string]bool{}
	for _, ids := range history {
		for _, id := range ids {
			parents[id] = true
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(history)), func(id string) bool { return parents[id] }), parents, err
}

// missingInReal asks through the shadow: in a partial clone, asking the repository could start a fetch.
func (s *side) missingInReal(ctx context.Context, ids []string) ([]string, error) {
	o, err := s.objects()
	if err != nil {
		return nil, err
	}
	return repo.Missing(ctx, o.Git.WithEnv("GIT_OBJECT_DIRECTORY="+path.Join(s.Real.CommonDir, "objects")), ids)
}

func updateRefs(ctx context.Context, r *checkout.Repository, commands string) error {
	if commands == "" {
		return nil
	}
	return intent.Durable(r.Real.Git()).WithConfig("core.logAllRefUpdates=false").Run(ctx, commands, "update-ref", "--no-deref", "--stdin")
}

// overtakenRefs returns the files of the remote-tracking refs that the session fetched, and that the
// owner has since fetched further.
func (s *side) overtakenRefs(ctx context.Context) (files []string, err error) {
	var candidates, ours, theirs []string
	for _, ref := range s.staged {
		if id, real := s.own[ref], s.followed[ref]; strings.HasPrefix(ref, remotePrefix) && id != "" && real != "" && real != id {
			candidates, ours, theirs = append(candidates, ref), append(ours, id), append(theirs, "^"+real)
		}
	}
	if ours == nil {
		return nil, nil
	}
	git, err := s.git()
	if err != nil {
		return nil, err
	}
	ahead, err := git.Output(ctx, gitcmd.Join(append(ours, theirs...), "\n"), "rev-list", "--ignore-missing", "--stdin")
	for _, ref := range candidates {
		if err != nil || strings.Contains(ahead, s.own[ref]) {
			continue
		}
		var behind bool
		if behind, err = isAncestor(ctx, git, s.own[ref], s.followed[ref]); behind {
			files = append(files, path.Join(s.GitDir, ref))
		}
	}
	return files, err
}

// MergeRefs implements overlaystore.Branch.
func (t *Task) MergeRefs(state overlaystore.BranchState, name string, base, session, realTree []byte) []byte {
	if _, below := t.base.InGitDir(name); below != checkout.PackedRefs || (repo.Dir{Tree: state.View, Path: "."}).Has(name+".lock") {
		return nil
	}
	before, ours, merged := checkout.UnpackRefs(string(base)), checkout.UnpackRefs(string(session)), checkout.UnpackRefs(string(realTree))
	for ref, id := range before {
		if ours[ref] == "" && merged[ref] == id {
			delete(merged, ref)
		}
	}
	for ref, id := range ours {
		fetchedSince := strings.HasPrefix(ref, remotePrefix) && merged[ref] != before[ref]
		if id != before[ref] && !fetchedSince {
			merged[ref] = id
		}
	}
	return checkout.PackRefs(merged)
}

// Unlanded implements overlaystore.Branch.
func (t *Task) Unlanded(ctx context.Context, state overlaystore.BranchState) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rv, err := t.review(ctx, state)
	if err != nil {
		return false, err
	}
	if len(rv.changes(true)) > 0 || rv.hasCommitsToLand() {
		return true, nil
	}
	for _, s := range rv.trees {
		if missing, err := s.missingInReal(ctx, append(s.ownTips(), s.addedBlobs()...)); err != nil || missing != nil || s.unfinished.Name != "" {
			return true, err
		}
		if rv.hasMadeSubmodule(s) {
			return true, nil
		}
	}
	return false, nil
}

// addedBlobs returns what `git add` has put in the index. The file may have been changed back since.
func (s *side) addedBlobs() (ids []string) {
	changed := s.indexChanges()
	for _, entry := range s.currentIndex() {
		if _, isChanged := slices.BinarySearch(changed, entry.Path); isChanged && entry.Mode != repo.ModeSubmodule {
			ids = append(ids, entry.ID)
		}
	}
	return ids
}

// hasMadeSubmodule reports a submodule that the session has added or moved, and whose repository is only
// in the session. A commit lands none of its commits.
func (rv *review) hasMadeSubmodule(w *workTree) bool {
	for name, entry := range w.inHead {
		dir := path.Join(w.Dir, name)
		isOwners := func(r *checkout.Repository) bool { return r.Dir == dir }
		if entry.Mode == repo.ModeSubmodule && !slices.ContainsFunc(rv.base.Repositories, isOwners) && (repo.Dir{Tree: rv.state.View, Path: dir}).Has(".git") {
			return true
		}
	}
	return false
}

// Check implements overlaystore.Branch.
func (t *Task) Check(ctx context.Context) (failures []overlaystore.Failure) {
	for _, r := range t.base.Repositories {
		refs, err := t.keptRefs(ctx, r, "")
		if err == nil {
			ids := distinct(slices.AppendSeq([]string{r.Commit}, maps.Values(refs)))
			err = r.Real.Git().Run(ctx, gitcmd.Join(ids, "\n"), "rev-list", "--objects", "--no-walk", "--quiet", "--missing=allow-promisor", "--stdin")
		}
		if err != nil {
			failures = append(failures, overlaystore.Failure{Path: r.Dir, Reason: "the real repository lacks a commit that the session lies on: " + err.Error()})
		}
	}
	return failures
}

// Release implements overlaystore.Branch. It also works if the base could not be checked out.
func (t *Task) Release(ctx context.Context) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := t.base.Repositories
	if real, ok := t.workspace.At("."); ok && all == nil {
		all = []*checkout.Repository{{Real: real}}
	}
	for _, r := range all {
		if !repo.Disk(r.Real.GitDir).Has("HEAD") {
			continue
		}
		refs, unlisted := t.keptRefs(ctx, r, "")
		var commands strings.Builder
		for ref := range refs {
			commands.WriteString("delete " + ref + "\n")
		}
		err = errors.Join(err, unlisted, updateRefs(ctx, r, commands.String()))
		// Git leaves the upper directories of a deleted ref. Those that are in use are not empty.
		for dir := path.Clean(t.prefix()); dir != "refs"; dir = path.Dir(dir) {
			_ = os.Remove(path.Join(r.Real.CommonDir, dir))
		}
	}
	for r, o := range t.objects {
		o.Remove()
		delete(t.objects, r)
	}
	return err
}
