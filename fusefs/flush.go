package fusefs

import "stagefs/fusefs/internal/mapped"

// flush returns when the pages that programs have dirtied through shared mappings are in the view.
func (m *Mount) flush() error {
	device := m.device.Load()
	if device == nil || m.detached.Load() {
		return nil
	}
	// Unmapping starts the writes, and on older kernels does not wait for them.
	device.AwaitWriteback()
	if m.options.idle() {
		return nil
	}
	if m.options.Flush != nil {
		if err := m.options.Flush(m.dir); err != nil && !m.detached.Load() {
			return err
		}
	}
	for _, missed := range mapped.WriteBack(m.dir, m.mappedFiles()) {
		if missed.Node != 0 {
			device.ForgetContent(missed.Node) // the kernel writes a dirty page before it drops it
		}
	}
	return nil
}

func (m *Mount) mappedFiles() (files []mapped.File) {
	found, err := m.mappings.Files()
	if m.isImmediate() {
		return found
	}
	// Where it cannot look, as into other users' processes, every cached file may be mapped.
	var inos []uint64
	if err == nil && !m.options.AllowOther {
		if len(found) == 0 {
			return nil
		}
		for _, file := range found {
			inos = append(inos, file.Ino)
		}
	}
	m.view.EachWithPages(inos, func(node, ino uint64, path string) {
		files = append(files, mapped.File{Node: node, Ino: ino, Path: path})
	})
	return files
}
