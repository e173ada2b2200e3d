package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

// writeError answers a call with an error, in the call's protocol.
func writeError(w http.ResponseWriter, c Call, status int, code, message string) {
	blame := "Sender"
	if status >= http.StatusInternalServerError {
		blame = "Receiver"
	}
	if c.form != nil {
		w.Header().Set("Content-Type", "text/xml")
		w.WriteHeader(status)
		fmt.Fprintf(w, "<ErrorResponse><Error><Type>%s</Type><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>",
			blame, code, html.EscapeString(message))
		return
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	if c.Service == "sqs" {
		w.Header().Set("X-Amzn-Query-Error", code+";"+blame)
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"__type": "com.amazonaws." + c.Service + "#" + code, "message": message})
}

// withoutEntries returns the body of a batch call less some entries, and the ids of those that it had.
func withoutEntries(c Call, ids []string) (body []byte, removed []string, err error) {
	var kept []int
	for i, entry := range c.Entries {
		if c.batch() && slices.Contains(ids, entry.ID) {
			removed = append(removed, entry.ID)
		} else {
			kept = append(kept, i)
		}
	}
	switch {
	case len(removed) == 0:
		body = c.Raw
	case c.form != nil:
		body = keepFormEntries(c, kept)
	default:
		body, err = editList(c.Raw, "Entries", func(all []json.RawMessage) (some []json.RawMessage) {
			for _, i := range kept {
				some = append(some, all[i])
			}
			return some
		})
	}
	return body, removed, err
}

func keepFormEntries(c Call, kept []int) []byte {
	prefix, form := c.entriesPrefix(), url.Values{}
	for _, name := range []string{"Action", "Version", "QueueUrl", "TopicArn"} {
		if c.form.Has(name) {
			form[name] = c.form[name]
		}
	}
	entries := members(c.form, prefix)
	for n, i := range kept {
		for name, value := range entries[i] {
			form[prefix+"."+strconv.Itoa(n+1)+"."+name] = value
		}
	}
	return []byte(form.Encode())
}

// emptyBatchReply is the reply to a batch of which no entry reached the server.
func emptyBatchReply(c Call) []byte {
	if c.form == nil {
		return []byte(`{"Successful":[]}`)
	}
	return fmt.Appendf(nil, "<%[1]sResponse><%[1]sResult></%[1]sResult></%[1]sResponse>", c.Action)
}

// withFailures adds failed entries to the reply to a batch.
func withFailures(c Call, reply []byte, ids []string, f Fault) ([]byte, error) {
	if len(ids) == 0 {
		return reply, nil
	}
	if c.form == nil {
		return editList(reply, "Failed", func(failed []json.RawMessage) []json.RawMessage {
			for _, id := range ids {
				failed = append(failed, fmt.Appendf(nil, `{"Id":%q,"Code":%q,"SenderFault":%t,"Message":"injected failure"}`, id, f.code(), f.SenderFault))
			}
			return failed
		})
	}
	element, list := "BatchResultErrorEntry", "%s"
	if c.Service == "sns" {
		element, list = "member", "<Failed>%s</Failed>"
	}
	var failed []byte
	for _, id := range ids {
		failed = fmt.Appendf(failed, "<%[1]s><Id>%[2]s</Id><Code>%[3]s</Code><SenderFault>%[4]t</SenderFault><Message>injected failure</Message></%[1]s>",
			element, id, f.code(), f.SenderFault)
	}
	end := "</" + c.Action + "Result>"
	return bytes.Replace(reply, []byte(end), fmt.Appendf(nil, list+end, failed), 1), nil
}

// editList changes one list in a JSON object.
func editList(object []byte, name string, edit func([]json.RawMessage) []json.RawMessage) ([]byte, error) {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(object, &fields)
	var list []json.RawMessage
	if err == nil && fields[name] != nil {
		err = json.Unmarshal(fields[name], &list)
	}
	if err == nil {
		fields[name], err = json.Marshal(edit(list))
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}
