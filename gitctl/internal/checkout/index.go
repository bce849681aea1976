package checkout

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"sort"
	"strconv"
	"time"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// No git command prints or sets the stat data of an index at the speed that a new session needs, so
// this file reads the format itself: see gitformat-index(5). It looks only at the entries.

// indexEntry points into the content of an index.
type indexEntry struct {
	path, id string
	// stat has the ten numbers that the entry starts with.
	stat            []byte
	flags, extended uint16
	// blobSize is not in an index; a describer fills it in.
	blobSize int64
	isSized  bool
}

// The places in indexEntry.stat.
const (
	ctimeAt  = 0
	mtimeAt  = 8
	inoAt    = 20
	modeAt   = 24
	uidAt    = 28
	gidAt    = 32
	sizeAt   = 36
	statSize = 40
)

const (
	flagAssumeUnchanged = 0x8000
	flagExtended        = 0x4000
	flagStage           = 0x3000
	extendedSkip        = 0x4000
)

// parseIndex returns the entries up to the first that is malformed. Of a split index it has only
// those of the file itself.
func parseIndex(content []byte, format repo.Format) []indexEntry {
	const headerSize, flagsSize = 12, 2
	if len(content) < headerSize || string(content[:4]) != "DIRC" {
		return nil
	}
	version, count := binary.BigEndian.Uint32(content[4:]), binary.BigEndian.Uint32(content[8:])
	flagsAt := statSize + newHash(format).Size()
	entries := make([]indexEntry, 0, min(int(count), len(content)/flagsAt))
	rest, previous := content[headerSize:], ""
	for ; count > 0 && len(rest) > flagsAt+2*flagsSize; count-- {
		entry := indexEntry{stat: rest[:statSize], id: hex.EncodeToString(rest[statSize:flagsAt]), flags: binary.BigEndian.Uint16(rest[flagsAt:])}
		at := flagsAt + flagsSize
		if entry.flags&flagExtended != 0 {
			entry.extended, at = binary.BigEndian.Uint16(rest[at:]), at+flagsSize
		}
		if version == 4 {
			dropped, size := readOffset(rest[at:])
			if dropped > len(previous) {
				break
			}
			entry.path, at = previous[:len(previous)-dropped], at+size
		}
		length := bytes.IndexByte(rest[at:], 0)
		if length < 0 {
			break
		}
		entry.path += string(rest[at : at+length])
		if at += length + 1; version != 4 {
			at = (at + 7) &^ 7
		}
		entries, rest, previous = append(entries, entry), rest[min(at, len(rest)):], entry.path
	}
	return entries
}

// readOffset reads git's own kind of variable-length number.
func readOffset(data []byte) (value, size int) {
	const more, longest = 0x80, 4
	for size < min(len(data), longest) {
		b := data[size]
		if value, size = value<<7|int(b&^more), size+1; b&more == 0 {
			break
		}
		value++
	}
	return value, size
}

func (e indexEntry) number(at int) uint32 { return binary.BigEndian.Uint32(e.stat[at:]) }

func (e indexEntry) time(at int) int64 {
	return int64(e.number(at))*int64(time.Second) + int64(e.number(at+4))
}

func (e indexEntry) isSkipped() bool { return e.extended&extendedSkip != 0 }

func (e indexEntry) plain() repo.Entry {
	return repo.Entry{Path: e.path, Mode: strconv.FormatUint(uint64(e.number(modeAt)), 8), ID: e.id, SkipWorktree: e.isSkipped()}
}

// setStat makes git take the file that the view shows for unchanged, without reading it.
func (e indexEntry) setStat(file *overlaystore.GroundFile, mtime, ctime int64) {
	put := func(at int, value int64) { binary.BigEndian.PutUint32(e.stat[at:], uint32(value)) }
	putTime := func(at int, value int64) {
		put(at, value/int64(time.Second))
		put(at+4, value%int64(time.Second))
	}
	putTime(ctimeAt, ctime)
	putTime(mtimeAt, mtime)
	put(inoAt, int64(file.Ino))
	put(uidAt, owner.uid)
	put(gidAt, owner.gid)
	put(sizeAt, file.Size)
}

var owner = struct{ uid, gid int64 }{int64(os.Getuid()), int64(os.Getgid())}

// sealIndex renews the checksum at the end.
func sealIndex(content []byte, format repo.Format) {
	sum := newHash(format)
	end := len(content) - sum.Size()
	sum.Write(content[:end])
	copy(content[end:], sum.Sum(nil))
}

// knownFile is a real file that git has found to have the content of a blob.
type knownFile struct {
	id    string
	stamp overlaystore.GroundStamp
	// certain is unset if the file may have been written again within the same tick of the clock.
	certain bool
}

// knownFiles is what the real index says of the real files.
type knownFiles struct {
	entries []indexEntry
	written int64
}

// readKnownFiles is only a short cut, so an index that cannot be read says nothing.
func readKnownFiles(gitDir string, format repo.Format) knownFiles {
	name := filepath.Join(gitDir, "index")
	// In this order, a newer index is judged by an older time, and so trusted less.
	info, err := os.Stat(name)
	if err != nil {
		return knownFiles{}
	}
	content, _ := os.ReadFile(name)
	return knownFiles{parseIndex(content, format), info.ModTime().UnixNano()}
}

func (k knownFiles) at(path string) knownFile {
	entry := findEntry(k.entries, path)
	if entry == nil || entry.flags&(flagAssumeUnchanged|flagStage) != 0 || entry.extended != 0 {
		return knownFile{}
	}
	stamp := overlaystore.GroundStamp{Ino: entry.number(inoAt), Size: entry.number(sizeAt), Mtime: entry.time(mtimeAt), Ctime: entry.time(ctimeAt)}
	return knownFile{entry.id, stamp, max(stamp.Mtime, stamp.Ctime) < k.written}
}

// findEntry returns nil if there is none.
func findEntry(sorted []indexEntry, path string) *indexEntry {
	at := sort.Search(len(sorted), func(i int) bool { return sorted[i].path >= path })
	if at == len(sorted) || sorted[at].path != path {
		return nil
	}
	return &sorted[at]
}
