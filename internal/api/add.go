package api

import (
	"context"
	"net/http"
	"net/url"

	"go.opentelemetry.io/otel/propagation"

	"github.com/afresh-retry/afresh"
)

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
