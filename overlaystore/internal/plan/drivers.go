package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Drivers says how the real tree wants its files merged.
type Drivers interface {
	// MergeDriver returns "text" to merge a path by lines, "union" to keep the lines of both sides
	// where they conflict, or the name of another driver, which is never run.
	MergeDriver(ctx context.Context, path string) (string, error)
	MergeUnion(ctx context.Context, base, session, realTree []byte) ([]byte, error)
}

const (
	textDriver  = "text"
	unionDriver = "union"
)

// driven is a merge by a file's driver.
type driven struct {
	Merged
	union bool
	// obstacle, if there is no result, is the end of a sentence that says why.
	obstacle string
}

// mergeByDriver merges the texts of a file. It fails only if the context has ended: a merger that
// is missing or broken leaves a conflict, which can still be listed, discarded or forced.
func (c *checking) mergeByDriver(ctx context.Context, o *Outcome, texts sides) (merge driven, _ error) {
	driver, err := c.driverOf(ctx, o)
	switch {
	case err != nil:
	case driver == unionDriver && !c.Reverts:
		merge.union = true
		merge.Content, err = c.Drivers.MergeUnion(ctx, texts.base, texts.session, texts.realTree)
	case driver == textDriver || driver == unionDriver:
		merge.Merged, err = c.Merger.Merge(ctx, texts.base, texts.session, texts.realTree)
	default:
		merge.obstacle = fmt.Sprintf(", and git's merge attribute gives it the driver %q, so it is not merged", driver)
	}
	if err != nil {
		merge = driven{obstacle: ", and merging it failed: " + err.Error()}
	}
	return merge, ctx.Err()
}

// driverOf returns the driver of a file. One that is renamed is merged only if both its names allow it.
func (c *checking) driverOf(ctx context.Context, o *Outcome) (string, error) {
	chosen := textDriver
	if c.Drivers == nil {
		return chosen, nil
	}
	oldName := cmp.Or(o.Real, o.Path)
	if o.Kind == Renamed {
		oldName = o.Partner.Real
	}
	for _, path := range slices.Compact([]string{oldName, o.Path}) {
		driver, err := c.Drivers.MergeDriver(ctx, path)
		if err != nil || driver != textDriver && driver != unionDriver {
			return driver, err
		}
		if driver == unionDriver {
			chosen = driver
		}
	}
	return chosen, nil
}

// MergesByLines reports whether a path's driver allows a merge by lines.
func MergesByLines(ctx context.Context, drivers Drivers, path string) (bool, error) {
	driver, err := drivers.MergeDriver(ctx, path)
	return err == nil && (driver == textDriver || driver == unionDriver), err
}
