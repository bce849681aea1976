package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/gitctl/internal/worktree"
	"stagefs/overlaystore"
)

// CloneOptions says what to clone. A URL that is a relative path starts at the top of the workspace.
type CloneOptions struct {
	URL, Branch string
	// Depth, unless 0, takes only that many commits, of one branch.
	Depth       int
	Credentials *Credentials
}

// Clone makes a repository in dir, which must be missing or empty. A failed download leaves nothing.
func Clone(ctx context.Context, view inview.View, dir string, options CloneOptions) (repo.Head, error) {
	existing, err := checkDestination(view, dir)
	if err == nil && options.Branch != "" {
		err = inview.CheckName(ctx, "branch", options.Branch)
	}
	if err != nil {
		return repo.Head{}, err
	}
	at, stored, err := cloneAddress(ctx, view, options.URL)
	if err != nil {
		return repo.Head{}, err
	}
	from, err := connect(ctx, view, ".", at, uploadPack, options.Credentials)
	if err != nil {
		return repo.Head{}, err
	}
	start, err := from.startingPoint(options.Branch)
	if err == nil {
		err = claim(ctx, view, dir)
	}
	if err != nil {
		return repo.Head{}, from.finish(ctx, err)
	}
	r, err := populate(ctx, view, dir, from, stored, start, options.Depth)
	if err = from.finish(ctx, err); err != nil {
		return repo.Head{}, errors.Join(err, removeClone(ctx, view, dir, existing))
	}
	if start.Commit == "" {
		return r.Head(ctx)
	}
	checkout := worktree.CheckoutOptions{Ref: start.Commit, Detach: true}
	if start.Ref != "" {
		checkout = worktree.CheckoutOptions{Ref: start.Branch(), Create: true, StartPoint: "refs/remotes/origin/" + start.Branch()}
	}
	head, err := worktree.Checkout(ctx, r, checkout)
	if err != nil {
		return head, fmt.Errorf("cloned into %q, but the files could not be checked out: %w", dir, err)
	}
	return head, nil
}

// checkDestination returns the part of dir that exists already.
func checkDestination(view inview.View, dir string) (existing string, err error) {
	if _, _, found := repo.SplitAtGit(dir); found {
		return "", inview.Errorf(overlaystore.ErrInvalid, "cannot clone into %q, inside a git directory", dir)
	}
	if existing, err = view.Existing(dir); existing != dir {
		return existing, err
	}
	names, err := view.Dir(dir).Names()
	if len(names) > 0 {
		return "", inview.Errorf(overlaystore.ErrExists, "cannot clone into %q, which is not empty; set repo to a new directory", dir)
	}
	return existing, err
}

// claim makes the git directory, which only one of several clones into one place can.
func claim(ctx context.Context, view inview.View, dir string) error {
	patient, stop := inview.Linger(ctx)
	defer stop()
	return view.Program(patient, "", "sh", "-c", `mkdir -p "$1" && mkdir "$1/.git"`, "sh", view.Workspace.Abs(dir))
}

// cloneAddress applies the user's url.*.insteadOf, and returns also the URL to write down.
func cloneAddress(ctx context.Context, view inview.View, text string) (at address, stored string, err error) {
	named, err := parseAddress(view.Workspace, ".", text)
	if err != nil || named.local != "" {
		return named, named.public, err
	}
	rewritten, err := gitcmd.Git{Dir: "/"}.Line(ctx, "ls-remote", "--get-url", "--", named.public)
	if err != nil || rewritten == named.public {
		return named, named.public, err
	}
	at, err = parseAddress(view.Workspace, ".", rewritten)
	if at.web != nil && named.web != nil && origin(at.web) == origin(named.web) {
		at.login = cmp.Or(named.login, at.login)
	}
	return at, named.public, err
}

// startingPoint returns what a clone checks out; the zero value if the remote has nothing there.
func (c *connection) startingPoint(branch string) (repo.Head, error) {
	ref := c.defaultBranch()
	if branch != "" {
		ref = repo.BranchPrefix + branch
	}
	switch tip, exists := c.References[ref]; {
	case exists && strings.HasPrefix(ref, repo.BranchPrefix):
		return repo.Head{Ref: ref, Commit: tip.String()}, nil
	case branch != "":
		return repo.Head{}, inview.Errorf(overlaystore.ErrNotFound, "the remote has no branch %q", branch)
	case c.Head != nil:
		return repo.Head{Commit: c.Head.String()}, nil
	}
	return repo.Head{}, nil
}

func populate(ctx context.Context, view inview.View, dir string, from *connection, url string, start repo.Head, depth int) (*inview.Repository, error) {
	add := []string{"remote", "add"}
	if depth > 0 && start.Ref != "" {
		add = append(add, "--track="+start.Branch())
	}
	for _, args := range [][]string{{"init", "--quiet", "--object-format=sha1"}, append(add, "--", "origin", url)} {
		if err := view.Git(dir).WithConfig("init.defaultRefFormat=files").Run(ctx, "", args...); err != nil {
			return nil, err
		}
	}
	r, err := view.Exactly(dir)
	if err != nil {
		return nil, err
	}
	l, err := prepare(ctx, r, "origin")
	if err != nil {
		return nil, err
	}
	f := &fetch{local: l, from: from, also: start.Commit, cloning: true, depth: depth}
	if err := f.run(ctx); err != nil {
		return nil, err
	}
	if _, exists := from.References[from.defaultBranch()]; exists {
		if target, _ := l.refspecs().Destination(from.defaultBranch()); target != "" {
			err = r.Git().Run(ctx, "", "symbolic-ref", "refs/remotes/origin/HEAD", target)
		}
	}
	return r, err
}

// removeClone removes the git directory, and the directories below existing that nobody else has filled.
func removeClone(ctx context.Context, view inview.View, dir, existing string) error {
	patient, stop := inview.Linger(ctx)
	defer stop()
	const script = `rm -rf "$1/.git" && shift && for dir; do rmdir "$dir" || break; done`
	argv := []string{"sh", "-c", script, "sh", view.Workspace.Abs(dir)}
	for ; dir != existing; dir = path.Dir(dir) {
		argv = append(argv, view.Workspace.Abs(dir))
	}
	return view.Program(patient, "", argv...)
}
