package repo

import (
	"context"
	"path"
)

// Around returns the innermost real repository whose work tree holds a path, and that work tree.
func (w Workspace) Around(file string) (workTree string, repository Repository, found bool) {
	for workTree = file; workTree != "." && !AboveWorkspace(workTree) && !found; {
		workTree = path.Dir(workTree)
		repository, found = w.At(workTree)
	}
	return workTree, repository, found
}

// OfReal reads the index of a real repository.
func (c *Indexes) OfReal(ctx context.Context, repository Repository) (Index, Format, error) {
	config, err := ReadConfig(ctx, Disk(repository.CommonDir))
	if err != nil {
		return nil, Format{}, err
	}
	index, err := c.Of(ctx, Disk(repository.GitDir), config.Format())
	return index, config.Format(), err
}
