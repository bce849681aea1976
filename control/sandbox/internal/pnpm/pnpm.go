// Package pnpm keeps pnpm on the store that it uses in the real tree.
//
// pnpm chooses a store that it can hard-link from. No link crosses into a view, so there it would
// start a new store inside the project, and refuse to touch the existing node_modules.
//
// Trap: it reads files of the view and changes the process's environment, so only the supervisor
// may use it.
package pnpm

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"stagefs/control/internal/profile"
)

const (
	variable = "pnpm_config_store_dir"
	// oldVariable is read by pnpm 9 and 10. npm warns about it on every call, so it is set sparingly.
	oldVariable = "npm_config_store_dir"
)

// usualStore is the store that the environment names, else the default one; "" if there is neither.
// It is the first path of pnpm's profile.
func usualStore() string { return profile.Env(os.Environ()).Path(profile.All(nil)["pnpm"].Writes[0]) }

// KeepStore sets the variables for a command that starts in dir, in the view whose top is top.
func KeepStore(top, dir, command string) error {
	dirs := []string{top}
	for ; strings.HasPrefix(dir, top+"/"); dir = filepath.Dir(dir) {
		dirs = slices.Insert(dirs, len(dirs)-1, dir)
	}
	_, lookErr := exec.LookPath("pnpm")
	certain := filepath.Base(command) == "pnpm" || holds(dirs, "pnpm-lock.yaml", "pnpm-workspace.yaml", "node_modules/.modules.yaml")
	if !certain && lookErr != nil || chosenByUser(dirs) {
		return nil
	}
	store, layout := installedFrom(dirs)
	if store == "" || store == top || strings.HasPrefix(store, top+"/") {
		store = usualStore()
	}
	if store == "" {
		return nil
	}
	const firstLayoutWithNewVariable = 11
	likely := certain || !holds(dirs, "package-lock.json", "yarn.lock") && holds(dirs, "package.json")
	if likely && layout < firstLayoutWithNewVariable {
		if err := os.Setenv(oldVariable, store); err != nil {
			return err
		}
	}
	return os.Setenv(variable, store)
}

func holds(dirs []string, names ...string) bool {
	for _, dir := range dirs {
		for _, name := range names {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return true
			}
		}
	}
	return false
}

// chosenByUser reports a store setting, which a variable of ours would override.
func chosenByUser(dirs []string) bool {
	for _, name := range []string{variable, oldVariable} {
		if os.Getenv(name) != "" || os.Getenv(strings.ToUpper(name)) != "" {
			return true
		}
	}
	config := os.Getenv("XDG_CONFIG_HOME")
	if config == "" {
		config = os.Getenv("HOME") + "/.config"
	}
	files := []string{os.Getenv("HOME") + "/.npmrc", config + "/pnpm/rc", config + "/pnpm/config.yaml"}
	for _, dir := range dirs {
		files = append(files, dir+"/.npmrc", dir+"/pnpm-workspace.yaml")
	}
	setting := regexp.MustCompile(`(?m)^\x{feff}?[ \t]*["']?(store-dir|storeDir)["']?[ \t]*[=:]`)
	return slices.ContainsFunc(files, func(file string) bool { return setting.Match(readRegular(file)) })
}

// installedFrom returns the store of the nearest install, if it exists, and its layout's version.
func installedFrom(dirs []string) (store string, layout int) {
	// The file is YAML up to pnpm 9, and JSON later.
	entry := regexp.MustCompile(`(?m)^ *"?storeDir"?: *["']?(/.*)/v(\d+)["']?,?\r?$`)
	for _, dir := range dirs {
		if match := entry.FindSubmatch(readRegular(dir + "/node_modules/.modules.yaml")); match != nil {
			if _, err := os.Stat(string(match[1])); err == nil {
				layout, _ = strconv.Atoi(string(match[2]))
				return string(match[1]), layout
			}
		}
	}
	return "", 0
}

// readRegular is empty for what is missing, and for a FIFO or a device that would never end.
func readRegular(file string) []byte {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := os.ReadFile(file)
	return content
}
