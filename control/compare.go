package control

import "context"

// CompareParams are the parameters of session.compare.
type CompareParams struct {
	// From and To are sessions. The patch turns the view of From into that of To.
	From  string `json:"from"`
	To    string `json:"to"`
	Paths []Path `json:"paths,omitzero"`
	// Ignored includes the sessions' changes to what git ignores.
	Ignored bool `json:"ignored,omitempty"`
	// Stat leaves the patch out.
	Stat bool `json:"stat,omitempty"`
	// Stream is as in DiffParams.
	Stream bool `json:"stream,omitempty"`
}

// Compare calls session.compare.
func (c *Client) Compare(ctx context.Context, params CompareParams) (Diff, error) {
	return call[Diff](ctx, c, "session.compare", params)
}
