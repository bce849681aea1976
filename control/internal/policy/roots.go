package policy

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/profile"
	"stagefs/control/internal/workspace"
)

// maxRoots bounds the mounts of a run, and the work of each status.
const maxRoots = 32

// toolchainDirs hold one directory for each installed version. Those are large and are only read, so
// they are bound natively. A new version can still be installed, and is staged.
var toolchainDirs = []string{
	"$NVM_DIR/versions/node|~/.nvm/versions/node", "$FNM_DIR/node-versions|$XDG_DATA_HOME/fnm/node-versions",
	"$VOLTA_HOME/tools/image/node|~/.volta/tools/image/node", "$RUSTUP_HOME/toolchains|~/.rustup/toolchains",
	"$PYENV_ROOT/versions|~/.pyenv/versions", "$UV_PYTHON_INSTALL_DIR|$XDG_DATA_HOME/uv/python", "$RBENV_ROOT/versions|~/.rbenv/versions",
	"$ASDF_DATA_DIR/installs|~/.asdf/installs", "$MISE_DATA_DIR/installs|$XDG_DATA_HOME/mise/installs",
	"$SDKMAN_DIR/candidates|~/.sdkman/candidates", "~/.ghcup/ghc", "~/sdk",
}

// CheckHomeMode says why a word is no mode. An empty one leaves the choice to others.
func CheckHomeMode(mode control.HomeMode) error {
	if !slices.Contains([]control.HomeMode{"", control.HomeStaged, control.HomeReadOnly}, mode) {
		return fmt.Errorf("the home is %s or %s, not %.40q", control.HomeStaged, control.HomeReadOnly, mode)
	}
	return nil
}

func (r *resolution) homeMode() control.HomeMode { return cmp.Or(r.request.Home, r.defaults.Home) }

func (r *resolution) addRoots() error {
	for _, dir := range slices.Concat(r.defaults.Also, plain(r.request.Also)) {
		if !filepath.IsAbs(dir) || strings.ContainsRune(dir, 0) {
			return fmt.Errorf("cannot also stage %.200q: it is not an absolute path", dir)
		}
		if r.policy.Also = append(r.policy.Also, control.Path(filepath.Clean(dir))); len(r.policy.Also) > maxRoots {
			return fmt.Errorf("there are more directories to stage than the limit of %d", maxRoots)
		}
	}
	return nil
}

func (r *resolution) stageHome() error {
	mode := r.homeMode()
	if err := CheckHomeMode(mode); err != nil || mode == control.HomeReadOnly || mode == "" && !r.policy.Confine {
		return err
	}
	env := profile.Env(r.request.Env)
	home := env.Path("~")
	if filepath.IsAbs(home) {
		home = workspace.Resolve(home)
	}
	covers := func(dir string) bool { return workspace.Contains(dir, home) }
	if covers(r.request.Root) || slices.ContainsFunc(r.allowed(), covers) {
		return nil
	}
	if info, err := os.Stat(home); err != nil || !info.IsDir() || home == "/" {
		if mode == "" {
			return nil
		}
		return fmt.Errorf("cannot stage the home: HOME is %.200q, which is no directory of its own", env.Get("HOME"))
	}
	r.policy.Home = &control.HomePolicy{Dir: control.Path(home), Asked: mode != ""}
	if !r.policy.Home.Asked { // an installer that is being tried may update them
		r.policy.Home.Toolchains = toolchains(env, home)
	}
	return nil
}

func toolchains(env profile.Env, home string) (found []control.Path) {
	for _, template := range toolchainDirs {
		dir := env.Path(template)
		if dir == "" {
			continue
		}
		versions, _ := os.ReadDir(dir)
		for _, version := range versions {
			if path := workspace.Resolve(filepath.Join(dir, version.Name())); version.IsDir() && workspace.Contains(home, path) {
				found = append(found, control.Path(path))
			}
		}
	}
	return found
}
