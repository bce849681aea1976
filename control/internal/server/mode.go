package server

import (
	"context"
	"fmt"
	"slices"

	"stagefs/control"
	"stagefs/overlaystore"
)

func modeMethods() []method {
	return []method{handle("session.set_mode", (*conn).setMode).countsRuns()}
}

func modeName(immediate bool) string {
	if immediate {
		return control.Immediate
	}
	return control.Staged
}

func (c *conn) setMode(ctx context.Context, params control.SetModeParams) (control.SetModeResult, error) {
	result := control.SetModeResult{Mode: params.Mode}
	if params.Mode != control.Staged && params.Mode != control.Immediate {
		return result, invalidf("the mode is staged or immediate, not %.40q", params.Mode)
	}
	session, err := c.sessionToWrite(params.Session)
	if err != nil {
		return result, err
	}
	endTurn, err := c.files.TakeTurn(ctx, session.Name())
	if err != nil {
		return result, err
	}
	defer endTurn()
	result.Session, result.PreviousMode = session.Name(), modeName(session.Immediate())
	if result.PreviousMode == result.Mode {
		return result, nil
	}
	// Even an idle lasting mount is in use: an editor that found it gone would write to the bare directory.
	if slices.ContainsFunc(c.views.List(), func(m control.Mount) bool { return m.Session == result.Session && m.Lasting }) ||
		c.views.Runs(result.Session) > 0 {
		return result, control.NewError(control.Rejected,
			fmt.Sprintf("session %s is mounted or has a run; its mode stays %s", result.Session, result.PreviousMode),
			fmt.Sprintf("End its runs and run `stagefs -s %s unmount` first.", result.Session))
	}
	return result, c.views.WithoutMount(ctx, result.Session, func() error {
		return session.SetImmediate(ctx, params.Mode == control.Immediate)
	})
}

// refuseImmediate refuses an operation that has a meaning only for staged changes.
func refuseImmediate(session *overlaystore.Session, operation string) error {
	if !session.Immediate() {
		return nil
	}
	return control.NewError(control.Rejected,
		fmt.Sprintf("cannot %s: session %s is in immediate mode, so its writes are in the real tree already; nothing was changed", operation, session.Name()),
		fmt.Sprintf("Run `stagefs -s %s session mode staged` to stage later writes.", session.Name()))
}

// stagedSession is session for such an operation.
func (c *conn) stagedSession(requested, operation string) (*overlaystore.Session, error) {
	session, err := c.session(requested)
	if err != nil {
		return nil, err
	}
	return session, refuseImmediate(session, operation)
}

// keepStaged is stagedSession for an operation that can stage changes in a session that has none.
// The mode cannot be switched until release is called.
func (c *conn) keepStaged(ctx context.Context, requested, operation string) (session *overlaystore.Session, release func(), err error) {
	if session, err = c.session(requested); err != nil {
		return nil, nil, err
	}
	if release, err = c.files.TakeTurn(ctx, session.Name()); err != nil {
		return nil, nil, err
	}
	if err := refuseImmediate(session, operation); err != nil {
		release()
		return nil, nil, err
	}
	return session, release, nil
}
