package workspace

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"stagefs/control"
)

const recordName = "daemon.json"

// Record is what a daemon leaves for clients, and for its successor if it is killed. A workspace
// that has one is known: the directories below it belong to it.
type Record struct {
	Root   control.Path  `json:"root"`
	PID    int           `json:"pid"`
	Socket control.Path  `json:"socket"`
	Mounts []MountRecord `json:"mounts"`
}

// MountRecord is a mount point that may be in use.
type MountRecord struct {
	Session string       `json:"session"`
	Dir     control.Path `json:"dir"`
	// Made is set if the daemon made the directory, and so may remove it.
	Made bool `json:"made"`
}

// ReadRecord reads the record of the last daemon.
func (w Workspace) ReadRecord() (Record, error) { return readRecord(w.StateDir) }

func readRecord(stateDir string) (Record, error) {
	var record Record
	data, err := os.ReadFile(filepath.Join(stateDir, recordName))
	if err != nil {
		return record, err
	}
	err = json.Unmarshal(data, &record)
	return record, err
}

// WriteRecord replaces the record. Only the holder of DaemonLock calls it. It does not sync, since
// neither sockets nor mounts outlive a power cut.
func (w Workspace) WriteRecord(record Record) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	path := filepath.Join(w.StateDir, recordName)
	err = os.WriteFile(path+".new", data, 0o600)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		// The daemon must start on a full disk, since only it can free the store's share.
		return overwrite(path, data)
	} else if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// overwrite reuses the block that a file has.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

// Forget removes the record, so that a directory where nothing was staged claims none below it.
func (w Workspace) Forget() error { return os.Remove(filepath.Join(w.StateDir, recordName)) }

func (w Workspace) isKnown() bool {
	_, err := os.Lstat(filepath.Join(w.StateDir, recordName))
	return err == nil
}
