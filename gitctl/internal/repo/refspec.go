package repo

import "strings"

// Refspecs are the values of a remote's fetch setting.
type Refspecs []string

// Refspecs returns those of a remote.
func (c Config) Refspecs(remote string) (specs Refspecs) {
	for _, setting := range c {
		if setting.Key == "remote."+remote+".fetch" {
			specs = append(specs, setting.Value)
		}
	}
	return specs
}

// Destination returns the first local ref that follows a remote's ref, or "", and whether it may
// move other than forward.
func (specs Refspecs) Destination(source string) (ref string, forced bool) {
	for _, spec := range specs {
		if excluded, negative := strings.CutPrefix(spec, "^"); negative && translate(source, excluded, excluded) != "" {
			return "", false
		}
	}
	for _, spec := range specs {
		spec, forced := strings.CutPrefix(spec, "+")
		from, to, _ := strings.Cut(spec, ":")
		if ref := translate(source, from, to); strings.HasPrefix(ref, "refs/") {
			return ref, forced
		}
	}
	return "", false
}

// Source is the reverse of Destination.
func (specs Refspecs) Source(ref string) string {
	for _, spec := range specs {
		from, to, _ := strings.Cut(strings.TrimPrefix(spec, "+"), ":")
		source := translate(ref, to, from)
		if back, _ := specs.Destination(source); source != "" && back == ref {
			return source
		}
	}
	return ""
}

// translate rewrites a name from one pattern to another, or returns "" if it does not match.
func translate(name, from, to string) string {
	before, after, isPattern := strings.Cut(from, "*")
	rest, starts := strings.CutPrefix(name, before)
	middle, ends := strings.CutSuffix(rest, after)
	if !starts || !ends || !isPattern && middle != "" {
		return ""
	}
	return strings.Replace(to, "*", middle, 1)
}
