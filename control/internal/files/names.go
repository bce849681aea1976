package files

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"stagefs/control"
)

// prepare checks that a place can be changed, and makes the directories that it lacks above it.
func (c *call) prepare(p place, others ...place) (writer, error) {
	if err := c.user.checkPlace(p); err != nil {
		return nil, err
	}
	w, err := c.writerFor(append(others, p)...)
	for i := 1; i < len(p)-1 && err == nil; i++ {
		if !p[i].exists() {
			err = staleIfTaken(w.mkdir(p[i-1], &p[i]))
		}
	}
	return w, err
}

// staleIfTaken starts a call again when another program has made a name that was free.
func staleIfTaken(err error) error {
	if errors.Is(err, unix.EEXIST) {
		return unix.ESTALE
	}
	return err
}

// Mkdir is fs.mkdir.
func (s *Service) Mkdir(ctx context.Context, session Session, params control.MkdirParams) (control.ChangeResult, error) {
	name, err := Clean(params.Path)
	if err != nil {
		return control.ChangeResult{}, err
	}
	revision, err := s.change(ctx, session, describe("make", name), func(c *call) error {
		p, err := c.resolve(name, params.Recursive)
		switch {
		case err != nil || params.Recursive && p.last().isDir():
			return err
		case p.last().exists():
			return unix.EEXIST
		case !params.Recursive && !p.parent().exists():
			return missingParent("recursive")
		}
		w, err := c.prepare(p)
		if err != nil {
			return err
		}
		return staleIfTaken(w.mkdir(p.parent(), &p[len(p)-1]))
	})
	return control.ChangeResult{Revision: revision}, err
}

// Delete is fs.delete.
func (s *Service) Delete(ctx context.Context, session Session, params control.DeleteParams) (control.ChangeResult, error) {
	name, err := Clean(params.Path)
	if err != nil {
		return control.ChangeResult{}, err
	}
	revision, err := s.change(ctx, session, describe("delete", name), func(c *call) error {
		p, err := c.find(name, false)
		if err != nil {
			return err
		}
		if p.isTop() {
			return errTop
		}
		// A refusal for want of permission must come before anything has gone.
		if err := c.bottomUp(p.parent(), p.last(), params.Recursive, c.user.checkName); err != nil {
			return err
		}
		w, err := c.writerFor(p)
		if err != nil {
			return err
		}
		err = c.bottomUp(p.parent(), p.last(), params.Recursive, w.remove)
		if !params.Recursive && errors.Is(err, unix.ENOTEMPTY) {
			return errNotEmpty
		}
		return err
	})
	return control.ChangeResult{Revision: revision}, err
}

// bottomUp visits child and, if recursive, first all that lies below it. It follows no link.
func (c *call) bottomUp(dir, child step, recursive bool, visit func(dir, child step) error) error {
	if recursive && child.isDir() {
		below, err := c.children(child)
		if err = cmp.Or(err, c.ctx.Err()); err != nil {
			return err
		}
		for _, s := range below {
			if err := c.bottomUp(child, s, true, visit); err != nil {
				return err
			}
		}
	}
	return visit(dir, child)
}

// Move is fs.move.
func (s *Service) Move(ctx context.Context, session Session, params control.MoveParams) (control.ChangeResult, error) {
	oldName, oldErr := Clean(params.From)
	newName, newErr := Clean(params.To)
	if err := cmp.Or(oldErr, newErr); err != nil {
		return control.ChangeResult{}, err
	}
	revision, err := s.change(ctx, session, describe("move", oldName)+describe(" to", newName), func(c *call) error {
		from, fromErr := c.find(oldName, false)
		to, toErr := c.resolve(newName, false)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return err
		}
		if err := c.checkMove(from, to, params); err != nil {
			return err
		}
		w, err := c.prepare(to, from)
		switch {
		case err != nil:
			return err
		case params.Overwrite:
			return w.rename(from, to, 0)
		}
		return w.rename(from, to, unix.RENAME_NOREPLACE)
	})
	return control.ChangeResult{Revision: revision}, err
}

func (c *call) checkMove(from, to place, params control.MoveParams) error {
	switch {
	case from.isTop() || to.isTop():
		return errTop
	case strings.HasPrefix(to.last().path, from.last().path+"/"):
		return errIntoItself
	case to.last().exists() && !params.Overwrite:
		return errOverwrite
	case !to.parent().exists() && !params.CreateParents:
		return missingParent("create_parents")
	case from.last().isDir() && from.parent().ID != to.parent().ID && !c.user.may(from.last(), unix.W_OK):
		return unix.EACCES // its ".." changes
	}
	return c.user.checkPlace(from)
}
