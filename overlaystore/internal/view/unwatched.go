package view

import "time"

// ShortLife is how long the kernel may keep an answer that no watch stands behind.
const ShortLife = 40 * time.Millisecond

// volatile reports whether a directory can change without the view being told. d may be nil.
func (v *View) volatile(d *node) bool { return d != nil && d.Origin != "" && d.dir.watch == 0 }

// maybeLinkedUnwatched reports whether a real file could be edited through a name that has no watch.
func (v *View) maybeLinkedUnwatched(n *node) bool {
	return v.shortOfWatches && n.realLinks > 1 && n.dir == nil && v.mirrors(n)
}

func (v *View) promiseBriefly(volatile bool) bool {
	if volatile && v.kernel != nil {
		// The kernel counts in ticks of up to 10 ms, and rounds up.
		v.shortUntil = time.Now().Add(ShortLife + 20*time.Millisecond)
	}
	return volatile
}

// oldPages is content that the kernel must forget before a handler replies. With no watch, a request
// is what finds an edit, and its caller's next read could overtake an ordinary notice.
type oldPages []Notice

func (p *oldPages) add(n *node) { *p = append(*p, Notice{What: Content, Node: n.ID}) }

// freshAttr is attr, and adds to old a volatile file whose real content has changed.
func (a Access) freshAttr(n *node, old *oldPages) Attr {
	attr := a.shownAttr(n)
	if n.oldPages && attr.Volatile && a.source == FromMount {
		n.oldPages = false
		old.add(n)
	}
	return attr
}

// drop is called with no lock held. The kernel waits for reads of those pages, which may be queued
// behind the handler, so the handler waits only briefly.
func (p *oldPages) drop(v *View) {
	notices := *p
	if len(notices) == 0 {
		return
	}
	v.mu.Lock()
	kernel := v.kernel
	v.mu.Unlock()
	if kernel == nil {
		return
	}
	dropped := make(chan struct{})
	go func() {
		kernel.Invalidate(notices)
		close(dropped)
	}()
	select {
	case <-dropped:
	case <-time.After(time.Second):
	}
}
