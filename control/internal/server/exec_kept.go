package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"stagefs/control"
	"stagefs/control/internal/kept"
)

// execYielding answers for a command when it ends, or else after yield. Until then it ends with the call.
func (c *conn) execYielding(ctx context.Context, e *execution, yield time.Duration) (control.ExecResult, error) {
	life, stop := context.WithCancel(c.life)
	command, err := c.kept.Add(e.view.Session, e.spec.Argv, stop)
	if err != nil {
		stop()
		e.view.leave()
		return control.ExecResult{}, err
	}
	e.record = &command.Output
	var whole control.ExecResult
	var failure error
	started := make(chan struct{})
	c.calls.Go(func() { // so that a daemon which stops waits for it
		defer stop()
		whole, failure = c.runToEnd(ctx, life, e, func() { close(started) })
		if errors.Is(failure, context.Canceled) { // as exec.stop asked
			command.End(whole, nil)
		} else {
			command.End(whole, failure)
		}
	})
	// A command that cannot start is this call's error, however soon it yields.
	for waiting, yielded := started, (<-chan time.Time)(nil); ; {
		select {
		case <-waiting:
			waiting, yielded = nil, time.After(yield)
			continue
		case <-yielded:
			result, err := c.readKept(command, 0)
			result.Checkpoint, result.Network = e.view.Checkpoint, e.view.run.traffic()
			return result, err
		case <-ctx.Done():
			stop()
		case <-command.Ended():
		}
		<-command.Ended()
		c.kept.Remove(command)
		return whole, failure
	}
}

func (s *Server) readKept(command *kept.Command, offset int64) (control.ExecResult, error) {
	result, printed, err := s.kept.Read(command, offset)
	result.Stdout, result.StdoutEncoding = encodeBytes(printed.Stdout)
	result.Stderr, result.StderrEncoding = encodeBytes(printed.Stderr)
	return result, err
}

func (c *conn) listExecs(_ context.Context, params control.SessionParams) (control.KeptCommands, error) {
	listed := slices.DeleteFunc(slices.Concat(c.kept.List(), c.keptTerminals.list()), func(each control.KeptCommand) bool {
		return params.Session != "" && each.Session != params.Session
	})
	slices.SortFunc(listed, func(a, b control.KeptCommand) int { return a.Started.Compare(b.Started) })
	return control.KeptCommands{Commands: listed}, nil
}

func (c *conn) readExec(ctx context.Context, params control.ReadExecParams) (control.ExecResult, error) {
	wait, err := milliseconds("wait_ms", params.WaitMS)
	if err != nil {
		return control.ExecResult{}, err
	}
	command, err := c.kept.Find(params.ExecID)
	if err != nil {
		return control.ExecResult{}, err
	}
	select {
	case <-command.Beyond(params.Offset):
	case <-command.Ended():
	case <-time.After(wait):
	case <-ctx.Done():
		return control.ExecResult{}, ctx.Err()
	}
	return c.readKept(command, params.Offset)
}

func (c *conn) stopExec(ctx context.Context, params control.StopExecParams) (control.ExecResult, error) {
	command, err := c.kept.Find(params.ExecID)
	if err == nil {
		_, err = command.From(params.Offset)
	}
	if err != nil {
		return control.ExecResult{}, err
	}
	command.Stop()
	select {
	case <-command.Ended():
		return c.readKept(command, params.Offset)
	case <-ctx.Done():
		return control.ExecResult{}, ctx.Err()
	}
}
