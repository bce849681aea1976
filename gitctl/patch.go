package gitctl

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/patch"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// maxPatchBytes is the most that git apply reads.
const maxPatchBytes = 1023 << 20

// PatchOptions adjusts Patch.
type PatchOptions struct {
	// StatOnly leaves Text empty.
	StatOnly bool
	// To, if set, is given the text as it is made, and Text stays empty.
	To io.Writer
}

// Patch is a set of changes in git's format.
type Patch struct {
	Text  []byte
	Files []FileStat
}

// FileStat counts the changed lines of one file.
type FileStat struct {
	// OldPath is set for a rename.
	Path, OldPath  string
	Added, Removed int
	Binary         bool
}

// Patch returns diffs as a patch that git apply takes. That program refuses any path inside a git
// directory, so those come first, as comments: hooks and configuration in full, and one line for a
// repository that is new as a whole.
func (w *Workspace) Patch(ctx context.Context, diffs []overlaystore.FileDiff, options PatchOptions) (Patch, error) {
	diffs, err := withStandIns(ctx, diffs, options.StatOnly)
	if err != nil {
		return Patch{}, err
	}
	var text bytes.Buffer
	var ordinary, guarded []overlaystore.FileDiff
	mentioned := map[string]bool{}
	// Git would not even compare paths with a .git component, so those travel under another name.
	disguise := rand.Text()
	for _, diff := range diffs {
		gitDir, inside := enclosingGitDir(diff.Path)
		switch {
		case inside && w.Role(diff.Path) == overlaystore.RoleGuarded, isGitmodulesLink(diff):
			diff.Path = strings.ReplaceAll(diff.Path, ".git", disguise)
			guarded = append(guarded, diff)
		case !inside:
			ordinary = append(ordinary, diff)
		case !mentioned[gitDir]:
			mentioned[gitDir] = true
			fmt.Fprintf(&text, "# Left out, since a patch cannot hold a git directory: %s\n", repo.Quote(gitDir))
		}
	}

	readable, complete := patch.Readable, patch.Complete
	if options.StatOnly {
		readable, complete = patch.StatOnly, patch.StatOnly
		text.Reset()
	}
	var comment strings.Builder
	files, err := w.diff(ctx, guarded, readable, &comment)
	if err != nil {
		return Patch{}, err
	}
	reveal := strings.NewReplacer(disguise, ".git").Replace
	for i, file := range files {
		files[i].Path, files[i].OldPath = reveal(file.Path), reveal(file.OldPath)
	}
	for line := range strings.Lines(reveal(comment.String())) {
		text.WriteString("# " + line)
	}
	var rest io.Writer = &text
	if options.To != nil {
		if _, err := text.WriteTo(options.To); err != nil {
			return Patch{}, err
		}
		rest = options.To
	}
	more, err := w.diff(ctx, ordinary, complete, rest)
	if err != nil {
		return Patch{}, err
	}
	files = append(files, more...)
	slices.SortStableFunc(files, func(a, b FileStat) int { return strings.Compare(a.Path, b.Path) })
	return Patch{Text: text.Bytes(), Files: files}, nil
}

// diff takes the project first. Git has no path that starts with "../", so that goes into a prefix.
func (w *Workspace) diff(ctx context.Context, diffs []overlaystore.FileDiff, detail patch.Detail, text io.Writer) (files []FileStat, err error) {
	byPrefix := map[string][]overlaystore.FileDiff{}
	for _, diff := range diffs {
		prefix := ""
		for repo.Outside(diff.Path) {
			prefix, diff.Path = prefix+"../", diff.Path[len("../"):]
		}
		byPrefix[prefix] = append(byPrefix[prefix], diff)
	}
	for _, prefix := range slices.Sorted(maps.Keys(byPrefix)) {
		more, err := w.diffBelow(ctx, prefix, byPrefix[prefix], detail, text)
		if files = append(files, more...); err != nil {
			return files, err
		}
	}
	return files, nil
}

func (w *Workspace) diffBelow(ctx context.Context, prefix string, diffs []overlaystore.FileDiff, detail patch.Detail, text io.Writer) ([]FileStat, error) {
	// A binary patch applies only with object names of the repository's own kind.
	var format repo.Format
	if top, ok := w.paths.At("."); ok {
		config, err := repo.ReadConfig(ctx, repo.Disk(top.CommonDir))
		if err != nil {
			return nil, err
		}
		format.SHA256 = config.Format().SHA256
	}
	shadow, err := w.paths.NewShadow(format)
	if err != nil {
		return nil, err
	}
	defer shadow.Remove()
	stats, err := patch.DiffBelow(ctx, shadow, prefix, diffs, detail, &cappedWriter{to: text, room: maxPatchBytes})
	files := make([]FileStat, len(stats))
	for i, stat := range stats {
		files[i] = FileStat(stat)
	}
	return files, err
}

// enclosingGitDir cuts a path after the first component that git takes for ".git".
func enclosingGitDir(file string) (string, bool) {
	names := strings.Split(file, "/")
	at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, ".git") })
	return strings.Join(names[:at+1], "/"), at >= 0
}

// isGitmodulesLink reports the one other path that git refuses.
func isGitmodulesLink(diff overlaystore.FileDiff) bool {
	isLink := func(v *overlaystore.Version) bool { return v != nil && v.Mode&fs.ModeSymlink != 0 }
	return path.Base(diff.Path) == ".gitmodules" && (isLink(diff.Old) || isLink(diff.New))
}

func errPatchTooLarge(failures []overlaystore.Failure) error {
	return &overlaystore.Error{
		Kind:     overlaystore.ErrInvalid,
		Message:  fmt.Sprintf("the changes exceed the %d MiB that a patch can hold", maxPatchBytes>>20),
		Remedy:   "Name fewer paths, or use `stagefs diff --stat`.",
		Failures: failures,
	}
}

type cappedWriter struct {
	to   io.Writer
	room int
}

func (c *cappedWriter) Write(p []byte) (int, error) {
	if c.room -= len(p); c.room < 0 {
		return 0, errPatchTooLarge(nil)
	}
	return c.to.Write(p)
}
