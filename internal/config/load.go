package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
)

// MaxSize is the limit of a config file, in bytes.
const MaxSize = 1 << 20

// Load reads and checks a config file. The error lists every fault that was found, one a line.
func Load(path string) (*Config, error) { return load(&reader{file: path}) }

// LoadToManage is [Load] for a command that runs no handler, so variables that only handlers use may be unset.
func LoadToManage(path string) (*Config, error) { return load(&reader{file: path, managing: true}) }

// Parse is [Load] for text that is already in memory. The path labels faults and anchors relative paths.
func Parse(path string, text []byte) (*Config, error) { return (&reader{file: path}).parse(text) }

func load(r *reader) (*Config, error) {
	file, err := os.Open(r.file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w: write one with `afresh init`, or name yours with --config", r.file, fs.ErrNotExist)
	} else if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	return r.parse(text)
}

func (r *reader) parse(text []byte) (*Config, error) {
	var err error
	if r.dir, err = filepath.Abs(filepath.Dir(r.file)); err != nil {
		return nil, fmt.Errorf("find the config's folder: %w", err)
	}
	var c *Config
	if root := r.document(text); root != nil {
		c = r.config(&value{reader: r, node: root, line: root.Line})
	}
	if err := r.report(); err != nil {
		return nil, err
	}
	return c, nil
}

func (r *reader) config(root *value) *Config {
	top := root.settings(topKeys)
	c := &Config{File: r.file, Listen: DefaultListen, Token: top["token"].text(), Data: DefaultData}
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII-1 }) {
		top["token"].fault("it holds a space, a line break or an accent: use letters, digits and punctuation")
	}
	if listen := top["listen"]; listen != nil {
		c.Listen = convert(listen, parseListen)
		if c.Listen != "" && c.Listen != ListenOff && !isLoopback(c.Listen) && top["token"] == nil {
			listen.fault("other hosts could reach this address: add `token: ${AFRESH_TOKEN}`, or listen on 127.0.0.1")
		}
	}
	if top["data"] != nil {
		c.Data = convert(top["data"], expandHome)
	}
	if !filepath.IsAbs(c.Data) {
		c.Data = filepath.Join(r.dir, c.Data)
	}

	jobs := root.require(top, "jobs", "list them under `jobs:`, as `afresh init` does")
	entries := jobs.nonEmpty().names()
	if len(entries) > maxJobs {
		jobs.fault("there are %d, and the limit is %d: split the file", len(entries), maxJobs)
		return nil
	}
	for _, entry := range entries {
		job := entry.job()
		checkApart(job, c.Jobs, entry)
		c.Jobs = append(c.Jobs, job)
	}
	return c
}

func parseListen(address string) (string, error) {
	if strings.EqualFold(address, ListenOff) {
		return ListenOff, nil
	}
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || strings.ContainsAny(address, "/ ") {
		return "", errors.New("write a host and a port, such as " + DefaultListen + ", or off")
	}
	return address, nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func expandHome(path string) (string, error) {
	rest, ok := strings.CutPrefix(path, "~/")
	if !ok {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, rest), err
}
