package overlaystore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// isBranchWork reports an item that a commit of a branch session could put on the branch. The settings
// file and hooks in the work tree are among them: on a branch they run nothing.
func isBranchWork(it *plan.Item) bool {
	return it.Class == plan.Plain || it.Class == plan.Guarded && !relpath.InGit(it.Path)
}

// gitOnlyState is a BranchState without its Files.
func (sv *survey) gitOnlyState() BranchState {
	s := sv.session
	state := BranchState{View: s.Tree(), Base: newPinnedTree(s, layer.New())}
	for _, it := range sv.Items {
		if it.Class == plan.GitState && it.Kind != "" && !it.IsDir() {
			state.Staged = append(state.Staged, it.Path)
		}
	}
	slices.Sort(state.Staged)
	return state
}

// branchState needs a survey that has sealed what status lists.
func (sv *survey) branchState(ctx context.Context) (BranchState, error) {
	state, diffs := sv.gitOnlyState(), fileDiffs{}
	for _, it := range sv.Items {
		if !isBranchWork(it) || relpath.InGit(it.Path) {
			continue
		}
		if it.Lost != "" {
			return state, newError(ErrDamaged, "Write that file again in the session, or discard everything.", "%q cannot be read: %s", it.Path, it.Lost)
		}
		if err := sv.addDiffs(ctx, diffs, it, false); err != nil {
			return state, err
		}
	}
	state.Files = make(map[string]BranchFile, len(diffs))
	for path, diff := range diffs {
		file := BranchFile{Version: diff.New}
		if it := sv.ByPath[path]; it != nil && it.Node != nil && !it.IsSoft() && it.Node.Body.Known() {
			file.Key, file.Origin = string(it.Node.Body[:]), it.Node.Origin
		}
		state.Files[path] = file
	}
	return state, nil
}

func (sv *survey) inspectBranch(ctx context.Context) (err error) {
	if sv.git.Digest, sv.overtaken, err = sv.session.branch.git.Inspect(ctx, sv.gitOnlyState()); err != nil {
		sv.git.Digest = "unreadable"
		return sv.noteGitFailure(ctx, err)
	}
	return nil
}

// followRealRefs keeps the real refs and objects showing where the session's git has hidden them.
func (sv *survey) followRealRefs(ctx context.Context) (followed bool, err error) {
	s := sv.session
	var behind []*plan.Item
	for _, it := range sv.Items {
		if _, name := relpath.Split(it.Path); name == "packed-refs" && it.Class == plan.GitState && it.Node != nil && !it.IsSoft() {
			if now, _ := s.view.Real.Lstat(it.Path); it.Base.Exists() && now.Exists() && now.Identity != it.Base.Identity {
				behind = append(behind, it)
			}
		}
	}
	hiding := sv.hidingRealObjects()
	if behind == nil && sv.overtaken == nil && hiding == nil {
		return false, nil
	}
	defer s.view.Freeze()()
	if s.view.Revision() != sv.revision {
		return false, nil // git is at work there; the next look tries again
	}
	next, _ := s.view.Snapshot()
	for _, path := range sv.overtaken {
		delete(next.Nodes, path)
	}
	for _, path := range hiding {
		showRealAgain(next, path)
	}
	for _, it := range behind {
		if err := sv.mergeRefs(ctx, next, it); err != nil {
			return false, err
		}
	}
	next.Normalize()
	return true, s.install(view.Transition{Next: next, State: s.view.State()})
}

func (sv *survey) mergeRefs(ctx context.Context, next *layer.Layer, it *plan.Item) error {
	s, bodies := sv.session, sv.session.store.shared.Bodies
	stat, _ := s.view.Real.Lstat(it.Path)
	current, err := readFile(newPinnedTree(s, layer.New()), it.Path)
	if err != nil {
		return err
	}
	before := current
	if it.Base.Kept {
		if before, err = bodies.Read(it.Base.Hash); err != nil {
			return err
		}
	}
	own, err := readFile(s.Tree(), it.Path)
	if err != nil {
		return err
	}
	merged := s.branch.git.MergeRefs(sv.gitOnlyState(), it.Path, before, own, current)
	if merged == nil {
		return ctx.Err()
	}
	base := &layer.Base{Meta: layer.MetaOf(stat), Identity: stat.Identity, Kept: true, ChangedAt: it.Base.ChangedAt}
	if base.Hash, err = bodies.Put(current); err != nil {
		return err
	}
	record := newRecord(it.Node.Mode)
	record.Size = int64(len(merged))
	record.Body, err = bodies.Put(merged)
	next.Nodes[it.Path], next.Bases[it.Path] = record, base
	return err
}

func readFile(tree Tree, path string) ([]byte, error) {
	file, err := tree.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func newRecord(mode uint32) *layer.Record {
	now := time.Now().UnixNano()
	meta := layer.Meta{Mode: mode, UID: uint32(os.Getuid()), GID: uint32(os.Getgid())}
	return &layer.Record{Meta: meta, Atime: now, Mtime: now, Ctime: now, ChangedAt: now}
}

// write puts a Branch's writes in a layer.
func (s *Store) write(side *branchSide, l *layer.Layer, writes []FileDiff) error {
	records := make(map[string]*layer.Record, len(writes))
	for _, write := range writes {
		record, err := s.recordOf(write.New)
		if err != nil {
			return err
		}
		// Git reads again the files that are not older than its index, so that must not get newer.
		if _, name := relpath.Split(write.Path); name == "index" && record != nil && relpath.InGit(write.Path) {
			if record.Mtime = side.ground.Since(); l.Nodes[write.Path] != nil {
				record.Mtime = l.Nodes[write.Path].Mtime
			}
		}
		records[write.Path] = record
	}
	return l.Write(side.ground, records)
}

func (s *Store) recordOf(version *Version) (*layer.Record, error) {
	if version == nil {
		return nil, nil
	}
	content, err := version.Open()
	if err != nil {
		return nil, err
	}
	record := newRecord(unix.S_IFREG | uint32(version.Mode.Perm()))
	if record.Size = version.Size; version.Mode&fs.ModeSymlink == 0 {
		record.Body, err = s.shared.Bodies.PutStream(content)
	} else {
		var target []byte
		target, err = io.ReadAll(content)
		record.Mode, record.Target = unix.S_IFLNK|0o777, string(target)
	}
	return record, errors.Join(err, content.Close())
}

// keepUnchanged gives next the survey's own record wherever it has the same file, so that its time stays.
func (sv *survey) keepUnchanged(next *layer.Layer) {
	for path, record := range next.Nodes {
		if old := sv.Layer.Nodes[path]; old != nil && !old.Soft && !old.IsDir() && plan.SameFile(old, record) && !relpath.InGit(path) {
			next.Nodes[path] = old
		}
	}
}
