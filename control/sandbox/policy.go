package sandbox

import (
	"slices"

	"stagefs/control"
	"stagefs/control/internal/policy"
)

// Under returns the spec with a policy that the daemon has resolved, in the place of Confine, Allow,
// Profile and NoNetwork. Env is then added to the policy's environment.
func (s Spec) Under(resolved control.Policy) Spec {
	s.policy = &resolved
	return s
}

// Asking is Under for a command that has no daemon to ask, as inside another run. No settings apply,
// and the policy's environment is made of Env.
func (s Spec) Asking(params control.PolicyParams) (Spec, error) {
	resolved, err := policy.Resolve(policy.Request{PolicyParams: params, Root: s.Workspace, Argv: s.Argv, Env: s.Env}, policy.Defaults{})
	if err != nil {
		return s, err
	}
	if len(params.Also) > 0 || params.Home == control.HomeStaged {
		return s, control.NewError(control.Rejected, "--also and --home are not permitted inside a run; nothing was run",
			"Give them to the outer run, or start from `stagefs shell`.")
	}
	hidesInProject := len(resolved.Hide)+len(resolved.HideUntracked) > 0
	if network := resolved.Network; hidesInProject || network != nil && network.NeedsGateway() {
		return s, control.NewError(control.Rejected, "--hide, --hide-secrets, --net and --port are not permitted inside a run; nothing was run",
			"Give them to the outer run, or start from `stagefs shell`.")
	}
	s.Env = nil
	return s.Under(resolved), nil
}

// Staging returns the spec with the session's other roots, for a command whose policy does not have them.
func (s Spec) Staging(roots []control.Root) Spec {
	s.roots = roots
	return s
}

// withPolicy returns the spec with its policy set, and with its whole environment in Env.
func (s Spec) withPolicy() (_ Spec, err error) {
	if s.policy == nil {
		params := control.PolicyParams{Confine: &s.Confine, NoNetwork: &s.NoNetwork, Reach: control.Reach{Profile: s.Profile}}
		for _, path := range s.Allow {
			if s.Confine {
				params.Allow = append(params.Allow, control.Path(path))
			}
		}
		if s, err = s.Asking(params); err != nil {
			return s, err
		}
	}
	var env []string
	for _, entry := range s.policy.Env {
		env = append(env, string(entry))
	}
	s.Env = slices.Concat(env, s.Env)
	return s, nil
}
