package cli

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/config"
)

const (
	controlFile   = "control.json"
	controlFormat = 1
)

// A control tells commands how to reach the "afresh run" that holds the embedded store. It lies in the
// data folder, for its owner alone to read. Both ends prove by TLS that they know its seed, so nothing
// is sent to whatever else may have taken the port since.
type control struct {
	Format  int    `json:"format"`
	Process int    `json:"process"`
	Address string `json:"address"`
	Seed    []byte `json:"seed"`
	// Queues has each job's queue, to tell a run of another config from one of this.
	Queues map[string]string `json:"queues"`
}

// serveControl serves the API to commands on a loopback port of its own, whatever the config's listen says.
func serveControl(cfg *config.Config, handler http.Handler, logger *slog.Logger) (stop func(), err error) {
	c := control{Format: controlFormat, Process: os.Getpid(), Seed: make([]byte, ed25519.SeedSize), Queues: map[string]string{}}
	rand.Read(c.Seed)
	for _, job := range cfg.Jobs {
		c.Queues[job.Name] = job.Queue.Label
	}
	secured, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", secured)
	if err != nil {
		return nil, err
	}
	c.Address = listener.Addr().String()
	path := filepath.Join(cfg.Data, controlFile)
	if err := c.write(path); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	stopServer := serveHTTP(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+cfg.Token)
		handler.ServeHTTP(w, r)
	}), logger)
	return func() {
		os.Remove(path)
		stopServer()
	}, nil
}

// write replaces the file in one step. A temporary file has the mode 0600.
func (c control) write(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), controlFile+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(c), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// tlsConfig suits both ends: each shows the certificate that the seed gives, and trusts no other.
func (c control) tlsConfig() (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(c.Seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		IPAddresses:  []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter:     time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(signed)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13,
	}, nil
}

// A runner is an "afresh run" that holds the embedded store, and has answered.
type runner struct {
	control
	client *api.Client
}

// findRunner returns the run that holds a data folder. Without an error, nil means that none answers.
func findRunner(ctx context.Context, data string) (*runner, error) {
	path := filepath.Join(data, controlFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("%w: run this command as the user of \"afresh run\", or use --server", err)
	}
	r := new(runner)
	if err != nil || json.Unmarshal(text, &r.control) != nil || r.Format != controlFormat || len(r.Seed) != ed25519.SeedSize {
		return nil, nil
	}
	secured, err := r.tlsConfig()
	if err != nil {
		return nil, err
	}
	r.client = &api.Client{URL: "https://" + r.Address, Transport: &http.Transport{TLSClientConfig: secured}}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if r.client.Health(ctx) != nil {
		return nil, nil
	}
	return r, nil
}

// serves checks that the run knows a job as the config has it now.
func (r *runner) serves(cfg *config.Config, job *config.Job) error {
	if queue, ok := r.Queues[job.Name]; ok && queue == job.Queue.Label {
		return nil
	}
	return withCode(exitConfig, fmt.Errorf("\"afresh run\" (process %d) holds %s, and does not know job %s as %s has it: "+
		"restart it or, if it runs another config, give each its own data folder", r.Process, cfg.Data, job.Name, cfg.File))
}
