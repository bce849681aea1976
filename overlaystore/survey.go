package overlaystore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/progress"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// survey is a layer, with what each of its slots means.
type survey struct {
	session  *Session
	layer    *layer.Layer
	revision uint64
	// items has the slots that can be a change, parents first.
	items          []*item
	byPath, byReal map[string]*item
	ignoredDirs    relpath.Set
	git            GitReport
	mapping        func() *layer.Mapping
	// raced says that a file was removed while it was being sealed.
	raced bool
}

// item is a slot of a survey.
type item struct {
	*layer.Slot
	class class
	// kind is empty if there is no net change. The old name of a rename is Deleted.
	kind Kind
	// partner is the other name of a rename.
	partner *item
	// tied is the same for a rename onto an existing file, which is listed as two changes.
	tied *item
	// fold is the outermost ignored directory that it is, or lies in.
	fold string
	// lost says why its content cannot be had; empty if it can.
	lost string
}

func newSurvey(session *Session, l *layer.Layer) *survey {
	sv := &survey{session: session, layer: l, byPath: map[string]*item{}, byReal: map[string]*item{}, ignoredDirs: relpath.Set{}}
	sv.mapping = sync.OnceValue(l.Mapping)
	for _, slot := range l.Slots() {
		if slot.Waypoint() {
			continue
		}
		it := &item{Slot: slot}
		sv.items = append(sv.items, it)
		if !it.Buried {
			sv.byPath[it.Path] = it
		}
		if it.Real != "" {
			sv.byReal[it.Real] = it
		}
	}
	sv.compare()
	return sv
}

// compare works out the net effect of each item, as far as the hashes known so far allow.
func (sv *survey) compare() {
	for _, it := range sv.items {
		it.kind, it.partner, it.tied = it.netEffect(), nil, nil
	}
	for _, it := range sv.items {
		if it.Node == nil || it.Node.Origin == "" {
			continue
		}
		from := sv.byReal[it.Node.Origin]
		if from != nil && (it.Moved() || it.kind == Added && from.kind == Deleted && from.partner == nil &&
			!from.Vacated && from.Base.Type() == it.Node.Type() && from.class <= ignored && it.class <= ignored) {
			it.kind, it.partner = Renamed, from
			// What takes the place of a moved directory may have a partner of its own.
			if from.Node == nil {
				from.partner = it
			}
		} else if from != nil && from.kind == Deleted && from.partner == nil && !from.Vacated && !it.IsDir() &&
			it.kind != "" && from.class <= ignored && it.class <= ignored {
			it.tied, from.tied = from, it
		}
	}
}

func (it *item) netEffect() Kind {
	old, node := it.Old(), it.Node
	switch {
	case it.Inert():
		return ""
	case it.Moved():
		return Renamed
	case node == nil:
		return Deleted
	case old == nil:
		return Added
	case old.Type() != node.Type():
		return TypeChange
	// Owner and extended attributes count only on the same file: a rewrite starts without them.
	case !holds(node, old) || old.Mode != node.Mode || node.Origin == it.Real && old.Meta != node.Meta:
		return Modified
	}
	return ""
}

// holds reports whether a record is known to have the content of a base.
func holds(record *layer.Record, base *layer.Base) bool {
	switch {
	case !base.Exists() || record.Type() != base.Type():
		return false
	case !record.IsRegular():
		return record.Target == base.Target && record.Rdev == base.Rdev
	case record.Borrowed:
		return record.Seen == base.Identity
	}
	return record.Body.Known() && record.Body == base.Hash
}

// changedAt returns when the session first changed the item.
func (it *item) changedAt() int64 {
	if it.Base != nil && !it.Base.Pinned {
		return it.Base.ChangedAt
	}
	if it.Node != nil {
		return cmp.Or(it.Node.ChangedAt, it.Node.Ctime)
	}
	return 0
}

// depth says which items a survey seals.
type depth func(*survey, *item) bool

func everything(*survey, *item) bool { return true }

// listed leaves out what is ignored, unless only its hash can tell whether it has changed.
func listed(_ *survey, it *item) bool {
	return it.class == plain || it.class == guarded ||
		it.class == ignored && it.fold == "" && it.Node != nil && it.Base != nil && it.Node.Size == it.Base.Size
}

// survey looks at the session while programs go on using it.
func (s *Session) survey(ctx context.Context, seals depth) (*survey, error) {
	if err := s.view.Flush(); err != nil {
		return nil, err
	}
	s.view.Settle()
	sv, err := s.look(ctx, seals)
	changed := false
	if err == nil {
		changed, err = sv.followLandedMoves()
	}
	if err == nil && (changed || sv.releaseUnchanged()) {
		s.view.Settle()
		sv, err = s.look(ctx, seals)
	}
	if err != nil {
		return nil, err
	}
	if state := sv.state(); !sv.raced {
		s.view.CorrectState(sv.revision, state)
		s.view.Deliver()
	}
	return sv, nil
}

// frozenSurvey also freezes the view, until the caller thaws it. The slow part is done before that.
func (s *Session) frozenSurvey(ctx context.Context, seals depth) (sv *survey, thaw func(), err error) {
	if sv, err = s.survey(ctx, seals); err != nil {
		return nil, nil, err
	}
	thaw = s.view.Freeze()
	if sv.raced || s.view.Revision() != sv.revision {
		if sv, err = s.look(ctx, seals); err != nil {
			thaw()
			return nil, nil, err
		}
	}
	return sv, thaw, nil
}

// consistentSurvey has the content of every file that it seals.
func (s *Session) consistentSurvey(ctx context.Context, seals depth) (*survey, error) {
	sv, thaw, err := s.frozenSurvey(ctx, seals)
	if err == nil {
		thaw()
	}
	return sv, err
}

func (s *Session) look(ctx context.Context, seals depth) (*survey, error) {
	snapshot, revision := s.view.Snapshot()
	sv := newSurvey(s, snapshot)
	sv.revision = revision
	if err := sv.classify(ctx); err != nil {
		return nil, err
	}
	if err := sv.seal(ctx, func(it *item) bool { return seals(sv, it) }); err != nil {
		return nil, err
	}
	return sv, sv.inspectGit(ctx)
}

// seal turns the content of the wanted items into bodies, and completes their bases.
func (sv *survey) seal(ctx context.Context, wanted func(*item) bool) error {
	var mu sync.Mutex // guards the survey
	sealed, lost := map[*layer.Record]*layer.Record{}, map[*layer.Record]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	started := map[*layer.Record]bool{}
	for i, it := range sv.items {
		if it.Node != nil && it.Node.Soft || !wanted(it) {
			continue
		}
		if node := it.Node; node != nil && (node.Work != 0 || node.Borrowed) && !started[node] {
			progress.Report(ctx, "seal", i, len(sv.items))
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
		if base := it.Base; base != nil && base.IsRegular() && !base.Hash.Known() && it.class != ignored && it.class != gitState ||
			base != nil && it.Node != nil && base.IsRegular() && !base.Hash.Known() && base.Size == it.Node.Size {
			group.Go(func() error {
				it.Base = sv.session.view.CompleteBase(it.Real, base, it.Node != nil && it.Node.Size == base.Size)
				mu.Lock()
				defer mu.Unlock()
				sv.layer.Bases[it.Real] = it.Base
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, it := range sv.items {
		if record := sealed[it.Node]; record != nil {
			it.Node, sv.layer.Nodes[it.Path] = record, record
		} else if reason := lost[it.Node]; reason != "" {
			it.lost = reason
		}
	}
	sv.compare()
	sv.spreadClasses()
	return nil
}

const removedMeanwhile = "it was removed while it was being read"

func (sv *survey) sealNode(ctx context.Context, node *layer.Record) (record *layer.Record, lost string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, "", err
	}
	now, err := sv.session.view.Seal(node.ID)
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
	record.Work, record.Borrowed, record.Written = 0, false, false
	return record, "", nil
}

// releaseUnchanged lets the files that have no net change follow the real tree again.
func (sv *survey) releaseUnchanged() (released bool) {
	for _, it := range sv.items {
		if it.kind == "" && it.class != gitState && !it.Inert() && it.Node != nil && !it.Node.IsDir() {
			released = sv.session.view.Release(it.Node, it.Real) || released
		}
	}
	return released
}

// hasWork reports whether anything but ignored files is pending.
func (sv *survey) hasWork() bool {
	return sv.git.Digest != "" || slices.ContainsFunc(sv.items, (*item).isWork)
}

func (it *item) isWork() bool { return it.kind != "" && (it.class == plain || it.class == guarded) }

// state returns the view's state, corrected by what is really pending.
func (sv *survey) state() view.State {
	state := sv.session.view.State()
	state.Since = 0
	for _, it := range sv.items {
		if at := it.changedAt(); it.isWork() && (state.Since == 0 || at < state.Since) {
			state.Since = at
		}
	}
	if !sv.hasWork() {
		state.Positions = nil
	}
	return state
}

// extract returns the sealed items that are wanted, as a layer. Content that is lost is left out.
func (sv *survey) extract(wanted func(*item) bool) *layer.Layer {
	extracted := layer.New()
	for _, it := range sv.items {
		if wanted(it) && it.lost == "" && (it.Node == nil || it.Node.Work == 0) {
			extracted.Add(it.Slot)
		}
	}
	return extracted
}
