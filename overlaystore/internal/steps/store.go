package steps

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/trail"
)

// maxCommands bounds the labels of a step, which a parallel build has thousands of.
const maxCommands = 100

func recordOf(version *trail.Version) *layer.Record {
	if version == nil {
		return nil
	}
	return &version.Record
}

func (r *Recorder) isGitState(path string) bool {
	return relpath.InGit(path) && r.git.ClassInGit(path) != plan.Guarded
}

// store writes a draft to the journal, in place of what that had of it. One that changes nothing makes no step.
func (r *Recorder) store(ctx context.Context, d *draft, isClosed bool) error {
	if _, err := r.Entries(); err != nil {
		return err
	}
	if err := r.seal(ctx, d); err != nil {
		return err
	}
	changes, wrote := r.netChanges(ctx, d)
	if len(r.unsettledIn([]*draft{d})) == 0 {
		d.stored = d.touches
	}
	if len(changes) == 0 {
		r.withdraw(d.entry.Sequence)
		return nil
	}

	if d.entry.Sequence == 0 {
		d.entry.Sequence, d.entry.Number = r.last.Sequence+1, r.last.Number+1
		if d.prompt != nil {
			d.prompt.Number = cmp.Or(d.prompt.Number, r.last.Prompt+1)
			d.entry.Prompt = *d.prompt
		}
	}
	entry := d.entry
	for _, a := range d.authors {
		if !wrote[a] {
			continue
		}
		entry.Ignored += a.writer.Ignored(isClosed)
		if label := a.label(); len(entry.Commands) < maxCommands && !slices.Contains(entry.Commands, label) {
			entry.Commands = append(entry.Commands, label)
		}
	}
	if err := r.fill(&entry, changes); err != nil {
		return err
	}
	if err := r.put(&entry); err != nil {
		return err
	}
	if isClosed {
		r.announce(&entry, changes)
	}
	return nil
}

// seal gives the draft's versions their content.
func (r *Recorder) seal(ctx context.Context, d *draft) error {
	var versions []*trail.Version
	for _, change := range d.changes {
		for _, version := range []*trail.Version{change.before, change.after} {
			if change.known && version != nil && version.IsRegular() {
				versions = append(versions, version)
			}
		}
	}
	const share = 64
	var group errgroup.Group
	group.SetLimit(2)
	for some := range slices.Chunk(versions, share) {
		group.Go(func() error {
			for _, version := range some {
				if ctx.Err() == nil {
					r.view.SealVersion(ctx, version)
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// netChanges returns the paths that a draft leaves otherwise than it found them, and who wrote those.
func (r *Recorder) netChanges(ctx context.Context, d *draft) (changes []Change, wrote map[*author]bool) {
	content, wrote := r.Content(), map[*author]bool{}
	for path, drafted := range d.changes {
		change := Change{Path: path, Before: recordOf(drafted.before), After: recordOf(drafted.after), Git: r.isGitState(path)}
		if !drafted.known {
			continue
		}
		content.useKeptBase(change.Before)
		if content.sameFile(ctx, change.Before, change.After) {
			continue
		}
		changes = append(changes, change)
		for _, a := range drafted.authors {
			wrote[a] = true
		}
	}
	content.keepReal(ctx, changes)
	return changes, wrote
}
