package device

import (
	"bytes"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// The opcodes of the requests that making a file takes.
const (
	opLookup   = 1
	opSetattr  = 4
	opMknod    = 8
	opWrite    = 16
	opGetxattr = 22
)

// reservedName is go-fuse's. A file that was made under it could not be removed.
var reservedName = []byte(".go-fuse-epoll-hack\x00")

const replyHeaderSize = int(unsafe.Sizeof(fuse.OutHeader{}))

// split returns the fixed part of a request, and what follows it.
func split[In fuse.InHeader | fuse.SetAttrIn | fuse.MknodIn | fuse.WriteIn | fuse.GetXAttrIn](request []byte) (*In, []byte) {
	in := (*In)(unsafe.Pointer(&request[0]))
	return in, request[unsafe.Sizeof(*in):]
}

// place clears the room for the fixed part of a reply, and returns it with its size.
func place[Out fuse.EntryOut | fuse.AttrOut | fuse.WriteOut | fuse.GetXAttrOut](room []byte) (*Out, int) {
	out := (*Out)(unsafe.Pointer(&room[replyHeaderSize]))
	var empty Out
	*out = empty
	return out, int(unsafe.Sizeof(empty))
}

func nameIn(rest []byte) string { return string(rest[:bytes.IndexByte(rest, 0)]) }

// answerDirectly answers the most frequent requests, and returns nil for any other. go-fuse's protocol
// server allocates a kilobyte for each, which with its collection took a tenth of the daemon's time.
func answerDirectly(served fuse.RawFileSystem, request, room []byte) (reply []byte) {
	header, rest := split[fuse.InHeader](request)
	var status fuse.Status
	var size int
	switch header.Opcode {
	case opLookup:
		if bytes.HasPrefix(rest, reservedName) {
			return nil
		}
		out, outSize := place[fuse.EntryOut](room)
		status, size = served.Lookup(nil, header, nameIn(rest), out), outSize
	case opMknod:
		in, rest := split[fuse.MknodIn](request)
		out, outSize := place[fuse.EntryOut](room)
		status, size = served.Mknod(nil, in, nameIn(rest), out), outSize
	case opSetattr:
		in, _ := split[fuse.SetAttrIn](request)
		out, outSize := place[fuse.AttrOut](room)
		status, size = served.SetAttr(nil, in, out), outSize
	case opWrite:
		in, data := split[fuse.WriteIn](request)
		out, outSize := place[fuse.WriteOut](room)
		out.Size, status = served.Write(nil, in, data)
		size = outSize
	case opGetxattr:
		status, size = getXattr(served, request, room)
	default:
		return nil
	}
	if !status.Ok() {
		size = 0
	}
	reply = room[:replyHeaderSize+size]
	*(*fuse.OutHeader)(unsafe.Pointer(&reply[0])) = fuse.OutHeader{Length: uint32(len(reply)), Status: -int32(status), Unique: header.Unique}
	return reply
}

func getXattr(served fuse.RawFileSystem, request, room []byte) (fuse.Status, int) {
	in, rest := split[fuse.GetXAttrIn](request)
	length, status := served.GetXAttr(nil, &in.InHeader, nameIn(rest), room[replyHeaderSize:][:in.Size])
	if in.Size > 0 {
		return status, int(length)
	}
	// The caller wants only the length.
	out, size := place[fuse.GetXAttrOut](room)
	out.Size = length
	if status == fuse.ERANGE {
		status = fuse.OK
	}
	return status, size
}
