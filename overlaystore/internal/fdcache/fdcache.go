// Package fdcache keeps descriptors open for as long as the process's limit allows. A descriptor
// that is in use is never closed, so its number cannot be reused under a read or write.
package fdcache

import (
	"container/list"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
)

// Cache closes the least recently used descriptors beyond its limit.
type Cache struct {
	mu    sync.Mutex // guards recent, and the users and place of every File
	limit int
	// recent holds the cached files, most recently used first.
	recent list.List
}

// File is open content, which the cache closes. Whoever gets one from Add or Acquire must Release it.
type File struct {
	*bodies.Content
	cache *Cache
	users int
	place *list.Element // nil once it has left the cache
}

// New returns a cache that takes at most half of the descriptors that the process may open.
func New() *Cache {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	c := &Cache{limit: int(min(limit.Cur/2, 1<<16))}
	// Each time the descriptor table doubles, the call that needed it waits for an RCU grace period.
	// Grow it once, while nobody is waiting.
	go func() {
		if fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, min(c.limit, 16<<10-1)); err == nil {
			_ = unix.Close(fd)
		}
	}()
	return c
}

// Add takes over fd and returns it acquired.
func (c *Cache) Add(fd int) *File { return c.AddContent(bodies.Plain(fd)) }

// AddContent is Add for any content.
func (c *Cache) AddContent(content *bodies.Content) *File {
	file := &File{Content: content, cache: c, users: 1}
	c.mu.Lock()
	defer c.mu.Unlock()
	file.place = c.recent.PushFront(file)
	if c.recent.Len() > c.limit {
		c.recent.Back().Value.(*File).evict()
	}
	return file
}

// Acquire reports whether the descriptor is still cached, and if so holds it open. f may be nil.
func (f *File) Acquire() bool {
	if f == nil {
		return false
	}
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	if f.place == nil {
		return false
	}
	f.users++
	f.cache.recent.MoveToFront(f.place)
	return true
}

// Release ends one use.
func (f *File) Release() {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	f.users--
	f.closeIfUnused()
}

// Drop closes the descriptor once its users have finished. f may be nil.
func (f *File) Drop() {
	if f == nil {
		return
	}
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	if f.place != nil {
		f.evict()
	}
}

func (f *File) evict() {
	f.cache.recent.Remove(f.place)
	f.place = nil
	f.closeIfUnused()
}

func (f *File) closeIfUnused() {
	if f.users == 0 && f.place == nil {
		_ = f.Close()
	}
}
