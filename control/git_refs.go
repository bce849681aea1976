package control

import "context"

// GitBranches is the result of git.branches.
type GitBranches struct {
	Branches List[GitBranch] `json:"branches"`
}

// GitBranch is a local branch, or what was last fetched of a remote's.
type GitBranch struct {
	// Name starts with the remote's name for a remote branch.
	Name     Path   `json:"name"`
	Commit   string `json:"commit"`
	Remote   bool   `json:"remote"`
	Current  bool   `json:"current"`
	Upstream Path   `json:"upstream,omitempty"`
}

// GitBranches calls git.branches.
func (c *Client) GitBranches(ctx context.Context, params GitParams) (GitBranches, error) {
	return call[GitBranches](ctx, c, "git.branches", params)
}

// GitTags is the result of git.tags.
type GitTags struct {
	Tags List[GitTag] `json:"tags"`
}

// GitTag is a tag. Target is the object that it leads to in the end.
type GitTag struct {
	Name      Path          `json:"name"`
	Target    string        `json:"target"`
	Annotated bool          `json:"annotated"`
	Message   string        `json:"message,omitempty"`
	Tagger    *GitSignature `json:"tagger,omitempty"`
}

// GitTags calls git.tags.
func (c *Client) GitTags(ctx context.Context, params GitParams) (GitTags, error) {
	return call[GitTags](ctx, c, "git.tags", params)
}

// GitCreateTagParams are the parameters of git.create_tag.
type GitCreateTagParams struct {
	GitParams
	Name Path `json:"name"`
	// Target is any object; by default HEAD's commit.
	Target Path `json:"target,omitempty"`
	// Message makes the tag annotated.
	Message string `json:"message,omitempty"`
}

// GitRef is a ref that was made or deleted, and the object that it names or named.
type GitRef struct {
	Name   Path   `json:"name"`
	Target string `json:"target"`
}

// GitCreateTag calls git.create_tag.
func (c *Client) GitCreateTag(ctx context.Context, params GitCreateTagParams) (GitRef, error) {
	return call[GitRef](ctx, c, "git.create_tag", params)
}

// GitDeleteBranchParams are the parameters of git.delete_branch.
type GitDeleteBranchParams struct {
	GitParams
	Name Path `json:"name"`
	// Force deletes a branch that is not merged.
	Force bool `json:"force,omitempty"`
	// Remote deletes the branch there instead. That cannot be staged or undone.
	Remote      Path            `json:"remote,omitempty"`
	Credentials *GitCredentials `json:"credentials,omitempty"`
}

// GitDeleteBranch calls git.delete_branch.
func (c *Client) GitDeleteBranch(ctx context.Context, params GitDeleteBranchParams) (GitRef, error) {
	return call[GitRef](ctx, c, "git.delete_branch", params)
}
