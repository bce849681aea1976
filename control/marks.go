package control

import "context"

// Marks are what a reviewer has decided and not yet applied. The daemon only keeps them: a choice whose
// version is no longer the change's must be looked at again.
type Marks struct {
	Accepted  List[Choice] `json:"accepted"`
	Discarded List[Choice] `json:"discarded"`
	// Outdated are the changes that had a mark, and have changed since.
	Outdated List[Path] `json:"outdated"`
	// LeaveGit keeps the git state staged even if every file is accepted.
	LeaveGit bool `json:"leave_git"`
}

// Marks calls marks.get.
func (c *Client) Marks(ctx context.Context, params SessionParams) (Marks, error) {
	return call[Marks](ctx, c, "marks.get", params)
}

// SetMarksParams are the parameters of marks.set, which replaces the session's marks.
type SetMarksParams struct {
	Session string `json:"session,omitempty"`
	Marks   Marks  `json:"marks"`
}

// SetMarks calls marks.set.
func (c *Client) SetMarks(ctx context.Context, params SetMarksParams) error {
	_, err := call[None](ctx, c, "marks.set", params)
	return err
}
