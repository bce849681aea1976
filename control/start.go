package control

import "context"

// StartParams are the parameters of session.start.
type StartParams struct {
	Session string `json:"session,omitempty"`
	// New refuses a session that exists.
	New bool `json:"new,omitempty"`
	// From and Branch are as in CreateParams. With neither, a new session is from HEAD if there is one.
	From   string `json:"from,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Policy adds to the one that the session remembers or, with Reset, replaces it.
	Policy PolicyParams `json:"policy,omitzero"`
	Reset  bool         `json:"reset,omitempty"`
	// Argv is the command that is to run; by default that of the settings. Env is the caller's.
	Argv []Path `json:"argv,omitempty"`
	Env  []Path `json:"env,omitempty"`
}

// Started is the result of session.start.
type Started struct {
	Session string `json:"session"`
	Created bool   `json:"created"`
	// Branch and From are empty for a live session. WhyLive is then set if it could not start from HEAD.
	Branch  string `json:"branch,omitempty"`
	From    string `json:"from,omitempty"`
	WhyLive string `json:"why_live,omitempty"`
	// Argv is empty if neither the call nor the settings name a command.
	Argv List[Path] `json:"argv"`
	// Policy is for run.begin. Agents names the agents' profiles that the command gets under it.
	Policy PolicyParams `json:"policy"`
	Agents List[string] `json:"agents"`
	// SettingsHosts are those that the user's settings add to a limited network.
	SettingsHosts List[string] `json:"settings_hosts"`
}

// StartSession calls session.start. It makes or resumes the session, and runs nothing.
func (c *Client) StartSession(ctx context.Context, params StartParams) (Started, error) {
	return call[Started](ctx, c, "session.start", params)
}

// SessionPolicyParams are the parameters of session.policy. Env says where the user's settings are.
type SessionPolicyParams struct {
	Session string `json:"session,omitempty"`
	Env     []Path `json:"env,omitempty"`
}

// SessionPolicy is the result of session.policy.
type SessionPolicy struct {
	Session string `json:"session"`
	// Policy is for run.begin. It is nil if session.start has not been called for the session.
	Policy *PolicyParams `json:"policy"`
}

// SessionPolicy calls session.policy.
func (c *Client) SessionPolicy(ctx context.Context, params SessionPolicyParams) (SessionPolicy, error) {
	return call[SessionPolicy](ctx, c, "session.policy", params)
}
