package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"stagefs/control/internal/profile"
	"stagefs/control/internal/workspace"
)

// untrackedSecrets are gitignore patterns for the project.
var untrackedSecrets = []string{".env*", "!.env.example", "*.log", "*.log.[0-9]*", "*.log-[0-9]*", "*.log.gz", "*.log.old", "*.pem", "!cacert.pem", "*.key", "id_rsa*"}

// secretPaths are as profile.Env.Path reads them. docs/secrets.md lists them too.
var secretPaths = strings.Fields(`
	~/.ssh ~/.gnupg $GNUPGHOME $XDG_RUNTIME_DIR/gnupg $XDG_CONFIG_HOME/sops

	~/.aws $AWS_SHARED_CREDENTIALS_FILE $AWS_WEB_IDENTITY_TOKEN_FILE ~/.azure $AZURE_CONFIG_DIR
	$XDG_CONFIG_HOME/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS ~/.boto ~/.s3cfg ~/.oci ~/.kube $KUBECONFIG
	$XDG_CONFIG_HOME/doctl $XDG_CONFIG_HOME/rclone ~/.fly/config.yml ~/.vault-token ~/.terraformrc
	~/.terraform.d/credentials.tfrc.json ~/.pulumi/credentials.json ~/.pgpass ~/.my.cnf

	~/.npmrc $NPM_CONFIG_USERCONFIG ~/.yarnrc.yml ~/.pypirc $XDG_CONFIG_HOME/pypoetry/auth.toml $XDG_DATA_HOME/uv/credentials
	~/.cargo/credentials ~/.cargo/credentials.toml $CARGO_HOME/credentials $CARGO_HOME/credentials.toml ~/.gem/credentials
	~/.m2/settings.xml ~/.m2/settings-security.xml ~/.gradle/gradle.properties $XDG_CONFIG_HOME/composer/auth.json
	~/.docker/config.json $DOCKER_CONFIG/config.json $XDG_CONFIG_HOME/containers/auth.json $XDG_RUNTIME_DIR/containers/auth.json
	$XDG_CONFIG_HOME/helm/registry $XDG_CACHE_HOME/huggingface/token $XDG_CACHE_HOME/huggingface/stored_tokens

	~/.git-credentials $XDG_CONFIG_HOME/git/credentials ~/.git-credential-cache $XDG_CACHE_HOME/git/credential ~/.netrc $NETRC
	$XDG_CONFIG_HOME/gh $GH_CONFIG_DIR $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli $XDG_CONFIG_HOME/github-copilot

	~/.aider.conf.yml ~/.continue ~/.cursor $XDG_CONFIG_HOME/cursor/auth.json $XDG_CONFIG_HOME/goose
	$XDG_DATA_HOME/amp

	~/.mozilla $XDG_CONFIG_HOME/mozilla ~/.librewolf ~/.thunderbird $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium
	$XDG_CONFIG_HOME/BraveSoftware $XDG_CONFIG_HOME/microsoft-edge $XDG_CONFIG_HOME/vivaldi $XDG_CONFIG_HOME/opera
	~/snap/firefox ~/snap/chromium ~/.var/app/org.mozilla.firefox ~/.var/app/com.google.Chrome ~/.var/app/org.chromium.Chromium
	~/.var/app/com.brave.Browser

	$XDG_DATA_HOME/keyrings $XDG_DATA_HOME/kwalletd $XDG_DATA_HOME/python_keyring $XDG_RUNTIME_DIR/keyring ~/.pki
	~/.password-store $PASSWORD_STORE_DIR $XDG_CONFIG_HOME/op $XDG_CONFIG_HOME/1Password ~/.1password $XDG_CONFIG_HOME/Bitwarden

	~/.bash_history ~/.zsh_history ~/.zhistory ~/.histfile ~/.sh_history ~/.history $HISTFILE $ZDOTDIR/.zsh_history
	$XDG_DATA_HOME/fish/fish_history $XDG_DATA_HOME/atuin ~/.python_history ~/.node_repl_history ~/.psql_history
	~/.mysql_history ~/.sqlite_history`)

// The search for links in a secret directory is bounded, since a browser's profile is large.
const (
	linkSearchDepth   = 3
	linkSearchEntries = 5000
)

// secrets returns the paths that --hide-secrets is about: each where the variables put it, and where
// it would be without them.
func (r *resolution) secrets() (paths []string) {
	templates := slices.Clone(secretPaths)
	if !r.isWanted(sshAgent) {
		templates = append(templates, "$"+sshAgent)
	}
	needed := r.profilePaths()
	for _, env := range []profile.Env{r.request.Env, {"HOME=" + profile.Env(r.request.Env).Get("HOME")}} {
		for _, template := range templates {
			path := env.Path(template)
			if template == "$KUBECONFIG" {
				paths = append(paths, filepath.SplitList(path)...)
			} else {
				paths = append(paths, path)
			}
		}
		// An agent keeps its login among what it writes.
		for name, other := range r.profiles {
			if other.Shared || slices.Contains(r.policy.Profiles, name) {
				continue
			}
			for _, written := range other.Paths(env) {
				if !holdsAny(string(written.Path), needed) {
					if paths = append(paths, string(written.Path)); written.IsFile {
						paths = append(paths, backupsOf(string(written.Path))...)
					}
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !filepath.IsAbs(path) })
}

// backupsOf returns the copies beside a file, such as FILE.backup. Locks and drafts are left out:
// they would be gone before they could be mounted on.
func backupsOf(file string) (backups []string) {
	dir, name := filepath.Split(file)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		suffix, isBeside := strings.CutPrefix(entry.Name(), name+".")
		isFleeting := strings.Contains(suffix, "lock") || strings.Contains(suffix, "tmp")
		if isBeside && !isFleeting && entry.Type().IsRegular() {
			backups = append(backups, dir+entry.Name())
		}
	}
	return backups
}

// hideSecret hides a path that is not opened, and what the links in it lead to.
func (h *hiding) hideSecret(path string) {
	path = workspace.Resolve(path)
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeDevice != 0 {
		return // as in HISTFILE=/dev/null
	}
	if slices.Contains(h.opened, path) || path == h.root || workspace.Contains(path, h.home) {
		return
	}
	h.hideUnlessTracked(path)
	for _, link := range h.linksIn(path) {
		target := workspace.Resolve(link)
		switch {
		case workspace.Contains(path, target):
		case slices.Contains(h.opened, target):
			h.shown = append(h.shown, link)
		case h.mayBeSecret(target):
			h.hideUnlessTracked(target)
		}
	}
}

// hideLinkedFromProject follows the secrets at the top of the project that are links, as .env often is.
func (h *hiding) hideLinkedFromProject() {
	entries, _ := os.ReadDir(h.root)
	for _, entry := range entries {
		secret := false
		for _, pattern := range untrackedSecrets {
			pattern, exempts := strings.CutPrefix(pattern, "!")
			if matches(pattern, entry.Name()) {
				secret = !exempts
			}
		}
		if !secret || entry.Type() != fs.ModeSymlink {
			continue
		}
		link := filepath.Join(h.root, entry.Name())
		if target := workspace.Resolve(link); slices.Contains(h.opened, target) {
			h.untracked = append(h.untracked, "!"+h.patternOf(link))
		} else if h.mayBeSecret(target) {
			h.hideUnlessTracked(target)
		}
	}
}

// mayBeSecret is false for the target of a link that the command is likely to need: what is not the
// user's, a program, and anything around the home, the project or an opened path.
func (h *hiding) mayBeSecret(target string) bool {
	inOpenedProfile := slices.ContainsFunc(h.ownPaths, func(own string) bool { return workspace.Contains(own, target) })
	if inOpenedProfile || workspace.Contains(target, h.home) || workspace.Contains(target, h.root) || h.isView(target) {
		return false
	}
	info, err := os.Stat(target)
	if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return false
	}
	isProgram := info.Mode().IsRegular() && info.Mode()&0o001 != 0
	return info.IsDir() || info.Mode().IsRegular() && !isProgram
}

// linksIn returns the symbolic links near the top of a directory, nearest first.
func (h *hiding) linksIn(top string) (links []string) {
	level, room := []string{top}, linkSearchEntries
	for range linkSearchDepth {
		var next []string
		for _, dir := range level {
			if room <= 0 {
				return links
			}
			entries := h.list(dir)
			room -= len(entries)
			for _, entry := range entries {
				if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
					next = append(next, path)
				} else if entry.Type() == fs.ModeSymlink {
					links = append(links, path)
				}
			}
		}
		level = next
	}
	return links
}
