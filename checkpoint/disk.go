package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
)

// Disk makes what was written to a file or a folder durable. A real one is
// (*os.File).Sync; others make a store faster, forgetful or full.
type Disk func(*os.File) error

// SyncFolder makes the entries of a folder durable.
func (sync Disk) SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(sync(folder), folder.Close())
}

// MakeFolder makes a folder that only its owner may read, with its parents, durably.
func (sync Disk) MakeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); errors.Is(err, os.ErrNotExist) && parent != path {
		if err := sync.MakeFolder(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return sync.SyncFolder(parent)
}

// WriteFile replaces a file whole and durably. Only its owner may read it.
func (sync Disk) WriteFile(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = sync.publish(file, path)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// publish gives a finished file its name.
func (sync Disk) publish(file *os.File, path string) error {
	if err := sync(file); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return sync.SyncFolder(filepath.Dir(path))
}
