package confine

import (
	"slices"

	"github.com/moby/sys/mountinfo"

	"stagefs/control"
	"stagefs/control/internal/workspace"
	"stagefs/control/sandbox/internal/mounts"
)

// isStaged reports whether a path lies in the project or in another root, where the view has the say.
func (b Bounds) isStaged(path string) bool {
	return within(b.Workspace, path) || slices.ContainsFunc(b.Roots, func(root control.Root) bool { return within(string(root.Dir), path) })
}

// stageHome puts the home's view in its place.
func (b Bounds) stageHome(layout *mounts.Layout) {
	if b.Home == nil {
		return
	}
	layout.Bind(string(b.Home.View), string(b.Home.Dir))
	for _, dir := range b.Home.Fenced {
		// The owner's shell keeps the store and the sockets. For any other command they are hidden on top.
		if within(string(b.Home.Dir), string(dir)) && b.Owner && !b.isStaged(string(dir)) {
			layout.Keep(string(dir))
		}
	}
}

// showNative puts the toolchains and the other mounts on top of a staged home, read-only. It comes
// last, and leaves out what lies in a place that is hidden or writable.
func (b Bounds) showNative(layout *mounts.Layout) error {
	if b.Home == nil {
		return nil
	}
	home := string(b.Home.Dir)
	below, err := mountinfo.GetMounts(mountinfo.PrefixFilter(home))
	native := slices.Clone(b.Home.Toolchains)
	for _, mount := range below {
		native = append(native, control.Path(mount.Mountpoint))
	}
	slices.Sort(native)
	for _, each := range native {
		path := string(each)
		isFenced := slices.ContainsFunc(b.Home.Fenced, func(dir control.Path) bool { return within(string(dir), path) })
		if path != home && !isFenced && !b.isStaged(path) && layout.Innermost(path) == home {
			layout.ShowMount(path)
		}
	}
	return err
}

// Inherit gives a run inside another the roots and the home that the outer one has staged.
func (b *Bounds) Inherit(mount string) error {
	views, err := workspace.Views()
	at := slices.IndexFunc(views, func(view *mountinfo.Info) bool { return view.Mountpoint == mount })
	if at < 0 {
		return err
	}
	for _, view := range views {
		dir := control.Path(view.Mountpoint)
		switch sameSession := view.Major == views[at].Major && view.Minor == views[at].Minor; {
		case sameSession && view.Root != "/":
			b.Roots = append(b.Roots, control.Root{Dir: dir, View: dir})
		case b.Home != nil && dir == b.Home.Dir:
			b.Home = &control.HomePolicy{Dir: dir, View: dir}
		}
	}
	return nil
}
