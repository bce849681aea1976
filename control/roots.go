package control

import (
	"reflect"
	"slices"
	"strings"
)

// HomeMode says what a command finds at the home.
type HomeMode string

// The modes.
const (
	// HomeStaged stages the command's writes there. Confinement implies it.
	HomeStaged HomeMode = "staged"
	// HomeReadOnly refuses them, and implies confinement.
	HomeReadOnly HomeMode = "read-only"
)

// Root is a directory outside the project that a session stages too.
type Root struct {
	// Path, such as "../client", starts the paths of its files. Dir is absolute.
	Path Path `json:"path"`
	Dir  Path `json:"dir"`
	// Git marks a git directory whose work tree lies elsewhere.
	Git bool `json:"git"`
	// View is where a sandbox finds it staged; only in a Policy.
	View Path `json:"view,omitempty"`
}

// HomePolicy describes a home that is staged for a command.
type HomePolicy struct {
	Dir Path `json:"dir"`
	// Asked says that it was asked for by itself, and not only implied.
	Asked bool `json:"asked"`
	// Toolchains stay native and read-only.
	Toolchains List[Path] `json:"toolchains"`
	// The daemon adds the rest. View is where a sandbox finds the home staged, and Fenced has the
	// directories that are empty there. The process that looks up Key in View, and its descendants,
	// write the files of the command's profiles for real.
	View   Path       `json:"view"`
	Fenced List[Path] `json:"fenced"`
	Key    string     `json:"key,omitempty"`
}

// HomeChanges is what a session has staged in the home. None of it is pending work.
type HomeChanges struct {
	Dir Path `json:"dir"`
	// Changes have paths that start with "~/". Each is Guarded.
	Changes List[Change] `json:"changes"`
}

// OtherRoots has the part of a result that lies outside the project, in the lists that the result has
// for the project. Paths start with "../", or in the home with "~/".
type OtherRoots struct {
	Changes List[Change]      `json:"changes,omitempty"`
	Turn    List[AgentChange] `json:"turn_changes,omitempty"`
	Files   List[FileStat]    `json:"files,omitempty"`
	Git     List[Repository]  `json:"git,omitempty"`
	// Paths were committed, discarded, restored or undone, or were changed by a step.
	Paths                List[Path] `json:"paths,omitempty"`
	MergedPaths          List[Path] `json:"merged_paths,omitempty"`
	MarkedPaths          List[Path] `json:"marked_paths,omitempty"`
	EditedMeanwhilePaths List[Path] `json:"edited_meanwhile_paths,omitempty"`
	WentAlongPaths       List[Path] `json:"went_along_paths,omitempty"`
	// Left were skipped, kept or not merged.
	Left List[PathReason] `json:"left,omitempty"`
}

// JoinRoots makes the client put what OtherRoots has in the project's lists, as people want to see it.
func (c *Client) JoinRoots() { c.joinsRoots.Store(true) }

// SplitRoots returns a result or an event with what lies in another root moved to its OtherRoots. That
// is how the daemon sends it.
func SplitRoots[Result any](result Result) Result {
	original := reflect.ValueOf(result) // its own type, if Result is an interface
	if !original.IsValid() {
		return result
	}
	split := reflect.New(original.Type())
	split.Elem().Set(original)
	regroup(split.Interface(), false)
	return split.Elem().Interface().(Result)
}

// regrouping moves entries between a result's lists and its OtherRoots.
type regrouping struct {
	OtherRoots
	join, found bool
}

func regroup(result any, join bool) {
	within := func(other **OtherRoots, do func(g *regrouping)) {
		g := &regrouping{join: join}
		if *other != nil {
			g.OtherRoots, g.found = **other, true
		}
		if do(g); g.found && !join {
			*other = &g.OtherRoots
		} else {
			*other = nil
		}
	}
	switch r := result.(type) {
	case *Status:
		within(&r.OtherRoots, func(g *regrouping) {
			move(g, &r.Changes, &g.Changes, func(change Change) Path { return change.Path })
			g.repositories(&r.Git)
		})
	case *Diff:
		within(&r.OtherRoots, func(g *regrouping) { move(g, &r.Files, &g.Files, func(file FileStat) Path { return file.Path }) })
	case *CommitResult:
		within(&r.OtherRoots, func(g *regrouping) {
			g.outcome(&r.CommittedPaths, &r.MergedPaths, &r.Skipped)
			g.paths(&r.EditedMeanwhilePaths, &g.EditedMeanwhilePaths)
			g.paths(&r.WentAlongPaths, &g.WentAlongPaths)
			g.repositories(&r.Git)
			r.SkippedPaths = slices.DeleteFunc(slices.Clone(r.SkippedPaths), inOtherRoot)
		})
	case *DiscardResult:
		within(&r.OtherRoots, func(g *regrouping) { g.paths(&r.DiscardedPaths, &g.Paths) })
	case *SyncResult:
		within(&r.OtherRoots, func(g *regrouping) {
			g.outcome(nil, &r.MergedPaths, &r.Unmerged)
			g.paths(&r.MarkedPaths, &g.MarkedPaths)
		})
	case *RestoreResult:
		within(&r.OtherRoots, func(g *regrouping) { g.outcome(&r.RestoredPaths, nil, &r.KeptPaths) })
	case *UndoResult:
		within(&r.OtherRoots, func(g *regrouping) { g.outcome(&r.UndonePaths, &r.MergedPaths, nil) })
	case *RewindResult:
		within(&r.OtherRoots, func(g *regrouping) { g.outcome(&r.Paths, &r.MergedPaths, &r.KeptPaths) })
	case *Step:
		g := regrouping{join: join}
		g.paths(&r.Paths, &r.OtherPaths)
		if join {
			r.OtherPaths = nil
		}
	case *Steps:
		for i := range r.Steps {
			regroup(&r.Steps[i], join)
		}
	case *Shown:
		regroup(&r.Step, join)
		regroup(&r.Diff, join)
	case *AgentResult:
		within(&r.OtherRoots, func(g *regrouping) {
			move(g, &r.Changes, &g.Turn, func(change AgentChange) Path { return change.Path })
		})
		if r.Commit != nil {
			r.Commit = new(*r.Commit)
			regroup(r.Commit, join)
		}
	case *FilesChanged:
		within(&r.OtherRoots, func(g *regrouping) { g.paths(&r.Paths, &g.Paths) })
	case *SessionCommitted:
		within(&r.OtherRoots, func(g *regrouping) { g.paths(&r.Paths, &g.Paths) })
	case *SessionDiscarded:
		regroup((*SessionCommitted)(r), join)
	case *SessionStep:
		within(&r.OtherRoots, func(g *regrouping) { g.paths(&r.Paths, &g.Paths) })
	}
}

func inOtherRoot(path Path) bool { return strings.HasPrefix(string(path), "../") }

// move does nothing for a list that a result lacks.
func move[Entry any](g *regrouping, own, other *List[Entry], pathOf func(Entry) Path) {
	outside := func(entry Entry) bool { return inOtherRoot(pathOf(entry)) }
	switch {
	case own == nil:
	case g.join:
		*own = append(*own, *other...)
	case slices.ContainsFunc(*own, outside):
		inside := func(entry Entry) bool { return !outside(entry) }
		*other, *own, g.found = append(slices.DeleteFunc(slices.Clone(*own), inside), *other...), slices.DeleteFunc(slices.Clone(*own), outside), true
	}
}

func (g *regrouping) paths(own, other *List[Path]) {
	move(g, own, other, func(path Path) Path { return path })
}

func (g *regrouping) repositories(own *List[Repository]) {
	move(g, own, &g.Git, func(repository Repository) Path { return repository.Path })
}

func (g *regrouping) outcome(paths, merged *List[Path], left *List[PathReason]) {
	g.paths(paths, &g.Paths)
	g.paths(merged, &g.MergedPaths)
	move(g, left, &g.Left, func(entry PathReason) Path { return entry.Path })
}
