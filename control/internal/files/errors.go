package files

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"stagefs/control"
)

// refusal is a reason that is still to be joined with what was attempted.
type refusal struct {
	kind           control.Kind
	reason, remedy string
}

func (r refusal) Error() string { return r.reason }

var (
	errEscapes    = refusal{control.Invalid, "a symbolic link leads out of the workspace", ""}
	errNotRegular = refusal{control.Invalid, "it is not a regular file", ""}
	errTop        = refusal{control.Invalid, "it is the workspace itself", ""}
	errIntoItself = refusal{control.Invalid, "a directory cannot go inside itself", ""}
	errOverwrite  = refusal{control.Conflict, "the destination exists", "Set overwrite to replace it."}
	errNotEmpty   = refusal{control.Conflict, "the directory is not empty", "Set recursive to delete what it holds."}
	errHuge       = refusal{control.TooLarge, "it is larger than the limit of 4 GiB", "Use a mount."}
	errCrossing   = refusal{
		control.Unsupported, "the move crosses filesystems, or takes a directory into or out of .git", "Copy it, and delete the original.",
	}
)

func missingParent(option string) error {
	return refusal{control.NotFound, "the directory above it does not exist", "Set " + option + " to make it."}
}

// explain is the one place where an errno gets its kind.
func explain(action string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, unix.EXDEV) {
		err = errCrossing
	}
	r, known := errors.AsType[refusal](err)
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		r.reason, known = errno.Error(), true
		switch errno {
		case unix.ENOENT:
			r.kind = control.NotFound
		case unix.EEXIST, unix.ENOTEMPTY:
			r.kind = control.Conflict
		case unix.ENOTDIR, unix.EISDIR, unix.ELOOP, unix.ENAMETOOLONG, unix.EINVAL:
			r.kind = control.Invalid
		case unix.EACCES, unix.EPERM, unix.EROFS:
			r.kind = control.Rejected
		default:
			known = false
		}
	}
	if !known {
		return fmt.Errorf("cannot %s: %w", action, err)
	}
	return control.NewError(r.kind, fmt.Sprintf("cannot %s: %s", action, r.reason), r.remedy)
}

func invalidf(format string, args ...any) error {
	return control.NewError(control.Invalid, fmt.Sprintf(format, args...), "")
}

func tooLargef(format string, args ...any) error {
	return control.NewError(control.TooLarge, fmt.Sprintf(format, args...), "")
}

// describe words an action on a path that Clean has accepted.
func describe(verb, path string) string { return verb + " " + control.Path(path).Display() }
