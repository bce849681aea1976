package remote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
)

// Update is a ref's move. Old is empty for a new ref, and New for a deleted one.
type Update struct{ Ref, Old, New string }

// Fetched says what a fetch did to the local refs, and what it would not do.
type Fetched struct {
	Remote           string
	Updated, Refused []Update
}

// fetch is one fetch in progress.
type fetch struct {
	*local
	from  *connection
	prune bool
	// also is an object to download that no refspec need cover.
	also string
	// cloning accepts a history that ends early, at depth or where the remote's own does.
	cloning bool
	depth   int

	refs map[string]inview.Ref
	Fetched
}

// Fetch follows a remote's refspecs, and takes the tags that point into what it then has.
func Fetch(ctx context.Context, r *inview.Repository, options Options, prune bool) (Fetched, error) {
	if err := r.CheckWritable(); err != nil {
		return Fetched{}, err
	}
	l, err := prepare(ctx, r, options.Remote)
	if err != nil {
		return Fetched{}, err
	}
	from, err := l.connect(ctx, uploadPack, options.Credentials)
	if err != nil {
		return Fetched{}, err
	}
	f := &fetch{local: l, from: from, prune: prune}
	err = from.finish(ctx, f.run(ctx))
	return f.Fetched, err
}

func (f *fetch) run(ctx context.Context) (err error) {
	f.Remote = f.remote
	if f.refs, err = f.Refs(ctx); err != nil {
		return err
	}
	forced, forward := f.plan()
	if err := f.obtain(ctx, slices.Concat(forced, forward)); err != nil {
		return err
	}
	for _, update := range forward {
		if ok, _ := f.Contains(ctx, update.New, update.Old); ok && !strings.HasPrefix(update.Ref, "refs/tags/") {
			forced = append(forced, update)
		} else {
			f.Refused = append(f.Refused, update)
		}
	}
	tags, err := f.followedTags(ctx)
	if err != nil {
		return err
	}
	updates := slices.Concat(forced, tags)
	needed := targets(updates)
	if f.also != "" {
		needed = append(needed, f.also)
	}
	if len(needed) > 0 {
		if err := checkComplete(ctx, f.Repository, needed); err != nil {
			return err
		}
	}
	// Apart, since one transaction cannot both delete "a" and create "a/b".
	for _, batch := range [][]Update{f.stale(), updates} {
		if err := moveRefs(ctx, f.Repository, "fetch", batch); err != nil {
			return err
		}
		f.Updated = append(f.Updated, batch...)
	}
	return nil
}

// plan returns the updates that the refspecs ask for: those that need no check, and those that may
// only go forward.
func (f *fetch) plan() (forced, forward []Update) {
	specs := f.refspecs()
	for _, source := range slices.Sorted(maps.Keys(f.from.References)) {
		ref, force := specs.Destination(source)
		switch update := (Update{ref, f.refs[ref].ID, f.from.References[source].String()}); {
		// A remote's branch named HEAD would write through the symbolic ref of that name.
		case ref == "" || update.Old == update.New || source == repo.BranchPrefix+"HEAD":
		case f.refs[ref].CheckedOut || ref == f.head.Ref:
			f.Refused = append(f.Refused, update)
		case force || update.Old == "":
			forced = append(forced, update)
		default:
			forward = append(forward, update)
		}
	}
	return forced, forward
}

// newTags returns the remote's tags that no local ref or refspec has taken.
func (f *fetch) newTags() (tags []Update) {
	if f.config.Get("remote."+f.remote+".tagopt") == "--no-tags" {
		return nil
	}
	specs := f.refspecs()
	for _, name := range f.from.tags() {
		if ref, _ := specs.Destination(name); ref != name && f.refs[name].ID == "" {
			tags = append(tags, Update{Ref: name, New: f.from.References[name].String()})
		}
	}
	return tags
}

// obtain downloads what the updates need. The remote adds the tags of what it sends, so only those
// of objects that are here already have to be asked for.
func (f *fetch) obtain(ctx context.Context, updates []Update) error {
	wants := map[string]bool{f.also: true}
	for _, update := range updates {
		wants[update.New] = true
	}
	tags := slices.DeleteFunc(f.newTags(), func(tag Update) bool { return f.from.Peeled[tag.Ref].IsZero() || f.cloning })
	peeled := make([]string, len(tags))
	for i, tag := range tags {
		peeled[i] = f.from.Peeled[tag.Ref].String()
	}
	here, err := present(ctx, f.Repository, peeled)
	if err != nil {
		return err
	}
	for i, tag := range tags {
		if here[peeled[i]] {
			wants[tag.New] = true
		}
	}
	delete(wants, "")
	for _, ref := range f.refs {
		delete(wants, ref.ID)
	}
	if len(wants) == 0 {
		return nil
	}
	edge, err := f.from.download(ctx, f.Repository, slices.Collect(maps.Keys(wants)), f.depth)
	if err != nil || !f.cloning {
		return err
	}
	if here, err = present(ctx, f.Repository, edge); err != nil || len(here) == 0 {
		return err
	}
	shallow := f.View.Workspace.Abs(f.CommonDir.Sub("shallow").Path)
	return f.View.Program(ctx, gitcmd.Join(slices.Sorted(maps.Keys(here)), "\n"), "tee", "--", shallow)
}

func (f *fetch) followedTags(ctx context.Context) ([]Update, error) {
	tags := f.newTags()
	here, err := present(ctx, f.Repository, targets(tags))
	return slices.DeleteFunc(tags, func(tag Update) bool { return !here[tag.New] }), err
}

// stale returns, when pruning, the deletions of remote branches that the remote no longer has.
func (f *fetch) stale() (deletions []Update) {
	specs := f.refspecs()
	for _, ref := range slices.Sorted(maps.Keys(f.refs)) {
		source := specs.Source(ref)
		if _, exists := f.from.References[source]; f.prune && source != "" && !exists && strings.HasPrefix(ref, "refs/remotes/") {
			deletions = append(deletions, Update{Ref: ref, Old: f.refs[ref].ID})
		}
	}
	return deletions
}

func targets(updates []Update) []string {
	ids := make([]string, len(updates))
	for i, update := range updates {
		ids[i] = update.New
	}
	return ids
}

// moveRefs makes all the updates or none, each only from its old value.
func moveRefs(ctx context.Context, r *inview.Repository, reason string, updates []Update) error {
	if len(updates) == 0 {
		return nil
	}
	var script strings.Builder
	zero := plumbing.ZeroHash.String()
	for _, update := range updates {
		fmt.Fprintf(&script, "update %s\x00%s\x00%s\x00", update.Ref, cmp.Or(update.New, zero), cmp.Or(update.Old, zero))
	}
	return r.Git().Run(ctx, script.String(), "update-ref", "--no-deref", "-m", reason, "-z", "--stdin")
}
