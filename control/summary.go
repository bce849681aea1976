package control

import "context"

// Summary counts the changes that session.status would list.
type Summary struct {
	Session string `json:"session"`
	Mode    string `json:"mode"`
	// Changes leaves out the Ignored ones, of which a folded tree is one.
	Changes           int   `json:"changes"`
	Ignored           int   `json:"ignored"`
	TotalBytesPending int64 `json:"total_bytes_pending"`
	// HidesNewer has the paths of the changes with that mark.
	HidesNewer List[Path] `json:"hides_newer"`
	GitPending bool       `json:"git_pending"`
	// HomeChanges counts those in the home, of which a new directory is one. They are not among Changes.
	HomeChanges int `json:"home_changes,omitempty"`
}

// Summary calls session.summary, whose cost does not grow with what the session has staged.
func (c *Client) Summary(ctx context.Context, params SessionParams) (Summary, error) {
	return call[Summary](ctx, c, "session.summary", params)
}
