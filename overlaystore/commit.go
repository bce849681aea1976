package overlaystore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// CommitOptions says what to commit, and how.
type CommitOptions struct {
	Selection
	// DryRun writes nothing. Force takes the session's side of every conflict.
	DryRun, Force bool
	// NoGit leaves the git state staged. WithGit lands it although not everything is selected.
	NoGit, WithGit bool
	// Expect refuses the commit unless it has this digest.
	Expect string
	// Message, in a branch session, makes the uncommitted work a git commit, with the identity that Env
	// gives. Branch names another real branch than the session's own.
	Message, Branch string
	Env             []string
	// Check is given a throwaway session that holds the merged result. Its error stops the commit,
	// and is returned as it is. The session must be unmounted when it returns.
	Check func(ctx context.Context, merged *Session) error
}

// landsGit reports whether the session's commits, refs and index are to land.
func (o CommitOptions) landsGit() bool {
	return !o.NoGit && (o.WithGit || plan.ScopeOf(o.AllPaths()).Whole)
}

// commitPlan is a commit that has been checked against the real tree.
type commitPlan struct {
	*survey
	options  CommitOptions
	scope    plan.Scope
	landsGit bool
	// waiting has the changes that are left out only because the git state is.
	waiting  map[*plan.Item]bool
	selected map[*plan.Item]bool
	outcomes []*plan.Outcome
	// wholeFiles has the session's record of each file of which only a part is committed.
	wholeFiles map[*plan.Item]*layer.Record
	result     CommitResult
}

// Commit applies the selected changes to the real tree, all of them or none. Programs that write to
// the view wait while it does, and what they write stays staged.
func (s *Session) Commit(ctx context.Context, options CommitOptions) (CommitResult, error) {
	if err := checkPaths(options.AllPaths()); err != nil {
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

func checkDigest(expected, digest string) error {
	if expected == "" || expected == digest {
		return nil
	}
	return newError(errOtherDigest, "Review the changes again; `stagefs commit --dry-run` gives the digest of a selection.",
		"commit refused: the changes now have the digest %s, not %s; nothing was written", digest, expected)
}

// sealsForCommit adds to what status seals the files that a commit could take the content from.
func sealsForCommit(sv *survey, it *plan.Item) bool {
	return listed(sv, it) || it.Node != nil && it.Node.Borrowed
}

func (s *Session) commit(ctx context.Context, options CommitOptions) (result CommitResult, err error) {
	err = s.operateOnRealTree(ctx, func() error {
		if err := s.store.recoverInterrupted(ctx); err != nil {
			return err
		}
		if s.branch != nil {
			result, err = s.commitToBranch(ctx, options)
			return explainLanding("commit", err)
		}
		planned, thaw, err := s.planCommit(ctx, options, nil)
		if err != nil {
			return err
		}
		defer thaw()
		err = planned.apply(ctx)
		result = planned.result
		return explainLanding("commit", err)
	})
	if err == nil && !options.DryRun {
		s.afterChange(ctx)
	}
	return result, err
}

// planCommit freezes the view and checks a commit. It also seals the items for which also is true.
func (s *Session) planCommit(ctx context.Context, options CommitOptions, also depth) (_ *commitPlan, thaw func(), err error) {
	sc, landsGit := plan.ScopeOf(options.AllPaths()), options.landsGit()
	y := surveyor{session: s, selects: true}
	y.seals = func(sv *survey, it *plan.Item) bool {
		imported := it.Class == plan.GitState && landsGit
		ignoredButAsked := it.Class == plan.Ignored && sc.Covers(it) && sc.Asks(it, options.Ignored)
		return sealsForCommit(sv, it) || imported || ignoredButAsked || also != nil && also(sv, it)
	}
	if byPathsAlone := !sc.Whole && !landsGit && len(options.Choices) == 0 && also == nil; byPathsAlone {
		y.leavesOut = s.memory.bundles.Outside(sc.Named)
	}
	y.closesStep = true
	sv, thaw, err := y.frozen(ctx)
	if err != nil {
		return nil, nil, err
	}
	planned := &commitPlan{survey: sv, options: options, scope: sc, landsGit: landsGit, wholeFiles: map[*plan.Item]*layer.Record{}}
	if err := planned.check(ctx); err != nil {
		thaw()
		return nil, nil, err
	}
	return planned, thaw, nil
}

func (p *commitPlan) check(ctx context.Context) (err error) {
	if err := p.needGit("commit"); err != nil {
		return err
	}
	if err := p.checkKnown(p.options.Paths); err != nil {
		return err
	}
	p.NameScratch(plan.ScopeOf(p.options.Paths))
	chosen, err := p.chosen(p.options.Choices)
	if err != nil {
		return err
	}
	whole := p.selectWhole(p.options.Selection, p.landsGit)
	if err := whole.refusal(); err != nil {
		return err
	}
	p.selected, p.waiting = whole.selected, whole.leftOut
	if chosen != nil {
		p.AddEmptiedDirs(p.selected)
	}
	if err := p.refuseUnchosen(chosen, p.selected); err != nil {
		return err
	}
	if err := p.seal(ctx, func(it *plan.Item) bool { return p.selected[it] && it.Class == plan.Ignored }); err != nil {
		return err
	}
	parts, err := p.parts(p.options.Choices)
	if err != nil {
		return err
	}
	for it, record := range parts {
		p.wholeFiles[it], it.Node = it.Node, record
	}
	checker := p.checker()
	checker.Force = p.options.Force
	if p.outcomes, err = checker.Check(ctx, p.Survey, p.selected); err != nil {
		return err
	}
	p.describe()
	if err := checkDigest(p.options.Expect, p.result.Digest); err != nil {
		return err
	}
	err = refuseConflicts("commit",
		"Run `stagefs sync` to resolve that in the session, or `stagefs commit --force` to take the session's side.",
		p.outcomes, p.switchedBranches()...)
	if err != nil || !p.importsGit() {
		return err
	}
	p.result.Repositories = p.git.Repositories
	if p.result.Arrivals, err = p.arrivals(ctx, p.outcomes); err != nil || p.options.Force {
		return err
	}
	return p.session.refuseTakenBack(p.result.Arrivals)
}

// switchedBranches refuses to land work on a branch that it was not begun on.
func (p *commitPlan) switchedBranches() (failures []Failure) {
	for _, repository := range p.git.Repositories {
		affected := p.importsGit() || slices.ContainsFunc(p.outcomes, func(o *plan.Outcome) bool {
			_, inside := relpath.Below(repository.Path, o.Path)
			return inside && o.Write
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
	if p.landsGit {
		gitDigest = p.git.Digest
	} else if p.git.Digest != "" {
		p.result.Notes = append(p.result.Notes, "The session's git commits, refs and index stay staged until a commit of everything.")
	}
	p.result.Digest = plan.Digest(p.outcomes, gitDigest)

	var applied, along, skipped []*plan.Item
	for _, o := range p.outcomes {
		asked := p.options.Ignored || p.scope.Names(o.Item)
		if o.Class == plan.Ignored && o.Node == nil && !asked {
			along = append(along, o.Item)
		}
		applied = append(applied, o.Item)
		if o.Merged {
			p.result.Merged = append(p.result.Merged, o.Path)
		}
		if o.Write && o.EditedMeanwhile() {
			p.result.EditedMeanwhile = append(p.result.EditedMeanwhile, o.Path)
		}
	}
	for _, it := range p.Items {
		if !p.selected[it] && p.scope.Covers(it) {
			skipped = append(skipped, it)
		}
	}
	p.result.Committed, p.result.WentAlong = plan.PathsOf(plan.List(plan.EffectsOf(p.outcomes).Active(applied), true)), plan.PathsOf(plan.List(along, false))
	for _, line := range plan.List(skipped, false) {
		reason := "ignored by git; name it, or use --ignored"
		if !line.Ignored() && line.Item.Class == plan.Guarded {
			reason = "it can run code or change settings; name it to commit it"
		}
		if p.waiting[line.Item] {
			reason = "it is part of a git operation, and lands with the git state"
		}
		p.result.Skipped = append(p.result.Skipped, Failure{line.Path, reason})
	}
}

// finished reports whether the commit takes an item out of the session.
func (p *commitPlan) finished(it *plan.Item) bool {
	return p.selected[it] || it.Class == plan.GitState && p.landsGit
}

func (p *commitPlan) apply(ctx context.Context) error {
	s := p.session
	var git GitPlan
	if p.landsGit {
		state, err := p.gitStateToLand(p.outcomes)
		if err == nil {
			git, err = s.store.git.Prepare(ctx, state, p.options.DryRun)
		}
		if err != nil {
			return err
		}
		p.result.Notes = append(p.result.Notes, git.Notes...)
	}
	if p.options.DryRun || !slices.ContainsFunc(p.Items, p.finished) {
		return nil
	}
	if err := s.store.preserve(ctx, p.outcomes); err != nil {
		return err
	}
	freshenResults(p.outcomes, func(o *plan.Outcome) bool { return o.Class == plan.Ignored && !p.scope.Named[o.Path] })

	entry, err := p.historyEntry(git)
	if err != nil {
		return err
	}
	built, err := s.build(ctx, p.outcomes, &journal{Git: git.Intent})
	if err != nil {
		return err
	}
	err = built.land(ctx, view.Transition{
		Next: p.remainder(), Replaces: p.abridgedLayer(),
		Stay: p.staying(built.files.Placed), State: s.view.State(), ForgetReads: true, Also: s.logHistory(entry, nil),
	})
	if err == nil {
		s.noteHistory(entry, nil)
	}
	return err
}

// importsGit reports whether the commit moves refs, HEAD or an index.
func (p *commitPlan) importsGit() bool { return p.landsGit && p.git.Digest != "" }

// historyEntry returns what undo will need; nil for a commit that only tidies the session.
func (p *commitPlan) historyEntry(git GitPlan) (*historyRecord, error) {
	if !p.importsGit() && !slices.ContainsFunc(p.outcomes, func(o *plan.Outcome) bool { return o.Write || o.Kind != "" }) {
		return nil, nil
	}
	record := historyRecord{Kind: kindCommit, Changes: len(p.result.Committed), Git: git.Intent, Twins: p.twins(), Forced: p.options.Force}
	return p.session.newHistory(record, p.staged(), p.reverse())
}

// remainder returns what stays staged, against the real tree as it will be.
func (p *commitPlan) remainder() *layer.Layer {
	next := p.Layer.Clone()
	for _, it := range p.Items {
		if p.finished(it) {
			next.Remove(it.Slot)
		}
	}
	next.Relocate(p.landedMoves())
	for it, whole := range p.wholeFiles {
		next.Nodes[it.Path] = new(*whole)
		base, old := layer.BaseFrom(it.Node, it.ChangedAt()), it.Replaced()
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

// staying returns the files that programs can go on using, with the real file behind each.
func (p *commitPlan) staying(placed map[string]realtree.Identity) map[string]realtree.Identity {
	stay := map[string]realtree.Identity{}
	for _, o := range p.outcomes {
		isFile := o.Node != nil && !o.Node.IsDir()
		if !isFile || o.Result == nil || !interchangeable(o.Result.Meta, o.Node.Meta) {
			continue
		}
		identity, same := placed[o.Path], o.Result.Body == o.Node.Body
		if !o.Write {
			if o.Current == nil || !interchangeable(o.Current.Meta, o.Node.Meta) {
				continue
			}
			identity, same = o.Current.Identity, o.Node.HasContentOf(o.Current)
		}
		identity.Ctime = 0
		if !same {
			identity.Size = -1
		}
		stay[o.Path] = identity
	}
	return stay
}

// interchangeable reports whether one node can stand for both: the kernel keeps a node's type and link target for good.
func interchangeable(a, b layer.Meta) bool { return a.Type() == b.Type() && a.Target == b.Target }
