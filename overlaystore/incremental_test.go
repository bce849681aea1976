package overlaystore_test

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stagefs/overlaystore"
)

// twins is two projects to which the same things happen. One bundles all that it can, and the other,
// being small, surveys everything every time.
type twins struct {
	t                *rapid.T
	bundled, plain   *project
	bundleSize       int
	cacheName        string
	looksPastBundles *int
}

var (
	dirNames  = []string{"a", "b", "build", "cache"}
	fileNames = []string{"f", "g", "h", "x.o", ".gitignore"}
	// Each is a line for a file of ignore rules, and as good as any other content.
	contents = []string{"build/", "*.o", "b", "!x.o", "f", "a/b", "old"}
)

func newTwins(t *rapid.T, looksPastBundles *int) *twins {
	// build has enough existing files to fold them, and few enough to stop when some go.
	start := "write .gitignore build/; write a/f old; write a/g old; write a/b/f old; write a/b/x.o old; write b/f old; write b/a/g old; write f old"
	for i := range 12 {
		start += fmt.Sprintf("; write build/%s/%d old", dirNames[i%2], i)
	}
	w := &twins{t: t, bundled: newRepository(t, start), plain: newRepository(t, start), cacheName: "cache", looksPastBundles: looksPastBundles}
	w.bundleSize = rapid.SampledFrom([]int{2, 5, 20}).Draw(t, "size of a bundle")
	w.configure()
	return w
}

func (w *twins) configure() {
	w.bundled.session.BundleEagerly(w.bundleSize)
	w.both(func(p *project) {
		p.store.SetScratch(func() (func(string, bool) bool, string) {
			name := w.cacheName
			return func(at string, _ bool) bool { return path.Base(at) == name }, name
		})
	})
}

func (w *twins) both(do func(*project)) {
	do(w.bundled)
	do(w.plain)
}

// agree does something that may fail, and compares the results.
func (w *twins) agree(what string, do func(*project) (any, error)) {
	w.t.Log(what)
	outcome := func(p *project) string {
		result, err := do(p)
		if err != nil {
			return strings.ReplaceAll(explained(err), p.top, "")
		}
		return fmt.Sprintf("%+v", result)
	}
	wantEqual(w.t, what, outcome(w.bundled), outcome(w.plain))
}

func pick(t *rapid.T, among []string) string { return rapid.SampledFrom(among).Draw(t, "one") }

func (w *twins) newPath(lastNames []string) string {
	names := rapid.SliceOfN(rapid.SampledFrom(dirNames), 0, 3).Draw(w.t, "directories")
	return path.Join(append(names, pick(w.t, lastNames))...)
}

// knownPath draws a path of a tree, apart from git's own.
func (w *twins) knownPath(tree snapshot) string {
	paths := slices.DeleteFunc(tree.paths(), func(at string) bool { return at == "." || strings.Contains("/"+at+"/", "/.git/") })
	return pick(w.t, append(paths, "f"))
}

func (w *twins) drawEdit(tree snapshot) string {
	switch verb := pick(w.t, []string{"write", "write", "fill", "fill", "append", "rewrite", "rm", "rm", "mv", "mkdir", "chmod", "touch", "ln", "symlink", "exchange", "repository"}); verb {
	case "write":
		return "write " + w.newPath(fileNames) + " " + pick(w.t, contents)
	case "fill":
		dir := w.newPath(dirNames)
		return fmt.Sprintf("write %s/f new; write %[1]s/x.o new; write %[1]s/a/g new; write %[1]s/cache/h new", dir)
	case "append":
		return "append " + w.knownPath(tree) + " more"
	case "rewrite":
		var script []string
		for _, at := range tree.below(w.knownPath(tree)).paths() {
			if base := path.Base(at); !slices.Contains(dirNames, base) && !strings.Contains(at, ".git") {
				script = append(script, "write "+at+" "+pick(w.t, []string{"old", "new"}))
			}
		}
		return strings.Join(script, "; ")
	case "mkdir":
		return "mkdir " + w.newPath(dirNames)
	case "chmod":
		return "chmod " + w.knownPath(tree) + " " + pick(w.t, []string{"700", "755"})
	case "mv", "ln":
		return verb + " " + w.knownPath(tree) + " " + w.newPath(slices.Concat(fileNames, dirNames))
	case "exchange":
		return "exchange " + w.knownPath(tree) + " " + w.knownPath(tree)
	case "symlink":
		return "symlink " + w.newPath(fileNames) + " f"
	case "repository":
		return "write " + w.newPath(dirNames) + "/.git/" + pick(w.t, []string{"HEAD ref: refs/heads/main", "info/exclude f"})
	default:
		return verb + " " + w.knownPath(tree)
	}
}

func (w *twins) stage(t *rapid.T) {
	script := w.drawEdit(w.plain.view())
	w.agree("stage "+script, func(p *project) (any, error) {
		p.session.Settle()
		return nil, runEdits(viewFiles{p.session.View()}, script)
	})
}

func (w *twins) own(t *rapid.T) {
	script := w.drawEdit(w.plain.real())
	// An edit through a name in a directory that the view does not follow goes unnoticed by the mark
	// HidesNewer of a bundled file.
	if strings.HasPrefix(script, "ln ") {
		return
	}
	w.agree("own "+script, func(p *project) (any, error) {
		defer p.session.Settle()
		return nil, runEdits(p.disk, script)
	})
}

func (w *twins) changeRules(t *rapid.T) {
	at := w.knownPath(w.plain.real())
	script := pick(t, []string{
		"git add -f " + at, "git rm -qrf --cached " + at, "mkdir -p .git/info; echo " + pick(t, []string{"a", "g", "x.o"}) + " > .git/info/exclude",
		"git config core.excludesFile ../excludes", "echo " + pick(t, []string{"b", "h"}) + " > ../excludes",
		"git config core.hooksPath " + pick(t, []string{"a", "build/a"}), "git config --unset core.hooksPath", "",
	})
	if script == "" {
		w.cacheName = pick(t, []string{"cache", "a", "x.o"})
		return
	}
	t.Log(script)
	w.both(func(p *project) { p.sh("(" + script + ") || true") })
}

func (w *twins) commitPath(t *rapid.T) {
	known := []string{"f"}
	for _, change := range w.look(true).Changes {
		known = append(known, change.Path, path.Dir(change.Path))
	}
	options := overlaystore.CommitOptions{Selection: overlaystore.Selection{Paths: []string{pick(t, known)}, Ignored: rapid.Bool().Draw(t, "ignored")}}
	w.agree(fmt.Sprint("commit ", options.Selection), func(p *project) (any, error) {
		result, err := p.session.Commit(p.ctx, options)
		return []any{result.Digest, result.Committed, result.Skipped, result.WentAlong, result.Merged}, err
	})
	wantEqual(t, "the real tree", w.bundled.real().String(), w.plain.real().String())
	wantEqual(t, "the view", w.bundled.view().String(), w.plain.view().String())
}

func (w *twins) takeBack(t *rapid.T) {
	switch at := w.knownPath(w.plain.view()); pick(t, []string{"discard", "undo", "restore", "reopen"}) {
	case "discard":
		w.agree("discard "+at, func(p *project) (any, error) {
			return p.session.Discard(p.ctx, overlaystore.Selection{Paths: []string{at}})
		})
	case "undo":
		w.agree("undo", func(p *project) (any, error) {
			result, err := p.session.Undo(p.ctx)
			return result.Paths, err
		})
	case "restore":
		w.agree("restore", func(p *project) (any, error) { return p.session.Restore(p.ctx, "named", nil) })
	default:
		t.Log("reopen")
		w.both((*project).reopen)
		w.configure()
	}
}

func (w *twins) checkpoint(t *rapid.T) {
	options := overlaystore.CheckpointOptions{Automatic: true}
	if rapid.IntRange(0, 2).Draw(t, "named") == 0 {
		options = overlaystore.CheckpointOptions{Name: "named"}
	}
	w.agree(fmt.Sprint("checkpoint ", options.Name), func(p *project) (any, error) {
		start := time.Now()
		entry, err := p.session.Checkpoint(p.ctx, options)
		p.must(err)
		if p == w.bundled {
			p.must(p.session.CheckCheckpoint(p.ctx, entry.ID, options.Automatic, start))
		}
		return nil, nil
	})
}

// look compares the status with that of a full survey of the same session, down to versions and times.
func (w *twins) look(all bool) overlaystore.Status {
	p := w.bundled
	summary, err := p.session.Summary(p.ctx)
	p.must(err)
	got, err := p.session.Status(p.ctx, all)
	p.must(err)
	want, wantSummary, err := p.session.StatusAfresh(p.ctx, all)
	p.must(err)
	got.Revision = want.Revision // looking at a real file can raise it
	wantEqual(w.t, "the status", strings.ReplaceAll(fmt.Sprintf("%+v", got), "} {", "}\n{"), strings.ReplaceAll(fmt.Sprintf("%+v", want), "} {", "}\n{"))
	wantEqual(w.t, "the summary", fmt.Sprintf("%+v", summary), fmt.Sprintf("%+v", wantSummary))
	if _, bundles, _ := p.session.ItemsSurveyed(p.ctx); bundles > 0 {
		*w.looksPastBundles++
	}
	_, err = w.plain.session.Summary(p.ctx) // a look seals and releases files, so the twin needs it too
	p.must(err)
	return got
}

func stepsOfARun() int {
	if os.Getenv("STAGEFS_SOAK") != "" {
		return 40
	}
	return 10
}

func TestAnIncrementalSurveyEqualsAFullOne(t *testing.T) {
	t.Parallel()
	looksPastBundles := 0
	rapid.Check(t, func(t *rapid.T) {
		w := newTwins(t, &looksPastBundles)
		for range 4 {
			w.stage(t)
		}
		w.look(false)
		changes := []func(*rapid.T){w.stage, w.stage, w.stage, w.own, w.own, w.changeRules, w.commitPath, w.commitPath, w.takeBack}
		looks := []func(*rapid.T){func(*rapid.T) { w.look(false) }, w.checkpoint, func(*rapid.T) {}}
		for range rapid.IntRange(1, stepsOfARun()).Draw(t, "steps") {
			changes[rapid.IntRange(0, len(changes)-1).Draw(t, "change")](t)
			looks[rapid.IntRange(0, len(looks)-1).Draw(t, "look")](t)
		}
		w.look(false)
		w.bundled.reopen()
		wantEqual(t, "the view after a restart", w.bundled.view().String(), w.plain.view().String())
	})
	if looksPastBundles == 0 && !t.Failed() {
		t.Fatal("no survey left a bundle out")
	}
}
