package policy

import (
	"cmp"
	"slices"

	"stagefs/control"
	"stagefs/control/internal/profile"
)

// registries are the hosts that a started session reaches beside its agent's.
var registries = []string{"@npm", "@go", "@pypi", "@crates"}

// Safe fills in the safe choice wherever the flags of start have made none.
func Safe(flags control.PolicyParams, defaults Defaults) control.PolicyParams {
	flags.Confine, flags.HideSecrets = cmp.Or(flags.Confine, new(true)), cmp.Or(flags.HideSecrets, new(true))
	// A setting that leaves no way out is safer still.
	if cutOff := given(flags.NoNetwork, defaults.NoNetwork && flags.Net == nil); cutOff {
		flags.NoNetwork = new(true)
	} else {
		flags.Net = union(registries, flags.Net)
	}
	return flags
}

// Resume puts the flags of a later start over those that the session remembers. Lists add up, so that
// one more host never shows what was hidden.
func Resume(remembered, flags control.PolicyParams) control.PolicyParams {
	switch {
	case given(flags.NoNetwork, false):
		remembered.Net = nil
	case flags.Net != nil:
		remembered.NoNetwork = nil
	}
	flags.Confine, flags.HideSecrets = cmp.Or(flags.Confine, remembered.Confine), cmp.Or(flags.HideSecrets, remembered.HideSecrets)
	flags.NoNetwork, flags.Profile = cmp.Or(flags.NoNetwork, remembered.NoNetwork), cmp.Or(flags.Profile, remembered.Profile)
	flags.Home = cmp.Or(flags.Home, remembered.Home)
	flags.Allow, flags.Hide = union(remembered.Allow, flags.Allow), union(remembered.Hide, flags.Hide)
	flags.PassEnv, flags.Net = union(remembered.PassEnv, flags.PassEnv), union(remembered.Net, flags.Net)
	if ports, err := mergePorts(remembered.Port, flags.Port); err == nil {
		flags.Port = ports
	} else {
		flags.Port = slices.Concat(remembered.Port, flags.Port) // Resolve says what is wrong
	}
	return flags
}

// union keeps the last place of an entry, since a later pattern or variable wins.
func union[T comparable](earlier, later []T) []T {
	again := map[T]bool{}
	for _, entry := range later {
		again[entry] = true
	}
	return append(slices.DeleteFunc(slices.Clone(earlier), func(entry T) bool { return again[entry] }), later...)
}

// Agents picks the profiles that are not a shared cache's.
func Agents(profiles []string, defaults Defaults) []string {
	all := profile.All(defaults.Profiles)
	return slices.DeleteFunc(slices.Clone(profiles), func(name string) bool { return all[name].Shared })
}

// IsAgent reports whether a command has an agent's profile by its own name.
func IsAgent(argv []string, defaults Defaults) bool {
	own, _ := profile.All(defaults.Profiles).Of(argv, "") // which refuses only a profile that is asked for
	return len(Agents(own, defaults)) > 0
}
