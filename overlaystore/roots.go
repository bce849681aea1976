package overlaystore

import (
	"context"
	"slices"

	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// Root is a directory outside the workspace that a live session stages too. Its Path, such as
// "../client", starts the paths of its files in every operation. Dir is absolute, and holds no link.
// Git marks a git directory whose work tree lies elsewhere; its Path has a ".git" component in any case.
type Root = realtree.Root

// RootKeeper is a Git that can work in other roots.
type RootKeeper interface {
	// KeepRoot is told of each root before any path in it is used, also by a recovery.
	KeepRoot(root Root)
}

// Door returns the name in the top of a session's mount that leads to a root. No listing has it.
func Door(root Root) string { return lower.Door(root) }

// RootOf returns the outermost of the roots that holds a path, and the path in it.
func RootOf(roots []Root, path string) (root Root, below string, found bool) {
	return lower.RootOf(roots, path)
}

// Roots returns the session's other roots, in the order in which they were added.
func (s *Session) Roots() []Root {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return slices.Clone(s.record.Roots)
}

// Roots returns those of all sessions.
func (s *Store) Roots() (roots []Root) {
	for _, session := range s.allSessions() {
		roots = append(roots, session.Roots()...)
	}
	return roots
}

// AddRoots gives the session more roots, for the rest of its life. It passes over those that it covers.
func (s *Session) AddRoots(ctx context.Context, added []Root) error {
	if s.branch != nil { // it has a git directory of its own
		added = slices.DeleteFunc(slices.Clone(added), func(root Root) bool { return root.Git })
	}
	if grown, err := withRoots(s.Roots(), added); err != nil || len(grown) == len(s.Roots()) {
		return err
	}
	return s.operate(ctx, func() (err error) {
		if s.branch != nil {
			return newError(ErrRefused, "Use a session without --from.",
				"the session %q is on a branch, so it lands nothing but git commits, and can have no other root", s.Name())
		}
		record := s.record
		if record.Roots, err = withRoots(record.Roots, added); err != nil {
			return err
		}
		var batch manifest.Batch
		batch.Put(keyOf(sessionPrefix, s.id), encode(&record))
		if err := s.store.shared.Manifest.Commit(&batch); err != nil {
			return err
		}
		s.store.mu.Lock()
		s.record.Roots = record.Roots
		s.store.mu.Unlock()
		s.store.reach(record.Roots)
		s.view.SetRoots(record.Roots)
		return nil
	})
}

func withRoots(roots, added []Root) ([]Root, error) {
	roots = slices.Clone(roots)
	for _, root := range added {
		if !relpath.Valid(root.Path) || !relpath.Outside(root.Path) || relpath.OnlyClimbs(root.Path) {
			return nil, newError(ErrInvalid, "", "%q cannot be a root: it must lie beside the workspace", root.Path)
		}
		for _, other := range roots {
			// A file with two paths would have two staged versions.
			if holdsUnderOtherName(root, other) || holdsUnderOtherName(other, root) {
				return nil, newError(ErrInvalid, "Name a directory that does not overlap it.",
					"%q cannot be a root beside the git directory or root %q", root.Dir, other.Dir)
			}
		}
		if _, _, covered := RootOf(roots, root.Path); !covered {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

// holdsUnderOtherName reports whether inner lies in outer on the disk, but not by their paths. A work
// tree in a bare repository does not count: runs have it on top.
func holdsUnderOtherName(outer, inner Root) bool {
	onDisk, holds := relpath.Below(outer.Dir, inner.Dir)
	return holds && relpath.Join(outer.Path, onDisk) != inner.Path && (!outer.Git || inner.Git)
}

// reach lets the store's operations use the roots.
func (s *Store) reach(roots []Root) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, root := range roots {
		s.shared.Real.Reach(root)
		if keeper, ok := s.git.(RootKeeper); ok {
			keeper.KeepRoot(root)
		}
	}
}

// openLiveView opens a view of the real tree.
func (s *Store) openLiveView(record sessionRecord, isNew bool) (*view.View, error) {
	live := lower.Live{Tree: s.shared.Real, Watcher: s.shared.Watcher}
	if s.isHome() {
		return view.OpenOver(lower.Fenced{Live: live}, &s.shared, record.ID, isNew, s.lostWriteIn(record.Name))
	}
	rooted := &lower.Rooted{Live: live}
	rooted.SetRoots(record.Roots)
	return view.OpenOver(rooted, &s.shared, record.ID, isNew, s.lostWriteIn(record.Name))
}

// HomeOptions is for a store whose real tree is a home. Nothing searches that whole or enters another
// mount in it, and its sessions record no steps.
type HomeOptions struct {
	// Fenced has the directories that show as empty, and cannot be moved: the store's own, for one.
	Fenced []string
}

func (s *Store) isHome() bool { return s.shared.Real.Fenced() != nil }
