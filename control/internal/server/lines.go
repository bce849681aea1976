package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/creachadair/jrpc2"
	"github.com/creachadair/jrpc2/channel"
	"golang.org/x/sys/unix"

	"stagefs/control"
)

// maxCallsInFlight is the number of unanswered calls at which a connection is read no further.
const maxCallsInFlight = 256

// lines frames one message a line. It differs from channel.Line in bounding a line, in giving the
// refusal of a malformed one a kind, and in answering a client that has closed only its writing half.
type lines struct {
	socket     *net.UnixConn
	reader     *bufio.Reader
	unanswered atomic.Int64
	answered   chan struct{}
	pushes     *pushes
	backlog    *backlog
	standIns   standIns
	// cancelAtEnd is set by host.configure.
	cancelAtEnd atomic.Bool
	inputGrace  time.Duration
}

var (
	_ channel.Channel = (*lines)(nil)
	_ jrpc2.RPCLogger = (*lines)(nil)
)

func newLines(socket *net.UnixConn, methods map[string]method, inputGrace time.Duration) *lines {
	return &lines{
		socket: socket, reader: bufio.NewReaderSize(socket, 64<<10), answered: make(chan struct{}, 1), pushes: newPushes(),
		backlog: newBacklog(methods), inputGrace: inputGrace,
	}
}

// Send may be called concurrently: a net.Conn does not interleave writes.
func (l *lines) Send(message []byte) error {
	_, err := l.socket.Write(append(l.standIns.restore(message), '\n'))
	return err
}

// Recv returns the next line that holds requests, and refuses the others itself.
func (l *lines) Recv() ([]byte, error) {
	for l.awaitFewerCalls(maxCallsInFlight) {
		line, err := l.readLine()
		line = bytes.TrimPrefix(line, []byte("\uFEFF")) // .NET starts a stream with one
		if accepted := l.accept(line); accepted != nil {
			return accepted, nil
		}
		if err != nil {
			l.pushes.endInput()
			// jrpc2 cancels every call at the end of input.
			l.awaitFewerCalls(1)
			return nil, err
		}
	}
	l.pushes.endInput()
	return nil, io.EOF
}

// Close leaves the socket to conn.serve, because jrpc2 calls it before its last replies are out.
func (l *lines) Close() error { return nil }

// hangUp reads no more, and gives the replies that are under way a moment to be read.
func (l *lines) hangUp() {
	// These fail only on a socket that is closed already.
	_ = l.socket.CloseRead()
	_ = l.socket.SetWriteDeadline(time.Now().Add(time.Second))
}

func (l *lines) LogRequest(context.Context, *jrpc2.Request) {}

// LogResponse is how jrpc2 says that a call has been answered.
func (l *lines) LogResponse(context.Context, *jrpc2.Response) {
	l.unanswered.Add(-1)
	select {
	case l.answered <- struct{}{}:
	default:
	}
}

// readLine refuses a line as soon as it passes the limit, skips the rest, and returns it as empty.
func (l *lines) readLine() ([]byte, error) {
	var line []byte
	for skipping := false; ; {
		chunk, err := l.reader.ReadSlice('\n')
		if !skipping {
			line = append(line, bytes.TrimSuffix(chunk, []byte("\n"))...)
		}
		if len(line) > control.MaxLineBytes {
			message := fmt.Sprintf("the line is longer than the limit of %d bytes", control.MaxLineBytes)
			l.refuse(rpcError(control.NewError(control.TooLarge, message, "")))
			line, skipping = nil, true
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// accept counts the calls of a line, and returns it as jrpc2 is to see it; nil if it has been seen to.
func (l *lines) accept(line []byte) []byte {
	malformed := func(code jrpc2.Code, message string) []byte {
		l.refuse(malformedError(code, message))
		return nil
	}
	if len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	// encoding/json would replace bad bytes, and so name another file.
	if !utf8.Valid(line) {
		return malformed(jrpc2.ParseError, "the line is not UTF-8")
	}
	const badBatch = "a batch holds from 1 to %d requests"
	if isLongBatch(line) {
		return malformed(jrpc2.InvalidRequest, fmt.Sprintf(badBatch, maxCallsInFlight))
	}
	requests, err := jrpc2.ParseRequests(line)
	if err != nil {
		return malformed(jrpc2.ParseError, "the line is not JSON")
	}
	if len(requests) == 0 {
		return malformed(jrpc2.InvalidRequest, fmt.Sprintf(badBatch, maxCallsInFlight))
	}
	if l.pushes.takeReply(line, requests[0]) {
		return nil
	}
	line = l.standIns.rewrite(line, requests)
	for _, request := range requests {
		if request.ID == "" {
			continue
		}
		if l.unanswered.Add(1); len(requests) > 1 {
			l.backlog.noteBatched(request.ID, request.Method)
		}
	}
	return line
}

// isLongBatch counts without keeping. jrpc2 would take some 400 bytes for each "1," of a line.
func isLongBatch(line []byte) bool {
	if !bytes.HasPrefix(bytes.TrimSpace(line), []byte("[")) {
		return false
	}
	var first [maxCallsInFlight + 1]json.RawMessage // Unmarshal skips what does not fit
	return json.Unmarshal(line, &first) == nil && first[maxCallsInFlight] != nil
}

func (l *lines) refuse(reply *jrpc2.Error) {
	message, err := json.Marshal(struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   *jrpc2.Error    `json:"error"`
	}{jrpc2.Version, json.RawMessage("null"), reply})
	if err == nil {
		_ = l.Send(message) // the next read notices a client that has gone
	}
}

// awaitFewerCalls waits until fewer than limit calls are unanswered. It is false if the client goes.
func (l *lines) awaitFewerCalls(limit int64) bool {
	for start := time.Now(); l.unanswered.Load() >= limit; {
		if l.clientGone(l.cancelAtEnd.Load() && time.Since(start) > l.inputGrace) {
			return false
		}
		select {
		case <-l.answered:
		case <-time.After(100 * time.Millisecond):
		}
	}
	return true
}

// clientGone tells a closed socket from a half-closed one: only the first gives POLLHUP.
func (l *lines) clientGone(alsoIfHalfClosed bool) bool {
	raw, err := l.socket.SyscallConn()
	if err != nil {
		return true
	}
	state := make([]unix.PollFd, 1)
	err = raw.Control(func(fd uintptr) {
		state[0].Fd = int32(fd)
		if alsoIfHalfClosed {
			state[0].Events = unix.POLLRDHUP
		}
		_, _ = unix.Poll(state, 0) // if it is interrupted, the next round asks again
	})
	return err != nil || state[0].Revents&(unix.POLLHUP|unix.POLLRDHUP) != 0
}
