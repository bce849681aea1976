package server

import (
	"context"

	"stagefs/control"
)

func (c *conn) compareSessions(ctx context.Context, params control.CompareParams) (control.Diff, error) {
	var none control.Diff
	if params.From == "" || params.To == "" {
		return none, invalidf("a comparison needs two sessions, from and to")
	}
	selected, err := c.selection(params.To, params.Paths, params.Ignored)
	if err != nil {
		return none, err
	}
	from, err := c.session(params.From)
	if err != nil {
		return none, err
	}
	to, err := c.session(params.To)
	if err != nil {
		return none, err
	}
	files, err := from.DiffTo(ctx, to, selected)
	if err != nil {
		return none, err
	}
	return c.wirePatch(ctx, files, params.Stat, params.Stream)
}
