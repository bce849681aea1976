package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"sync"
	"time"
	"unicode/utf8"

	"stagefs/overlaystore"
)

var hashPattern = regexp.MustCompile(`^sha256:[0-9a-fA-F]{64}$`)

func formatHash(sum []byte) string { return "sha256:" + hex.EncodeToString(sum) }

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return formatHash(sum[:])
}

// digest describes a whole file. A binary one holds a NUL, or is not UTF-8.
type digest struct {
	hash   string
	size   int64
	binary bool
}

type span struct{ offset, length int64 }

// scan reads a file once, so the part that it returns agrees with the digest whoever is writing.
func (c *call) scan(file step, wanted span) (whole digest, part []byte, err error) {
	hash, buffer := sha256.New(), make([]byte, min(file.Size+utf8.UTFMax, 256<<10))
	for ended := false; !ended; {
		count, err := c.view.Read(file.ID, buffer, whole.size)
		switch {
		case err != nil:
			return digest{}, nil, err
		case c.ctx.Err() != nil:
			return digest{}, nil, c.ctx.Err()
		case whole.size > MaxFileBytes:
			return digest{}, nil, errHuge
		}
		chunk := buffer[:count]
		if ended = count < len(buffer); !ended {
			chunk = wholeRunes(chunk)
		}
		hash.Write(chunk)
		whole.binary = whole.binary || bytes.IndexByte(chunk, 0) >= 0 || !utf8.Valid(chunk)
		start := wanted.offset - whole.size
		if from, to := max(start, 0), min(start+wanted.length, int64(len(chunk))); from < to {
			part = append(part, chunk[from:to]...)
		}
		whole.size += int64(len(chunk))
	}
	whole.hash = formatHash(hash.Sum(nil))
	return whole, part, nil
}

// version identifies the content of a file.
type version struct {
	session     *overlaystore.Session
	id          uint64
	size, ctime int64
}

func (c *call) versionOf(attr overlaystore.Attr) version {
	return version{c.session.Session, attr.ID, attr.Size, attr.Ctime}
}

// digestCache keeps the digests of a few large files.
type digestCache struct {
	mu    sync.Mutex // guards known
	known map[version]digest
}

func (d *digestCache) get(v version) (digest, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	whole, found := d.known[v]
	return whole, found
}

func (d *digestCache) put(v version, whole digest) {
	const (
		capacity = 64
		// Within one tick of a filesystem's clock, a file can change and keep its ctime.
		coarsestTick = 2 * time.Second
	)
	if whole.size != v.size || v.size <= defaultReadBytes || time.Since(time.Unix(0, v.ctime)) < coarsestTick {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.known == nil || len(d.known) == capacity {
		d.known = map[version]digest{}
	}
	d.known[v] = whole
}
