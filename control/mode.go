package control

import "context"

// The modes of a session.
const (
	Staged = "staged"
	// Immediate writes through to the real tree.
	Immediate = "immediate"
)

// SetModeParams are the parameters of session.set_mode.
type SetModeParams struct {
	Session string `json:"session,omitempty"`
	Mode    string `json:"mode"`
}

// SetModeResult is the result of session.set_mode.
type SetModeResult struct {
	Session      string `json:"session"`
	Mode         string `json:"mode"`
	PreviousMode string `json:"previous_mode"`
}

// SetMode calls session.set_mode.
func (c *Client) SetMode(ctx context.Context, params SetModeParams) (SetModeResult, error) {
	return call[SetModeResult](ctx, c, "session.set_mode", params)
}
