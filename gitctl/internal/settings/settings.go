// Package settings finds the parts of git's configuration that hold for the real tree, but not for a view.
package settings

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

// Monitored reports whether path is the configuration of a repository that has a file monitor. For a
// repository that only a session has, the user's own configuration decides.
func Monitored(ctx context.Context, workspace repo.Workspace, path string) bool {
	git := gitcmd.Git{Dir: "/"}
	if place, found := workspace.Locate(path); found && len(place.Names) == 1 {
		git = place.Repository.Git()
	} else if found || filepath.Base(filepath.Dir(path)) != ".git" {
		return false
	}
	listing, _ := git.Output(ctx, "", "config", "-z", "--get-regexp", `^core\.fsmonitor$`) // status 1 says that there is none
	// The last value is the one that turns it off for this very command.
	return slices.ContainsFunc(repo.ParseConfig(listing), func(setting repo.Setting) bool {
		return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(setting.Value))
	})
}

// Include is a file of settings that an includeIf section brings in.
type Include struct {
	// Condition is as the section has it, such as "gitdir:~/work/".
	Condition string
	File      string
}

// LostIncludes returns the files that git includes because of where the project is, and does not in a
// view that is mounted at mountPoint.
func LostIncludes(ctx context.Context, workspace repo.Workspace, mountPoint string) ([]Include, error) {
	gitDir, found := firstGitDir(workspace)
	if !found {
		return nil, nil
	}
	// Git itself opens the mount, and only reads it as data.
	gitAt := func(top string) gitcmd.Git {
		return gitcmd.Git{Dir: "/"}.WithEnv("GIT_DIR=" + filepath.Join(top, gitDir))
	}
	includes, err := includesByPlace(ctx, gitAt(workspace.Root))
	if err != nil || len(includes) == 0 {
		return nil, err
	}
	inProject, err := filesRead(ctx, gitAt(workspace.Root))
	if err != nil {
		return nil, err
	}
	inMount, err := filesRead(ctx, gitAt(mountPoint))
	return slices.DeleteFunc(includes, func(include Include) bool {
		below, inside := workspace.Rel(include.File)
		stillRead := inMount[include.File] || inside && inMount[filepath.Join(mountPoint, below)]
		return err != nil || !inProject[include.File] || stillRead
	}), err
}

// firstGitDir finds the project's repository or, in a folder of clones, one of those.
func firstGitDir(workspace repo.Workspace) (string, bool) {
	dirs := []string{"."}
	entries, _ := os.ReadDir(workspace.Root)
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, entry.Name())
		}
	}
	for _, dir := range dirs {
		if _, found := workspace.At(dir); found {
			return filepath.Join(dir, ".git"), true
		}
	}
	return "", false
}

// includesByPlace returns the includes that depend on a git directory's path, whether they apply or not.
func includesByPlace(ctx context.Context, git gitcmd.Git) ([]Include, error) {
	listing, err := git.Output(ctx, "", "config", "-z", "--show-origin", "--type=path", "--get-regexp", `^includeif\.gitdir(/i)?:.*\.path$`)
	if gitcmd.ExitCode(err) == 1 {
		return nil, nil
	}
	var includes []Include
	for origin, setting := range withOrigins(listing) {
		key, file, _ := strings.Cut(setting, "\n")
		condition := strings.TrimSuffix(strings.TrimPrefix(key, "includeif."), ".path")
		includes = append(includes, Include{Condition: condition, File: repo.Resolve(filepath.Dir(origin), file)})
	}
	return includes, err
}

// filesRead returns the files that git takes settings from.
func filesRead(ctx context.Context, git gitcmd.Git) (map[string]bool, error) {
	listing, err := git.Output(ctx, "", "config", "-z", "--show-origin", "--name-only", "--list")
	files := map[string]bool{}
	for origin := range withOrigins(listing) {
		files[origin] = true
	}
	return files, err
}

// withOrigins reads the output of `git config -z --show-origin`.
func withOrigins(listing string) func(yield func(file, setting string) bool) {
	return func(yield func(file, setting string) bool) {
		for pair := range slices.Chunk(gitcmd.Split(listing, "\x00"), 2) {
			if len(pair) == 2 && !yield(filepath.Clean(strings.TrimPrefix(pair[0], "file:")), pair[1]) {
				return
			}
		}
	}
}
