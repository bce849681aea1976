package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
	"stagefs/control/internal/unixsocket"
)

// Relay joins a host's streams to a connection of their own, until its input has ended and every
// call is answered. It passes bytes on unread, so the host meets the same rules as on the socket.
func Relay(ctx context.Context, place Place, session string, host control.HostParams, in io.Reader, out io.Writer) error {
	// This connection keeps the daemon from leaving before the other is made.
	first, err := Connect(ctx, place)
	if err != nil {
		return err
	}
	defer first.Close()
	socket := place.RunSocket
	if socket == "" {
		status, err := first.DaemonStatus(ctx)
		if err != nil {
			return err
		}
		socket = string(status.Socket)
	}
	conn, err := unixsocket.Dial(ctx, socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	replies := bufio.NewReader(conn)
	if session != first.Offers.Session {
		err = setUp(conn, replies, out, "session.use", control.SessionParams{Session: session})
	}
	if err == nil && !first.Offers.Restricted { // nothing on a run's socket notifies or asks
		err = setUp(conn, replies, out, "host.configure", host)
	}
	if err != nil {
		return err
	}

	var inputEnded atomic.Bool
	go func() {
		if _, err := io.Copy(conn, in); !isSocketError(err) {
			inputEnded.Store(true)
			_ = conn.(*net.UnixConn).CloseWrite() // the read below notices a daemon that has gone
		}
	}()
	if _, err = io.Copy(out, replies); isSocketError(err) || err == nil && !inputEnded.Load() {
		return control.ErrDisconnected
	}
	return err
}

func isSocketError(err error) bool {
	_, ok := errors.AsType[*net.OpError](err)
	return ok
}

// setUp makes one call before the host's, and passes on the notifications that it causes.
func setUp[Params any](conn net.Conn, replies *bufio.Reader, out io.Writer, method string, params Params) error {
	if json.NewEncoder(conn).Encode(struct {
		Version string `json:"jsonrpc"`
		ID      string `json:"id"`
		Method  string `json:"method"`
		Params  Params `json:"params"`
	}{jrpc2.Version, "relay", method, params}) != nil {
		return control.ErrDisconnected
	}
	for {
		var message struct {
			Method string `json:"method"`
			Error  *struct {
				Message string            `json:"message"`
				Data    control.ErrorData `json:"data"`
			} `json:"error"`
		}
		line, err := replies.ReadBytes('\n')
		switch {
		case err != nil || json.Unmarshal(line, &message) != nil:
			return control.ErrDisconnected
		case message.Error != nil:
			return &control.Error{Message: message.Error.Message, ErrorData: message.Error.Data}
		case message.Method == "":
			return nil
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
}
