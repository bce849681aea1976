package task

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/branch"
	"stagefs/gitctl/internal/checkout"
	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Commit implements overlaystore.Branch.
func (t *Task) Commit(ctx context.Context, state overlaystore.BranchState, options overlaystore.CommitOptions) (plan overlaystore.BranchPlan, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	target := cmp.Or(options.Branch, t.spec.Branch)
	if _, err := findBranch(ctx, t.base.Repositories[0].Real.Git(), target); err != nil {
		return plan, err
	}
	rv, err := t.reviewFor(ctx, state, target)
	if err != nil {
		return plan, err
	}
	if obstacle, err := rv.obstacle(ctx, options.Force); err != nil {
		return plan, err
	} else if obstacle != nil {
		obstacle.Message = "commit refused: " + obstacle.Message + "; nothing was written"
		return plan, obstacle
	}
	rv.replacesOthers = rv.real != rv.expected
	picks, err := rv.pick(ctx, options.Selection)
	if err != nil {
		return plan, err
	}
	if asTheyAre := options.Branch != "" && options.Message == ""; asTheyAre {
		if picks, err = nil, rv.refuseReversals(options.Force); err != nil {
			return plan, err
		}
	}
	if plan.Result, err = rv.describeCommit(ctx, picks); err != nil {
		return plan, err
	}
	if options.Expect != "" && options.Expect != plan.Result.Digest {
		return plan, nil // the store refuses it
	}
	if err := checkPicks(picks, options); err != nil {
		return plan, err
	}
	if options.Check != nil {
		if plan.LeftOut, err = rv.leftOut(ctx, picks); err != nil {
			return plan, err
		}
	}
	if options.DryRun || len(picks) == 0 && !rv.hasCommitsToLand() {
		return plan, nil
	}
	return plan, rv.prepare(ctx, &plan, picks, options)
}

// refuseReversals is for commits that land as they are: they must not bring what was taken back.
func (rv *review) refuseReversals(force bool) error {
	refusal := refuse(overlaystore.ErrConflict, "Give a message with -m, to take that back on the branch too. With --force the commits land as they are.",
		"commit refused: the session's git commits hold what was taken back; nothing was written")
	shown := byPath(rv.changes(false))
	for _, c := range rv.changes(true) {
		if shown[c.path] == nil {
			refusal.Failures = append(refusal.Failures, overlaystore.Failure{Path: c.path, Reason: "committed, and taken back since"})
		}
	}
	if refusal.Failures == nil || force {
		return nil
	}
	return refusal
}

func checkPicks(picks []pick, options overlaystore.CommitOptions) error {
	var stuck, loose []overlaystore.Failure
	for _, p := range picks {
		if reason := p.whyStuck(); reason != "" {
			stuck = append(stuck, overlaystore.Failure{Path: p.path, Reason: reason})
		}
		if p.renamedTo == nil {
			loose = append(loose, overlaystore.Failure{Path: p.path, Reason: string(p.kind()) + ", and not in a git commit"})
		}
	}
	var refusal *overlaystore.Error
	switch {
	case stuck != nil:
		refusal = refuse(overlaystore.ErrConflict, "Settle that with git in the session, or name the other paths.",
			"commit refused: some of the work cannot go on the branch; nothing was written")
		refusal.Failures = stuck
	case strings.Contains(options.Message, "\x00"):
		refusal = refuse(overlaystore.ErrInvalid, "", "the commit's message must be plain text")
	case loose != nil && strings.TrimSpace(options.Message) == "" && !options.DryRun:
		refusal = refuse(overlaystore.ErrRefused, "Give a message with -m, and it becomes one.",
			"commit refused: the session has work that is not in a git commit; nothing was written")
		refusal.Failures = loose
	default:
		return nil
	}
	return refusal
}

func (rv *review) describeCommit(ctx context.Context, picks []pick) (result overlaystore.CommitResult, err error) {
	result.Digest = rv.digest(picks)
	picked := map[string]*pick{}
	for i, p := range picks {
		picked[p.path] = &picks[i]
	}
	for _, c := range rv.changes(false) {
		committed := c.tree.entry(c.tree.inHead, c.old.Path) != c.old
		if c.renamedTo == nil && (committed || picked[c.path] != nil) {
			result.Committed = append(result.Committed, c.path)
		}
	}
	for _, c := range rv.changes(true) {
		if p := picked[c.path]; c.renamedTo == nil && (p == nil || p.part != nil) {
			result.Skipped = append(result.Skipped, overlaystore.Failure{Path: c.path, Reason: "not in a git commit, and not selected"})
		}
	}
	if !rv.hasCommitsToLand() && len(picks) == 0 {
		return result, nil
	}
	arrivals, err := rv.arrivals(ctx)
	result.Repositories = []overlaystore.Repository{{Path: ".", Branch: rv.spec.Branch}}
	result.Arrivals = []overlaystore.Arrivals{arrivals}
	result.Landed = &overlaystore.LandedBranch{Branch: rv.target, Created: rv.real == "", MakesCommit: len(picks) > 0}
	return result, err
}

// leftOut returns the writes that make the view what the branch will hold.
func (rv *review) leftOut(ctx context.Context, picks []pick) (writes []overlaystore.FileDiff, err error) {
	picked := map[string]bool{}
	for _, p := range picks {
		if picked[p.path] = true; p.part != nil {
			writes = append(writes, overlaystore.FileDiff{Path: p.path, New: p.part})
		}
	}
	restored, err := rv.takeBack(ctx, slices.DeleteFunc(rv.changes(true), func(c *change) bool { return picked[c.path] }))
	return append(writes, restored...), err
}

// prepare brings the objects into the real repository, and plans the moves of its refs.
func (rv *review) prepare(ctx context.Context, plan *overlaystore.BranchPlan, picks []pick, options overlaystore.CommitOptions) error {
	w := rv.top
	if err := rv.line(w).Import(ctx); err != nil {
		return err
	}
	if len(picks) > 0 {
		// The user's environment has their identity and signing key.
		git := intent.Durable(w.Real.Git())
		git.Inherit = options.Env
		var err error
		if plan.Writes, err = rv.commitPicks(ctx, git, picks, options.Message); err != nil {
			return err
		}
		// The list of commits is to have the new one too.
		if plan.Result.Arrivals[0], err = rv.arrivals(ctx); err != nil {
			return err
		}
	}
	if err := w.Real.Git().Run(ctx, rv.tip+"\n", "rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin", "--not", "--all"); err != nil {
		return err
	}
	moves, err := rv.planMoves(ctx, plan)
	if err != nil {
		return err
	}
	if plan.Intent, err = intent.Encode(rv.session, moves); err != nil {
		return err
	}
	plan.Result.Landed.Commit = rv.tip
	plan.Result.Landed.Next, err = rv.nextStep(ctx)
	return err
}

// commitPicks makes a commit on top of the session's branch, and returns the writes that put the session on it.
func (rv *review) commitPicks(ctx context.Context, git gitcmd.Git, picks []pick, message string) ([]overlaystore.FileDiff, error) {
	w := rv.top
	var files []overlaystore.FileDiff
	var edits []repo.Entry
	for _, p := range picks {
		// What has no content in the view is a removal, a submodule, or in a tree already.
		if version := cmp.Or(p.part, w.files[p.path].Version); version != nil {
			files = append(files, overlaystore.FileDiff{Path: p.path, New: version})
		} else {
			edits = append(edits, p.new)
		}
	}
	stored, err := rv.store(ctx, w, files, func(bench *checkout.Workbench) {
		bench.Git = intent.Durable(bench.Git)
		bench.KeepLFSObjects()
	})
	if err != nil {
		return nil, err
	}
	for _, entry := range stored {
		edits = append(edits, w.withIndexedMode(entry))
	}
	tree, err := rv.writeTree(ctx, git, edits)
	if err != nil {
		return nil, err
	}
	if rv.tip, err = branch.CommitTree(ctx, git, tree, rv.tip, message); err != nil {
		return nil, err
	}
	w.inHead = maps.Clone(w.inHead) // it may be the reference's too
	for _, entry := range edits {
		w.inHead[entry.Path] = entry
	}
	if !rv.isOwnBranch() {
		return nil, nil
	}
	index, err := w.writeIndex(ctx, w.gitDir, edits)
	return []overlaystore.FileDiff{index, w.write(rv.ref(), rv.tip+"\n")}, err
}

func (rv *review) planMoves(ctx context.Context, plan *overlaystore.BranchPlan) (moves []intent.Repository, err error) {
	for _, w := range rv.trees {
		targets := repo.Refs{rv.targetRef(): rv.tip, rv.landedRef(): rv.tip}
		if w != rv.top {
			if targets, err = rv.landSubmodule(ctx, w, plan); err != nil {
				return nil, err
			}
		}
		dir, _ := rv.workspace.Rel(w.Real.CommonDir)
		move := intent.Repository{Dir: intent.Bytes(dir)}
		for _, ref := range slices.Sorted(maps.Keys(targets)) {
			old := []string{rv.real}
			if ref != rv.targetRef() {
				if old, err = resolve(ctx, w.Real.Git(), ref); err != nil {
					return nil, err
				}
			}
			move.Refs = append(move.Refs, intent.RefMove{Name: intent.Bytes(ref), Old: old[0], New: targets[ref]})
		}
		moves = append(moves, move)
	}
	return moves, nil
}

// landSubmodule imports a commit that the session made in a submodule, since the branch may refer to it.
func (rv *review) landSubmodule(ctx context.Context, w *workTree, plan *overlaystore.BranchPlan) (repo.Refs, error) {
	if w.headOrBase() == w.reference || w.headOrBase() == w.Commit {
		return nil, nil
	}
	ref := path.Join("refs/stagefs", rv.session, "heads", rv.target)
	plan.Result.Notes = append(plan.Result.Notes, fmt.Sprintf("The session's commit in the submodule %q is at %s there. Push it before the branch.", w.Dir, ref))
	return repo.Refs{ref: w.headOrBase()}, rv.line(w).Import(ctx)
}
