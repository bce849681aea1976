package overlaystore

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/progress"
	"stagefs/overlaystore/internal/view"
)

// depth says which items a survey seals.
type depth func(*survey, *plan.Item) bool

func everything(*survey, *plan.Item) bool { return true }

// listed leaves out what is ignored, unless only its hash can tell whether it has changed.
func listed(_ *survey, it *plan.Item) bool {
	loneIgnoredFile := it.Class == plan.Ignored && it.IgnoredTree == ""
	return it.Class == plan.Plain || it.Class == plan.Guarded || loneIgnoredFile && keepsSize(it)
}

// keepsSize reports whether the item is as long as its base, so that it may have the same content.
func keepsSize(it *plan.Item) bool {
	return it.Node != nil && it.Base != nil && it.Node.Size == it.Base.Size
}

// needsBaseHash reports whether the content of the item's base is unknown, and needed to merge or compare it.
func needsBaseHash(it *plan.Item) bool {
	unhashed := it.Base != nil && it.Base.IsRegular() && !it.Base.Hash.Known()
	mayMerge := it.Class != plan.Ignored && it.Class != plan.GitState
	return unhashed && (mayMerge || keepsSize(it))
}

// seal turns the content of the wanted items into bodies, and completes their bases.
func (sv *survey) seal(ctx context.Context, wanted func(*plan.Item) bool) error {
	var mu sync.Mutex // guards the survey
	sealed, lost := map[*layer.Record]*layer.Record{}, map[*layer.Record]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	started := map[*layer.Record]bool{}
	for i, it := range sv.Items {
		if it.IsSoft() || !wanted(it) {
			continue
		}
		if node := it.Node; node != nil && (node.Work != 0 || node.Borrowed) && !started[node] {
			progress.Report(ctx, "seal", i, len(sv.Items))
			started[node] = true
			group.Go(func() error {
				record, reason, err := sv.sealNode(ctx, node)
				mu.Lock()
				defer mu.Unlock()
				sealed[node], lost[node] = record, reason
				sv.raced = sv.raced || reason == removedMeanwhile
				return err
			})
		}
		if needsBaseHash(it) {
			group.Go(func() error {
				it.Base = sv.session.view.CompleteBase(ctx, it.Real, it.Base, keepsSize(it))
				mu.Lock()
				defer mu.Unlock()
				sv.Layer.Bases[it.Real] = it.Base
				return ctx.Err()
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, it := range sv.Items {
		if record := sealed[it.Node]; record != nil {
			it.Node, sv.Layer.Nodes[it.Path] = record, record
		} else if reason := lost[it.Node]; reason != "" {
			it.Lost = reason
		}
	}
	sv.Reassess()
	return nil
}

const removedMeanwhile = "it was removed while it was being read"

func (sv *survey) sealNode(ctx context.Context, node *layer.Record) (record *layer.Record, lost string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, "", err
	}
	now, err := sv.session.view.Seal(ctx, node.ID)
	var damage *bodies.DamageError
	switch {
	case errors.Is(err, view.ErrGone):
		return nil, removedMeanwhile, nil
	case errors.As(err, &damage):
		return nil, damage.Error(), nil
	case node.Borrowed && errors.Is(err, unix.ESTALE):
		return nil, "moved or changed here, but the real file that held its content has gone", nil
	case node.Borrowed && errors.Is(err, unix.EACCES):
		return nil, "the real file that holds its content cannot be read", nil
	case err != nil:
		return nil, "", err
	}
	record = new(*node)
	record.Body, record.Size, record.Mtime, record.Seen = now.Body, now.Size, now.Mtime, now.Seen
	record.Work, record.Under, record.Borrowed, record.Written = 0, bodies.Hash{}, false, false
	return record, "", nil
}
