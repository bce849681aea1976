package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/overlaystore"
)

// refuseOtherLosses refuses to remove a session that is no longer as it was when expect was its digest.
func (c *conn) refuseOtherLosses(ctx context.Context, name, expect string) error {
	if expect == "" {
		return nil
	}
	losses, err := c.losses(ctx, name)
	if err == nil && losses.Digest != expect {
		return control.NewError(control.Conflict, fmt.Sprintf("session %s has changed since it was looked at; nothing was removed", name), "Look at it again.")
	}
	return err
}

// losses also answers for a damaged session, so that it can be removed.
func (c *conn) losses(ctx context.Context, name string) (losses control.Losses, err error) {
	session, err := c.store.Session(name)
	if err == nil {
		losses, err = c.lossesOf(ctx, session)
	}
	if err == nil || ctx.Err() != nil || errors.Is(err, overlaystore.ErrNotFound) {
		return losses, err
	}
	return control.Losses{Work: "whatever it holds, which cannot be read: " + c.explain(err).Message, Digest: "unreadable"}, nil
}

func (c *conn) lossesOf(ctx context.Context, session *overlaystore.Session) (losses control.Losses, err error) {
	// The status comes first, so that whatever arrives from here on makes the digest an old one.
	status, err := session.Status(ctx, false)
	if err != nil {
		return losses, err
	}
	hasWork, gitDigest, err := session.HasUnlandedWork(ctx)
	if err != nil {
		return losses, err
	}
	comments, err := c.comments.List(ctx, session, false, false)
	if err != nil {
		return losses, err
	}
	inHome, homeLog, err := c.lossesInHome(ctx, session.Name())
	if err != nil {
		return losses, err
	}
	var ignored, others, saved []string
	for _, change := range status.Changes {
		if shown := control.Path(change.Path).Display(); change.Ignored {
			ignored = append(ignored, shown)
		} else {
			others = append(others, shown)
		}
	}
	log := session.Log()
	for _, entry := range log {
		// An agent's turn labels those that it saves.
		if isOwners := entry.Kind == "checkpoint" && !entry.Automatic && (entry.Name != "" || entry.Label == ""); isOwners && entry.Changes > 0 {
			saved = append(saved, cmp.Or(entry.Name, fmt.Sprint(entry.ID)))
		}
	}
	add := func(what string, names []string) {
		if len(names) > 0 {
			losses.Leftovers = append(losses.Leftovers, fmt.Sprintf("%s (%s)", what, firstFew(names)))
		}
	}
	if hasWork {
		losses.Work = describeWork(status, len(others))
	} else {
		add("changes that a commit leaves out", others)
	}
	add("changes to ignored files", ignored)
	add("changes in your home", convert(inHome, func(change overlaystore.Change) string { return control.Path(change.Path).Display() }))
	add("open comments", convert(comments, func(comment control.Comment) string {
		return fmt.Sprintf("%s:%d", comment.Path.Display(), comment.Line)
	}))
	add("saved checkpoints", saved)
	if slices.ContainsFunc(slices.Concat(log, homeLog), func(entry overlaystore.HistoryEntry) bool { return entry.Forced }) {
		losses.Leftovers = append(losses.Leftovers, "the only copy of what a forced commit wrote over")
	}

	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, status.Digest, gitDigest, losses, len(comments), len(saved))
	for _, change := range slices.Concat(status.Changes, inHome) {
		_, _ = fmt.Fprintf(sum, "%q %s\n", change.Path, change.Version)
	}
	losses.Digest = fmt.Sprintf("sha256:%x", sum.Sum(nil))
	return losses, nil
}

// lossesInHome leaves out what is new below a name with a dot: nearly every confined command puts a cache there.
func (s *Server) lossesInHome(ctx context.Context, name string) (changes []overlaystore.Change, log []overlaystore.HistoryEntry, err error) {
	home, err := s.homes.Of(name)
	if home == nil {
		return nil, nil, err
	}
	status, err := home.Status(ctx, false)
	for _, change := range status.Changes {
		if isCache := control.ChangeKind(change.Kind) == control.Added && strings.HasPrefix(change.Path, "."); !isCache {
			change.Path = home.Shown(change.Path)
			changes = append(changes, change)
		}
	}
	return changes, home.Log(), err
}

func describeWork(status overlaystore.Status, changes int) string {
	commits := 0
	for _, repository := range status.Repositories {
		commits += repository.NewCommits
	}
	if changes+commits == 0 {
		return "git's own state, such as a stash, another branch or the index"
	}
	return countOf(changes, "change") + " and " + countOf(commits, "git commit")
}

func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func firstFew(names []string) string {
	const most = 4
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
