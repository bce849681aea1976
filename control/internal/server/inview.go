package server

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"stagefs/control"
	"stagefs/control/sandbox"
	"stagefs/overlaystore"
)

// inView is the one way for the daemon to run commands in a session's view. It keeps the view
// mounted until leave.
type inView struct {
	control.Run
	run    *run
	server *Server
	// roots are for a command with no policy.
	roots []control.Root
}

// enterView prepares for the user's commands as `stagefs run` does: it creates the session, takes a
// checkpoint, and opens a restricted socket. name must come from conn.sessionName.
func (s *Server) enterView(ctx context.Context, name, label string, bounds control.Policy) (*inView, error) {
	lease, err := s.views.Use(ctx, name, s.ensuring(name))
	if err != nil {
		return nil, err
	}
	view := &inView{server: s, run: &run{lease: lease}}
	if view.Run, err = s.prepareRun(ctx, view.run, control.BeginRunParams{Label: label}, &bounds); err != nil {
		view.leave()
		return nil, err
	}
	return view, nil
}

// borrowView prepares for commands that need neither a checkpoint nor a socket, such as git.
func (s *Server) borrowView(ctx context.Context, session *overlaystore.Session) (*inView, error) {
	if err := s.addRoots(ctx, session, nil, ""); err != nil {
		return nil, err
	}
	lease, err := s.views.Use(ctx, session.Name(), func() (*overlaystore.Session, error) { return session, nil })
	if err != nil {
		return nil, err
	}
	session.Settle()
	borrowed := &run{lease: lease}
	roots := borrowed.stagedRoots()
	return &inView{server: s, run: borrowed, roots: roots, Run: control.Run{
		Session: session.Name(), Workspace: control.Path(s.workspace.Root), Mount: control.Path(lease.Dir),
		HiddenDirs: wirePaths(s.workspace.PrivateDirs()), ReadOnlyDirs: wirePaths(s.unstagedBeside(roots)),
	}}, nil
}

// start starts a command at the project's path. spec says what to run; start adds where, and the
// view's policy if it has one. The end of ctx ends the whole process tree.
func (v *inView) start(ctx context.Context, spec sandbox.Spec) (*sandbox.Process, error) {
	plain := func(path control.Path) string { return string(path) }
	spec.Workspace, spec.Mount, spec.Socket, spec.Session = string(v.Workspace), string(v.Mount), string(v.Socket), v.Session
	spec.Hidden = slices.Concat(spec.Hidden, []string(convert(v.HiddenDirs, plain)))
	spec.ReadOnly = slices.Concat(spec.ReadOnly, []string(convert(v.ReadOnlyDirs, plain)))
	spec.HidesPaths = spec.HidesPaths || v.run.reveal != nil
	if v.Policy != nil {
		spec = spec.Under(*v.Policy)
	} else {
		spec = spec.Staging(v.roots)
	}
	process, err := sandbox.Start(v.run.command.UntilStopped(ctx), spec)
	if _, ok := errors.AsType[sandbox.NoDirectoryError](err); ok {
		err = control.NewError(control.NotFound, err.Error(), "")
	}
	return process, err
}

// execute is start, and waits until the command and all that it started have gone.
func (v *inView) execute(ctx context.Context, spec sandbox.Spec) (sandbox.Result, error) {
	process, err := v.start(ctx, spec)
	if err != nil {
		return sandbox.Result{}, err
	}
	return process.Wait()
}

func (v *inView) leave() {
	v.run.end(false)
	v.run.storeSteps(v.server.life)
	v.server.checkpointAfter(v.server.life, v.run)
}

// drop is leave for the view of a throwaway session.
func (v *inView) drop(ctx context.Context) {
	v.run.stopHiding(false)
	v.run.stopNetwork(false)
	v.run.leaveHome(false)
	if err := v.run.lease.Drop(context.WithoutCancel(ctx)); err != nil {
		slog.Warn("cannot give back a view", "error", err)
	}
}
