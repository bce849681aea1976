// Package policy decides what a command may reach. Resolve is the one place that does: for run and
// shell, exec.run and pty.open, an agent's turn and its status, and checks.
//
// It puts a call's parameters over the settings, adds the command's profiles, and gives a
// control.Policy. The daemon carries out the hiding in the project and serves the network; package
// sandbox does the rest.
//
// To add a limit: a field in control.Reach and one in control.Policy, a key in settings.Reach with
// its rule against widening, a flag in the CLI's policyFlags, and a step in Resolve.
package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/hosts"
	"stagefs/control/internal/profile"
)

// maxPorts bounds the listeners that one run can ask of the daemon.
const maxPorts = 64

// Request is a command, and what its caller asks for it.
type Request struct {
	control.PolicyParams
	// Root is the workspace.
	Root string
	// Argv chooses the profiles. Env is the caller's whole environment.
	Argv, Env []string
	// Unpublished is for a check or a probe, which gets a run's network and none of its ports.
	Unpublished bool
}

// Defaults are what the settings say of one kind of command. The fields follow the flags.
type Defaults struct {
	Confine, NoNetwork, HideSecrets bool
	Allow, Hide, Env                []string
	// Net is nil for no limit. ProjectNet is a limit that only the project's file sets.
	Net, ProjectNet []string
	Port            []control.PortMapping
	Profiles        profile.Set
	Also            []string
	Home            control.HomeMode

	// FewVariables passes only an allow-list of the environment, and HideUntrackedSecrets hides the
	// project's part of what HideSecrets does. A headless turn has both.
	FewVariables, HideUntrackedSecrets bool
}

// resolution is a policy in the making.
type resolution struct {
	request  Request
	defaults Defaults
	policy   control.Policy

	profiles     profile.Set
	hidesSecrets bool
	// callerEnv has the values of --env in it. env is what the command gets.
	callerEnv, env profile.Env
	// passed names the variables of --env.
	passed []string
}

// Resolve returns the policy of a command. Its errors are the caller's mistakes.
func Resolve(request Request, defaults Defaults) (control.Policy, error) {
	r := &resolution{
		request: request, defaults: defaults, profiles: profile.All(defaults.Profiles),
		hidesSecrets: given(request.HideSecrets, defaults.HideSecrets),
	}
	for _, step := range []func() error{r.chooseProfiles, r.confine, r.addRoots, r.stageHome, r.filterEnv, r.openProfilePaths, r.hide, r.limitNetwork} {
		if err := step(); err != nil {
			return control.Policy{}, control.NewError(control.Invalid, err.Error(), "")
		}
	}
	return r.policy, nil
}

// KeepsOwnerRights reports whether a shell under this policy may have the owner's socket, with which
// it could commit, read what is hidden, widen its network, and run commands that are not confined.
func KeepsOwnerRights(p control.Policy) bool {
	return !p.Confine && !p.Hides() && (p.Network == nil || !p.Network.NeedsGateway())
}

func (r *resolution) chooseProfiles() (err error) {
	r.policy.Profiles, err = r.profiles.Of(r.request.Argv, r.request.Profile)
	return err
}

func (r *resolution) confine() error {
	implied := len(r.request.Allow) > 0 || r.request.Home == control.HomeReadOnly
	if r.policy.Confine = given(r.request.Confine, r.defaults.Confine || r.homeMode() == control.HomeReadOnly) || implied; !r.policy.Confine {
		return nil
	}
	for _, path := range slices.Concat(r.defaults.Allow, plain(r.request.Allow)) {
		if !filepath.IsAbs(path) || strings.ContainsRune(path, 0) {
			return fmt.Errorf("cannot allow %.200q: it is not an absolute path", path)
		}
		r.policy.Allow = append(r.policy.Allow, control.Path(filepath.Clean(path)))
	}
	return nil
}

func (r *resolution) openProfilePaths() error {
	if r.policy.Confine || r.policy.Home != nil {
		r.policy.ProfilePaths = r.profilePaths()
	}
	return nil
}

// profilePaths are those of the command's own profiles, and of the shared ones.
func (r *resolution) profilePaths() (paths []control.ProfilePath) {
	for _, name := range r.profiles.Names() {
		own := slices.Contains(r.policy.Profiles, name)
		if !own && !r.profiles[name].Shared {
			continue
		}
		for _, path := range r.profiles[name].Paths(r.env) {
			path.Own = own
			paths = append(paths, path)
		}
	}
	return paths
}

func (r *resolution) limitNetwork() error {
	asked, set := r.request, r.defaults
	cutOff := given(asked.NoNetwork, set.NoNetwork && asked.Net == nil)
	if cutOff && asked.Net != nil {
		return errors.New("--no-network leaves no way out, so it does not go with --net")
	}
	ports, err := mergePorts(set.Port, asked.Port)
	if err != nil {
		return err
	}
	entries := slices.Concat(set.Net, asked.Net)
	ownersLimit := set.Net != nil || asked.Net != nil || len(ports) > 0
	switch {
	case cutOff, ownersLimit:
	case set.ProjectNet != nil:
		entries = set.ProjectNet // beside a limit of the owner's, these would widen it
	default:
		return nil
	}
	network := &control.NetworkPolicy{Proxy: !cutOff}
	if r.policy.Network = network; !asked.Unpublished {
		network.Ports = ports
	}
	if cutOff {
		return nil
	}
	for _, name := range r.policy.Profiles {
		entries = slices.Concat(entries, r.profiles[name].HostsIn(r.env))
	}
	rules, err := hosts.Parse(entries)
	network.Hosts = rules.Strings()
	return err
}

// mergePorts lets a flag replace the setting for the same port of the run.
func mergePorts(set, asked []control.PortMapping) (ports []control.PortMapping, err error) {
	for i, port := range slices.Concat(asked, set) {
		replaced := i >= len(asked) && slices.ContainsFunc(asked, func(flag control.PortMapping) bool { return flag.Inside == port.Inside })
		if !replaced && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
		if len(ports) > maxPorts {
			return nil, fmt.Errorf("there are more ports than the limit of %d", maxPorts)
		}
	}
	return ports, nil
}

func given(flag *bool, otherwise bool) bool {
	if flag == nil {
		return otherwise
	}
	return *flag
}

func plain(paths []control.Path) (names []string) {
	for _, path := range paths {
		names = append(names, string(path))
	}
	return names
}
