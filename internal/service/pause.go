package service

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A pauseMarker is the path of an empty file that exists while a job without a ledger is paused.
// Every process that shares the data folder sees it.
type pauseMarker string

func (m pauseMarker) Paused(context.Context, string) (bool, error) {
	_, err := os.Stat(string(m))
	return err == nil, unlessMissing(err)
}

func (m pauseMarker) SetPaused(_ context.Context, _ string, paused bool) error {
	if !paused {
		return unlessMissing(os.Remove(string(m)))
	}
	if err := os.MkdirAll(filepath.Dir(string(m)), 0o700); err != nil {
		return err
	}
	file, err := os.Create(string(m))
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
