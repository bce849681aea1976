package inview

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/overlaystore"
)

// maxNameBytes bounds a revision or a name from a caller.
const maxNameBytes = 1024

// Errorf returns an error of a kind, which is one of overlaystore's or errors.ErrUnsupported.
func Errorf(kind error, format string, args ...any) error {
	return &overlaystore.Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// CheckRevision refuses what git could take for an option or for several revisions.
func CheckRevision(revision string) error {
	if revision == "" || len(revision) > maxNameBytes || revision[0] == '-' || revision[0] == '^' ||
		strings.Contains(revision, "..") || strings.ContainsFunc(revision, unicode.IsControl) {
		return Errorf(overlaystore.ErrInvalid, "%.100q is not the name of one revision", revision)
	}
	return nil
}

// CheckName refuses what cannot name a branch, a tag or a remote, as kind says.
func CheckName(ctx context.Context, kind, name string) error {
	if CheckRevision(name) == nil && name != "HEAD" && name != "@" {
		err := gitcmd.Git{Dir: "/", Isolated: true}.Run(ctx, "", "check-ref-format", "refs/heads/"+name)
		if gitcmd.ExitCode(err) != 1 {
			return err
		}
	}
	return Errorf(overlaystore.ErrInvalid, "%.100q is not a valid name for a %s", name, kind)
}

// Lookup returns the object that a revision names, or "".
func (r *Repository) Lookup(ctx context.Context, revision string) (string, error) {
	if err := CheckRevision(revision); err != nil {
		return "", err
	}
	return r.Git().Lookup(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision)
}

// Resolve returns the object of a kind, such as "commit" or "object", that a revision leads to.
func (r *Repository) Resolve(ctx context.Context, revision, kind string) (string, error) {
	// In two steps, since ":/text" and "ref:path" would take the suffix as part of themselves.
	id, err := r.Lookup(ctx, revision)
	if id != "" {
		id, err = r.Lookup(ctx, id+"^{"+kind+"}")
	}
	// Git dies on some, such as the upstream of a branch that has none.
	if gitcmd.ExitCode(err) == 128 {
		return "", Errorf(overlaystore.ErrNotFound, "%q names no %s: %v", revision, kind, err)
	}
	if id == "" && err == nil {
		return "", Errorf(overlaystore.ErrNotFound, "%q names no %s", revision, kind)
	}
	return id, err
}

// Ref is a ref that is not symbolic.
type Ref struct {
	ID string
	// CheckedOut is set for a branch that some work tree is on.
	CheckedOut bool
}

// Refs returns the refs with the given full names and those below them; with none, all.
func (r *Repository) Refs(ctx context.Context, names ...string) (map[string]Ref, error) {
	const format = "--format=%(objectname) %(refname) %(symref) %(if)%(worktreepath)%(then)out%(end)"
	out, err := r.Git().Output(ctx, "", append([]string{"for-each-ref", format, "--"}, names...)...)
	refs := map[string]Ref{}
	for _, line := range gitcmd.Split(out, "\n") {
		if fields := strings.Split(line, " "); len(fields) == 4 && fields[2] == "" {
			refs[fields[1]] = Ref{ID: fields[0], CheckedOut: fields[3] != ""}
		}
	}
	return refs, err
}

// Contains reports whether the history of the commit tip holds the commit old. Both must exist.
func (r *Repository) Contains(ctx context.Context, tip, old string) (bool, error) {
	err := r.Git().Run(ctx, "", "merge-base", "--is-ancestor", old, tip)
	if gitcmd.ExitCode(err) == 1 {
		return false, nil
	}
	return err == nil, err
}
