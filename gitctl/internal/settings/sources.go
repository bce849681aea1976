package settings

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

// IgnoreSources returns the files outside a work tree that decide what git ignores in it, whether they
// exist or not. repository is nil for one that only a session has.
func IgnoreSources(ctx context.Context, repository *repo.Repository) ([]string, error) {
	home := os.Getenv("HOME")
	userDir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	files := []string{
		cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig")),
		filepath.Join(userDir, "config"), filepath.Join(userDir, "ignore"),
	}
	git, top := gitcmd.Git{Dir: "/"}, "/"
	if repository != nil {
		git, top = repository.Git(), repository.WorkTree
		files = append(files, filepath.Join(repository.CommonDir, "config"), filepath.Join(repository.CommonDir, "info/exclude"),
			filepath.Join(repository.GitDir, "config.worktree"))
	}
	listing, err := git.Output(ctx, "", "config", "-z", "--show-origin", "--type=path", "--get-regexp", `^(core\.excludesfile|include(if\..*)?\.path)$`)
	if gitcmd.ExitCode(err) == 1 {
		return files, nil // there is no such setting
	}
	for origin, setting := range withOrigins(listing) {
		origin = repo.Resolve(top, origin)
		key, file, _ := strings.Cut(setting, "\n")
		if key == "core.excludesfile" {
			files = append(files, origin, repo.Resolve(top, file))
		} else {
			files = append(files, origin, repo.Resolve(filepath.Dir(origin), file))
		}
		if repository != nil && strings.HasPrefix(key, "includeif.onbranch:") {
			files = append(files, filepath.Join(repository.GitDir, "HEAD"))
		}
	}
	return files, err
}
