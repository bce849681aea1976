package control

import "context"

// GitParams name a repository of a session's view. In the git methods every path is relative to the
// workspace, and the names of refs and remotes are quoted like paths.
type GitParams struct {
	Session string `json:"session,omitempty"`
	// Repo is any directory of the repository; by default the top of the workspace.
	Repo Path `json:"repo,omitempty"`
}

// GitReposParams are the parameters of git.repos, which searches from Repo down.
type GitReposParams struct {
	GitParams
	// Depth is how many levels to search; by default 4.
	Depth int `json:"depth,omitempty"`
}

// GitRepos is the result of git.repos.
type GitRepos struct {
	Repos     List[GitRepo] `json:"repos"`
	Truncated bool          `json:"truncated"`
}

// GitRepo is a work tree. Branch is empty when HEAD is detached.
type GitRepo struct {
	Path   Path `json:"path"`
	Branch Path `json:"branch"`
}

// GitRepos calls git.repos.
func (c *Client) GitRepos(ctx context.Context, params GitReposParams) (GitRepos, error) {
	return call[GitRepos](ctx, c, "git.repos", params)
}

// GitHead is where a work tree stands.
type GitHead struct {
	// Branch is empty when HEAD is detached, and Head before the first commit.
	Branch Path   `json:"branch"`
	Head   string `json:"head"`
}

// GitStatus is the result of git.status.
type GitStatus struct {
	IsRepo bool `json:"is_repo"`
	// Repo is the top of the work tree.
	Repo Path `json:"repo"`
	GitHead
	Upstream Path                `json:"upstream"`
	Ahead    int                 `json:"ahead"`
	Behind   int                 `json:"behind"`
	Files    List[GitFileStatus] `json:"files"`
}

// GitFileStatus is a path that differs between HEAD, the index and the work tree.
type GitFileStatus struct {
	Path    Path `json:"path"`
	OldPath Path `json:"old_path,omitempty"`
	// Index and WorkTree are git's status letters: "." for no change, "?" for an untracked file.
	Index    string `json:"index"`
	WorkTree string `json:"work_tree"`
	Conflict bool   `json:"conflict"`
}

// GitStatus calls git.status.
func (c *Client) GitStatus(ctx context.Context, params GitParams) (GitStatus, error) {
	return call[GitStatus](ctx, c, "git.status", params)
}

// GitCheckoutParams are the parameters of git.checkout.
type GitCheckoutParams struct {
	GitParams
	// Ref is a branch; with Create a new one, from StartPoint or HEAD; with Detach any commit.
	Ref        Path `json:"ref"`
	Create     bool `json:"create,omitempty"`
	StartPoint Path `json:"start_point,omitempty"`
	Detach     bool `json:"detach,omitempty"`
}

// GitCheckout calls git.checkout.
func (c *Client) GitCheckout(ctx context.Context, params GitCheckoutParams) (GitHead, error) {
	return call[GitHead](ctx, c, "git.checkout", params)
}
