// Package patch has git compare two sets of files. Their bytes are streamed into a throwaway
// repository, so no filter, attribute or setting of the user's touches them, and the number of
// processes does not depend on the number of files.
package patch

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Stat counts the changed lines of one file. OldPath is set for a rename.
type Stat struct {
	Path, OldPath  string
	Added, Removed int
	Binary         bool
}

// Detail says how much text Diff writes.
type Detail uint8

// The levels of detail.
const (
	StatOnly Detail = iota
	// Readable only names the binary files that differ.
	Readable
	// Complete can be applied.
	Complete
)

// Diff writes the patch for diffs to text, and returns its statistics.
func Diff(ctx context.Context, shadow *repo.Shadow, diffs []overlaystore.FileDiff, detail Detail, text io.Writer) ([]Stat, error) {
	return DiffBelow(ctx, shadow, "", diffs, detail, text)
}

// DiffBelow is Diff with a prefix before each path.
func DiffBelow(ctx context.Context, shadow *repo.Shadow, prefix string, diffs []overlaystore.FileDiff, detail Detail, text io.Writer) ([]Stat, error) {
	before, after, err := storeBlobs(ctx, shadow, diffs)
	if err != nil {
		return nil, err
	}
	oldSide := shadow.Git.WithEnv("GIT_INDEX_FILE=" + filepath.Join(shadow.Dir, "before"))
	if err := repo.SetEntries(ctx, oldSide, before); err != nil {
		return nil, err
	}
	tree, err := oldSide.WithConfig("core.compression=0").Line(ctx, "write-tree")
	if err != nil {
		return nil, err
	}
	if err := repo.SetEntries(ctx, shadow.Git, after); err != nil {
		return nil, err
	}

	args := []string{"diff-index", "--cached", "--find-renames", "--numstat", "-z"}
	// A plain rename states no mode, so git apply would not see that the link goes away.
	if slices.ContainsFunc(before, func(old repo.Entry) bool {
		return old.Mode == repo.ModeLink && len(repo.Index(after).Under(old.Path)) > 0
	}) {
		args = append(args, "--no-renames")
	}
	if prefix != "" { // which the lines that state a rename would lack
		args = append(args, "--src-prefix=a/"+prefix, "--dst-prefix=b/"+prefix, "--no-renames")
	}
	switch detail {
	case Readable:
		args = append(args, "--patch")
	case Complete:
		args = append(args, "--patch", "--binary")
	case StatOnly:
	}
	output, stdout := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stdout.CloseWithError(shadow.Git.Stream(ctx, nil, stdout, append(args, tree)...))
	}()
	reader := bufio.NewReader(output)
	stats, err := readStats(reader)
	for i := range stats {
		stats[i].Path = prefix + stats[i].Path
	}
	if err == nil {
		_, err = reader.WriteTo(text)
	}
	output.CloseWithError(err)
	<-ended
	return stats, err
}

// storeBlobs writes every version into the shadow, and returns the index entries of both sides.
func storeBlobs(ctx context.Context, shadow *repo.Shadow, diffs []overlaystore.FileDiff) (before, after []repo.Entry, err error) {
	// In any other order, filling an index takes quadratic time.
	diffs = slices.SortedFunc(slices.Values(diffs), func(a, b overlaystore.FileDiff) int { return strings.Compare(a.Path, b.Path) })
	git := shadow.Git.WithConfig("core.compression=0", "fastimport.unpackLimit=0")
	count := 0
	_, err = git.Feed(ctx, func(stdin io.Writer) error {
		stream := bufio.NewWriterSize(stdin, 64<<10)
		for _, diff := range diffs {
			for _, version := range []*overlaystore.Version{diff.Old, diff.New} {
				if version == nil {
					continue
				}
				count++
				if err := writeBlob(stream, count, version); err != nil {
					return fmt.Errorf("reading %q: %w", diff.Path, err)
				}
			}
		}
		return stream.Flush()
	}, "fast-import", "--quiet", "--depth=0", "--big-file-threshold=1m", "--export-marks=marks")
	if err != nil {
		return nil, nil, err
	}
	content, err := os.ReadFile(filepath.Join(shadow.Dir, "marks"))
	if err != nil {
		return nil, nil, err
	}
	ids := make(map[string]string, count)
	for _, line := range gitcmd.Split(string(content), "\n") {
		mark, id, _ := strings.Cut(line, " ")
		ids[mark] = id
	}
	count = 0
	add := func(side []repo.Entry, path string, version *overlaystore.Version) []repo.Entry {
		if version == nil {
			return side
		}
		count++
		return append(side, repo.Entry{Path: path, Mode: Mode(version.Mode), ID: ids[":"+strconv.Itoa(count)]})
	}
	for _, diff := range diffs {
		before = add(before, diff.Path, diff.Old)
		after = add(after, diff.Path, diff.New)
	}
	return before, after, nil
}

func writeBlob(stream io.Writer, mark int, version *overlaystore.Version) error {
	content, err := version.Open()
	if err != nil {
		return err
	}
	if _, err = fmt.Fprintf(stream, "blob\nmark :%d\ndata %d\n", mark, version.Size); err == nil {
		_, err = io.CopyN(stream, content, version.Size)
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("it shrank meanwhile; try again")
	}
	return errors.Join(err, content.Close())
}

// Mode returns the mode that git records for a file or link.
func Mode(mode fs.FileMode) string {
	switch {
	case mode&fs.ModeSymlink != 0:
		return repo.ModeLink
	case mode&0o100 != 0:
		return "100755"
	default:
		return "100644"
	}
}

// readStats reads the records of --numstat -z, up to the empty one before the patch.
func readStats(reader *bufio.Reader) ([]Stat, error) {
	var err error
	next := func() string {
		var field []byte
		if err == nil {
			field, err = reader.ReadBytes(0)
		}
		return string(bytes.TrimSuffix(field, []byte{0}))
	}
	var stats []Stat
	for record := next(); record != ""; record = next() {
		fields := strings.SplitN(record, "\t", 3)
		if len(fields) != 3 {
			return nil, fmt.Errorf("git diff-index printed %q", record)
		}
		stat := Stat{Path: fields[2], Binary: fields[0] == "-"}
		// A binary file has dashes, and so counts nothing.
		stat.Added, _ = strconv.Atoi(fields[0])
		stat.Removed, _ = strconv.Atoi(fields[1])
		if stat.Path == "" {
			stat.OldPath = next()
			stat.Path = next()
		}
		stats = append(stats, stat)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return stats, err
}
