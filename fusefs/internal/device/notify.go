package device

import (
	"encoding/binary"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// ForgetAttributes makes the kernel ask for a node's attributes again.
func (d *Device) ForgetAttributes(node uint64) {
	notify(d, fuse.NOTIFY_INVAL_INODE, fuse.NotifyInvalInodeOut{Ino: node, Off: -1}, "")
}

// ForgetContent does the same for its pages too.
func (d *Device) ForgetContent(node uint64) {
	notify(d, fuse.NOTIFY_INVAL_INODE, fuse.NotifyInvalInodeOut{Ino: node}, "")
}

// ForgetName makes the kernel look a name up again. It waits for the requests in flight in dir.
func (d *Device) ForgetName(dir uint64, name string) {
	notify(d, fuse.NOTIFY_INVAL_ENTRY, fuse.NotifyInvalEntryOut{Parent: dir, NameLen: uint32(len(name))}, name+"\x00")
}

// ExpireName is ForgetName for a name that may be somebody's working directory. Before Linux 6.2 they are the same.
func (d *Device) ExpireName(dir uint64, name string) {
	notify(d, fuse.NOTIFY_INVAL_ENTRY, fuse.NotifyInvalEntryOut{Parent: dir, NameLen: uint32(len(name)), Flags: fuse.EXPIRE_ONLY}, name+"\x00")
}

// Unlink is ForgetName for a name that node has lost.
func (d *Device) Unlink(dir, node uint64, name string) {
	notify(d, fuse.NOTIFY_DELETE, fuse.NotifyInvalDeleteOut{Parent: dir, Child: node, NameLen: uint32(len(name))}, name+"\x00")
}

type notice interface {
	fuse.NotifyInvalInodeOut | fuse.NotifyInvalEntryOut | fuse.NotifyInvalDeleteOut
}

// notify ignores the kernel's answer, which only says that it had already forgotten.
func notify[Notice notice](d *Device, code fuse.Status, body Notice, name string) {
	message := encodeHeader(fuse.OutHeader{Status: -int32(code)}, binary.Size(body)+len(name))
	message, _ = binary.Append(message, binary.NativeEndian, body) // its size is fixed
	_ = d.shared.Control(func(fd uintptr) { _, _ = unix.Write(int(fd), append(message, name...)) })
}

// encodeHeader starts a message to the kernel, with room for the rest.
func encodeHeader(header fuse.OutHeader, rest int) []byte {
	header.Length = uint32(binary.Size(header) + rest)
	message, _ := binary.Append(make([]byte, 0, header.Length), binary.NativeEndian, header) // its size is fixed
	return message
}
