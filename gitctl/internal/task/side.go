package task

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/checkout"
	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/landing"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// side is the session's side of one repository.
type side struct {
	*checkout.Repository
	task *Task
	// gitDir is in the view, and staged is relative to it.
	gitDir repo.Dir
	staged []string

	// packed is the packed-refs of the view, and followed that of the base.
	packed, followed repo.Refs
	// own has the refs that the session has written.
	own        repo.Refs
	head       repo.Head
	unfinished repo.Operation
	// stagedIndex is nil if the session has not written its index.
	stagedIndex *repo.Index
}

func (s *side) currentIndex() repo.Index {
	if s.stagedIndex == nil {
		return s.Index()
	}
	return *s.stagedIndex
}

func (t *Task) readSide(ctx context.Context, state overlaystore.BranchState, r *checkout.Repository) (*side, error) {
	s := &side{Repository: r, task: t, gitDir: repo.Dir{Tree: state.View, Path: r.GitDir}, own: repo.Refs{}}
	for _, file := range state.Staged {
		if owner, below := t.base.InGitDir(file); owner == r {
			s.staged = append(s.staged, below)
		}
	}
	if err := s.readRefs(state); err != nil {
		return nil, err
	}
	// A HEAD that the session has destroyed is on no branch, and at no commit.
	if repo.HeadIsWellFormed(s.gitDir) {
		content, _ := s.gitDir.Read("HEAD")
		if ref, symbolic := strings.CutPrefix(strings.TrimSpace(content), "ref:"); symbolic {
			s.head = repo.Head{Ref: strings.TrimSpace(ref), Commit: s.lookUp(strings.TrimSpace(ref))}
		} else {
			s.head.Commit = ref
		}
	}
	// Git would run only for a reftable, and the session's own would mean nothing outside it.
	var err error
	if s.unfinished, err = repo.Unfinished(ctx, s.gitDir, gitcmd.Git{Dir: "/", Isolated: true}); err != nil {
		return nil, err
	}
	if !slices.Contains(s.staged, "index") {
		return s, nil
	}
	index, err := t.indexes.Of(ctx, s.gitDir, r.Format)
	if err != nil {
		return nil, err
	}
	s.stagedIndex = &index
	if slices.ContainsFunc(index, func(entry repo.Entry) bool { return entry.Mode == repo.ModeDir }) {
		git, err := s.git()
		if err != nil {
			return nil, err
		}
		index, err = index.Expand(ctx, git, func(repo.Entry) bool { return true })
		return s, err
	}
	return s, nil
}

func (s *side) readRefs(state overlaystore.BranchState) error {
	packed, err := s.gitDir.Read(checkout.PackedRefs)
	if err != nil {
		return err
	}
	s.packed = checkout.UnpackRefs(packed)
	if s.followed = s.packed; slices.Contains(s.staged, checkout.PackedRefs) {
		followed, _ := repo.Dir{Tree: state.Base, Path: s.GitDir}.Read(checkout.PackedRefs) // it is in memory
		s.followed = checkout.UnpackRefs(followed)
		s.own = maps.Clone(s.packed)
		maps.DeleteFunc(s.own, func(name, id string) bool { return s.followed[name] == id })
	}
	for _, file := range s.staged {
		if !strings.HasPrefix(file, "refs/") || strings.HasSuffix(file, ".lock") {
			continue
		}
		if id, _ := s.gitDir.Pointer(file, ""); repo.IsID(id) {
			s.own[file] = id
		}
	}
	return nil
}

// lookUp returns the value of a ref in the view, or "".
func (s *side) lookUp(ref string) string {
	if id := s.own[ref]; id != "" {
		return id
	}
	return s.packed[ref]
}

// tips returns the objects that the session's own refs and its HEAD name, sorted.
func (s *side) tips() []string {
	return distinct(slices.AppendSeq([]string{s.head.Commit}, maps.Values(s.own)))
}

// ownTips is tips without those that were only fetched.
func (s *side) ownTips() []string {
	tips := []string{s.head.Commit}
	for ref, id := range s.own {
		if !strings.HasPrefix(ref, remotePrefix) {
			tips = append(tips, id)
		}
	}
	return distinct(tips)
}

// distinct sorts names, and leaves out repeats and "".
func distinct(names []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
}

// objects is the copies of a session's objects, which last from call to call.
type objects struct {
	*repo.Shadow
	copied map[string]bool
	// drafts is an object directory for what is made only to look at it. Nothing there is ever imported.
	drafts string
	// kept is the tips for which the real commits have been kept.
	kept string
	// borrowers is the tips and staged files for which the borrowed objects have been kept.
	borrowers string
}

func (s *side) objects() (*objects, error) {
	t := s.task
	if t.objects[s.Repository] == nil {
		shadow, err := t.workspace.NewShadow(repo.Format{SHA256: s.Format.SHA256})
		if err != nil {
			return nil, err
		}
		t.objects[s.Repository] = &objects{Shadow: shadow, copied: map[string]bool{}, drafts: filepath.Join(shadow.Dir, "drafts")}
	}
	o := t.objects[s.Repository]
	return o, os.MkdirAll(o.drafts, 0o700)
}

// git sees the real objects and the session's, and writes drafts.
func (s *side) git() (gitcmd.Git, error) {
	o, err := s.objects()
	if err != nil {
		return gitcmd.Git{}, err
	}
	for _, file := range s.staged {
		if o.copied[file] || !landing.IsObjectFile(file) || !s.gitDir.Has(file) {
			continue
		}
		if err := s.gitDir.Copy(o.Dir, file); err != nil {
			return gitcmd.Git{}, errors.Join(err, os.RemoveAll(filepath.Join(o.Dir, file)))
		}
		o.copied[file] = true
	}
	shallow := filepath.Join(o.Dir, "shallow")
	if !s.gitDir.Has("shallow") {
		return s.withObjects(o.Git, o), os.RemoveAll(shallow)
	}
	return s.withObjects(o.Git, o), s.gitDir.Copy(o.Dir, "shallow")
}

func (s *side) withObjects(git gitcmd.Git, o *objects) gitcmd.Git {
	alternates := repo.Quote(filepath.Join(s.Real.CommonDir, "objects")) + ":" + repo.Quote(filepath.Join(o.Dir, "objects"))
	return git.WithEnv("GIT_OBJECT_DIRECTORY="+o.drafts, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+alternates)
}

// write returns the write of a file in the git directory.
func (s *side) write(name, content string) overlaystore.FileDiff {
	return overlaystore.FileDiff{Path: path.Join(s.GitDir, name), New: versionOf(0o644, content)}
}

func versionOf(mode fs.FileMode, content string) *overlaystore.Version {
	return &overlaystore.Version{Mode: mode, Size: int64(len(content)), Open: func() (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(content)), nil
	}}
}

// writeIndex returns the write of the index in a git directory, with some entries set or, if they have no ID, removed.
func (s *side) writeIndex(ctx context.Context, from repo.Dir, entries []repo.Entry) (overlaystore.FileDiff, error) {
	git, err := s.git()
	if err != nil {
		return overlaystore.FileDiff{}, err
	}
	o, file := s.task.objects[s.Repository], "index"
	defer os.Remove(filepath.Join(o.Dir, file))
	content, err := from.Read(file)
	if err == nil && content != "" {
		err = o.PutIndex([]byte(content), from)
	}
	if err == nil {
		err = s.setEntries(ctx, repo.OwnIndex(git, filepath.Join(o.Dir, file)), entries)
	}
	if err == nil {
		content, err = repo.Disk(o.Dir).Read(file)
	}
	return s.write(file, content), err
}

// setEntries removes first, so that a file can take the place of a directory.
func (s *side) setEntries(ctx context.Context, git gitcmd.Git, entries []repo.Entry) error {
	var removals, additions []repo.Entry
	for _, entry := range entries {
		if entry.ID == "" {
			removals = append(removals, s.Format.Removal(entry.Path))
		} else {
			additions = append(additions, entry)
		}
	}
	return repo.SetEntries(ctx, git, append(removals, additions...))
}

func isAncestor(ctx context.Context, git gitcmd.Git, ancestor, commit string) (bool, error) {
	if ancestor == commit {
		return true, nil
	}
	common, err := git.Lookup(ctx, "merge-base", ancestor, commit)
	return common == ancestor, err
}
