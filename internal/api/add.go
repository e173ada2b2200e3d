package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	"go.opentelemetry.io/otel/propagation"

	"github.com/afresh-retry/afresh"
)

// attributesHeader is the header that a delivery has, so that a receiver can pass it on.
const attributesHeader = "Afresh-Attributes"

func add(c *call) error {
	options, err := c.addOptions()
	if err != nil {
		return err
	}
	payload, err := c.body("the payload", afresh.MaxPayload)
	if err != nil {
		return err
	}
	key, created, err := c.job.Add(c.traced(), c.query.Get("key"), payload, options...)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if created {
		status = http.StatusCreated
		c.w.Header().Set("Location", taskPath(c.job.Name, key, ""))
	}
	return c.reply(status, Added{Key: key, Created: created})
}

func jobPath(job, rest string) string { return "/v1/jobs/" + url.PathEscape(job) + rest }

func taskPath(job, key, rest string) string {
	if key == "" || key == "." || key == ".." {
		return jobPath(job, "/tasks/"+keyInQuery+rest+"?key="+key)
	}
	return jobPath(job, "/tasks/"+url.PathEscape(key)+rest)
}

// traced returns the request's context, with the caller's W3C trace context if it sent one.
func (c *call) traced() context.Context {
	return propagation.TraceContext{}.Extract(c.r.Context(), propagation.HeaderCarrier(c.r.Header))
}

func (c *call) addOptions() ([]afresh.AddOption, error) {
	var options []afresh.AddOption
	if c.query.Has("delay") {
		delay, err := afresh.ParseDuration(c.query.Get("delay"))
		if err != nil {
			return nil, refusal(CodeInvalid, "delay: %v", err)
		}
		options = append(options, afresh.WithDelay(delay))
	}
	if c.query.Has("group") {
		options = append(options, afresh.WithGroup(c.query.Get("group")))
	}
	attributes, err := parseAttributes(c.r.Header.Get(attributesHeader), c.query["attribute"])
	if len(attributes) > 0 {
		options = append(options, afresh.WithAttributes(attributes))
	}
	return options, err
}

// parseAttributes joins the header's typed attributes and the query's NAME=VALUE strings.
func parseAttributes(header string, pairs []string) (afresh.Attributes, error) {
	if header == "" && len(pairs) == 0 {
		return nil, nil
	}
	var typed map[string]Attribute
	if header != "" {
		text, err := base64.StdEncoding.DecodeString(header)
		if err == nil {
			err = decodeStrictly(text, &typed)
		}
		if err != nil {
			return nil, refusal(CodeInvalid, `cannot use %s: %v: send the base64 of JSON such as {"tenant": {"type": "String", "value": "acme"}}`, attributesHeader, err)
		}
	}
	attributes := afresh.Attributes{}
	for name, a := range typed {
		if (a.Value == nil) == (a.ValueBase64 == nil) {
			return nil, refusal(CodeInvalid, "attribute %.40q needs either value or value_base64", name)
		}
		attributes[name] = afresh.Attribute{Type: a.Type, Value: *cmp.Or(a.Value, new(string(a.ValueBase64)))}
	}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, refusal(CodeInvalid, "attribute %.40q has no value: write attribute=NAME=VALUE", name)
		}
		if _, twice := attributes[name]; twice {
			return nil, refusal(CodeInvalid, "attribute %.40q is there twice: give it once", name)
		}
		attributes[name] = afresh.Attribute{Value: value}
	}
	return attributes, nil
}

func showAttributes(attributes afresh.Attributes) map[string]Attribute {
	shown := make(map[string]Attribute, len(attributes))
	for name, a := range attributes {
		text, raw := textOrBytes([]byte(a.Value))
		shown[name] = Attribute{Type: a.Type, Value: text, ValueBase64: raw}
	}
	return shown
}
