package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stagefs/control"
	"stagefs/control/hint"
)

// policyFlags say what a command may reach. The daemon puts them over the settings.
type policyFlags struct {
	set                             *pflag.FlagSet
	confine, noNetwork, hideSecrets bool
	allow, hide, env, net, ports    []string
	also                            []string
	profile, home                   string
}

// add adds the flags, but for --confine if the command is confined in any case.
func (f *policyFlags) add(command *cobra.Command, alwaysConfined bool) {
	f.set = pflag.NewFlagSet("policy", pflag.ContinueOnError)
	if !alwaysConfined {
		f.set.BoolVar(&f.confine, "confine", false, "stage the home, and make the rest read-only but for a private /tmp and build caches")
	}
	f.set.StringArrayVar(&f.also, "also", nil, "stage `DIR` too, in this run and the session's later ones (repeatable)")
	f.set.StringVar(&f.home, "home", "", "stage the home too; with the `MODE` read-only, confine and refuse writes there")
	f.set.Lookup("home").NoOptDefVal = string(control.HomeStaged)
	f.set.StringArrayVar(&f.allow, "allow", nil, "confine, but leave `PATH` writable and in sight (repeatable)")
	f.set.StringArrayVar(&f.hide, "hide", nil, "hide what matches `GLOB`: as in .gitignore, or from ~/ (repeatable)")
	f.set.BoolVar(&f.hideSecrets, "hide-secrets", false, "hide keys, credentials, history and variables that hold tokens")
	f.set.StringArrayVar(&f.env, "env", nil, "pass the variable `NAME[=VALUE]` in any case (repeatable)")
	f.set.BoolVar(&f.noNetwork, "no-network", false, "leave only a private loopback")
	f.set.StringArrayVar(&f.net, "net", nil, "limit the network to `HOST[:PORT]`, *.DOMAIN, @npm, @go, @pypi, @crates or @github (repeatable)")
	f.set.StringArrayVar(&f.ports, "port", nil, "limit the network, and publish `[OUTSIDE:]INSIDE` on your loopback (repeatable)")
	f.set.StringVar(&f.profile, "profile", "", "also give the command the profile `NAME`")
	command.Flags().AddFlagSet(f.set)
}

// params has the flags that were given. Paths are as they are called in a run of the target.
func (f *policyFlags) params(t *target) (params control.PolicyParams, err error) {
	for _, flag := range []string{"also", "allow", "env", "net", "port"} {
		if slices.Contains(f.set.Lookup(flag).Value.(pflag.SliceValue).GetSlice(), "") {
			return params, control.NewError(control.Invalid, fmt.Sprintf("--%s needs a value that is not empty", flag), "")
		}
	}
	for _, word := range slices.Concat(f.hide, f.net) {
		if !utf8.ValidString(word) { // JSON would replace the bad bytes
			return params, control.NewError(control.Invalid, fmt.Sprintf("%q is not UTF-8", word), "")
		}
	}
	ifGiven := func(flag string, value bool) *bool {
		if f.set.Changed(flag) {
			return &value
		}
		return nil
	}
	params = control.PolicyParams{
		Confine: ifGiven("confine", f.confine), NoNetwork: ifGiven("no-network", f.noNetwork), Hide: f.hide, PassEnv: wirePaths(f.env),
		Reach: control.Reach{Profile: f.profile, HideSecrets: ifGiven("hide-secrets", f.hideSecrets), Net: f.net, Home: control.HomeMode(f.home)},
	}
	for _, path := range f.allow {
		params.Allow = append(params.Allow, control.Path(t.atProjectPath(t.place.Absolute(path))))
	}
	for _, dir := range f.also {
		if !filepath.IsAbs(dir) {
			dir = t.atProjectPath(t.place.Dir) + "/" + dir
		}
		params.Also = append(params.Also, control.Path(t.place.Absolute(dir)))
	}
	for _, text := range f.ports {
		var port control.PortMapping
		if err := port.UnmarshalText([]byte(text)); err != nil {
			return params, control.NewError(control.Invalid, err.Error(), "")
		}
		params.Port = append(params.Port, port)
	}
	return params, nil
}

// words gives the flags again, in the form that hints have.
func (f *policyFlags) words() (words []string) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		switch {
		case !flag.Changed:
		case isList:
			for _, value := range list.GetSlice() {
				words = append(words, "--"+flag.Name, hint.Word(value))
			}
		case flag.Value.String() == flag.NoOptDefVal:
			words = append(words, "--"+flag.Name)
		default:
			words = append(words, "--"+flag.Name+"="+hint.Word(flag.Value.String()))
		}
	})
	return words
}

func wirePaths(texts []string) (paths []control.Path) {
	for _, text := range texts {
		paths = append(paths, control.Path(text))
	}
	return paths
}
