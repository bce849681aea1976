package ignore

import (
	"context"
	"path"
	"strings"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Tracked calls visit for what the real index or the view's has, in the workspace's repository and
// in its submodules. A submodule, or a directory of a sparse index, comes as a directory.
func Tracked(ctx context.Context, indexes *repo.Indexes, view overlaystore.Tree, visit func(path string, isDir bool)) error {
	b := &batch{indexes: indexes, workspace: indexes.Workspace, view: repo.Dir{Tree: view, Path: "."}, places: map[string]place{}}
	b.place(".")
	for i := 0; i < len(b.workTrees); i++ { // placing a submodule adds its work tree
		tree := b.workTrees[i]
		both, err := b.readIndexes(ctx, tree)
		if err != nil {
			return err
		}
		for _, index := range both {
			for _, entry := range index {
				name := path.Join(tree.dir, entry.Path)
				if visit(name, entry.Mode == repo.ModeSubmodule || strings.HasSuffix(entry.Path, "/")); entry.Mode == repo.ModeSubmodule {
					b.place(name)
				}
			}
		}
	}
	return nil
}
