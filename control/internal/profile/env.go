package profile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Env is an environment, as NAME=VALUE. The last entry of a name counts.
type Env []string

// Get returns a variable, which is empty if it is not set.
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// xdgDefaults are below the home.
var xdgDefaults = map[string]string{
	"XDG_CONFIG_HOME": ".config", "XDG_CACHE_HOME": ".cache", "XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state",
}

// Path expands ~ and the variables in a template such as "$TOOL_HOME/cache|~/.tool/cache". Of the
// choices between bars, it takes the first that is absolute and has all its variables set. With none,
// the result is empty.
func (e Env) Path(template string) string {
	for choice := range strings.SplitSeq(template, "|") {
		if choice == "~" || strings.HasPrefix(choice, "~/") {
			choice = "$HOME" + choice[1:]
		}
		complete := true
		path := os.Expand(choice, func(name string) string {
			value := e.inPath(name)
			complete = complete && value != ""
			return value
		})
		if complete && filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
	}
	return ""
}

func (e Env) inPath(name string) string {
	value := e.Get(name)
	if usual, isXDG := xdgDefaults[name]; isXDG && !filepath.IsAbs(value) {
		return e.Path("~/" + usual)
	}
	if strings.HasSuffix(name, "PATH") { // a list, as GOPATH is
		value, _, _ = strings.Cut(value, ":")
	}
	return value
}

func checkTemplates(templates []string) error {
	for _, template := range templates {
		for choice := range strings.SplitSeq(template, "|") {
			anchored := strings.HasPrefix(choice, "/") || strings.HasPrefix(choice+"/", "~/") || strings.HasPrefix(choice, "$")
			if !anchored || strings.ContainsRune(choice, 0) {
				return fmt.Errorf("%q is not a path that starts with /, ~/ or a $VARIABLE", choice)
			}
		}
	}
	return nil
}
