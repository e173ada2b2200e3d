package rabbitqueue

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// An address is a checked broker URL, and how to connect to it.
type address struct {
	secretURL          string
	host, vhost, queue string
	timeout            time.Duration
	tls                *tls.Config
	logger             *slog.Logger
}

var parameters = []string{
	"queue", "heartbeat", "connection_timeout", "channel_max", "auth_mechanism",
	"cacertfile", "certfile", "keyfile", "server_name_indication",
}

// parseAddress quotes nothing of the URL in its errors: in a mistyped one, any part may be the password.
func parseAddress(text string, o Options) (address, error) {
	errForm := errors.New("the URL is not like amqp://user:password@host:5672/vhost?queue=NAME " +
		"(percent-encode any / ? # @ % or space in the password and the names)")
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || strings.Contains(text, "#") || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return address{}, errForm
	}
	query, queryErr := url.ParseQuery(u.RawQuery)
	uri, err := amqp.ParseURI(text)
	if err != nil || queryErr != nil {
		return address{}, errForm
	}
	for name := range query {
		if !slices.Contains(parameters, name) {
			return address{}, errors.New("the URL has an unknown parameter: use only " + strings.Join(parameters, ", "))
		}
	}
	tlsFiles := uri.CACertFile+uri.CertFile+uri.KeyFile+uri.ServerName != ""
	switch {
	case (tlsFiles || o.TLS != nil) && uri.Scheme != "amqps":
		return address{}, errors.New("there are TLS settings, but the URL is not encrypted: start it with amqps://")
	case tlsFiles && o.TLS != nil:
		return address{}, errors.New("there are TLS settings both in the URL and in Options.TLS: keep one")
	case (uri.CertFile == "") != (uri.KeyFile == ""):
		return address{}, errors.New("a client certificate needs both certfile and keyfile in the URL")
	}
	host := net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
	return address{
		secretURL: text, host: host, vhost: uri.Vhost, queue: query.Get("queue"), tls: o.TLS,
		timeout: cmp.Or(time.Duration(max(uri.ConnectionTimeout, 0))*time.Millisecond, 30*time.Second),
		logger:  cmp.Or(o.Logger, slog.Default()).With("broker", host),
	}, nil
}
