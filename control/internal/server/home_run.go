package server

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/callers"
	"stagefs/control/internal/homes"
	"stagefs/control/internal/views"
	"stagefs/control/internal/workspace"
	"stagefs/fusefs"
	"stagefs/overlaystore"
)

// homeUse is a run's use of a staged home.
type homeUse struct {
	lease *views.Lease
	// reveal ends its hiding, and endPass its writes to real files. Either may be nil.
	reveal, endPass func()
	// discard is set if the home is a throwaway one.
	discard func()
}

// enterHome mounts the home that a policy stages, and completes the policy. A check or a probe gets a
// home with nothing staged in it, which goes when it ends.
func (s *Server) enterHome(ctx context.Context, r *run, bounds *control.Policy) error {
	if bounds.Home == nil {
		return nil
	}
	wanted := new(*bounds.Home)
	dir := string(wanted.Dir)
	if slices.ContainsFunc(bounds.Roots, func(root control.Root) bool { return workspace.Contains(string(root.Dir), dir) }) ||
		slices.ContainsFunc(s.workspace.PrivateDirs(), func(private string) bool { return workspace.Contains(private, dir) }) {
		bounds.Home = nil
		return nil
	}
	home, err := s.homes.At(s.life, dir)
	if err != nil {
		return err
	}
	use := &homeUse{}
	name := r.lease.Session.Name()
	open := func() (*overlaystore.Session, error) { return home.Ensure(name) }
	if isThrowaway := overlaystore.CheckName(name) != nil; isThrowaway {
		var session *overlaystore.Session
		if session, use.discard, err = home.Throwaway(); err != nil {
			return err
		}
		open = func() (*overlaystore.Session, error) { return session, nil }
	} else if err := s.leaveOtherHome(ctx, name, dir); err != nil {
		return err
	}
	r.home = use
	if use.lease, err = s.views.UseHome(ctx, name, open); err != nil {
		return err
	}
	wanted.View, wanted.Fenced, bounds.Home = control.Path(use.lease.Dir), wirePaths(homes.Fenced(s.workspace)), wanted
	files := takeOwnFiles(bounds)

	// The kernel drops a mount when it is told that the name under it is new, so it must know by now.
	use.lease.Session.Settle()
	if bounds.Hides() {
		use.reveal = use.lease.Session.Hide(hiddenInHome(*bounds))
	}
	if files != nil {
		var family callers.Family
		wanted.Key = rand.Text()
		use.endPass, err = use.lease.Grant(fusefs.Pass{Root: dir, Files: files, Key: wanted.Key, Found: family.Found, Admits: family.Has})
	}
	return err
}

// leaveOtherHome lets a session change its home while it has nothing staged in the old one.
func (s *Server) leaveOtherHome(ctx context.Context, name, dir string) error {
	staged, err := s.homes.Of(name)
	if staged == nil || staged.Home.Dir == dir {
		return err
	}
	if summary, err := staged.Summary(ctx); err != nil {
		return err
	} else if summary.Changes+summary.Ignored > 0 {
		return homes.OtherHomeError(staged, dir)
	}
	return s.removeHome(ctx, name)
}

func (s *Server) removeHome(ctx context.Context, name string) error {
	return s.views.WithoutMount(ctx, views.HomeOf(name), func() error { return s.homes.Remove(ctx, name) })
}

// takeOwnFiles makes the directories of the command's profiles, and returns their single files in the
// home. Those are passed through the view, and not bound: a bound file cannot be replaced by a rename.
func takeOwnFiles(bounds *control.Policy) (files []string) {
	home := string(bounds.Home.Dir)
	var bound []control.ProfilePath
	for _, written := range bounds.ProfilePaths {
		named := string(written.Path)
		target := workspace.Resolve(named)
		isOwnDir := func(dir control.Path) bool { return workspace.Contains(string(dir), target) }
		if slices.ContainsFunc(bounds.Home.Fenced, isOwnDir) || slices.ContainsFunc(bounds.Roots, func(root control.Root) bool { return isOwnDir(root.Dir) }) {
			continue
		}
		if _, inHome := homes.Below(home, target); !written.IsFile || !inHome {
			if bound = append(bound, written); written.Own && inHome {
				_ = os.MkdirAll(target, 0o700) // the program reports it, if it needs the directory
			}
			continue
		}
		// The lock lies beside a link, and the drafts beside what that leads to.
		for _, path := range []string{filepath.Join(workspace.Resolve(filepath.Dir(named)), filepath.Base(named)), target} {
			if below, inHome := homes.Below(home, path); inHome && !slices.Contains(files, below) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
				files = append(files, below)
			}
		}
	}
	bounds.ProfilePaths = bound
	return files
}

// hiddenInHome backs up the mounts that hide paths: in a view, a program could move what lies under
// one, and find it there in its next run. A hidden directory itself stays, since it is mounted on.
func hiddenInHome(bounds control.Policy) func(path string, isDir bool) bool {
	hidden := map[string]bool{}
	for _, path := range slices.Concat(bounds.HiddenPaths, convert(bounds.Roots, func(root control.Root) control.Path { return root.Dir })) {
		if below, inHome := homes.Below(string(bounds.Home.Dir), string(path)); inHome {
			hidden[below] = true
		}
	}
	return func(path string, isDir bool) bool { return hidden[path] && !isDir || liesInAny(hidden, path) }
}

// liesInAny reports whether a directory above a relative path is in the set.
func liesInAny(dirs map[string]bool, path string) bool {
	for slash := strings.LastIndexByte(path, '/'); slash >= 0; slash = strings.LastIndexByte(path, '/') {
		if path = path[:slash]; dirs[path] {
			return true
		}
	}
	return dirs["."]
}

// leaveHome waits, with keep, for the last process that could use the home.
func (r *run) leaveHome(keep bool) {
	use := r.home
	if r.home = nil; use == nil {
		return
	}
	end := func() {
		for _, stop := range []func(){use.endPass, use.reveal} {
			if stop != nil {
				stop()
			}
		}
	}
	switch {
	case use.lease == nil:
	case use.discard != nil:
		end()
		if err := use.lease.Drop(context.Background()); err != nil {
			slog.Warn("cannot give back the view of a staged home", "error", err)
		}
	case keep:
		use.lease.Release(true)
		go func() {
			<-use.lease.Gone()
			end()
		}()
	default:
		end()
		use.lease.Release(false)
	}
	if use.discard != nil {
		use.discard()
	}
}
