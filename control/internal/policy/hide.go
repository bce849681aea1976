package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/profile"
	"stagefs/control/internal/workspace"
)

// maxHiddenPaths bounds the mounts that hide paths outside the project.
const maxHiddenPaths = 2000

// hiding collects what is to be hidden. Paths are absolute, with their links followed.
type hiding struct {
	search
	// opened are what --allow, a ! pattern or the command's own profile (ownPaths) keeps in sight.
	opened, ownPaths []string

	// hidden and shown lie outside the project. patterns and untracked are for the view.
	hidden, shown       []string
	patterns, untracked []string
}

// homeRule is a --hide pattern in the home, and what it matches now.
type homeRule struct {
	exempts bool
	paths   []string
}

func (r *resolution) hide() error {
	h := &hiding{search: search{root: r.request.Root, home: profile.Env(r.request.Env).Path("~")}}
	if r.hidesSecrets || r.defaults.HideUntrackedSecrets {
		h.untracked = slices.Clone(untrackedSecrets)
	}
	rules, err := h.sortPatterns(slices.Concat(r.defaults.Hide, r.request.Hide))
	if err != nil {
		return fmt.Errorf("cannot hide: %w", err)
	}
	var allowed []string
	if len(h.untracked)+len(rules) > 0 {
		allowed = r.allowed()
	}
	if r.hidesSecrets {
		r.hideSecrets(h, rules, allowed)
	}
	for _, rule := range rules {
		h.apply(rule, allowed)
	}
	for _, path := range allowed {
		if len(h.untracked) > 0 && path != h.root && workspace.Contains(h.root, path) {
			h.untracked = append(h.untracked, "!"+h.patternOf(path))
		}
	}
	if len(h.hidden) > maxHiddenPaths {
		return fmt.Errorf("cannot hide: more than %d paths match in the home; hide their directories instead", maxHiddenPaths)
	}
	r.policy.Hide, r.policy.HideUntracked = h.patterns, h.untracked
	r.policy.HiddenPaths, r.policy.ShownPaths = h.layers(allowed)
	r.closeHiddenProfilePaths(rules)
	return nil
}

func (r *resolution) allowed() (paths []string) {
	for _, path := range r.policy.Allow {
		paths = append(paths, workspace.Resolve(string(path)))
	}
	return paths
}

// sortPatterns keeps the project's patterns, and matches those of the home.
func (h *hiding) sortPatterns(patterns []string) (rules []homeRule, err error) {
	for _, written := range patterns {
		pattern, exempts := strings.CutPrefix(written, "!")
		below, inHome := h.belowHome(pattern)
		if !inHome {
			h.patterns = append(h.patterns, written)
			continue
		}
		found, err := h.match(below)
		if err != nil {
			return nil, fmt.Errorf("the pattern %.200q %w", written, err)
		}
		for _, inProject := range found.patterns {
			h.patterns = append(h.patterns, strings.TrimSuffix(written, pattern)+inProject)
		}
		rules = append(rules, homeRule{exempts, found.paths})
	}
	return rules, nil
}

// belowHome also knows a pattern whose ~ the shell has expanded.
func (h *hiding) belowHome(pattern string) (below string, inHome bool) {
	for _, home := range []string{"~", h.home} {
		if len(strings.Trim(home, "/")) > 0 && workspace.Contains(home, pattern) {
			return strings.TrimPrefix(pattern[len(home):], "/"), true
		}
	}
	return "", false
}

func (r *resolution) hideSecrets(h *hiding, rules []homeRule, allowed []string) {
	h.home = workspace.Resolve(cmp.Or(h.home, "/"))
	for _, path := range r.profilePaths() {
		if path.Own {
			h.ownPaths = append(h.ownPaths, workspace.Resolve(string(path.Path)))
		}
	}
	h.opened = slices.Concat(allowed, h.ownPaths)
	for _, rule := range rules {
		for _, path := range rule.paths {
			if rule.exempts {
				h.opened = append(h.opened, workspace.Resolve(path))
			}
		}
	}
	if !r.policy.Confine { // confinement binds them anyway
		h.shown = slices.Clone(h.ownPaths)
	}
	for _, path := range r.secrets() {
		h.hideSecret(path)
	}
	h.hideLinkedFromProject()
}

func (h *hiding) hideUnlessTracked(path string) {
	if workspace.Contains(h.root, path) {
		if !slices.Contains(strings.Split(path[len(h.root):], "/"), ".git") {
			h.untracked = append(h.untracked, h.patternOf(path))
		}
		return
	}
	h.hidden = append(h.hidden, path)
}

// apply lets the last pattern that matches a path decide, as in a .gitignore.
func (h *hiding) apply(rule homeRule, allowed []string) {
	matched := map[string]bool{}
	for _, named := range rule.paths {
		matched[named], matched[workspace.Resolve(named)] = true, true
	}
	if rule.exempts {
		h.hidden = slices.DeleteFunc(h.hidden, func(path string) bool { return matched[path] })
		h.shown = append(h.shown, rule.paths...)
		return
	}
	h.shown = slices.DeleteFunc(h.shown, func(path string) bool { return isIn(matched, path) })
	for _, named := range rule.paths {
		if path := workspace.Resolve(named); !slices.Contains(allowed, path) {
			h.hidden = append(h.hidden, path)
		}
	}
}

// layers leaves out what would need no mount of its own, or would give away a name in a hidden directory.
func (h *hiding) layers(allowed []string) (hidden, shown []control.Path) {
	hides := map[string]bool{}
	for _, path := range slices.Concat(h.shown, h.ownPaths, allowed) {
		hides[path] = false
	}
	for _, path := range h.hidden {
		hides[path] = true
	}
	inHidden := func(path string) bool { return isIn(hides, filepath.Dir(path)) }
	for _, path := range slices.Compact(slices.Sorted(slices.Values(h.hidden))) {
		if !inHidden(path) {
			hidden = append(hidden, control.Path(path))
		}
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(h.shown))) {
		if inHidden(path) && !slices.Contains(allowed, path) {
			shown = append(shown, control.Path(path))
		}
	}
	return hidden, shown
}

// closeHiddenProfilePaths keeps a profile from opening what a pattern hides.
func (r *resolution) closeHiddenProfilePaths(rules []homeRule) {
	if len(rules) == 0 {
		return
	}
	byPattern := map[string]bool{}
	for _, rule := range rules {
		for _, path := range rule.paths {
			byPattern[workspace.Resolve(path)] = !rule.exempts
		}
	}
	r.policy.ProfilePaths = slices.DeleteFunc(r.policy.ProfilePaths, func(written control.ProfilePath) bool {
		return isIn(byPattern, workspace.Resolve(string(written.Path)))
	})
}

// isIn returns what a set says of a path, or else of the nearest directory above it.
func isIn(set map[string]bool, path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if in, decided := set[path]; decided {
			return in
		}
	}
	return false
}

func holdsAny(dir string, paths []control.ProfilePath) bool {
	return slices.ContainsFunc(paths, func(path control.ProfilePath) bool { return workspace.Contains(dir, string(path.Path)) })
}
