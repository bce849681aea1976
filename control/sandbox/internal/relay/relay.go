// Package relay carries a mount into a shell's namespace.
//
// A run that starts inside a shell may be for a session that was mounted after the shell's
// namespace was made. Unless / is a shared mount, that namespace sees only an empty mount point.
// So the process that started the shell, which is still outside, serves a socket: for each
// connection a helper makes a detached copy of one mount, and sends its descriptor.
//
// Trap: whoever reaches the socket reaches every session, so it lies beside the owner's.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"stagefs/control/internal/unixsocket"
	"stagefs/control/sandbox/internal/helper"
	"stagefs/control/sandbox/internal/mounts"
)

const (
	// Role is the helper's argv[0].
	Role = "stagefs-relay"
	// Variable names the socket in a shell's environment.
	Variable = "_STAGEFS_RELAY"
)

// Listen serves a socket until stop is called.
func Listen(socket string) (stop func(), err error) {
	listener, err := unixsocket.Listen(socket)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			go delegate(conn)
		}
	}()
	return func() {
		_ = listener.Close()
		_ = os.Remove(socket)
	}, nil
}

// delegate reports a failure by closing the connection.
func delegate(conn *net.UnixConn) {
	defer conn.Close()
	file, err := conn.File()
	if err != nil {
		return
	}
	defer file.Close()
	cmd := helper.Command(Role, "-")
	cmd.Stdin = file
	if helper.Isolate(cmd.SysProcAttr) == nil {
		_ = cmd.Run()
	}
}

// Serve is the helper: it reads a path from the socket on its standard input, and answers there.
func Serve(string) error {
	conn, err := net.FileConn(os.Stdin)
	if err != nil {
		return err
	}
	path, err := io.ReadAll(io.LimitReader(conn, unix.PathMax))
	if err != nil {
		return err
	}
	tree, err := mounts.Clone(string(path))
	if err != nil {
		return err
	}
	_, _, err = conn.(*net.UnixConn).WriteMsgUnix([]byte{0}, unix.UnixRights(tree), nil)
	return err
}

// Fetch mounts at a path what is mounted there outside.
func Fetch(socket, mount string) error {
	tree, err := request(socket, mount)
	if err != nil {
		return fmt.Errorf("cannot bring the session's mount into this shell; leave the shell and try again: %w", err)
	}
	defer func() { _ = unix.Close(tree) }()
	return mounts.Attach(tree, mount)
}

func request(socket, mount string) (tree int, err error) {
	dialled, err := unixsocket.Dial(context.Background(), socket)
	if err != nil {
		return -1, err
	}
	defer dialled.Close()
	conn := dialled.(*net.UnixConn)
	_, err = io.WriteString(conn, mount)
	if err = errors.Join(err, conn.CloseWrite()); err != nil {
		return -1, err
	}
	rights := make([]byte, unix.CmsgSpace(4))
	_, length, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return -1, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:length])
	if err != nil || len(messages) != 1 {
		return -1, errors.New("no mount came back")
	}
	trees, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return -1, err
	}
	return trees[0], nil
}
