package checkout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Describe implements overlaystore.GroundSource.
func (c *Checkout) Describe(ctx context.Context, layout *overlaystore.GroundLayout, store overlaystore.GroundStore) error {
	real, ok := c.workspace.At(".")
	if !ok {
		return &overlaystore.Error{Kind: overlaystore.ErrNotFound, Message: "the workspace is no longer a git repository"}
	}
	top := &Repository{Dir: ".", GitDir: ".git", Real: real, Commit: c.spec.Base, Relocated: real.CommonDir != c.workspace.Abs(".git")}
	all := []*Repository{top}
	for i := 0; i < len(all); i++ {
		d := describer{Checkout: c, Repository: all[i], layout: layout, store: store, blobs: map[string][]byte{}, attributesAgree: map[string]bool{}}
		submodules, err := d.describe(ctx)
		if err != nil {
			return fmt.Errorf("cannot check out %.12s in %q: %w", d.Commit, d.Dir, err)
		}
		all = append(all, submodules...)
	}
	var notes bytes.Buffer
	err := gob.NewEncoder(&notes).Encode(all)
	layout.Notes = notes.Bytes()
	return err
}

// describer adds one repository to a layout.
type describer struct {
	*Checkout
	*Repository
	layout *overlaystore.GroundLayout
	store  overlaystore.GroundStore

	*Workbench
	// index is the content of the index that the view starts with; entries points into it.
	index   []byte
	entries []indexEntry
	known   knownFiles
	// converted has the attributes of the entries that git changes on their way out.
	converted map[string]attributes
	// blobs has the content of the links, the rule files and what may be LFS pointers.
	blobs map[string][]byte
	// attributesAgree has the answers of sameAttributes, by directory.
	attributesAgree map[string]bool
}

func (d *describer) describe(ctx context.Context) (submodules []*Repository, err error) {
	if d.Workbench, err = d.NewWorkbench(ctx, d.Repository); err != nil {
		return nil, err
	}
	defer d.Remove()
	d.Format = d.settings.Format()
	d.LineEnds = []string{"core.autocrlf=" + cmp.Or(d.settings.Get("core.autocrlf"), "false"), "core.eol=" + cmp.Or(d.settings.Get("core.eol"), "lf")}
	d.IgnoresModes = !isTrue(cmp.Or(d.settings.Get("core.filemode"), "true"))
	if err := d.readCommit(ctx); err != nil {
		return nil, err
	}
	if err := d.addFiles(ctx); err != nil {
		return nil, err
	}
	sealIndex(d.index, d.Format)
	d.addGitDir()
	return d.findSubmodules(ctx)
}

// readCommit asks git all that it needs to know, as far as possible at once.
func (d *describer) readCommit(ctx context.Context) error {
	var wanted []*indexEntry
	group, asking := errgroup.WithContext(ctx)
	// The owner's index has most of the commit's blobs, so their sizes need not wait for the tree.
	group.Go(func() error {
		if d.Real.WorkTree == d.workspace.Abs(d.Dir) {
			d.known = readKnownFiles(d.Real.GitDir, d.Format)
			_ = d.readSizes(asking, checkedOut(d.known.entries)) // what it misses is asked for again
		}
		return nil
	})
	group.Go(func() error {
		if err := d.readTree(asking); err != nil {
			return err
		}
		wanted = checkedOut(d.entries)
		if err := d.fetchMissing(asking, wanted); err != nil {
			return err
		}
		group.Go(func() (err error) {
			d.converted, err = d.findConverted(asking, wanted)
			return err
		})
		return d.readBlobs(asking, func(entry *indexEntry) bool { return isLink(*entry) || isRuleFile(*entry) })
	})
	if err := group.Wait(); err != nil {
		return err
	}
	err := d.readSizes(ctx, slices.DeleteFunc(wanted, func(entry *indexEntry) bool {
		if known := findEntry(d.known.entries, entry.path); known != nil && known.id == entry.id {
			entry.blobSize, entry.isSized = known.blobSize, known.isSized
		}
		return entry.isSized
	}))
	if err != nil {
		return err
	}
	const largestPointer = 1024
	return d.readBlobs(ctx, func(entry *indexEntry) bool {
		return d.converted[entry.path].filter == "lfs" && entry.blobSize < largestPointer
	})
}

func checkedOut(entries []indexEntry) []*indexEntry {
	picked := make([]*indexEntry, 0, len(entries))
	for i := range entries {
		if entries[i].isCheckedOut() {
			picked = append(picked, &entries[i])
		}
	}
	return picked
}

const modeSubmodule = 0o160000

func (e *indexEntry) isCheckedOut() bool { return !e.isSkipped() && e.number(modeAt) != modeSubmodule }

func (d *describer) readTree(ctx context.Context) error {
	if err := d.Git.Run(ctx, "", "read-tree", d.Commit); err != nil {
		return err
	}
	// Like a new worktree, the view takes over the owner's sparse patterns.
	if isTrue(d.settings.Get("core.sparsecheckout")) && repo.Disk(d.Real.GitDir).Has(sparsePatterns) {
		if err := d.Git.WithConfig("core.sparseCheckout=true").Run(ctx, "", "sparse-checkout", "reapply"); err != nil {
			return err
		}
	}
	var err error
	d.index, err = os.ReadFile(d.indexFile())
	d.entries = parseIndex(d.index, d.Format)
	return err
}

// fetchMissing gets at once what a partial clone lacks. Git would fetch each blob by itself.
func (d *describer) fetchMissing(ctx context.Context, entries []*indexEntry) error {
	at := slices.IndexFunc(d.settings, func(s repo.Setting) bool {
		return strings.HasPrefix(s.Key, "remote.") && strings.HasSuffix(s.Key, ".promisor") && isTrue(s.Value)
	})
	if at < 0 {
		return nil
	}
	shadow, err := d.workspace.NewShadow(repo.Format{SHA256: d.Format.SHA256})
	if err != nil {
		return err
	}
	defer shadow.Remove()
	missing, err := repo.Missing(ctx, shadow.Borrowing(d.Real.CommonDir), idsOf(entries))
	if err != nil || missing == nil {
		return err
	}
	remote := strings.TrimSuffix(strings.TrimPrefix(d.settings[at].Key, "remote."), ".promisor")
	return d.Real.Git().WithConfig("fetch.negotiationAlgorithm=noop").Run(ctx, gitcmd.Join(missing, "\n"),
		"fetch", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none", "--stdin", "--", remote)
}

func idsOf(entries []*indexEntry) []string {
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.id
	}
	return ids
}

func (d *describer) readSizes(ctx context.Context, entries []*indexEntry) error {
	if len(entries) == 0 {
		return nil
	}
	out, err := d.Git.Output(ctx, gitcmd.Join(idsOf(entries), "\n"), "cat-file", "--batch-check=%(objectsize)", "--buffer")
	if err != nil {
		return err
	}
	for i, line := range gitcmd.Split(out, "\n") {
		size, notANumber := strconv.ParseInt(line, 10, 64)
		if notANumber != nil {
			return fmt.Errorf("the repository lacks the content of %q", entries[i].path)
		}
		entries[i].blobSize, entries[i].isSized = size, true
	}
	return nil
}

func isLink(entry indexEntry) bool { return entry.number(modeAt) == syscall.S_IFLNK }

func isRuleFile(entry indexEntry) bool {
	return (entry.path == ".gitignore" || strings.HasSuffix(entry.path, "/.gitignore")) && entry.number(modeAt)&syscall.S_IFMT == syscall.S_IFREG
}

// readBlobs adds those of some entries to d.blobs.
func (d *describer) readBlobs(ctx context.Context, picks func(*indexEntry) bool) error {
	entries := slices.DeleteFunc(checkedOut(d.entries), func(entry *indexEntry) bool { return !picks(entry) })
	return ReadBlobs(ctx, d.Git, idsOf(entries), func(i int, content io.Reader) (err error) {
		d.blobs[entries[i].id], err = io.ReadAll(content)
		return err
	})
}

func (d *describer) addFiles(ctx context.Context) error {
	d.IgnoreFiles = map[string]string{}
	files := make([]*overlaystore.GroundFile, len(d.entries))
	d.layout.Reserve(len(d.entries))
	var unmeasured []*overlaystore.GroundFile
	for i, entry := range d.entries {
		if !entry.isCheckedOut() {
			continue
		}
		if isRuleFile(entry) {
			d.IgnoreFiles[path.Dir(entry.path)] = string(d.blobs[entry.id])
		}
		var measured bool
		if files[i], measured = d.fileOf(entry); !measured {
			unmeasured = append(unmeasured, files[i])
		}
		d.layout.Add(files[i])
	}
	if err := d.measure(ctx, unmeasured); err != nil {
		return err
	}
	for i, file := range files {
		if file != nil {
			d.entries[i].setStat(file, d.likelyMtime(file), d.layout.Since)
		}
	}
	return nil
}

// fileOf also says whether the file's size and sum are known without checking it out.
func (d *describer) fileOf(entry indexEntry) (file *overlaystore.GroundFile, measured bool) {
	file = &overlaystore.GroundFile{Path: entry.path, Mode: syscall.S_IFREG | 0o666, Size: entry.blobSize, Sum: entry.id}
	if d.Dir != "." {
		file.Path = d.Dir + "/" + entry.path
	}
	if entry.number(modeAt)&0o100 != 0 {
		file.Mode |= 0o111
	}
	known := d.known.at(entry.path)
	sameBlob := known.id == entry.id && known.certain
	attributes, isConverted := d.converted[entry.path]
	switch {
	case isLink(entry):
		if file.Sum, file.Content = "", d.blobs[entry.id]; d.settings.Get("core.symlinks") == "" || isTrue(d.settings.Get("core.symlinks")) {
			file.Mode = syscall.S_IFLNK | 0o777
		}
		return file, true
	case isConverted:
		file.Recipe = entry.id
		oid, size := parseLFSPointer(d.blobs[entry.id])
		if attributes.filter != "lfs" || oid == "" || !sameBlob || known.stamp.Size != uint32(size) {
			return file, false
		}
		file.Sum, file.Size = lfsSum+oid, size
	}
	// Git takes a file with other line ends for equal too, but that has another size.
	if sameBlob && known.stamp.Size == uint32(file.Size) && d.sameAttributes(entry.path) {
		file.Real = known.stamp
	}
	return file, true
}

// sameAttributes reports whether the owner's index has the commit's .gitattributes files above a path.
// With others, a filter may lie between a real file and the blob that git knows it by.
func (d *describer) sameAttributes(name string) bool {
	dir, _ := path.Split(name)
	same, judged := d.attributesAgree[dir]
	if !judged {
		file, inCommit := dir+".gitattributes", ""
		if entry := findEntry(d.entries, file); entry != nil {
			inCommit = entry.id
		}
		same = d.known.at(file).id == inCommit && (dir == "" || d.sameAttributes(strings.TrimSuffix(dir, "/")))
		d.attributesAgree[dir] = same
	}
	return same
}

// likelyMtime guesses the time that the view will show. Where it is wrong, git reads the file once.
func (d *describer) likelyMtime(file *overlaystore.GroundFile) int64 {
	if file.Real.Mtime != 0 {
		return file.Real.Mtime
	}
	if info, err := os.Lstat(d.workspace.Abs(file.Path)); err == nil && info.Size() == file.Size {
		return info.ModTime().UnixNano()
	}
	return d.layout.Since
}

// measure checks files out to learn their size and sum, and keeps those that the real tree lacks.
func (d *describer) measure(ctx context.Context, files []*overlaystore.GroundFile) error {
	return d.checkOutFiles(ctx, files, func(file *overlaystore.GroundFile, content *os.File) error {
		info, err := content.Stat()
		if err != nil {
			return err
		}
		file.Size = info.Size()
		if file.Sum, err = BlobID(d.Format, content, file.Size); err != nil || d.realTreeHas(file) {
			return err
		}
		return d.store(file, io.NewSectionReader(content, 0, file.Size))
	})
}

func (d *describer) realTreeHas(file *overlaystore.GroundFile) (has bool) {
	dir := repo.Disk(d.workspace.Root)
	if info, _ := dir.Stat(file.Path); info != nil && info.Size() == file.Size {
		_ = dir.Stream(file.Path, func(content io.Reader) error { // what cannot be read cannot be lent
			has = d.Holds(file, content)
			return nil
		})
	}
	return has
}

func isTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}
