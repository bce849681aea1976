package control

// PolicyParams are the flags of run that say what a command may reach. The settings fill in what is
// left out.
type PolicyParams struct {
	Confine *bool `json:"confine,omitempty"`
	// Allow holds absolute paths to leave writable, and in sight. It implies Confine.
	Allow []Path `json:"allow,omitempty"`
	// Hide has gitignore patterns: in the project or, after "~/", in the home.
	Hide      []string `json:"hide,omitempty"`
	NoNetwork *bool    `json:"no_network,omitempty"`
	// PassEnv has variables, as NAME or NAME=VALUE, that the command gets in any case.
	PassEnv []Path `json:"pass_env,omitempty"`
	Reach
}

// Reach is the part of PolicyParams that Command and AgentParams embed.
type Reach struct {
	// Profile applies beside that of the command. With NoProfile, no agent's does.
	Profile     string `json:"profile,omitempty"`
	HideSecrets *bool  `json:"hide_secrets,omitempty"`
	// Net limits the network to these, and the profile's: HOST[:PORT], *.DOMAIN[:PORT] or @SET.
	Net  []string      `json:"net,omitzero"`
	Port []PortMapping `json:"port,omitempty"`
	// Also has absolute directories that the session is to stage from now on, like the project.
	Also []Path   `json:"also,omitempty"`
	Home HomeMode `json:"home,omitempty"`
}

// NoProfile is the Reach.Profile of a command that must not pass for an agent, whatever its name.
const NoProfile = "none"

// Policy is what one command may reach: its parameters, the settings and its profiles, resolved.
type Policy struct {
	Confine bool       `json:"confine"`
	Allow   List[Path] `json:"allow"`
	// Profiles are those of the command, and ProfilePaths what they and the caches leave writable.
	Profiles     List[string]      `json:"profiles"`
	ProfilePaths List[ProfilePath] `json:"profile_paths"`

	// Hide and HideUntracked are for the project, as in BeginRunParams.
	Hide          List[string] `json:"hide"`
	HideUntracked List[string] `json:"hide_untracked"`
	// HiddenPaths lie outside the project, and need not exist. ShownPaths are exceptions inside them.
	HiddenPaths List[Path] `json:"hidden_paths"`
	ShownPaths  List[Path] `json:"shown_paths"`

	// Env is the command's whole environment, as NAME=VALUE.
	Env List[Path] `json:"env"`
	// Network is nil for a command that shares the owner's.
	Network *NetworkPolicy `json:"network"`

	// Also is what was asked for. The daemon adds Roots: all that the session stages beside the project.
	Also  List[Path] `json:"also"`
	Roots List[Root] `json:"roots"`
	// Home is nil unless the home is staged.
	Home *HomePolicy `json:"home"`
}

// Hides reports whether the policy keeps any path out of sight.
func (p Policy) Hides() bool { return len(p.Hide)+len(p.HideUntracked)+len(p.HiddenPaths) > 0 }

// ProfilePath is a path that stays native and writable under confinement, if it exists.
type ProfilePath struct {
	Path   Path `json:"path"`
	IsFile bool `json:"is_file"`
	// Own marks a path of the command's own profile, which is made if it is missing.
	Own bool `json:"own"`
}

// NetworkPolicy describes a command's own network. Its zero value has only a loopback.
type NetworkPolicy struct {
	// Proxy gives it a way out, to Hosts.
	Proxy bool              `json:"proxy"`
	Hosts List[string]      `json:"hosts"`
	Ports List[PortMapping] `json:"ports"`
	// Gateway is the socket where the daemon serves the proxy and the ports.
	Gateway Path `json:"gateway,omitempty"`
}

// NeedsGateway reports whether anything passes in or out of the network.
func (n NetworkPolicy) NeedsGateway() bool { return n.Proxy || len(n.Ports) > 0 }
