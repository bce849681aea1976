package control

import "context"

// GitCredentials are an HTTP login. The daemon sends it only to Origin, and keeps it nowhere.
type GitCredentials struct {
	// Origin is a scheme and a host, with a port if need be: "https://example.com".
	Origin   string `json:"origin"`
	Username string `json:"username"`
	Password string `json:"password"`
}

// GitCloneParams are the parameters of git.clone. Repo is the destination: missing, or empty.
type GitCloneParams struct {
	GitParams
	// URL is for https, http or ssh, or a path in the workspace.
	URL    Path `json:"url"`
	Branch Path `json:"branch,omitempty"`
	// Depth, unless 0, takes only that many commits, of one branch.
	Depth       int             `json:"depth,omitempty"`
	Credentials *GitCredentials `json:"credentials,omitempty"`
}

// GitClone calls git.clone.
func (c *Client) GitClone(ctx context.Context, params GitCloneParams) (GitHead, error) {
	return call[GitHead](ctx, c, "git.clone", params)
}

// GitRemoteParams name a remote of a repository.
type GitRemoteParams struct {
	GitParams
	// Remote defaults to the branch's, or else to origin.
	Remote      Path            `json:"remote,omitempty"`
	Credentials *GitCredentials `json:"credentials,omitempty"`
}

// GitFetchParams are the parameters of git.fetch.
type GitFetchParams struct {
	GitRemoteParams
	// Prune forgets the branches that the remote no longer has.
	Prune bool `json:"prune,omitempty"`
}

// GitFetch is the result of git.fetch.
type GitFetch struct {
	Remote  Path               `json:"remote"`
	Updated List[GitRefUpdate] `json:"updated"`
	// Refused would have moved a checked-out branch, or gone backwards against the refspec.
	Refused List[GitRefUpdate] `json:"refused"`
}

// GitRefUpdate is the move of a ref, by its full name. Old is empty for a new one, and New for a deleted one.
type GitRefUpdate struct {
	Ref Path   `json:"ref"`
	Old string `json:"old"`
	New string `json:"new"`
}

// GitFetch calls git.fetch.
func (c *Client) GitFetch(ctx context.Context, params GitFetchParams) (GitFetch, error) {
	return call[GitFetch](ctx, c, "git.fetch", params)
}

// GitPullParams are the parameters of git.pull.
type GitPullParams struct {
	GitRemoteParams
	// Branch is the remote's; by default the current branch's upstream.
	Branch Path `json:"branch,omitempty"`
}

// GitPull is the result of git.pull.
type GitPull struct {
	GitFetch
	GitHead
	Moved bool `json:"moved"`
}

// GitPull calls git.pull.
func (c *Client) GitPull(ctx context.Context, params GitPullParams) (GitPull, error) {
	return call[GitPull](ctx, c, "git.pull", params)
}

// GitPushParams are the parameters of git.push.
type GitPushParams struct {
	GitRemoteParams
	// Ref is a branch or a tag, and keeps its name on the remote. The default is the current branch.
	Ref Path `json:"ref,omitempty"`
	// Force replaces a tag, or a branch that is still where it was last fetched.
	Force       bool `json:"force,omitempty"`
	SetUpstream bool `json:"set_upstream,omitempty"`
}

// GitPush is the result of git.push. Old equals New if there was nothing to push.
type GitPush struct {
	Remote Path `json:"remote"`
	GitRefUpdate
}

// GitPush calls git.push. A push cannot be staged or undone.
func (c *Client) GitPush(ctx context.Context, params GitPushParams) (GitPush, error) {
	return call[GitPush](ctx, c, "git.push", params)
}
