package gitctl

import (
	"context"

	"stagefs/gitctl/internal/settings"
)

// Monitored reports whether path is the configuration of a repository that has a file monitor, which
// a view must then turn off.
func (w *Workspace) Monitored(path string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return settings.Monitored(ctx, w.paths, path)
}

// Include is a file of settings that an includeIf section brings in.
type Include = settings.Include

// LostIncludes returns the files that git includes because of where the project is, and does not in a
// view that is mounted at mountPoint.
func (w *Workspace) LostIncludes(ctx context.Context, mountPoint string) ([]Include, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return settings.LostIncludes(ctx, w.paths, mountPoint)
}
