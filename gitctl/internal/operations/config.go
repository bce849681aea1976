package operations

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

const formatVersion = "core.repositoryformatversion"

func isSparseSwitch(key string) bool {
	return key == "core.sparsecheckout" || key == "core.sparsecheckoutcone" || key == "index.sparse"
}

// configChange is how the session changed one configuration file.
type configChange struct {
	before, after repo.Config
}

// onlyIn reports whether the change lies wholly in the keys that are picked. The order of the other
// settings counts, since the last one wins.
func (c configChange) onlyIn(picked func(key string) bool) bool {
	rest := func(config repo.Config) repo.Config {
		return slices.DeleteFunc(slices.Clone(config), func(setting repo.Setting) bool { return picked(setting.Key) })
	}
	return slices.Equal(rest(c.before), rest(c.after))
}

// keys returns those that are picked and whose values differ.
func (c configChange) keys(picked func(key string) bool) (keys []string) {
	for _, setting := range slices.Concat(c.before, c.after) {
		if key := setting.Key; picked(key) && c.before.Get(key) != c.after.Get(key) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// readChange leaves out what arrives anyway. A file that git cannot parse has no readable change.
func (f *finder) readChange(ctx context.Context, file string) (change configChange, readable bool, err error) {
	if !f.isChanged(file) || !f.holdsPlainFile(file) {
		return change, false, nil
	}
	if change.before, err = repo.ReadConfigFile(ctx, repo.Dir{Tree: f.state.Base, Path: "."}, file); err == nil {
		change.after, err = repo.ReadConfigFile(ctx, f.view, f.moved(file))
	}
	if gitcmd.ExitCode(err) > 0 {
		return configChange{}, false, nil
	}
	change.after = slices.DeleteFunc(change.after, func(setting repo.Setting) bool { return slices.Contains(f.Imported[file], setting) })
	return change, err == nil, err
}

// judgeConfiguration looks at the guarded files of one real git directory.
func (f *finder) judgeConfiguration(ctx context.Context, gitDir string) error {
	if len(f.changed[gitDir]) == 0 || !f.real.Sub(gitDir).Has("HEAD") || !f.view.Sub(f.moved(gitDir)).Has("HEAD") {
		return nil
	}
	patterns := path.Join(gitDir, "info/sparse-checkout")
	isSparse := f.isChanged(patterns)
	if isSparse && f.holdsPlainFile(patterns) {
		f.vouch(patterns)
	}
	var common configChange
	for _, name := range []string{"config.worktree", "config"} {
		file := path.Join(gitDir, name)
		change, readable, err := f.readChange(ctx, file)
		if err != nil {
			return err
		}
		if readable {
			if err := f.judgeFile(ctx, gitDir, file, change); err != nil {
				return err
			}
			isSparse = isSparse || change.keys(isSparseSwitch) != nil
		}
		common = change
	}
	if isSparse {
		if err := f.addSparse(ctx, gitDir, patterns); err != nil {
			return err
		}
	}
	f.addTools(gitDir, common)
	return nil
}

func (f *finder) judgeFile(ctx context.Context, gitDir, file string, change configChange) error {
	isFormat := func(key string) bool { return key == "extensions.refstorage" || key == formatVersion }
	migrated := change.before.Format().Reftable != change.after.Format().Reftable
	harmless := func(key string) bool { return f.isHarmless(gitDir, change, key) }
	unchanged := slices.Equal(change.before, change.after)
	switch {
	case unchanged && f.Imported[file] != nil, migrated && change.onlyIn(isFormat):
		f.report.Absorbed = append(f.report.Absorbed, file)
	case migrated:
		f.add(overlaystore.Operation{
			Name: "the change of ref format", When: []string{f.moved(file)}, WithGit: true,
			Obstacle: fmt.Sprintf("the real repository keeps its format, which %q would contradict", file),
			Remedy:   fmt.Sprintf("Change the format back in the session, or run `stagefs discard %q`, and commit again.", f.moved(file)),
		})
	case !unchanged && change.onlyIn(harmless):
		f.vouch(file)
		return f.mergeSettings(ctx, file, change)
	default:
		// These say how to read the objects, the refs or the worktrees that arrive.
		structural := change.keys(func(key string) bool {
			isExtension := strings.HasPrefix(key, "extensions.") && key != "extensions.worktreeconfig"
			return isExtension || strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".promisor")
		})
		if structural != nil {
			f.add(overlaystore.Operation{Name: fmt.Sprintf("the setting %q", structural[0]), WithGit: true, Needs: f.unvouched(file)})
		}
	}
	return nil
}

// mergeSettings makes the session's change in a real file that the owner has changed too. Git adds
// to the end of the file, so a merge by lines would nearly always conflict.
func (f *finder) mergeSettings(ctx context.Context, file string, change configChange) error {
	text, err := f.real.Read(file)
	if err != nil || text == "" {
		return err
	}
	if base, err := (repo.Dir{Tree: f.state.Base, Path: "."}).Read(file); base == text || err != nil {
		return err
	}
	dir, remove, err := f.workspace.TempDir()
	if err != nil {
		return err
	}
	defer remove()
	if err := repo.WriteFile(path.Join(dir, "config"), strings.NewReader(text), 0o600); err != nil {
		return err
	}
	inReal, err := repo.ReadConfig(ctx, repo.Disk(dir))
	change.after = slices.Concat(change.after, f.Imported[file])
	for _, key := range change.keys(func(string) bool { return true }) {
		value, args := change.after.Get(key), []string{"--replace-all", "--", key, change.after.Get(key)}
		if value == "" {
			args = []string{"--unset-all", "--", key}
		}
		if err != nil || inReal.Get(key) == value {
			continue
		} else if inReal.Get(key) != change.before.Get(key) {
			return nil // both have changed it
		}
		err = gitcmd.Git{Dir: dir, Isolated: true}.Run(ctx, "", slices.Concat([]string{"config", "--file", "config"}, args)...)
	}
	if err != nil {
		return err
	}
	merged, err := repo.Disk(dir).Read("config")
	f.report.Merges = append(f.report.Merges, overlaystore.ReadyMerge{Path: file, Real: []byte(text), Result: []byte(merged)})
	return err
}

// isHarmless reports whether a setting may land unnamed: it cannot run code, or point git elsewhere.
func (f *finder) isHarmless(gitDir string, change configChange, key string) bool {
	value := change.after.Get(key)
	switch key {
	case "extensions.worktreeconfig":
		return true
	case formatVersion:
		return value == change.before.Get(key) || value == "1" && change.after.Get("extensions.worktreeconfig") != ""
	case "core.worktree":
		workTree, inside := f.workspace.Rel(repo.Resolve(f.workspace.Abs(f.moved(gitDir)), value))
		return value == "" || inside && f.leadsTo(f.view, workTree, f.moved(gitDir)) && path.Base(f.moved(gitDir)) != ".git"
	}
	return isSparseSwitch(key)
}

func (f *finder) addSparse(ctx context.Context, gitDir, patterns string) error {
	files := []string{patterns, path.Join(gitDir, "config.worktree")}
	if repository, ok := repo.Open(f.workspace.Abs(gitDir)); ok {
		commonDir, _ := f.workspace.Rel(repository.CommonDir)
		// It has either the switches, or the extension without which git does not read them.
		change, _, err := f.readChange(ctx, path.Join(commonDir, "config"))
		if err != nil {
			return err
		}
		if change.keys(func(key string) bool { return isSparseSwitch(key) || key == "extensions.worktreeconfig" }) != nil {
			files = append(files, path.Join(commonDir, "config"))
		}
	}
	operation := overlaystore.Operation{Name: "the sparse checkout", WithGit: true, NeedsGit: true, Needs: f.unvouched(files...)}
	for _, name := range slices.Concat(files, f.Sparse[gitDir]) {
		operation.When = append(operation.When, f.moved(name))
	}
	f.add(operation)
	return nil
}
