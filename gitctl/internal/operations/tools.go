package operations

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// addTools finds the work of programs such as git-annex, git-fat and git-crypt. What they commit are
// links or pointers, which are useless without the content and settings that they keep under .git.
func (f *finder) addTools(gitDir string, config configChange) {
	// Each tool has a directory of its own; true if it has a store of objects.
	tools := map[string]bool{}
	for _, file := range f.changed[gitDir] {
		below, _ := repo.Below(gitDir, file)
		tool, rest, isDir := strings.Cut(below, "/")
		if isDir && !slices.Contains([]string{"hooks", "info", "objects"}, tool) {
			tools[tool] = tools[tool] || strings.HasPrefix(rest, "objects/")
		}
	}
	settings := []string{path.Join(gitDir, "config"), path.Join(gitDir, "info/attributes")}
	filter := f.filterInUse(gitDir, config)
	if filter != "" {
		f.add(overlaystore.Operation{
			Name: fmt.Sprintf("the work of the filter %q", filter), When: f.changedWorkFiles(gitDir), WithGit: true, Needs: f.unvouched(settings...),
		})
	}
	for _, tool := range slices.Sorted(maps.Keys(tools)) {
		dir := path.Join(gitDir, tool)
		links := f.linksInto(f.moved(dir))
		if isFilters := filter != "" && strings.Contains(tool, filter); !tools[tool] && links == nil && !isFilters {
			continue // a cache or a log, such as editors keep
		}
		operation := overlaystore.Operation{Name: fmt.Sprintf("the work of %q", tool), When: links, WithGit: true, Needs: []string{f.moved(dir)}}
		if config.keys(func(key string) bool { return strings.HasPrefix(key, tool+".") }) != nil {
			operation.Needs = append(operation.Needs, f.unvouched(settings[0])...)
		}
		f.add(operation)
	}
}

// filterInUse returns a filter whose settings the session changed, and that its attributes name; or "".
func (f *finder) filterInUse(gitDir string, config configChange) string {
	keys := config.keys(func(key string) bool { return strings.HasPrefix(key, "filter.") })
	if keys == nil {
		return ""
	}
	workTree, _, _ := repo.SplitAtGit(gitDir)
	files := []string{path.Join(gitDir, "info/attributes"), path.Join(workTree, ".gitattributes")}
	for _, file := range f.state.Changed {
		// The rules for a changed file may lie beside it.
		if rules := path.Join(path.Dir(file), ".gitattributes"); rules != files[len(files)-1] {
			files = append(files, rules)
		}
	}
	for _, file := range files {
		attributes, _ := f.view.Read(f.moved(file)) // what cannot be read names no filter
		for _, key := range keys {
			name := strings.TrimSuffix(strings.TrimPrefix(key, "filter."), path.Ext(key))
			if slices.Contains(strings.Fields(attributes), "filter="+name) {
				return name
			}
		}
	}
	return ""
}

// changedWorkFiles returns the changed files of the work tree around a git directory.
func (f *finder) changedWorkFiles(gitDir string) (files []string) {
	workTree, _, _ := repo.SplitAtGit(gitDir)
	for _, file := range f.state.Changed {
		_, inside := repo.Below(workTree, file)
		if _, _, inGit := repo.SplitAtGit(file); inside && !inGit {
			files = append(files, f.moved(file))
		}
	}
	return files
}

// linksInto returns the changed symbolic links that lead into a directory of the view.
func (f *finder) linksInto(dir string) (links []string) {
	for _, file := range f.changedWorkFiles(dir) {
		target, err := f.view.Tree.Readlink(file)
		if err == nil && strings.HasPrefix(repo.Resolve(f.workspace.Abs(path.Dir(file)), target), f.workspace.Abs(dir)+"/") {
			links = append(links, file)
		}
	}
	return links
}
