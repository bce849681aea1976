package overlaystore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// CommitOptions says what to commit, and how.
type CommitOptions struct {
	Selection
	// DryRun writes nothing. Force takes the session's side of every conflict.
	DryRun, Force bool
	// Expect refuses the commit unless it has this digest.
	Expect string
	// Check is given a throwaway session that holds the merged result. Its error stops the commit,
	// and is returned as it is. The session must be unmounted when it returns.
	Check func(ctx context.Context, merged *Session) error
}

// commitPlan is a commit that has been checked against the real tree.
type commitPlan struct {
	*survey
	options  CommitOptions
	scope    scope
	selected map[*item]bool
	outcomes []*outcome
	// wholeFiles has the session's record of each file of which only a part is committed.
	wholeFiles map[*item]*layer.Record
	result     CommitResult
}

// Commit applies the selected changes to the real tree, all of them or none. Programs that write to
// the view wait while it does, and what they write stays staged.
func (s *Session) Commit(ctx context.Context, options CommitOptions) (CommitResult, error) {
	if err := checkPaths(options.paths()); err != nil {
		return CommitResult{}, err
	}
	if options.Check == nil {
		return s.commit(ctx, options)
	}
	// The check runs with no lock held. If the result has changed by then, it is checked again.
	for attempt := 1; ; attempt++ {
		checked := options
		var err error
		if checked.Expect, err = s.runCheck(ctx, options); err != nil {
			return CommitResult{}, err
		}
		result, err := s.commit(ctx, checked)
		if !errors.Is(err, errOtherDigest) || options.Expect != "" {
			return result, err
		}
		if attempt == 3 {
			return result, newError(ErrConflict, "Stop what is changing it, and run the commit again.",
				"commit refused: the result changed each time while it was being checked; nothing was written")
		}
	}
}

var errOtherDigest = fmt.Errorf("%w: another digest", ErrConflict)

// sealsForCommit adds to what status seals the files that a commit could take the content from.
func sealsForCommit(sv *survey, it *item) bool {
	return listed(sv, it) || it.Node != nil && it.Node.Borrowed
}

func (s *Session) commit(ctx context.Context, options CommitOptions) (result CommitResult, err error) {
	err = s.operateOnRealTree(func() error {
		if err := s.store.recoverInterrupted(ctx); err != nil {
			return err
		}
		plan, thaw, err := s.planCommit(ctx, options, nil)
		if err != nil {
			return err
		}
		defer thaw()
		err = plan.apply(ctx)
		result = plan.result
		return explainLanding("commit", err)
	})
	if err == nil && !options.DryRun {
		s.afterChange(ctx)
	}
	return result, err
}

// planCommit freezes the view and checks a commit. It also seals the items for which also is true.
func (s *Session) planCommit(ctx context.Context, options CommitOptions, also depth) (_ *commitPlan, thaw func(), err error) {
	sc := scopeOf(options.paths())
	sv, thaw, err := s.frozenSurvey(ctx, func(sv *survey, it *item) bool {
		return sealsForCommit(sv, it) || also != nil && also(sv, it) || it.class == gitState && sc.whole ||
			it.class == ignored && sc.covers(it) && (options.Ignored || sc.names(it))
	})
	if err != nil {
		return nil, nil, err
	}
	plan := &commitPlan{survey: sv, options: options, scope: sc, wholeFiles: map[*item]*layer.Record{}}
	if err := plan.check(ctx); err != nil {
		thaw()
		return nil, nil, err
	}
	return plan, thaw, nil
}

func (p *commitPlan) check(ctx context.Context) (err error) {
	if err := p.checkKnown(p.options.Paths); err != nil {
		return err
	}
	chosen, err := p.chosen(p.options.Choices)
	if err != nil {
		return err
	}
	if p.selected = p.toCommit(p.options.Selection); chosen != nil {
		p.addEmptiedDirs(p.selected)
	}
	if err := p.refuseUnchosen(chosen, p.selected); err != nil {
		return err
	}
	if err := p.seal(ctx, func(it *item) bool { return p.selected[it] && it.class == ignored }); err != nil {
		return err
	}
	parts, err := p.parts(p.options.Choices)
	if err != nil {
		return err
	}
	for it, record := range parts {
		p.wholeFiles[it], it.Node = it.Node, record
	}
	if p.outcomes, err = (checker{sv: p.survey, force: p.options.Force}).check(ctx, p.selected); err != nil {
		return err
	}
	p.describe()
	if expected := p.options.Expect; expected != "" && expected != p.result.Digest {
		return newError(errOtherDigest, "Review the changes again; `stagefs commit --dry-run` gives the digest of a selection.",
			"commit refused: the changes now have the digest %s, not %s; nothing was written", p.result.Digest, expected)
	}
	return refuseConflicts("commit",
		"Run `stagefs sync` to resolve that in the session, or `stagefs commit --force` to take the session's side.",
		p.outcomes, p.switchedBranches()...)
}

// switchedBranches refuses to land work on a branch that it was not begun on.
func (p *commitPlan) switchedBranches() (failures []Failure) {
	for _, repository := range p.git.Repositories {
		affected := p.scope.whole && p.git.Digest != "" || slices.ContainsFunc(p.outcomes, func(o *outcome) bool {
			_, inside := relpath.Below(repository.Path, o.Path)
			return inside && o.write
		})
		if repository.SwitchedTo != "" && affected && !p.options.Force {
			failures = append(failures, Failure{repository.Path, fmt.Sprintf(
				"the session began on %s, but the real tree is now on %s", repository.SwitchedFrom, repository.SwitchedTo)})
		}
	}
	return failures
}

// describe fills in the result.
func (p *commitPlan) describe() {
	gitDigest := ""
	if p.scope.whole {
		gitDigest = p.git.Digest
	} else if p.git.Digest != "" {
		p.result.Notes = append(p.result.Notes, "The session's git commits, refs and index stay staged until a commit of everything.")
	}
	p.result.Digest = digest(p.outcomes, gitDigest)

	var applied, along, skipped []*item
	for _, o := range p.outcomes {
		if o.class == ignored && o.Node == nil && !p.options.Ignored && !p.scope.names(o.item) {
			along = append(along, o.item)
		}
		if applied = append(applied, o.item); o.merged {
			p.result.Merged = append(p.result.Merged, o.Path)
		}
		if o.write && o.editedMeanwhile() {
			p.result.EditedMeanwhile = append(p.result.EditedMeanwhile, o.Path)
		}
	}
	for _, it := range p.items {
		if !p.selected[it] && p.scope.covers(it) {
			skipped = append(skipped, it)
		}
	}
	p.result.Committed, p.result.WentAlong = pathsOf(list(applied, true)), pathsOf(list(along, false))
	for _, line := range list(skipped, false) {
		reason := "ignored by git; name it, or use --ignored"
		if line.class == guarded {
			reason = "it can run code or change settings; name it to commit it"
		}
		p.result.Skipped = append(p.result.Skipped, Failure{line.path, reason})
	}
}

// finished reports whether the commit takes an item out of the session.
func (p *commitPlan) finished(it *item) bool {
	return p.selected[it] || it.class == gitState && p.scope.whole
}

func (p *commitPlan) apply(ctx context.Context) error {
	s := p.session
	var git GitPlan
	if p.scope.whole {
		var err error
		if git, err = s.store.git.Prepare(ctx, p.gitState(), p.options.DryRun); err != nil {
			return err
		}
		p.result.Notes = append(p.result.Notes, git.Notes...)
	}
	if p.options.DryRun || !slices.ContainsFunc(p.items, p.finished) {
		return nil
	}
	if err := s.store.preserve(ctx, p.outcomes); err != nil {
		return err
	}
	freshenResults(p.outcomes, func(o *outcome) bool { return o.class == ignored && !p.scope.named[o.Path] })

	var entry *historyRecord
	err := s.land(ctx, p.outcomes, &journal{Git: git.Intent}, func(placed map[string]realtree.Identity) (t view.Transition, err error) {
		t = view.Transition{Next: p.remainder(), Stay: p.staying(placed), State: s.view.State(), ForgetReads: true}
		if p.git.Digest != "" && p.scope.whole || slices.ContainsFunc(p.outcomes, func(o *outcome) bool { return o.write || o.kind != "" }) {
			entry, err = s.newHistory(historyRecord{Kind: kindCommit, Changes: len(p.result.Committed), Git: git.Intent, Twins: p.twins()}, p.staged(), p.reverse())
		}
		t.Also = s.logHistory(entry, nil)
		return t, err
	})
	if err == nil {
		s.noteHistory(entry, nil)
	}
	return err
}

// remainder returns what stays staged, against the real tree as it will be.
func (p *commitPlan) remainder() *layer.Layer {
	next := p.layer.Clone()
	for _, it := range p.items {
		if p.finished(it) {
			next.Remove(it.Slot)
		}
	}
	next.Relocate(p.landedMoves())
	for it, whole := range p.wholeFiles {
		next.Nodes[it.Path] = new(*whole)
		base, old := baseFrom(it.Node, it.changedAt()), it.replaced()
		base.Synced, base.Marked, base.EditedMeanwhile = old.Synced, old.Marked, old.EditedMeanwhile
		next.Nodes[it.Path].Origin, next.Bases[it.Path] = it.Path, base
	}
	next.Normalize()
	return next
}

func (p *commitPlan) landedMoves() map[string]string {
	moves := map[string]string{}
	for _, o := range p.outcomes {
		if o.Moved() {
			moves[o.Node.Origin] = o.Path
		}
	}
	return moves
}

// baseFrom makes a base of a sealed record. With no identity, it is compared by content.
func baseFrom(record *layer.Record, changedAt int64) *layer.Base {
	base := &layer.Base{Meta: record.Meta, Hash: record.Body, Kept: record.Body.Known(), ChangedAt: changedAt}
	base.Size = record.Size
	return base
}

// staying returns the files that programs can go on using, with the real file behind each.
func (p *commitPlan) staying(placed map[string]realtree.Identity) map[string]realtree.Identity {
	stay := map[string]realtree.Identity{}
	for _, o := range p.outcomes {
		if o.Node == nil || o.Node.IsDir() || o.result == nil || o.result.Type() != o.Node.Type() || o.result.Target != o.Node.Target {
			continue
		}
		identity, same := placed[o.Path], o.result.Body == o.Node.Body
		if !o.write {
			if o.current == nil || o.current.Type() != o.Node.Type() || o.current.Target != o.Node.Target {
				continue
			}
			identity, same = o.current.Identity, holds(o.Node, o.current)
		}
		if identity.Ctime = 0; !same {
			identity.Size = -1
		}
		stay[o.Path] = identity
	}
	return stay
}
