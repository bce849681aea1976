package server

import (
	"cmp"
	"context"
	"math"
	"path"
	"time"

	"stagefs/control"
	"stagefs/overlaystore"
)

func storeMethods() []method {
	return []method{
		handle("store.gc", (*conn).gc),
		handle("store.fsck", (*conn).fsck).readOnly(),
	}
}

func (c *conn) gc(ctx context.Context, params control.GCParams) (control.GCResult, error) {
	if params.OlderThanMS < 0 || params.OlderThanMS > math.MaxInt64/int64(time.Millisecond) {
		return control.GCResult{}, invalidf("older_than_ms is out of range")
	}
	options := overlaystore.GCOptions{OlderThan: time.Duration(params.OlderThanMS) * time.Millisecond, Keep: -1, Named: params.Named}
	if params.Keep != nil {
		if options.Keep = *params.Keep; options.Keep < 0 {
			return control.GCResult{}, invalidf("keep cannot be negative")
		}
	}
	var total control.GCResult
	for _, store := range c.stores() {
		freed, err := store.GC(ctx, options)
		total.HistoryEntries, total.Bodies, total.Bytes = total.HistoryEntries+freed.HistoryEntries, total.Bodies+freed.Bodies, total.Bytes+freed.Bytes
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// stores returns the project's, and then those of the homes.
func (s *Server) stores() []*overlaystore.Store {
	stores := []*overlaystore.Store{s.store}
	for _, home := range s.homes.All() {
		stores = append(stores, home.Store)
	}
	return stores
}

func (c *conn) fsck(ctx context.Context, _ control.None) (control.FsckResult, error) {
	report, err := c.store.Check(ctx)
	for _, home := range c.homes.All() {
		inHome, failure := home.Check(ctx)
		report.Bodies, err = report.Bodies+inHome.Bodies, cmp.Or(err, failure)
		for _, problem := range inHome.Problems {
			problem.Path = path.Join("~", problem.Path)
			report.Problems = append(report.Problems, problem)
		}
	}
	return control.FsckResult{
		Sessions: report.Sessions, Bodies: report.Bodies,
		Problems: convert(report.Problems, func(problem overlaystore.Problem) control.Problem {
			return control.Problem{Session: problem.Session, Path: control.Path(problem.Path), What: problem.What, Remedy: problem.Remedy}
		}),
	}, err
}
