package main

// A row is a line of the table.
type row struct {
	name, title string
	// stagefs may take at most limit times what the rival takes, in rivalRow if that is set.
	limit    float64
	rival    system
	rivalRow string
}

var rows = []row{
	{name: "warm-status", title: "`git status`, warm", limit: 1.5, rival: plain},
	{name: "warm-rg", title: "`rg`, warm", limit: 1.5, rival: plain},
	{name: "warm-find", title: "`find -size`, warm", limit: 1.5, rival: plain},
	{name: "first-status", title: "mount and first `git status`", limit: 1, rival: fuseOverlay},
	{name: "first-rg", title: "mount and first `rg`", limit: 1, rival: fuseOverlay},
	{name: "idle-status", title: "first `git status`, 2 s after the mount", limit: 2, rival: plain},
	{name: "untar", title: "untar the tree", limit: 0.6, rival: fuseOverlay},
	{name: "rm", title: "`rm -rf` it", limit: 0.6, rival: fuseOverlay},
	{name: "write", title: "write 512 MiB", limit: 0.9, rival: fuseOverlay},
	{name: "npm", title: "`npm ci`, warm cache", limit: 1, rival: fuseOverlay},
	{name: "rebuild", title: "`go build` after one edit", limit: 1.1, rival: plain},
	{name: "run-build", title: "`run -- go build` after one edit"},
	{name: "confined-build", title: "the same with `--confine`", limit: 1.1, rival: stagefs, rivalRow: "run-build"},
	{name: "run-npm", title: "`run -- npm test`"},
	{name: "confined-npm", title: "the same with `--confine`", limit: 1.1, rival: stagefs, rivalRow: "run-npm"},
	{name: "session", title: "`run --new -- true`", limit: 0.05, rival: worktree},
	{name: "session-large", title: "the same, tree ten times larger", limit: 0.05, rival: worktree, rivalRow: "session"},
	{name: "branch-session", title: "`run --new --from HEAD -- true`", limit: 0.2, rival: worktree},
	{name: "branch-status", title: "`git status` in a branch session, warm", limit: 1.2, rival: plain},
	{name: "branch-rg", title: "`rg` there, warm", limit: 1.2, rival: plain},
	{name: "changes-status", title: "status of 10 changes (plain: `git status`)", limit: 2, rival: plain},
	{name: "changes-diff", title: "diff of 10 changes (plain: `git diff`)", limit: 2, rival: plain, rivalRow: "changes-status"},
	{name: "commit", title: "commit the untarred tree (plain: `cp -a`, sync)", limit: 3, rival: plain},
	{name: "steps-untar", title: "untar, with steps and without", limit: 1.05, rival: withoutSteps},
	{name: "steps-npm", title: "`npm ci`, with steps and without", limit: 1.05, rival: withoutSteps},
	{name: "steps-build", title: "300 compilers, four at once, with steps and without", limit: 1.05, rival: withoutSteps},
}

type scenario struct {
	tree    tree
	systems []system
	kind    scenarioKind
	steps   []step
}

type scenarioKind int

const (
	// fresh: each repeat gets a new view, opened before the clock starts.
	fresh scenarioKind = iota
	// mountIncluded: the same, but opening the view counts towards the first step.
	mountIncluded
	// warm: each system keeps one view, and runs the steps twice before any is timed.
	warm
	// unmounted: the steps run in the real tree, with the daemon running.
	unmounted
)

// A step is a script that runs in the view, with the real tree's path in $REAL.
type step struct {
	// row is empty for a step that is not timed.
	row    string
	script string
	// onStagefs replaces script there.
	onStagefs string
	// agree demands the same lines of output from every system: a fast wrong answer is no result.
	agree bool
	// atOnce skips the wait for the disk before the step.
	atOnce bool
}

const (
	gitStatus = `git status --porcelain`
	search    = `rg -c 'func Test' .`
	untar     = `mkdir new && tar -xf "$TREES/source.tar" -C new`
	inBranch  = `cd "$SCRATCH/branch" && `
	editMain  = `echo "package main; func init() { println($(date +%s%N)) }" > cmd/stagefs/edited.go`
	goBuild   = `go build -trimpath -o bin/ ./cmd/stagefs`
	// ownHome keeps Go's caches, and stages a home that is not the user's.
	ownHome         = `export GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE) HOME="$SCRATCH/home"; mkdir -p "$HOME"`
	runInProject    = `stagefs -C "$REAL" run `
	installWithTest = `test -d node_modules || npm ci
		echo 'export const sum = (a: number, b: number) => a + b' > sum.ts
		npm pkg set scripts.test='tsc --noEmit sum.ts && node -e "require(\"lodash\"); require(\"date-fns\")"'`
	editTen = `for f in strings/{builder,clone,compare,reader,replace}.go sort/{search,slice,sort}.go io/{io,pipe}.go; do
		echo "// $RANDOM" >> $f; done`
)

var (
	mounts       = []system{plain, kernelOverlay, fuseOverlay, stagefs, otherBuild}
	everyWay     = []system{plain, kernelOverlay, fuseOverlay, worktree, stagefs, otherBuild}
	againstPlain = []system{plain, stagefs}
)

var scenarios = []scenario{
	// In rotation, as real work mixes them: reading a file can drop its cached attributes.
	{sourceTree, mounts, warm, []step{
		{row: "warm-status", script: gitStatus, agree: true},
		{row: "warm-rg", script: search, agree: true},
		{row: "warm-find", script: `find . -name .git -prune -o -type f -size +100k -print`, agree: true},
	}},
	{sourceTree, everyWay, mountIncluded, []step{{row: "first-status", script: gitStatus, agree: true}}},
	{sourceTree, everyWay, mountIncluded, []step{{row: "first-rg", script: search, agree: true}}},
	{sourceTree, mounts, fresh, []step{{script: `sleep 2`}, {row: "idle-status", script: gitStatus, agree: true, atOnce: true}}},
	{sourceTree, mounts, fresh, []step{
		{row: "untar", script: untar},
		// Once the files are on the disk, freeing their blocks takes longer than all else.
		{row: "rm", script: `rm -rf new`, atOnce: true},
	}},
	{sourceTree, mounts, fresh, []step{{row: "write", script: `dd if=/dev/zero of=new bs=1M count=512 status=none`}}},
	{nodeTree, mounts, fresh, []step{{row: "npm", script: `npm ci`}}},
	{moduleTree, mounts, warm, []step{
		{script: editMain},
		{row: "rebuild", script: goBuild},
	}},
	{moduleTree, []system{stagefs}, warm, []step{
		{script: ownHome}, {script: editMain}, {row: "run-build", script: runInProject + "-- " + goBuild},
		{script: editMain}, {row: "confined-build", script: runInProject + "--confine -- " + goBuild},
	}},
	{nodeTree, []system{stagefs}, warm, []step{
		{script: ownHome + "\n" + installWithTest},
		{row: "run-npm", script: runInProject + "-- npm test"}, {row: "confined-npm", script: runInProject + "--confine -- npm test"},
	}},
	{sourceTree, []system{worktree, stagefs}, unmounted, []step{
		{row: "session", script: `git worktree add -q --detach "$SCRATCH/view"`, onStagefs: `stagefs run --new -- true`},
	}},
	{largeTree, []system{stagefs}, unmounted, []step{{row: "session-large", script: `stagefs run --new -- true`}}},
	{sourceTree, []system{worktree, stagefs}, unmounted, []step{
		{row: "branch-session", script: `git worktree add -q --detach "$SCRATCH/view"`, onStagefs: `stagefs run --new --from HEAD -- true`},
	}},
	{sourceTree, againstPlain, warm, []step{
		{script: `true`, onStagefs: `cd "$REAL"; test -d "$SCRATCH/branch" || stagefs -s task mount --from HEAD "$SCRATCH/branch"`},
		{row: "branch-status", script: gitStatus, onStagefs: inBranch + gitStatus, agree: true},
		{row: "branch-rg", script: search, onStagefs: inBranch + search, agree: true},
	}},
	{sourceTree, againstPlain, warm, []step{
		{script: editTen},
		{row: "changes-status", script: `git status`, onStagefs: `cd "$REAL" && stagefs status`},
		{script: editTen},
		{row: "changes-diff", script: `git diff`, onStagefs: `cd "$REAL" && stagefs diff`},
	}},
	{sourceTree, againstPlain, fresh, []step{
		{script: `cd "$SCRATCH" && ` + untar, onStagefs: untar},
		{row: "commit", script: `cp -a "$SCRATCH/new" new && sync -f new`, onStagefs: `cd "$REAL" && stagefs commit --ignored`},
		{script: `cd "$REAL" && find new -type f`, agree: true},
	}},
	{sourceTree, withAndWithoutSteps, fresh, []step{{row: "steps-untar", script: untar}}},
	{nodeTree, withAndWithoutSteps, fresh, []step{{row: "steps-npm", script: `npm ci`}}},
	{moduleTree, withAndWithoutSteps, fresh, []step{{script: writeSources}, {row: "steps-build", script: parallelBuild}}},
}
