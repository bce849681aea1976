package overlaystore

import (
	"bytes"
	"context"
	"log/slog"
	"sync/atomic"

	"stagefs/overlaystore/internal/bundle"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Git's housekeeping in a branch session rewrites packed-refs, and removes object directories. Either
// would hide what the owner commits afterwards, so a survey puts that right: see followRealRefs.

// hidingRealObjects returns the real files and directories of git's object stores that the session has removed.
func (sv *survey) hidingRealObjects() (paths []string) {
	for path, base := range sv.Layer.Bases {
		node := sv.Layer.Nodes[path]
		isRemoved := node == nil || node.IsDir() && node.Origin == ""
		if isRemoved && base.Exists() && sv.isInRealObjectStore(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// isInRealObjectStore reports a path below an objects directory that the session has left in its place.
func (sv *survey) isInRealObjectStore(path string) bool {
	if !relpath.InGit(path) {
		return false
	}
	for dir := range relpath.Above(path) {
		if _, name := relpath.Split(dir); name == "objects" {
			store, it := sv.Layer.Nodes[dir], sv.ByPath[path]
			return store != nil && store.Origin == dir && it != nil && it.Class == plan.GitState
		}
	}
	return false
}

// showRealAgain takes a removal back. A directory that was made in the real one's place keeps its files.
func showRealAgain(l *layer.Layer, path string) {
	delete(l.Bases, path)
	if node := l.Nodes[path]; node != nil {
		merged := *node
		merged.Origin = path
		l.Nodes[path] = &merged
	}
}

// surveyWhenRefsMove keeps a branch session following while no command looks at it, as during a long run.
func (s *Session) surveyWhenRefsMove() {
	if s.branch == nil {
		return
	}
	var waiting atomic.Bool
	s.branch.ground.OnFollow(func(life context.Context) {
		if waiting.Swap(true) {
			return
		}
		go func() {
			err := s.operate(life, func() error {
				waiting.Store(false)
				if life.Err() != nil || !s.hasOwnPackedRefs() {
					return nil
				}
				_, err := surveyor{session: s, seals: listed, leavesOut: bundle.All}.live(life)
				return err
			})
			if err != nil && life.Err() == nil {
				slog.Warn("a branch session cannot follow the real refs", "error", err)
			}
		}()
	})
}

func (s *Session) hasOwnPackedRefs() bool {
	const name = ".git/packed-refs"
	s.view.Settle()
	// What cannot be read counts as empty.
	inView, _ := readFile(s.Tree(), name)
	followed, _ := readFile(newPinnedTree(s, layer.New()), name)
	return !bytes.Equal(inView, followed)
}
