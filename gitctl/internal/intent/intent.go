// Package intent holds the planned moves of refs, HEAD and index, and carries them out.
//
// An Intent is stored in the commit journal and the undo record, so every later release must read
// it: add fields, and never change the meaning of one. Each move names its old and its new value.
// Apply and Revert look at what is there and do only what is left, so either may be killed and
// either run next. The locks that they take bear the Intent's token, which lets the next run tell
// them from the owner's.
package intent

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

const version = 1

// Intent is what one commit does to the repositories of a workspace.
type Intent struct {
	Version      int          `json:"version"`
	Token        string       `json:"token"`
	Session      Bytes        `json:"session"`
	Repositories []Repository `json:"repositories"`
}

// Repository is the moves in one repository.
type Repository struct {
	// Dir is the common git directory. Like all paths here, it is relative to the workspace.
	Dir       Bytes      `json:"dir"`
	Refs      []RefMove  `json:"refs,omitempty"`
	Worktrees []Worktree `json:"worktrees,omitempty"`
	// Arriving holds the git directories of the linked worktrees that the session made or removed. They come
	// and go with the commit's files, so the branches that they have checked out may move.
	Arriving []Bytes `json:"arriving,omitempty"`
	// Settings are added to the configuration.
	Settings []Setting `json:"settings,omitempty"`
}

// RefMove moves a ref. An empty value means that there is no such ref.
type RefMove struct {
	Name Bytes  `json:"name"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
}

// Worktree is a work tree whose HEAD or index moves.
type Worktree struct {
	GitDir Bytes `json:"git_dir"`
	// Dir is empty when there is no work tree on disk.
	Dir   Bytes         `json:"dir,omitempty"`
	Old   Head          `json:"old"`
	New   Head          `json:"new"`
	Index []IndexChange `json:"index,omitempty"`
}

// Head is a stored repo.Head.
type Head struct {
	Ref    Bytes  `json:"ref,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// IndexChange replaces the entries of one path.
type IndexChange struct {
	Path Bytes   `json:"path"`
	Old  []Entry `json:"old,omitempty"`
	New  []Entry `json:"new,omitempty"`
}

// Entry is a stored repo.Entry.
type Entry struct {
	Mode            string `json:"mode"`
	ID              string `json:"id"`
	Stage           int    `json:"stage,omitempty"`
	SkipWorktree    bool   `json:"skip_worktree,omitempty"`
	AssumeUnchanged bool   `json:"assume_unchanged,omitempty"`
}

// Setting is a value for a key that had none.
type Setting struct {
	Key   Bytes `json:"key"`
	Value Bytes `json:"value"`
}

// Bytes is a string that survives JSON even if it is not UTF-8.
type Bytes string

// MarshalText implements encoding.TextMarshaler.
func (b Bytes) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(b))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	plain, err := strconv.Unquote(`"` + string(text) + `"`)
	*b = Bytes(plain)
	return err
}

// Encode returns the stored form of the moves, or nil if there are none.
func Encode(session string, repositories []Repository) ([]byte, error) {
	repositories = slices.DeleteFunc(repositories, func(r Repository) bool {
		return len(r.Refs)+len(r.Worktrees)+len(r.Settings) == 0
	})
	if len(repositories) == 0 {
		return nil, nil
	}
	return json.Marshal(Intent{Version: version, Token: rand.Text(), Session: Bytes(session), Repositories: repositories})
}

func decode(stored []byte) (Intent, error) {
	var intent Intent
	if len(stored) == 0 {
		return intent, nil
	}
	if err := json.Unmarshal(stored, &intent); err != nil {
		return intent, &overlaystore.Error{Kind: overlaystore.ErrDamaged, Message: "the record of a commit's git changes is damaged: " + err.Error()}
	}
	if intent.Version != version {
		return intent, &overlaystore.Error{
			Kind:    overlaystore.ErrDamaged,
			Message: fmt.Sprintf("the record of a commit's git changes has the unknown format %d", intent.Version),
			Remedy:  "Use the release of stagefs that made the commit.",
		}
	}
	return intent, nil
}

// Entries returns the stored form of the entries at a path.
func Entries(index repo.Index, path Bytes) []Entry {
	var entries []Entry
	for _, e := range index.At(string(path)) {
		entries = append(entries, Entry{e.Mode, e.ID, e.Stage, e.SkipWorktree, e.AssumeUnchanged})
	}
	return entries
}

// Holding picks the directories of a sparse index that hold any of the changes, which are sorted.
func Holding(changes []IndexChange) func(repo.Entry) bool {
	return func(dir repo.Entry) bool {
		at := sort.Search(len(changes), func(i int) bool { return string(changes[i].Path) >= dir.Path })
		return at < len(changes) && strings.HasPrefix(string(changes[at].Path), dir.Path)
	}
}

// SameContent compares entries without their flags, which git changes by itself in a sparse checkout.
func SameContent(a, b []Entry) bool {
	return slices.EqualFunc(a, b, func(a, b Entry) bool { return a.Mode == b.Mode && a.ID == b.ID && a.Stage == b.Stage })
}
