package checkout

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Workbench is a real repository with a private index and an empty work tree. Git there goes by the
// real configuration and by the .gitattributes of that index, and leaves the repository as it is.
type Workbench struct {
	Git gitcmd.Git
	// Scratch is a directory for the user of the workbench too.
	Scratch string
	Remove  func()

	repository *Repository
	// settings is all of the configuration that applies to the real repository.
	settings repo.Config
}

// NewWorkbench makes a workbench whose index is empty.
func (c *Checkout) NewWorkbench(ctx context.Context, r *Repository) (*Workbench, error) {
	listing, err := r.Real.Git().Output(ctx, "", "config", "--list", "-z")
	if err != nil {
		return nil, err
	}
	w := &Workbench{repository: r, settings: repo.ParseConfig(listing)}
	if w.Scratch, w.Remove, err = c.workspace.TempDir(); err != nil {
		return nil, err
	}
	empty := filepath.Join(w.Scratch, "empty")
	if err := os.Mkdir(empty, 0o700); err != nil {
		w.Remove()
		return nil, err
	}
	// Git LFS finds the real objects through the alternates, and writes only to its own storage.
	w.Git = repo.OwnIndex(r.Real.GitIn(empty), w.indexFile()).
		WithConfig("index.version=2", "core.untrackedCache=false", "core.safecrlf=false", "lfs.storage="+filepath.Join(w.Scratch, "lfs")).
		WithConfig(r.LineEnds...).WithEnv("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + repo.Quote(filepath.Join(r.Real.CommonDir, "objects")))
	w.runFiltersIn(r.Real.WorkTree)
	return w, nil
}

// KeepLFSObjects has Git LFS write to the real repository's storage after all.
func (w *Workbench) KeepLFSObjects() {
	w.Git = w.Git.WithConfig("lfs.storage=" + cmp.Or(w.settings.Get("lfs.storage"), filepath.Join(w.repository.Real.CommonDir, "lfs")))
}

func (w *Workbench) indexFile() string { return filepath.Join(w.Scratch, "index") }

var filterCommand = regexp.MustCompile(`^filter\.[^=]+\.(smudge|clean|process)$`)

// runFiltersIn is for filters that are scripts of the project, which the empty work tree lacks.
func (w *Workbench) runFiltersIn(workTree string) {
	if workTree == "" {
		return
	}
	w.Git = w.Git.WithEnv("STAGEFS_REAL_TREE=" + workTree)
	for _, setting := range w.settings {
		if filterCommand.MatchString(setting.Key) && setting.Value != "" {
			w.Git = w.Git.WithConfig(setting.Key + `=cd "$STAGEFS_REAL_TREE" && ` + setting.Value)
		}
	}
}

// attributes are those of a file that decide how it is checked out.
type attributes struct{ text, crlf, eol, filter, ident, encoding string }

// findConverted returns the regular files that git may write otherwise than their blob has them.
func (w *Workbench) findConverted(ctx context.Context, entries []*indexEntry) (map[string]attributes, error) {
	var paths strings.Builder
	for _, entry := range entries {
		paths.WriteString(entry.path)
		paths.WriteByte(0)
	}
	out, err := w.Git.WithEnv("GIT_FLUSH=0").Output(ctx, paths.String(), "check-attr", "--cached", "--all", "-z", "--stdin")
	autoCRLF, nativeCRLF := isTrue(w.settings.Get("core.autocrlf")), strings.EqualFold(w.settings.Get("core.eol"), "crlf")
	converted, fields := map[string]attributes{}, gitcmd.Split(out, "\x00")
	for _, entry := range entries {
		var a attributes
		for ; len(fields) >= 3 && fields[0] == entry.path; fields = fields[3:] {
			a.set(fields[1], fields[2])
		}
		text := cmp.Or(a.text, a.crlf)
		getsCRLF := text != "unset" && a.eol != "lf" && (a.eol == "crlf" || autoCRLF || nativeCRLF && text != "")
		filtered := a.filter != "" && cmp.Or(w.settings.Get("filter."+a.filter+".smudge"), w.settings.Get("filter."+a.filter+".process")) != ""
		recoded := a.encoding != "" && a.encoding != "unset"
		if !isLink(*entry) && (getsCRLF || filtered || recoded || a.ident == "set") {
			converted[entry.path] = a
		}
	}
	return converted, err
}

func (a *attributes) set(name, value string) {
	switch name {
	case "text":
		a.text = value
	case "crlf":
		a.crlf = value
	case "eol":
		a.eol = value
	case "filter":
		a.filter = value
	case "ident":
		a.ident = value
	case "working-tree-encoding":
		a.encoding = value
	}
}

var lfsPointer = regexp.MustCompile(`^version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize (\d{1,18})\n$`)

func parseLFSPointer(blob []byte) (oid string, size int64) {
	parts := lfsPointer.FindSubmatch(blob)
	if parts == nil {
		return "", 0
	}
	size, _ = strconv.ParseInt(string(parts[2]), 10, 64) // the pattern has checked it
	return string(parts[1]), size
}

// CheckOut writes regular files of the index as git would, and lends each to use. It works in
// batches, so that little is on the disk at a time.
func (w *Workbench) CheckOut(ctx context.Context, paths []string, use func(i int, content *os.File) error) error {
	const batchSize = 1000
	dir := filepath.Join(w.Scratch, "files")
	done := 0
	for batch := range slices.Chunk(paths, batchSize) {
		if err := w.Git.Run(ctx, gitcmd.Join(batch, "\x00"), "checkout-index", "--force", "--prefix="+dir+"/", "-z", "--stdin"); err != nil {
			return err
		}
		for _, name := range batch {
			content, err := os.Open(filepath.Join(dir, name))
			if err != nil {
				return err
			}
			if err := errors.Join(use(done, content), content.Close()); err != nil {
				return err
			}
			done++
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workbench) checkOutFiles(ctx context.Context, files []*overlaystore.GroundFile, use func(*overlaystore.GroundFile, *os.File) error) error {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i], _ = repo.Below(w.repository.Dir, file.Path)
	}
	return w.CheckOut(ctx, paths, func(i int, content *os.File) error { return use(files[i], content) })
}

// ReadBlobs passes the raw content of each blob to use.
func ReadBlobs(ctx context.Context, git gitcmd.Git, ids []string, use func(i int, content io.Reader) error) error {
	if len(ids) == 0 {
		return nil
	}
	reader, writer := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		writer.CloseWithError(git.Stream(ctx, strings.NewReader(gitcmd.Join(ids, "\n")), writer, "cat-file", "--batch=%(objectsize)", "--buffer"))
	}()
	defer func() { _ = reader.Close(); <-ended }()
	replies := bufio.NewReader(reader)
	for i, id := range ids {
		header, err := replies.ReadString('\n')
		if err != nil {
			return err
		}
		size, err := strconv.ParseInt(strings.TrimSpace(header), 10, 64)
		if err != nil {
			return fmt.Errorf("the repository lacks the object %s", id)
		}
		content := &io.LimitedReader{R: replies, N: size}
		if err := use(i, content); err != nil {
			return err
		}
		if _, err := replies.Discard(int(content.N) + 1); err != nil {
			return err
		}
	}
	return nil
}

// CheckOut implements overlaystore.GroundSource.
func (c *Checkout) CheckOut(ctx context.Context, files []*overlaystore.GroundFile, store overlaystore.GroundStore) error {
	r, _ := c.Owner(files[0].Path)
	var raw, converted []*overlaystore.GroundFile
	var ids []string
	for _, file := range files {
		oid, isLFS := strings.CutPrefix(file.Sum, lfsSum)
		switch objects := repo.Disk(r.Real.CommonDir).Sub("lfs/objects"); {
		case file.Recipe == "":
			raw, ids = append(raw, file), append(ids, file.Sum)
		case isLFS && objects.Has(path.Join(oid[:2], oid[2:4], oid)):
			if err := objects.Stream(path.Join(oid[:2], oid[2:4], oid), func(content io.Reader) error { return store(file, content) }); err != nil {
				return err
			}
		default:
			converted = append(converted, file)
		}
	}
	if err := ReadBlobs(ctx, r.Real.Git(), ids, func(i int, content io.Reader) error { return store(raw[i], content) }); err != nil || converted == nil {
		return err
	}
	w, err := c.NewWorkbench(ctx, r)
	if err != nil {
		return err
	}
	defer w.Remove()
	if err := os.WriteFile(w.indexFile(), c.paths()[path.Join(r.GitDir, "index")].Content, 0o600); err != nil {
		return err
	}
	return w.checkOutFiles(ctx, converted, func(file *overlaystore.GroundFile, content *os.File) error { return store(file, content) })
}
