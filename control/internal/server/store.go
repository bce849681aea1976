package server

import (
	"context"
	"math"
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
	freed, err := c.store.GC(ctx, options)
	return control.GCResult{HistoryEntries: freed.HistoryEntries, Bodies: freed.Bodies, Bytes: freed.Bytes}, err
}

func (c *conn) fsck(ctx context.Context, _ control.None) (control.FsckResult, error) {
	report, err := c.store.Check(ctx)
	return control.FsckResult{
		Sessions: report.Sessions, Bodies: report.Bodies,
		Problems: convert(report.Problems, func(problem overlaystore.Problem) control.Problem {
			return control.Problem{Session: problem.Session, Path: control.Path(problem.Path), What: problem.What, Remedy: problem.Remedy}
		}),
	}, err
}
