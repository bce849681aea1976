package settings

import (
	"fmt"
	"slices"

	"stagefs/control"
	"stagefs/control/internal/hosts"
	"stagefs/control/internal/policy"
)

// Reach has the keys for roots, secrets and the network, which Run and Agent share.
type Reach struct {
	HideSecrets bool `toml:"hide-secrets"`
	// Net is nil for no limit, or for one that only the project's file sets.
	Net  []string              `toml:"net"`
	Port []control.PortMapping `toml:"port"`
	// Also holds absolute paths.
	Also []string         `toml:"also"`
	Home control.HomeMode `toml:"home"`

	projectNet []string
}

// ForRun returns the defaults of run and shell, exec.run, pty.open and a commit's check.
func (s Settings) ForRun() policy.Defaults {
	d, run := s.defaults(s.Run.Reach), s.Run
	d.Confine, d.NoNetwork, d.Allow, d.Hide, d.Env = run.Confine, run.NoNetwork, run.Allow, run.Hide, run.Env
	return d
}

// ForAgent returns the defaults of a headless turn, its check, and agent.status.
func (s Settings) ForAgent() policy.Defaults {
	d, agent := s.defaults(s.Agent.Reach), s.Agent
	d.Confine, d.NoNetwork, d.Allow, d.Hide, d.Env = true, agent.NoNetwork, agent.Allow, agent.Hide, agent.Env
	d.FewVariables, d.HideUntrackedSecrets = true, !agent.NoDefaultHides
	return d
}

func (s Settings) defaults(r Reach) policy.Defaults {
	return policy.Defaults{HideSecrets: r.HideSecrets, Net: r.Net, ProjectNet: r.projectNet, Port: r.Port, Profiles: s.Profiles, Also: r.Also, Home: r.Home}
}

// noteSource sets apart the hosts that the user has not listed.
func (r *Reach) noteSource(user Reach) {
	if user.Net == nil {
		r.Net, r.projectNet = nil, r.Net
	}
}

// widerReach returns the key of a table with which the project's file asks for more than the user's gives.
func widerReach(table string, user, project, merged Reach, userHasNoNetwork bool) string {
	usersHosts, _ := hosts.Parse(user.Net) // checkReach has read both
	projectsHosts, _ := hosts.Parse(project.Net)
	addsHost := slices.ContainsFunc(projectsHosts, func(rule hosts.Rule) bool { return !usersHosts.Covers(rule) })
	userLimits := user.Net != nil || user.Port != nil || userHasNoNetwork
	switch {
	case user.HideSecrets && !merged.HideSecrets:
		return table + ".hide-secrets = false"
	case project.Also != nil:
		return table + ".also"
	case project.Home == control.HomeStaged && user.Home == control.HomeReadOnly, user.Home != "" && merged.Home == "":
		return table + ".home"
	case project.Port != nil: // an empty list would take away the network that the user's ports bring
		return table + ".port"
	case userLimits && addsHost:
		return table + ".net"
	}
	return ""
}

func (f file) checkReach(s *Settings) error {
	for i, reach := range []Reach{s.Run.Reach, s.Agent.Reach} {
		table := []string{"run", "agent"}[i]
		if _, err := hosts.Parse(reach.Net); err != nil {
			return f.refuse(0, fmt.Sprintf("%s.net: %v", table, err))
		}
		if err := policy.CheckHomeMode(reach.Home); err != nil {
			return f.refuse(0, fmt.Sprintf("%s.home: %v", table, err))
		}
		// The library also decodes a table into a PortMapping, and checks nothing then.
		if slices.ContainsFunc(reach.Port, func(port control.PortMapping) bool { return port.Inside == 0 }) {
			return f.refuse(0, table+`.port: it must be a list, such as [3000, "8080:80"]`)
		}
	}
	if err := s.Profiles.Check(); err != nil {
		return f.refuse(0, err.Error())
	}
	return nil
}
