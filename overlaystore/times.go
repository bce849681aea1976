package overlaystore

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Build tools trust times, so content that changes under them gets the current time. Two things keep
// that from making stale output look fresh: the files keep their order, a nanosecond apart, and
// ignored files keep their times.

// freshen gives records the current time, in the order of the times that they have.
func freshen(records []*layer.Record) {
	slices.SortStableFunc(records, func(a, b *layer.Record) int { return cmp.Compare(a.Mtime, b.Mtime) })
	at, previous := time.Now().UnixNano(), int64(math.MinInt64)
	for _, record := range records {
		if record.Mtime != previous {
			at++
		}
		previous = record.Mtime
		record.Mtime, record.Ctime = at, at
	}
}

// freshenResults sets the times of the files that a landing writes.
func freshenResults(outcomes []*plan.Outcome, keepsTime func(*plan.Outcome) bool) {
	copies := map[*layer.Record]*layer.Record{}
	var fresh []*layer.Record
	for _, o := range outcomes {
		if !o.Write || o.Result == nil || !o.Result.IsRegular() {
			continue
		}
		if copies[o.Result] != nil {
			o.Result = copies[o.Result]
			continue
		}
		record := new(*o.Result)
		copies[o.Result], o.Result = record, record
		switch {
		case record.HasContentOf(o.Current):
			record.Mtime = max(record.Mtime, o.Current.Mtime)
		case o.Merged:
			record.Mtime = math.MaxInt64 // nothing was built from it yet
			fresh = append(fresh, record)
		case !keepsTime(o):
			fresh = append(fresh, record)
		}
	}
	freshen(fresh)
}

// retime sets the times of the files whose content next changes in the view. Where a real file shows
// again, that takes a soft record.
func (sv *survey) retime(ctx context.Context, next *layer.Layer) error {
	var staged []string
	for path, record := range next.Nodes {
		old := sv.Layer.Nodes[path]
		otherContent := old == nil || !old.SameContent(record)
		if otherContent && record.IsRegular() && !record.Soft && !relpath.InGit(path) {
			staged = append(staged, path)
		}
	}
	isIgnored, err := plan.IgnoredAmong(ctx, sv.lenientRules(), staged)
	if err != nil {
		return err
	}
	copies := map[*layer.Record]*layer.Record{}
	var fresh []*layer.Record
	for _, path := range staged {
		if record := next.Nodes[path]; !isIgnored[path] && copies[record] == nil {
			copies[record] = new(*record)
			fresh = append(fresh, copies[record])
		}
	}
	next.Rewrite(func(record *layer.Record) *layer.Record { return copies[record] })

	mapping := next.Mapping()
	for _, it := range sv.Items {
		if !it.IsWork() || it.Real == "" || next.Bases[it.Real] != nil || relpath.InGit(it.Real) {
			continue
		}
		path := mapping.View(it.Real)
		stat, _ := sv.session.view.Real.Lstat(it.Real)
		touched := &layer.Record{
			Meta: layer.MetaOf(stat), Ino: stat.Ino, Size: stat.Size, Atime: stat.Atime, Mtime: stat.Mtime,
			Seen: stat.Identity, Borrowed: true, Soft: true,
		}
		sameBytes := it.Node != nil && it.Node.HasContentOf(it.Base) && it.Base.Identity == stat.Identity
		showsAgain := next.Nodes[path] == nil && mapping.Real(path) == it.Real && !next.UnderFile(path)
		if showsAgain && touched.IsRegular() && !sameBytes {
			next.Nodes[path] = touched
			fresh = append(fresh, touched)
		}
	}
	freshen(fresh)
	return nil
}
