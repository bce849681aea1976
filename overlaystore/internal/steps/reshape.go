package steps

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// reshaping edits a tree until some of its paths hold what is wanted.
type reshaping struct {
	*tree
	content *Content
	// wanted has nil for a path that is to go.
	wanted map[string]*layer.Record
	// obstacles says why a path stays as it is.
	obstacles map[string]string

	// dirs has the paths of the directories that may have to move, as they are now.
	dirs map[string]*layer.Record
	// homes has the real directories that the layer shows, wherever.
	homes map[string]bool
	// links has the file that the names of a hard link share, by its ID in a change.
	links map[uint64]*layer.Record
	added []*layer.Record
}

func (r *reshaping) run(ctx context.Context) error {
	r.dirs, r.homes = map[string]*layer.Record{}, map[string]bool{}
	for _, record := range r.Nodes {
		if record.IsDir() {
			r.homes[record.Origin] = true
		}
	}
	for path, wanted := range r.wanted {
		if current := r.at(path); current != nil && current.IsDir() && !isSameDir(current, wanted) {
			r.dirs[path] = current
		}
	}
	// Directories come first, since moving one changes what the paths below it hold. A move can take
	// away one that was in place already, so they are gone through again with nothing left to move.
	for _, stage := range []func(context.Context, []string) error{r.makeDirs, r.makeDirs, r.removeUnwanted, r.putFiles} {
		if err := stage(ctx, slices.SortedFunc(maps.Keys(r.wanted), relpath.Compare)); err != nil {
			return err
		}
	}
	for _, record := range r.added {
		if r.Bases[record.Origin] == nil {
			record.Origin = "" // it has been committed, or its old name is back
		}
	}
	return ctx.Err()
}

// isSameDir reports whether wanted, which may be nil, is the directory current under whatever name.
func isSameDir(current, wanted *layer.Record) bool {
	return wanted != nil && wanted.IsDir() && (current.Ino == wanted.Ino || current.Origin != "" && current.Origin == wanted.Origin)
}

func (r *reshaping) makeDirs(_ context.Context, paths []string) error {
	byIno, byOrigin := map[uint64]*layer.Record{}, map[string]*layer.Record{}
	places := map[*layer.Record]string{}
	for path, dir := range r.dirs {
		byIno[dir.Ino], byOrigin[dir.Origin], places[dir] = dir, dir, path
	}
	delete(byOrigin, "")
	r.dirs = nil
	for _, path := range paths {
		wanted := r.wanted[path]
		if wanted == nil || !wanted.IsDir() {
			continue
		}
		if fits, err := r.makeParents(path); err != nil {
			return err
		} else if !fits {
			continue
		}
		dir := byOrigin[wanted.Origin]
		if dir == nil {
			dir = byIno[wanted.Ino]
		}
		if dir != nil {
			if err := r.moveBack(dir, path, places); err != nil {
				return err
			}
		}
		if err := r.makeDir(path, wanted); err != nil {
			return err
		}
	}
	return nil
}

// moveBack moves a directory as a whole, so that what steps do not keep goes along. Where it cannot,
// the files come back one by one.
func (r *reshaping) moveBack(dir *layer.Record, to string, places map[*layer.Record]string) error {
	from := places[dir]
	_, inside := relpath.Below(from, to)
	_, around := relpath.Below(to, from)
	if current := r.at(from); inside || around || current == nil || !isSameDir(current, dir) {
		return nil
	}
	for path := range r.obstacles {
		if _, below := relpath.Below(from, path); below {
			return nil
		}
	}
	if emptied, err := r.clear(to); err != nil || !emptied {
		return err
	}
	staying := r.sameInBoth(from, to)
	for _, path := range slices.Collect(maps.Keys(r.wanted)) {
		// What a later step added to it must not come along.
		if below, inside := relpath.Below(from, path); inside {
			if _, decided := r.wanted[relpath.Join(to, below)]; !decided {
				r.wanted[relpath.Join(to, below)] = nil
			}
		}
	}
	for other, path := range places {
		if below, inside := relpath.Below(from, path); inside {
			places[other] = relpath.Join(to, below)
		}
	}
	r.homes[dir.Origin] = true
	maps.Copy(r.wanted, staying)
	return r.moveDir(from, to)
}

// sameInBoth returns what must stay at from although its directory moves to to. A directory that took
// the place of another changed nothing where the two were alike.
func (r *reshaping) sameInBoth(from, to string) map[string]*layer.Record {
	staying := map[string]*layer.Record{}
	for path, wanted := range r.wanted {
		below, inside := relpath.Below(to, path)
		if !inside || wanted == nil {
			continue
		}
		path = relpath.Join(from, below)
		if _, decided := r.wanted[path]; !decided && r.at(path) != nil {
			staying[path] = r.at(path)
		}
	}
	return staying
}

// clear removes what is at and below a path, as far as all of that will be decided anyway.
func (r *reshaping) clear(path string) (emptied bool, err error) {
	current := r.at(path)
	if _, decided := r.wanted[path]; current == nil || !decided {
		return current == nil, nil
	}
	emptied = true
	if current.IsDir() {
		for _, name := range r.names(path) {
			gone, err := r.clear(relpath.Join(path, name))
			if err != nil {
				return false, err
			}
			emptied = emptied && gone
		}
	}
	if emptied {
		err = r.removeCurrent(path, current)
	}
	return emptied, err
}

func (r *reshaping) removeCurrent(path string, current *layer.Record) error {
	if current.IsDir() {
		delete(r.homes, r.originOf(path))
	}
	return r.remove(path, current)
}

// makeParents makes the directories above a path, unless a file is in the way.
func (r *reshaping) makeParents(path string) (fits bool, err error) {
	dir := relpath.Dir(path)
	if dir == relpath.Top {
		return true, nil
	}
	if current := r.at(dir); current != nil {
		if !current.IsDir() {
			r.obstacles[path] = "a file stands where its directory was"
		}
		return current.IsDir(), nil
	}
	if fits, err = r.makeParents(dir); !fits {
		r.obstacles[path] = r.obstacles[dir]
		delete(r.obstacles, dir)
		return false, err
	}
	model := &layer.Record{Meta: r.at(relpath.Dir(dir)).Meta}
	if base := r.Bases[r.realPath(dir)]; base.Exists() && base.IsDir() {
		model.Meta = base.Meta
	} else {
		model.Mode, model.Xattrs = unix.S_IFDIR|0o755, ""
	}
	return true, r.makeDir(dir, model)
}

func (r *reshaping) makeDir(path string, wanted *layer.Record) error {
	current := r.at(path)
	if current != nil && current.IsDir() {
		if current.Mode == wanted.Mode {
			return nil
		}
		record, err := r.ownDir(path, current)
		record.Mode = wanted.Mode
		r.setNode(path, record)
		r.releaseDir(path)
		return err
	}
	if current != nil {
		if err := r.remove(path, current); err != nil {
			return err
		}
	}
	record, realPath := installable(wanted), r.realPath(path)
	record.Origin = ""
	// A real directory that the session deleted comes back. What was in it has bases of its own.
	if base := r.Bases[realPath]; base.Exists() && base.IsDir() && !base.Pinned && !r.homes[realPath] {
		if stat, _ := r.real.Lstat(realPath); stat.IsDir() {
			record.Origin, record.Ino, r.homes[realPath] = realPath, stat.Ino, true
		}
	}
	r.setNode(path, record)
	r.releaseDir(path)
	return nil
}

// removeUnwanted also takes away the directories in whose place a file is wanted.
func (r *reshaping) removeUnwanted(_ context.Context, paths []string) error {
	for _, path := range slices.Backward(paths) {
		wanted, current := r.wanted[path], r.at(path)
		switch {
		case current == nil || wanted != nil && (wanted.IsDir() || !current.IsDir()):
		case !current.IsDir() || len(r.names(path)) == 0:
			if err := r.removeCurrent(path, current); err != nil {
				return err
			}
		case wanted != nil:
			r.obstacles[path] = "it is now a directory with other files in it"
		}
	}
	return nil
}

func (r *reshaping) putFiles(ctx context.Context, paths []string) error {
	// The last name of a hard link to be removed was no longer one.
	linked := map[uint64]bool{}
	for _, wanted := range r.wanted {
		if wanted != nil && wanted.ID != 0 {
			linked[wanted.ID] = true
		}
	}
	for _, path := range paths {
		wanted := r.wanted[path]
		if wanted != nil && linked[wanted.Ino] {
			wanted = new(*wanted)
			wanted.ID = wanted.Ino
		}
		if wanted == nil || wanted.IsDir() || r.obstacles[path] != "" || r.content.sameFile(ctx, r.at(path), wanted) {
			continue
		}
		fits, err := r.makeParents(path)
		if fits {
			err = r.putFile(ctx, path, wanted)
		}
		if errors.Is(err, ErrNotKept) {
			r.obstacles[path] = err.Error()
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *reshaping) putFile(ctx context.Context, path string, wanted *layer.Record) error {
	realPath := r.realPath(path)
	base := r.Bases[realPath]
	if base != nil && !base.Pinned && r.isBase(ctx, realPath, wanted) {
		delete(r.Bases, realPath)
		r.deleteNode(path)
		return nil
	}
	wanted = new(*wanted)
	if err := r.content.keep(ctx, wanted); err != nil {
		return err
	}
	if current := r.at(path); current != nil {
		if err := r.remove(path, current); err != nil {
			return err
		}
	}
	r.setNode(path, r.linked(wanted))
	return nil
}

// isBase reports whether the real file would do in place of a copy of its own.
func (r *reshaping) isBase(ctx context.Context, realPath string, wanted *layer.Record) bool {
	base := r.Bases[realPath]
	record := baseRecord(realPath, base)
	if record != nil && base.Hash.Known() {
		record.Body = base.Hash // good enough to compare, even if it was not kept
	}
	otherLink := wanted.ID != 0 && wanted.ID != base.Ino
	return !otherLink && r.content.sameFile(ctx, record, wanted)
}

// linked returns the record for a file, which it shares with the other names of a hard link.
func (r *reshaping) linked(wanted *layer.Record) *layer.Record {
	if wanted.ID != 0 && r.links == nil {
		r.links = map[uint64]*layer.Record{}
		for _, record := range r.Nodes {
			r.links[record.Ino] = record
		}
	}
	twin := r.links[wanted.ID]
	if wanted.ID != 0 && twin != nil && !twin.Soft && twin.Meta == wanted.Meta && twin.Body == wanted.Body && twin.Work == 0 && !twin.Borrowed {
		return twin
	}
	record := installable(wanted)
	if r.added = append(r.added, record); wanted.ID != 0 {
		r.links[wanted.ID] = record
	}
	return record
}
