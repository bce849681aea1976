package overlaystore

import (
	"context"
	"maps"
	"slices"

	"stagefs/overlaystore/internal/bundle"
	"stagefs/overlaystore/internal/plan"
)

// Summary counts the changes of a Status, apart from conflicts that only those would show.
type Summary struct {
	// Changes leaves out the Ignored ones, of which a folded tree is one.
	Changes, Ignored int
	BytesPending     int64
	// HidesNewer has the paths of the changes with that mark, sorted.
	HidesNewer []string
	GitPending bool
}

// Summary costs what has changed since the session was last looked at, however much it has staged.
// So in a large session it may count a change that the real tree has since made too.
func (s *Session) Summary(ctx context.Context) (summary Summary, err error) {
	if s.branch != nil {
		status, err := s.Status(ctx, false)
		return status.Summary(), err
	}
	err = s.operate(ctx, func() error {
		sv, err := surveyor{session: s, seals: listed, leavesOut: bundle.Countable}.unraced(ctx)
		if err != nil {
			return err
		}
		items := sv.Items
		if small := sv.rules == nil; small {
			outcomes, err := sv.checker().Check(ctx, sv.Survey, sv.selectWhole(Selection{}, true).selected)
			if err != nil {
				return err
			}
			items = plan.EffectsOf(outcomes).Active(items)
		}
		summary = sv.summary(items)
		return nil
	})
	return summary, err
}

func (sv *survey) summary(items []*plan.Item) Summary {
	lines, masking := plan.ListWith(items, sv.Summaries), sv.bundledMaskingPaths()
	for _, line := range lines {
		if !masking[line.Path] && sv.masksNewer(line) {
			masking[line.Path] = true
		}
	}
	counts := plan.Count(lines, sv.Summaries)
	return Summary{counts.Changes, counts.Ignored, counts.BytesPending, slices.Sorted(maps.Keys(masking)), sv.git.Digest != ""}
}

// Summary counts the changes that the status lists.
func (status Status) Summary() Summary {
	summary := Summary{BytesPending: status.BytesPending, GitPending: status.GitPending}
	for _, change := range status.Changes {
		if change.Ignored {
			summary.Ignored++
		} else {
			summary.Changes++
		}
		if change.HidesNewer {
			summary.HidesNewer = append(summary.HidesNewer, change.Path)
		}
	}
	summary.HidesNewer = slices.Compact(summary.HidesNewer)
	return summary
}
