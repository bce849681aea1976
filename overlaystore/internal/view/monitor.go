package view

import (
	"bytes"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/relpath"
)

// A file monitor (core.fsmonitor) tells git which files to look at. One that watches the real tree
// would hide the session's edits, so it must be off in a mount, where no variable of ours reaches git.
// Programs there see the configuration of a repository that has a monitor with a section added, which
// includes a file that only the mount has. Neither is part of the session.
const (
	monitorOffName = "stagefs-view.config"
	// Before git 2.36, "false" would be the name of a monitor.
	monitorOffText = "[core]\n\tfsmonitor =\n"
	// The condition always holds. It keeps git from adding the user's own includes to this section.
	monitorOffSection = "[includeIf \"gitdir:/**\"]\n\tpath = " + monitorOffName + " # only in a stagefs view\n"
)

// MonitorPolicy is a Policy that knows of file monitors.
type MonitorPolicy interface {
	// Monitored reports whether path is the configuration of a repository that has a file monitor.
	Monitored(path string) bool
}

// An addendum is what the mount shows after a file's content.
type addendum uint8

const (
	noAddendum addendum = iota
	includesMonitorOff
	isMonitorOff
	// editedInPlace has none, and never gets one: its writer goes by the offsets that it has seen.
	editedInPlace
)

func isConfigName(name string) bool { return name == "config" || name == "config.worktree" }

func (n *node) mayBeConfig() bool {
	return len(n.links) == 1 && isConfigName(n.name()) && n.IsRegular()
}

func (n *node) addendumText() string {
	switch {
	case n.addendum == isMonitorOff:
		return monitorOffText
	case n.addendum == includesMonitorOff && (n.mayBeConfig() || !n.named()):
		return "\n" + monitorOffSection
	}
	return ""
}

// prepareAttr asks for the errands that describing a node takes.
func (a Access) prepareAttr(n *node) error {
	v := a.v
	if a.source != FromMount || !n.mayBeConfig() || n.addendum == editedInPlace || slices.Contains(v.checkedConfigs, n) {
		return v.prepareMtime(n)
	}
	policy, knowsMonitors := v.Policy.(MonitorPolicy)
	path := n.path()
	if !knowsMonitors || !relpath.InGit(path) {
		return v.prepareMtime(n)
	}
	return v.need(func(*findings) error {
		var monitored bool
		v.aside(func() { monitored = policy.Monitored(path) })
		v.checkedConfigs = append(v.checkedConfigs, n)
		switch {
		case n.addendum == editedInPlace:
		case monitored:
			n.addendum = includesMonitorOff
			v.hasAddenda.Store(true)
		default:
			n.addendum = noAddendum
		}
		return nil
	})
}

// recheckMonitors is for the configuration outside the project, which nothing watches.
func (v *View) recheckMonitors() {
	for _, n := range v.checkedConfigs {
		v.staleNode(n, Attributes)
	}
	v.checkedConfigs = nil
}

// shownAttr is attr as this caller sees it.
func (a Access) shownAttr(n *node) Attr {
	attr := a.v.attr(n)
	if n.addendum != noAddendum && a.source == FromMount {
		attr.Size += int64(len(n.addendumText()))
	}
	return attr
}

// monitorOffFile answers the lookup of a name that d does not have; nil unless it is that file's.
func (a Access) monitorOffFile(d *node, name string) *node {
	if name != monitorOffName || a.source != FromMount || !a.v.hasAddenda.Load() || gitDir(d) == nil {
		return nil
	}
	n := a.v.makeNode(d, NewNode{Mode: unix.S_IFREG | 0o444, UID: d.UID, GID: d.GID})
	n.addendum = isMonitorOff
	a.v.nodes[n.ID] = n
	return n
}

// addendumOf returns what this caller sees after a file's content.
func (a Access) addendumOf(id uint64) string {
	v := a.v
	if a.source != FromMount || !v.hasAddenda.Load() {
		return ""
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if n := v.nodes[id]; n != nil {
		return n.addendumText()
	}
	return ""
}

// absorbAddendum makes the addendum content, before an edit by offset. That is rare: git replaces the file.
func (a Access) absorbAddendum(id uint64) error {
	text := a.addendumOf(id)
	if text == "" {
		return nil
	}
	a.v.mu.Lock()
	n, err := a.v.node(id)
	var end int64
	if err == nil {
		n.addendum, end = editedInPlace, n.Size
	}
	a.v.mu.Unlock()
	if err == nil {
		_, err = a.Write(id, []byte(text), end, WriteOptions{})
	}
	return err
}

// dropMonitorOffSection takes the section out of a file that is about to replace a configuration,
// from which its writer has copied it. The kernel must then forget the pages that it adds to old.
func (a Access) dropMonitorOffSection(dir uint64, name string, old *oldPages) error {
	const maxConfig = 16 << 20
	v := a.v
	v.mu.Lock()
	e := v.entryIn(dir, name)
	if e == nil || !e.node.IsRegular() || v.mirrors(e.node) || gitDir(e.parent) == nil || e.node.Size > maxConfig {
		v.unlock()
		return nil
	}
	n, content := e.node, make([]byte, e.node.Size)
	v.unlock()
	count, err := a.Read(n.ID, content, 0)
	before, after, found := bytes.Cut(content[:count], []byte(monitorOffSection))
	if err != nil || !found {
		return err
	}
	// The empty line before the section is ours too.
	if bytes.HasSuffix(before, []byte("\n\n")) {
		before = bytes.TrimSuffix(before, []byte("\n"))
	}
	old.add(n)
	if _, err := a.Write(n.ID, after, int64(len(before)), WriteOptions{}); err != nil {
		return err
	}
	return a.truncate(n.ID, int64(len(before)+len(after)))
}

// reconsiderAddendum follows a rename, which may have made a file a configuration or ended that.
func (v *View) reconsiderAddendum(m move, n *node) {
	if n.dir == nil && (isConfigName(m.oldName) || isConfigName(m.newName)) && v.hasAddenda.Load() {
		v.checkedConfigs = slices.DeleteFunc(v.checkedConfigs, func(checked *node) bool { return checked == n })
		v.staleNode(n, Content)
	}
}
