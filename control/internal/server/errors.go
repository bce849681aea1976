package server

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
	"stagefs/overlaystore"
)

// explain gives any error its kind and its remedy.
func (s *Server) explain(err error) *control.Error {
	if failure, ok := errors.AsType[*control.Error](err); ok {
		return failure
	}
	failure := control.NewError(kindOf(err), err.Error(), "")
	if fromStore, ok := errors.AsType[*overlaystore.Error](err); ok {
		failure.Remedy = fromStore.Remedy
		failure.FailedPaths = pathReasons(fromStore.Failures)
	}
	switch {
	case failure.Remedy != "":
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		failure.Message = "the disk is full: " + failure.Message
		failure.Remedy = fmt.Sprintf("Staged work is safe. Free some space and try again. To free what is in %s, "+
			"`stagefs discard` what you do not need; `stagefs gc --keep 0` then drops it, with all other history.",
			s.workspace.StateDir)
	case errors.Is(err, overlaystore.ErrDamaged):
		failure.Remedy = "The real tree is unharmed. Run `stagefs fsck` to see what can be saved."
	case failure.Kind == control.Cancelled && s.life.Err() != nil:
		failure.Message, failure.Remedy = "cancelled, because the daemon is stopping", "Try again."
	case failure.Kind == control.Cancelled:
		failure.Message = "cancelled"
	}
	return failure
}

func kindOf(err error) control.Kind {
	switch {
	case errors.Is(err, overlaystore.ErrInvalid):
		return control.Invalid
	case errors.Is(err, overlaystore.ErrNotFound):
		return control.NotFound
	case errors.Is(err, overlaystore.ErrConflict), errors.Is(err, overlaystore.ErrExists):
		return control.Conflict
	case errors.Is(err, overlaystore.ErrRefused):
		return control.Rejected
	case errors.Is(err, errors.ErrUnsupported):
		return control.Unsupported
	case errors.Is(err, context.Canceled):
		return control.Cancelled
	default:
		return control.Failed
	}
}

func rpcError(failure *control.Error) *jrpc2.Error {
	return (&jrpc2.Error{Code: codeOf(failure.Kind), Message: failure.Message}).WithData(failure.ErrorData)
}

func codeOf(kind control.Kind) jrpc2.Code {
	switch kind {
	case control.Invalid:
		return jrpc2.InvalidParams
	case control.Rejected:
		return -32001
	case control.NotFound:
		return -32002
	case control.Conflict:
		return -32003
	case control.Unsupported:
		return -32004
	case control.TooLarge:
		return -32005
	case control.Cancelled:
		return -32800
	default:
		return -32000
	}
}

func invalidf(format string, args ...any) error {
	return control.NewError(control.Invalid, fmt.Sprintf(format, args...), "")
}
