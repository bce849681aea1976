package device

import (
	"errors"
	"log/slog"
	"sync"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// A request can wait for one patrol behind slow ones before it gets a reader of its own. Each
	// patrol wakes a thread, so they grow rarer while they find nothing.
	shortestPatrol = 2 * time.Millisecond
	longestPatrol  = 8 * time.Millisecond
	aloneAfter     = 8
)

type buffers struct {
	// This puts the data of a write at the start of a page, as it is in the kernel.
	_              [4096 - unsafe.Sizeof(fuse.WriteIn{})]byte
	request, reply [MaxTransfer + 4096]byte
}

// Readers hold buffers only while they are awake, so idle mounts have none.
var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// server is the readers of one device. There is always one that listens, or else a patrol is due.
type server struct {
	*Device
	served   fuse.RawFileSystem
	protocol *fuse.ProtocolServer
	readers  sync.WaitGroup
	vigil    vigil

	mu          sync.Mutex // guards the fields below
	running     int        // readers
	listening   int        // readers that are not in a handler
	caller      uint32     // the thread that asked last
	streak      int        // how often it has asked in a row
	patrolDue   bool
	patrolEvery time.Duration
	patrols     *time.Timer
}

func newServer(d *Device, served fuse.RawFileSystem, options *fuse.MountOptions) *server {
	return &server{Device: d, served: served, protocol: fuse.NewProtocolServer(served, options), patrolEvery: shortestPatrol}
}

func (s *server) run() {
	s.mu.Lock()
	s.patrols = time.AfterFunc(s.patrolEvery, s.patrol)
	s.addReader()
	s.mu.Unlock()
	s.readers.Wait()
}

func (s *server) addReader() {
	s.running++
	s.listening++
	s.readers.Go(s.read)
}

// patrol adds a reader if a request is waiting while all are busy. Handlers can wait for each other.
func (s *server) patrol() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.patrolEvery = min(2*s.patrolEvery, longestPatrol)
	if s.patrolDue = s.running > 0 && s.listening == 0; !s.patrolDue {
		return
	}
	if hasRequest(s.fd, 0) {
		s.addReader()
		s.patrolEvery = shortestPatrol
	}
	s.patrols.Reset(s.patrolEvery)
}

// hasRequest reports whether a read has something to give, having waited that many milliseconds, or for ever if -1.
func hasRequest(fd, timeout int) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, timeout)
	return ready > 0
}

func (s *server) read() {
	for {
		held := spareBuffers.Get().(*buffers)
		err := s.serveBurst(held)
		spareBuffers.Put(held)
		if !s.stays(err) {
			return
		}
		hasRequest(s.fd, -1)
	}
}

// serveBurst answers requests until none comes, which is EAGAIN.
func (s *server) serveBurst(held *buffers) error {
	receive := func() (int, error) { return transfer(unix.SYS_READ, s.fd, held.request[:]) }
	pace := yielder{time.Now()}
	size, err := receive()
	for err == nil {
		header := (*fuse.InHeader)(unsafe.Pointer(&held.request))
		writeback := isWriteback(header)
		if writeback {
			s.writebacks.Add(1)
		}
		s.beginRequest(header.Pid)
		var reply []byte
		if isTracing() {
			reply = s.answerTraced(header, held.request[:size], held.reply[:])
		} else {
			reply = s.answer(header, held.request[:size], held.reply[:])
		}
		// Before the reply, or the program's next request would seem to be waiting.
		alone, last := s.endRequest()
		s.send(reply)
		if writeback {
			s.writebacks.Add(-1)
		}
		pace.yieldIfDue()
		if size, err = receive(); err == unix.EAGAIN && alone {
			size, err = s.vigil.keep(receive)
		}
		if err == unix.EAGAIN && last && nap(s.fd) {
			size, err = receive()
		}
	}
	return err
}

// stays reports whether a reader is to wait for more, after its burst has ended in err.
func (s *server) stays(err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch err {
	case unix.EAGAIN, unix.EINTR, unix.ENOENT: // ENOENT: the request was taken back
		if s.listening == 1 {
			return true
		}
	case unix.ENODEV, unix.ECONNABORTED: // the mount has gone
	default:
		slog.Error("cannot read the kernel's requests", "error", err)
	}
	s.running--
	s.listening--
	return false
}

func (s *server) beginRequest(caller uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streak++; caller != s.caller && caller != 0 { // 0 is the kernel itself
		s.caller, s.streak = caller, 0
	}
	if isBackground(caller) {
		s.streak = 0
	} else {
		requests.Add(1)
	}
	if s.listening--; !s.patrolDue {
		s.patrolDue = true
		s.patrols.Reset(s.patrolEvery)
	}
}

// endRequest reports whether one thread has been asking alone, and so is likely to leave a processor free,
// and whether no other reader is listening.
func (s *server) endRequest() (alone, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listening++
	return s.streak >= aloneAfter, s.listening == 1
}

// answer returns the reply to a request, which is empty if it needs none.
func (s *server) answer(header *fuse.InHeader, request, room []byte) []byte {
	if reply := answerDirectly(s.served, request, room); reply != nil {
		return reply
	}
	size, status := s.protocol.HandleRequest([][]byte{request}, [][]byte{room})
	if status.Ok() {
		return room[:size]
	}
	return encodeHeader(fuse.OutHeader{Unique: header.Unique, Status: -int32(status)}, 0)
}

func (s *server) send(reply []byte) {
	if len(reply) == 0 {
		return
	}
	if _, err := transfer(unix.SYS_WRITE, s.fd, reply); err != nil && !errors.Is(err, unix.ENOENT) {
		slog.Debug("the kernel refused a reply", "error", err)
	}
}
