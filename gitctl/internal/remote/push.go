package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// PushOptions says what to push.
type PushOptions struct {
	Options
	// Ref is a branch or a tag, and keeps its name on the remote. The default is the current branch.
	Ref string
	// Force replaces a tag, or a branch that is still where it was last fetched.
	Force, SetUpstream bool
}

// Pushed says what a push did to a remote's ref. Old equals New if there was nothing to do.
type Pushed struct {
	Remote string
	Update
}

// Push updates one ref of a remote.
func Push(ctx context.Context, r *inview.Repository, options PushOptions) (Pushed, error) {
	l, err := prepare(ctx, r, options.Remote)
	if err != nil {
		return Pushed{}, err
	}
	refs, err := r.Refs(ctx)
	if err != nil {
		return Pushed{}, err
	}
	ref, err := l.refToPush(refs, options.Ref)
	if err != nil {
		return Pushed{}, err
	}
	branch, isBranch := strings.CutPrefix(ref, repo.BranchPrefix)
	if options.SetUpstream && !isBranch {
		return Pushed{}, inview.Errorf(overlaystore.ErrInvalid, "a tag has no upstream")
	} else if err := r.CheckWritable(); options.SetUpstream && err != nil {
		return Pushed{}, err
	}
	l.remote = cmp.Or(options.Remote, l.ofBranch(branch, "pushremote"), l.config.Get("remote.pushdefault"), l.ofBranch(branch, "remote"), "origin")
	to, err := l.connect(ctx, receivePack, options.Credentials)
	if err != nil {
		return Pushed{}, err
	}
	update := Update{Ref: ref, Old: to.value(ref), New: refs[ref].ID}
	if update.Old != update.New {
		if err = l.checkOverwrite(ctx, refs, update, options.Force); err == nil {
			err = to.upload(ctx, r, update)
		}
	}
	if err := to.finish(ctx, err); err != nil {
		return Pushed{}, err
	}
	return Pushed{l.remote, update}, l.notePush(ctx, update, options.SetUpstream)
}

func (l *local) refToPush(refs map[string]inview.Ref, name string) (string, error) {
	if name == "" && l.head.Ref == "" {
		return "", inview.Errorf(overlaystore.ErrInvalid, "HEAD is detached; say which branch or tag to push")
	}
	name = cmp.Or(name, l.head.Ref)
	if err := inview.CheckRevision(name); err != nil {
		return "", err
	}
	branch, tag := repo.BranchPrefix+name, "refs/tags/"+name
	if strings.HasPrefix(name, repo.BranchPrefix) || strings.HasPrefix(name, "refs/tags/") {
		branch, tag = name, ""
	}
	switch isBranch, isTag := refs[branch].ID != "", refs[tag].ID != ""; {
	case isBranch && isTag:
		return "", inview.Errorf(overlaystore.ErrInvalid, "%q is both a branch and a tag; give its full name, such as %q", name, branch)
	case isBranch:
		return branch, nil
	case isTag:
		return tag, nil
	}
	return "", inview.Errorf(overlaystore.ErrNotFound, "there is no branch or tag %q to push", name)
}

// checkOverwrite refuses an update that would take commits from the remote unseen or unasked.
func (l *local) checkOverwrite(ctx context.Context, refs map[string]inview.Ref, update Update, force bool) error {
	isTag := strings.HasPrefix(update.Ref, "refs/tags/")
	if update.Old == "" || isTag && force {
		return nil
	} else if isTag {
		return inview.Errorf(overlaystore.ErrConflict, "the remote has another %q; nothing was pushed", update.Ref)
	}
	if tracking, _ := l.refspecs().Destination(update.Ref); force && refs[tracking].ID == update.Old {
		return nil
	}
	if forward, err := l.reaches(ctx, update.New, update.Old); forward || err != nil {
		return err
	}
	refusal := &overlaystore.Error{
		Kind: overlaystore.ErrConflict, Message: fmt.Sprintf("the remote's %q has commits that this one lacks; nothing was pushed", update.Ref),
		Remedy: "Pull first, or fetch and set force to drop them.",
	}
	if force {
		refusal.Remedy = "Force drops only commits that have been fetched. Fetch, and look at them first."
	}
	return refusal
}

// reaches is Contains for an old commit that the repository may lack.
func (l *local) reaches(ctx context.Context, tip, old string) (bool, error) {
	if here, err := present(ctx, l.Repository, []string{old}); !here[old] || tip == "" {
		return false, err
	}
	return l.Contains(ctx, tip, old)
}

// DeleteBranch deletes a branch of a remote, and returns the commit that it was at. Without force,
// HEAD must hold that commit.
func DeleteBranch(ctx context.Context, r *inview.Repository, options Options, name string, force bool) (string, error) {
	if err := inview.CheckName(ctx, "branch", name); err != nil {
		return "", err
	}
	l, err := prepare(ctx, r, options.Remote)
	if err != nil {
		return "", err
	}
	to, err := l.connect(ctx, receivePack, options.Credentials)
	if err != nil {
		return "", err
	}
	update := Update{Ref: repo.BranchPrefix + name, Old: to.value(repo.BranchPrefix + name)}
	if err = l.checkDeletion(ctx, update, force); err == nil {
		err = to.upload(ctx, r, update)
	}
	if err := to.finish(ctx, err); err != nil {
		return "", err
	}
	return update.Old, l.notePush(ctx, update, false)
}

func (l *local) checkDeletion(ctx context.Context, update Update, force bool) error {
	if update.Old == "" {
		return inview.Errorf(overlaystore.ErrNotFound, "the remote %q has no %q", l.remote, update.Ref)
	}
	if merged, err := l.reaches(ctx, l.head.Commit, update.Old); merged || force || err != nil {
		return err
	}
	return &overlaystore.Error{
		Kind: overlaystore.ErrRefused, Message: fmt.Sprintf("the remote's %q is not merged into HEAD; nothing was deleted", update.Ref),
		Remedy: "Merge the branch first, or set force.",
	}
}

// notePush brings the remote-tracking ref, and the upstream if asked, in line with the remote.
func (l *local) notePush(ctx context.Context, update Update, setUpstream bool) (err error) {
	if l.CheckWritable() != nil {
		return nil
	}
	patient, stop := inview.Linger(ctx)
	defer stop()
	var steps [][]string
	if tracking, _ := l.refspecs().Destination(update.Ref); strings.HasPrefix(tracking, "refs/remotes/") {
		steps = append(steps, []string{"update-ref", "--no-deref", "-m", "update by push", tracking, cmp.Or(update.New, plumbing.ZeroHash.String())})
	}
	if section := "branch." + strings.TrimPrefix(update.Ref, repo.BranchPrefix); setUpstream {
		steps = append(steps, []string{"config", "--", section + ".remote", l.remote}, []string{"config", "--", section + ".merge", update.Ref})
	}
	for _, args := range steps {
		if err := l.Git().Run(patient, "", args...); err != nil {
			return fmt.Errorf("the remote was changed, but that could not be noted here: %w", err)
		}
	}
	return nil
}

// value returns the object that a remote's ref names, or "".
func (c *connection) value(ref string) string {
	if id, exists := c.References[ref]; exists {
		return id.String()
	}
	return ""
}

// upload asks for an update, which the remote makes only if the ref still has the old value.
func (c *connection) upload(ctx context.Context, r *inview.Repository, update Update) error {
	request := packp.NewReferenceUpdateRequest()
	request.Capabilities = c.agree(capability.ReportStatus, capability.Sideband64k, capability.Quiet)
	request.Commands = []*packp.Command{{Name: plumbing.ReferenceName(update.Ref), Old: plumbing.NewHash(update.Old), New: plumbing.NewHash(update.New)}}
	var theirs []string
	for _, id := range c.References {
		theirs = append(theirs, id.String())
	}
	shared, err := present(ctx, r, theirs)
	if err != nil {
		return err
	}
	revisions := []string{update.New}
	for id := range shared {
		revisions = append(revisions, "^"+id)
	}
	body, err := c.link.exchange(ctx, func(w io.Writer) error {
		if err := request.Encode(w); err != nil || update.New == "" {
			return err
		}
		return r.Git().Stream(ctx, strings.NewReader(gitcmd.Join(revisions, "\n")), w, "pack-objects", "--revs", "--stdout", "--quiet")
	})
	if err != nil {
		return err
	}
	var remarks gitcmd.Excerpt
	report := packp.NewReportStatus()
	response := c.demultiplex(body, &remarks)
	if err := report.Decode(response); err != nil {
		return fmt.Errorf("the remote did not say whether it made the change; fetch to find out: %w\n%s", err, &remarks)
	}
	_, _ = io.Copy(io.Discard, response) // lets the remote's hooks finish
	if err := report.Error(); err != nil {
		return inview.Errorf(overlaystore.ErrRefused, "the remote refused: %v\n%s", err, &remarks)
	}
	return nil
}
