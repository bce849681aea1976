package control

import "context"

// RunSettingsParams are the parameters of run.settings.
type RunSettingsParams struct {
	// Env, as NAME=VALUE, says where the user's file is; by default it is the daemon's.
	Env []Path `json:"env,omitempty"`
}

// RunSettings are the defaults that the settings files give to the flags of run.
type RunSettings struct {
	New       bool         `json:"new"`
	Keep      bool         `json:"keep"`
	Confine   bool         `json:"confine"`
	Allow     List[Path]   `json:"allow"`
	Hide      List[string] `json:"hide"`
	NoNetwork bool         `json:"no_network"`
	// AgentNew is the default of agent's --new. The daemon applies the rest of that table itself.
	AgentNew bool `json:"agent_new"`
	// From and AgentFrom are the defaults of --from for a session that --new makes.
	From      string `json:"from"`
	AgentFrom string `json:"agent_from"`
}

// RunSettings calls run.settings.
func (c *Client) RunSettings(ctx context.Context, params RunSettingsParams) (RunSettings, error) {
	return call[RunSettings](ctx, c, "run.settings", params)
}
