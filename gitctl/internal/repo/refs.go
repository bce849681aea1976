package repo

import (
	"context"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
)

// BranchPrefix starts the full name of a branch.
const BranchPrefix = "refs/heads/"

// Refs maps the full names of refs to object names. Symbolic refs are left out.
type Refs map[string]string

// ReadRefs lists the refs that git sees. Their objects need not be there.
func ReadRefs(ctx context.Context, git gitcmd.Git) (Refs, error) {
	out, err := git.Output(ctx, "", "for-each-ref", "--format=%(objectname) %(refname) %(symref)")
	refs := Refs{}
	for _, line := range gitcmd.Split(out, "\n") {
		if fields := strings.Split(line, " "); len(fields) == 3 && fields[2] == "" {
			refs[fields[1]] = fields[0]
		}
	}
	return refs, err
}

// Head is where a work tree stands. Ref is empty when HEAD is detached, and Commit on a branch
// with no commit yet.
type Head struct{ Ref, Commit string }

// Branch returns the short name of the branch.
func (h Head) Branch() string { return strings.TrimPrefix(h.Ref, BranchPrefix) }

// ReadHead reads the HEAD of a git directory, and looks its branch up in refs, which may be nil.
// It runs git only where HEAD is no plain file.
func ReadHead(ctx context.Context, gitDir Dir, git gitcmd.Git, refs Refs) (Head, error) {
	content, err := gitDir.Read("HEAD")
	if err != nil {
		return Head{}, err
	}
	content = strings.TrimSpace(content)
	if ref, symbolic := strings.CutPrefix(content, "ref:"); symbolic {
		// That name is the placeholder of a repository that keeps its refs in a reftable.
		if ref = strings.TrimSpace(ref); ref != BranchPrefix+".invalid" {
			return Head{Ref: ref, Commit: refs[ref]}, nil
		}
	} else if IsID(content) {
		return Head{Commit: content}, nil
	}
	ref, err := git.Lookup(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil || ref != "" {
		return Head{Ref: ref, Commit: refs[ref]}, err
	}
	commit, err := git.Line(ctx, "rev-parse", "--verify", "HEAD")
	return Head{Commit: commit}, err
}

// HeadIsWellFormed reports whether HEAD is a file that names a ref or an object.
func HeadIsWellFormed(gitDir Dir) bool {
	content, _ := gitDir.Read("HEAD") // what cannot be read names nothing
	ref, symbolic := strings.CutPrefix(strings.TrimSpace(content), "ref:")
	return IsID(ref) && !symbolic || symbolic && strings.HasPrefix(strings.TrimSpace(ref), "refs/")
}

// Head reads the repository's HEAD.
func (r Repository) Head(ctx context.Context) (Head, error) {
	head, err := ReadHead(ctx, Disk(r.GitDir), r.Git(), nil)
	if err == nil && head.Ref != "" {
		head.Commit, err = r.Git().Lookup(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	}
	return head, err
}

// IsID reports whether text is a full object name.
func IsID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}
