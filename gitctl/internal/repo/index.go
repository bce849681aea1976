package repo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"stagefs/gitctl/internal/gitcmd"
)

// The modes of entries, apart from that of an ordinary file.
const (
	ModeExecutable = "100755"
	ModeLink       = "120000"
	ModeSubmodule  = "160000"
	ModeDir        = "040000"
)

// Entry is an entry of an index, without its cached stat data.
type Entry struct {
	Path, Mode, ID string
	// Stage is 0, or 1 to 3 for the sides of a conflict.
	Stage                         int
	SkipWorktree, AssumeUnchanged bool
}

// Index is sorted by path, then by stage. In a sparse one, an entry may stand for a whole
// directory: see Expand.
type Index []Entry

// ListIndex reads the index that git uses.
func ListIndex(ctx context.Context, git gitcmd.Git, options ...string) (Index, error) {
	out, err := git.Output(ctx, "", append([]string{"ls-files", "--stage", "-v", "-z"}, options...)...)
	if err != nil {
		return nil, err
	}
	records := gitcmd.Split(out, "\x00")
	index := make(Index, len(records))
	for i, record := range records {
		head, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(head)
		if len(fields) != 4 {
			return nil, fmt.Errorf("git ls-files printed %q", record)
		}
		tag := fields[0]
		index[i] = Entry{
			Path: path, Mode: fields[1], ID: fields[2], Stage: int(fields[3][0] - '0'),
			SkipWorktree: strings.EqualFold(tag, "S"), AssumeUnchanged: tag[0] >= 'a',
		}
	}
	return index, nil
}

// SetEntries puts entries into the index that git uses.
func SetEntries(ctx context.Context, git gitcmd.Git, entries []Entry) error {
	var input strings.Builder
	for _, entry := range entries {
		fmt.Fprintf(&input, "%s %s %d\t%s\x00", entry.Mode, entry.ID, entry.Stage, entry.Path)
	}
	return git.Run(ctx, input.String(), "update-index", "-z", "--index-info")
}

func (x Index) search(path string) int {
	at, _ := slices.BinarySearchFunc(x, path, func(entry Entry, path string) int { return strings.Compare(entry.Path, path) })
	return at
}

// At returns the entries of one path.
func (x Index) At(path string) []Entry {
	first := x.search(path)
	end := first
	for end < len(x) && x[end].Path == path {
		end++
	}
	return x[first:end]
}

// Under returns the entries below a directory.
func (x Index) Under(dir string) []Entry {
	return x[x.search(dir+"/"):x.search(dir+string('/'+1))]
}

// IndexFile is the content of an index, and what it takes to read it.
type IndexFile struct {
	Content io.Reader
	// GitDir holds the shared part of a split index.
	GitDir Dir
	Format Format
}

// Indexes reads index files, and remembers the latest few by their content.
type Indexes struct {
	Workspace Workspace
	// keeper, if set, remembers for it.
	keeper *Indexes

	mu     sync.Mutex // guards recent
	recent []knownIndex
}

type knownIndex struct {
	digest [sha256.Size]byte
	index  Index
}

// Of reads the index of a git directory. A missing one is empty.
func (c *Indexes) Of(ctx context.Context, gitDir Dir, format Format) (Index, error) {
	var index Index
	err := gitDir.Stream("index", func(content io.Reader) (err error) {
		index, err = c.Read(ctx, IndexFile{Content: content, GitDir: gitDir, Format: format})
		return err
	})
	return index, err
}

// Read parses an index file. The caller must not change the result.
func (c *Indexes) Read(ctx context.Context, file IndexFile) (Index, error) {
	if c.keeper != nil {
		return c.keeper.Read(ctx, file)
	}
	content, err := io.ReadAll(file.Content)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(content)
	c.mu.Lock()
	recent := c.recent
	c.mu.Unlock()
	if at := slices.IndexFunc(recent, func(known knownIndex) bool { return known.digest == digest }); at >= 0 {
		return recent[at].index, nil
	}

	shadow, err := c.Workspace.NewShadow(Format{SHA256: file.Format.SHA256})
	if err != nil {
		return nil, err
	}
	defer shadow.Remove()
	if err := shadow.PutIndex(content, file.GitDir); err != nil {
		return nil, err
	}
	index, err := shadow.listIndex(ctx, content)
	if err != nil {
		return nil, err
	}
	// Enough for a session's index, the pinned one and the real one, with one to spare.
	const remembered = 4
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = append([]knownIndex{{digest, index}}, c.recent[:min(len(c.recent), remembered-1)]...)
	return index, nil
}

// PutIndex makes content the shadow's index, and brings along the shared part that it names.
func (s *Shadow) PutIndex(content []byte, gitDir Dir) error {
	names, err := gitDir.Names()
	if err != nil {
		return err
	}
	shared := slices.DeleteFunc(names, func(name string) bool {
		digits, ok := strings.CutPrefix(name, "sharedindex.")
		id, err := hex.DecodeString(digits)
		return !ok || err != nil || !bytes.Contains(content, id)
	})
	if err := gitDir.Copy(s.Dir, shared...); err != nil {
		return err
	}
	return WriteFile(filepath.Join(s.Dir, "index"), bytes.NewReader(content), 0o600)
}

// Removal returns the entry that takes path out of an index.
func (f Format) Removal(path string) Entry { return Entry{Path: path, Mode: "0", ID: f.ZeroID()} }
