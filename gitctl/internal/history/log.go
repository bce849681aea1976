package history

import (
	"context"
	"errors"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"stagefs/gitctl/internal/inview"
)

// Commit describes a commit. Subject is the first paragraph of Message, on one line.
type Commit struct {
	ID                string
	Parents           []string
	Author, Committer Signature
	Subject, Message  string
}

// Signature says who did something, and when.
type Signature struct {
	Name, Email string
	Time        time.Time
}

// LogOptions selects commits. Ref defaults to HEAD.
type LogOptions struct {
	Ref         string
	Skip, Limit int
	Paths       []string
}

// Log lists commits in the order of `git log`, and simplifies history by paths as that does.
func Log(ctx context.Context, r *inview.Repository, options LogOptions) (commits []Commit, more bool, err error) {
	paths, err := r.Within(options.Paths)
	if err != nil {
		return nil, false, err
	}
	s, err := open(ctx, r)
	if err != nil {
		return nil, false, err
	}
	defer s.close()
	tip, err := s.resolve(ctx, options.Ref)
	if errors.Is(err, errNoCommit) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}

	first, err := s.stepAt(tip, paths)
	if err != nil {
		return nil, false, err
	}
	seen := map[plumbing.Hash]bool{tip.Hash: true}
	// The newest is last. Of equal times, the one that was met first goes first.
	for pending := []step{first}; len(pending) > 0; {
		if err := ctx.Err(); err != nil {
			return nil, false, err
		}
		commit := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		parents, shown, err := s.simplify(commit, paths)
		switch {
		case err != nil:
			return nil, false, err
		case !shown:
		case options.Skip > 0:
			options.Skip--
		case len(commits) == options.Limit:
			return commits, true, nil
		default:
			commits = append(commits, describe(commit.Commit))
		}
		for _, parent := range parents {
			if !seen[parent.Hash] {
				seen[parent.Hash] = true
				at := sort.Search(len(pending), func(i int) bool { return !pending[i].Committer.When.Before(parent.Committer.When) })
				pending = slices.Insert(pending, at, parent)
			}
		}
	}
	return commits, false, nil
}

// step is a commit with what it has at each of the paths.
type step struct {
	*object.Commit
	entries []object.TreeEntry
}

func (s *store) stepAt(commit *object.Commit, paths []string) (at step, err error) {
	at = step{commit, make([]object.TreeEntry, len(paths))}
	for i := 0; i < len(paths) && err == nil; i++ {
		at.entries[i], err = s.entry(commit, paths[i])
	}
	return at, err
}

// simplify says which parents to follow, and whether the commit changed the paths. One that took
// them whole from a parent did not, and only that parent matters.
func (s *store) simplify(at step, paths []string) (parents []step, shown bool, err error) {
	if len(paths) > 0 && len(at.ParentHashes) == 0 {
		return nil, slices.ContainsFunc(at.entries, func(entry object.TreeEntry) bool { return !entry.Hash.IsZero() }), nil
	}
	for _, id := range at.ParentHashes {
		commit, err := s.commit(id)
		if err != nil {
			return nil, false, err
		}
		parent, err := s.stepAt(commit, paths)
		if err != nil || len(paths) > 0 && slices.Equal(at.entries, parent.entries) {
			return []step{parent}, false, err
		}
		parents = append(parents, parent)
	}
	return parents, true, nil
}

func describe(commit *object.Commit) Commit {
	described := Commit{
		ID: commit.Hash.String(), Author: signature(commit.Author), Committer: signature(commit.Committer),
		Subject: subject(commit.Message), Message: commit.Message,
	}
	for _, parent := range commit.ParentHashes {
		described.Parents = append(described.Parents, parent.String())
	}
	return described
}

func subject(message string) string {
	var lines []string
	for line := range strings.Lines(message) {
		if line = strings.TrimRight(line, " \t\r\n"); line != "" {
			lines = append(lines, line)
		} else if len(lines) > 0 {
			break
		}
	}
	return strings.Join(lines, " ")
}

func signature(from object.Signature) Signature {
	// Git stores zones and years that RFC 3339 cannot write, and one must not fail a whole log.
	for _, when := range []time.Time{from.When, from.When.UTC()} {
		if _, err := when.MarshalText(); err == nil {
			return Signature{from.Name, from.Email, when}
		}
	}
	return Signature{Name: from.Name, Email: from.Email}
}
