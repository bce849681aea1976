// Package leftovers warns of the ignored changes that a commit leaves staged, where what it landed
// may not work without them.
package leftovers

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Commit is what a commit did, or what a dry run would.
type Commit struct {
	Paths []string
	// Checked says that a check passed on it. OnBranch says that it left the work tree alone.
	Checked, OnBranch bool
}

// packageManager is what a lock file belongs to.
type packageManager struct {
	// install brings the packages in line with the lock file.
	install string
	// packageDirs are the names of the directories that hold them, at or below the lock file's.
	packageDirs []string
}

var (
	nodeDirs   = []string{"node_modules", ".yarn"}
	pythonDirs = []string{".venv", "venv"}

	byLockFile = map[string]packageManager{
		"package-lock.json":   {"npm install", nodeDirs},
		"npm-shrinkwrap.json": {"npm install", nodeDirs},
		"pnpm-lock.yaml":      {"pnpm install", nodeDirs},
		"yarn.lock":           {"yarn install", nodeDirs},
		"bun.lock":            {"bun install", nodeDirs},
		"bun.lockb":           {"bun install", nodeDirs},
		"deno.lock":           {"deno install", nodeDirs},
		"uv.lock":             {"uv sync", pythonDirs},
		"poetry.lock":         {"poetry install", pythonDirs},
		"pdm.lock":            {"pdm sync", pythonDirs},
		"Pipfile.lock":        {"pipenv sync", pythonDirs},
		"pixi.lock":           {"pixi install", []string{".pixi"}},
		"composer.lock":       {"composer install", []string{"vendor"}},
		"Gemfile.lock":        {"bundle install", []string{"vendor"}},
		"go.sum":              {"go mod vendor", []string{"vendor"}},
		"Cargo.lock":          {"cargo vendor", []string{"vendor"}},
		"mix.lock":            {"mix deps.get", []string{"deps"}},
		"Podfile.lock":        {"pod install", []string{"Pods"}},
		".terraform.lock.hcl": {"terraform init", []string{".terraform"}},
	}
)

// mostNamed keeps a note to a few lines.
const mostNamed = 5

// MayNeedNotes reports whether Notes could have anything to say, and so saves a look at the session.
func (c Commit) MayNeedNotes() bool {
	return c.Checked || slices.ContainsFunc(c.Paths, func(file string) bool { return byLockFile[path.Base(file)].install != "" })
}

// Notes returns the warnings, given the paths of the ignored changes that stay staged.
func (c Commit) Notes(staged []string) (notes []string) {
	if c.Checked && len(staged) > 0 {
		note := fmt.Sprintf("The check ran with ignored changes that stay staged (%s), and may fail without them.", listSome(staged))
		if !c.OnBranch {
			note += fmt.Sprintf(" `%s` lands them too.", commandToLand(staged))
		}
		notes = append(notes, note)
	}
	for _, file := range c.Paths {
		manager, dir := byLockFile[path.Base(file)], path.Dir(file)
		// A package can ship a lock file of its own.
		if manager.install == "" || len(manager.dirsAmong(".", []string{dir})) > 0 {
			continue
		}
		if dirs := manager.dirsAmong(dir, staged); len(dirs) > 0 {
			notes = append(notes, c.lockFileNote(file, manager, dirs))
		}
	}
	return notes
}

func (c Commit) lockFileNote(file string, manager packageManager, dirs []string) string {
	note := fmt.Sprintf("The lock file %q changed, but the packages installed for it stay staged (%s).", file, listSome(dirs))
	if c.OnBranch {
		return fmt.Sprintf("%s Run `%s` beside it where you check the branch out.", note, manager.install)
	}
	return fmt.Sprintf("%s `%s` lands them; or run `%s` beside it in the real tree.", note, commandToLand(dirs), manager.install)
}

// dirsAmong returns the outermost package directories below project that are, or hold, one of the paths.
func (m packageManager) dirsAmong(project string, paths []string) (dirs []string) {
	for _, each := range paths {
		below, inside := strings.CutPrefix(each, project+"/")
		if !inside && project != "." {
			continue
		}
		names := strings.Split(below, "/")
		if at := slices.IndexFunc(names, func(name string) bool { return slices.Contains(m.packageDirs, name) }); at >= 0 {
			dirs = append(dirs, path.Join(project, path.Join(names[:at+1]...)))
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func commandToLand(paths []string) string {
	const command = "stagefs commit --ignored"
	if len(paths) > mostNamed {
		return command
	}
	return command + " " + strings.Join(quoted(paths), " ")
}

func listSome(paths []string) string {
	list := strings.Join(quoted(paths[:min(len(paths), mostNamed)]), ", ")
	if len(paths) > mostNamed {
		list += fmt.Sprintf(" and %d more", len(paths)-mostNamed)
	}
	return list
}

func quoted(paths []string) []string {
	words := make([]string, len(paths))
	for i, each := range paths {
		words[i] = strconv.Quote(each)
	}
	return words
}
