package callers

import (
	"regexp"
	"strings"

	"stagefs/control/internal/profile"
)

// agents gives the name of an agent for each program and npm package that starts it.
type agents map[string]string

// agentsIn passes over shared profiles, which are those of build tools.
func agentsIn(profiles profile.Set) agents {
	known := agents{}
	for _, name := range profiles.Names() {
		if !profiles[name].Shared {
			for _, command := range profiles[name].Commands {
				known[command] = name
			}
		}
	}
	return known
}

var (
	// platform ends the name of a native build, as in codex-x86_64-unknown-linux-musl.
	platform = regexp.MustCompile(`-(x86_64|aarch64)\b.*`)
	// npmPackage finds the innermost package in a path.
	npmPackage = regexp.MustCompile(`.*/node_modules/((?:@[^/]+/)?[^/]+)/`)
)

// of returns the agent that a process is, or "".
func (a agents) of(argv []string) string {
	if _, isScript := shellScript(argv); isScript || len(argv) == 0 {
		return ""
	}
	if script := scriptOf(argv); strings.HasSuffix(script, "js") {
		if match := npmPackage.FindStringSubmatch(script); match != nil && a[match[1]] != "" {
			return a[match[1]]
		}
	}
	return a[platform.ReplaceAllString(scriptName(argv), "")]
}
