package config

import "errors"

// Load reads and checks a config file. The error lists every fault that was found, one a line.
func Load(path string) (*Config, error) { return nil, errors.ErrUnsupported }

// LoadToManage is [Load] for a command that runs no handler, so variables that only handlers use may be unset.
func LoadToManage(path string) (*Config, error) { return nil, errors.ErrUnsupported }

// Parse is [Load] for text that is already in memory. The path labels faults and anchors relative paths.
func Parse(path string, text []byte) (*Config, error) { return nil, errors.ErrUnsupported }
