package repo

import (
	"context"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
)

// Operation is something that git has begun in a work tree and not finished.
type Operation struct {
	// Name is empty when there is none.
	Name string
	// Marker is the file, directory or pseudo-ref that shows it.
	Marker string
	// Ref is the branch that a rebase or bisection will return to.
	Ref string
}

// Unfinished returns the operation under way in a git directory. It runs git only for a reftable.
func Unfinished(ctx context.Context, gitDir Dir, git gitcmd.Git) (Operation, error) {
	for _, operation := range []Operation{
		{Name: "rebase", Marker: "rebase-merge"}, {Name: "rebase", Marker: "rebase-apply"},
		{Name: "merge", Marker: "MERGE_HEAD"}, {Name: "cherry-pick", Marker: "CHERRY_PICK_HEAD"},
		{Name: "revert", Marker: "REVERT_HEAD"}, {Name: "cherry-pick or revert", Marker: "sequencer"},
		{Name: "bisection", Marker: "BISECT_START"},
	} {
		content, err := ReadPseudoRef(ctx, gitDir, git, operation.Marker)
		if err != nil {
			return Operation{}, err
		}
		if content == "" && !gitDir.Has(operation.Marker) {
			continue
		}
		operation.Ref, _ = gitDir.Sub(operation.Marker).Pointer("head-name", "")
		if branch, ok := gitDir.Pointer("BISECT_START", ""); ok && operation.Ref == "" {
			operation.Ref = BranchPrefix + branch
		}
		return operation, nil
	}
	return Operation{}, nil
}

// ReadPseudoRef returns what a name such as MERGE_HEAD holds, or "". Some of these are files in one
// ref format, and refs in the other.
func ReadPseudoRef(ctx context.Context, gitDir Dir, git gitcmd.Git, name string) (string, error) {
	switch name {
	case "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH":
		if HasReftable(gitDir) {
			return git.Lookup(ctx, "rev-parse", "--quiet", "--verify", name)
		}
	}
	content, err := gitDir.Read(name)
	return strings.TrimSpace(content), err
}

// HasReftable reports whether a git directory keeps its refs in a reftable. The configuration cannot
// tell: a view's follows the real one, while its refs may be pinned from before a migration.
func HasReftable(gitDir Dir) bool { return gitDir.Has("reftable/tables.list") }
