package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
	"stagefs/control/internal/callers"
	"stagefs/control/sandbox"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

func gitMethods() []method {
	return []method{
		handle("git.repos", (*conn).gitRepos).readOnly().
			asTool("git_repos", "repo depth", "Find the git repositories in the project."),
		handle("git.status", (*conn).gitStatus).readOnly().
			asTool("git_status", "repo", "Give the branch, and git's status of each changed file."),
		handle("git.diff", (*conn).gitDiff).readOnly().bulky().
			asTool("git_diff", "repo staged from to paths context", "Compare what `git diff [--staged] [FROM [TO]]` does."),
		handle("git.log", (*conn).gitLog).readOnly().
			asTool("git_log", "repo ref skip limit paths", "List commits, newest first."),
		handle("git.show", (*conn).gitShow).readOnly().bulky().
			asTool("git_show", "repo ref paths context path offset max_bytes",
				"Show a commit with its diff, or with path a file as that commit has it."),
		handle("git.branches", (*conn).gitBranches).readOnly().
			asTool("git_branches", "repo", "List local and remote branches."),
		handle("git.tags", (*conn).gitTags).readOnly().
			asTool("git_tags", "repo", "List tags."),
		handle("git.checkout", (*conn).gitCheckout).
			asTool("git_checkout", "repo ref! create start_point detach",
				"Switch the view to a branch; with create to a new one, and with detach to any commit."),
		handle("git.create_tag", (*conn).gitCreateTag).
			additive().asTool("git_create_tag", "repo name! target message", "Make a tag, annotated if it has a message."),
		handle("git.delete_branch", (*conn).gitDeleteBranch).
			asksIf(control.ActionPush, holds(func(p control.GitDeleteBranchParams) bool { return p.Remote != "" })).
			asTool("git_delete_branch", "repo name! force", "Delete a local branch in the view; with force also one that is not merged."),
		handle("git.clone", (*conn).gitClone).
			additive().asTool("git_clone", "url! repo! branch depth", "Clone a repository into the view. repo is the directory to make."),
		handle("git.fetch", (*conn).gitFetch).
			asTool("git_fetch", "repo remote prune", "Fetch from a remote into the view."),
		handle("git.pull", (*conn).gitPull).
			asTool("git_pull", "repo remote branch", "Fetch, and fast-forward the current branch in the view."),
		handle("git.push", (*conn).gitPush).asks(control.ActionPush).
			asTool("git_push", "repo remote ref set_upstream",
				"Push a branch or a tag. This is not staged and cannot be undone, so it is refused unless the owner's settings allow it."),
	}
}

// gitView returns a session's view for one call, which must end with release. The session is
// mounted only if git has to run.
func (s *Server) gitView(ctx context.Context, session *overlaystore.Session) (view gitctl.View, release func()) {
	var mounted *inView
	mount := sync.OnceValue(func() (err error) {
		mounted, err = s.borrowView(ctx, session)
		return err
	})
	run := func(ctx context.Context, command gitctl.Command) (int, error) {
		if err := mount(); err != nil {
			return 0, err
		}
		if request := jrpc2.InboundRequest(ctx); request != nil {
			command.Env = append(slices.Clip(command.Env), callers.MethodVariable+"="+request.Method())
		}
		result, err := mounted.execute(ctx, sandbox.Spec{
			Dir: command.Dir, Argv: command.Argv, Env: command.Env, Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr,
			ReadOnly: command.GitDirs, Confine: true, NoNetwork: true,
		})
		return result.ExitCode, err
	}
	if err := s.addRoots(ctx, session, nil, ""); err != nil {
		slog.Warn("cannot stage the git directory", "error", err) // it is then read-only
	}
	session.Settle()
	return s.git.View(session.Tree(), run).WithRoots(session.Roots()), func() {
		if mounted != nil {
			mounted.leave()
		}
	}
}

// inGitView calls use with the view and the directory that a call means.
func inGitView[Result any](ctx context.Context, c *conn, params control.GitParams, use func(view gitctl.View, dir string) (Result, error)) (Result, error) {
	var none Result
	dir, err := gitPath(cmp.Or(params.Repo, "."))
	if err != nil {
		return none, err
	}
	session, err := c.session(params.Session)
	if err != nil {
		return none, err
	}
	view, release := c.gitView(ctx, session)
	defer release()
	return use(view, dir)
}

// inRepository calls use with the repository that a call means.
func inRepository[Result any](ctx context.Context, c *conn, params control.GitParams, use func(gitctl.Repository) (Result, error)) (Result, error) {
	return inGitView(ctx, c, params, func(view gitctl.View, dir string) (none Result, err error) {
		repository, err := view.Find(dir)
		if err != nil {
			return none, err
		}
		return use(repository)
	})
}

// inWholeWorkTree is inRepository for a call that writes the work tree. git would pass over a hidden
// file, and leave it looking like a change to the new commit.
func inWholeWorkTree[Result any](ctx context.Context, c *conn, params control.GitParams, use func(gitctl.Repository) (Result, error)) (Result, error) {
	if session, err := c.session(params.Session); err == nil && session.Hides() {
		var none Result
		return none, control.NewError(control.Rejected, "a run is hiding paths in this session, so git cannot see the whole work tree", "Try again when it has ended.")
	}
	return inRepository(ctx, c, params, use)
}

func gitPath(path control.Path) (string, error) {
	cleaned, err := storePaths([]control.Path{path})
	if err != nil {
		return "", err
	}
	return cleaned[0], nil
}

// gitNumber checks a numeric parameter, of which 0 stands for the default.
func gitNumber(name string, value, byDefault, most int) (int, error) {
	if value < 0 || value > most {
		return 0, invalidf("%s must be between 0 and %d", name, most)
	}
	return cmp.Or(value, byDefault), nil
}

func (c *conn) gitRepos(ctx context.Context, params control.GitReposParams) (control.GitRepos, error) {
	depth, err := gitNumber("depth", params.Depth, 4, 100)
	if err != nil {
		return control.GitRepos{}, err
	}
	return inGitView(ctx, c, params.GitParams, func(view gitctl.View, dir string) (control.GitRepos, error) {
		found, truncated, err := view.Repositories(ctx, dir, depth)
		return control.GitRepos{Truncated: truncated, Repos: convert(found, func(repository gitctl.Summary) control.GitRepo {
			return control.GitRepo{Path: control.Path(repository.Path), Branch: control.Path(repository.Branch)}
		})}, err
	})
}

func (c *conn) gitStatus(ctx context.Context, params control.GitParams) (control.GitStatus, error) {
	return inGitView(ctx, c, params, func(view gitctl.View, dir string) (control.GitStatus, error) { return readGitStatus(ctx, view, dir) })
}

func readGitStatus(ctx context.Context, view gitctl.View, dir string) (control.GitStatus, error) {
	repository, err := view.Find(dir)
	if errors.Is(err, gitctl.ErrNoRepository) {
		return control.GitStatus{}, nil
	} else if err != nil {
		return control.GitStatus{}, err
	}
	status, err := repository.Status(ctx)
	return control.GitStatus{
		IsRepo: true, Repo: control.Path(repository.Path()), GitHead: control.GitHead{Branch: control.Path(status.Branch), Head: status.Head},
		Upstream: control.Path(status.Upstream), Ahead: status.Ahead, Behind: status.Behind,
		Files: convert(status.Files, func(file gitctl.FileStatus) control.GitFileStatus {
			return control.GitFileStatus{
				Path: control.Path(file.Path), OldPath: control.Path(file.OldPath), Index: file.Index, WorkTree: file.WorkTree, Conflict: file.Conflict,
			}
		}),
	}, err
}

func (c *conn) gitCheckout(ctx context.Context, params control.GitCheckoutParams) (control.GitHead, error) {
	return inWholeWorkTree(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitHead, error) {
		head, err := repository.Checkout(ctx, gitctl.CheckoutOptions{
			Ref: string(params.Ref), StartPoint: string(params.StartPoint), Create: params.Create, Detach: params.Detach,
		})
		return wireHead(head), err
	})
}

func wireHead(head gitctl.Head) control.GitHead {
	return control.GitHead{Branch: control.Path(head.Branch()), Head: head.Commit}
}
