package sqsqueue

import (
	"bytes"
	"maps"
	"strconv"
	"testing"

	"github.com/afresh-retry/afresh"
)

func FuzzPack(f *testing.F) {
	f.Add([]byte("text"), []byte("state"), "name", "String", "value", uint8(1))
	f.Add([]byte(nil), []byte(nil), "AWS.x", "Number", "007.50", uint8(12))
	f.Add([]byte("\x00\xff"), []byte("s"), "a..b", "Binary.gz", "", uint8(9))
	f.Add([]byte("\uffff"), []byte(nil), "afresh", "String.", "\x1b", uint8(10))
	f.Add([]byte(noBody), []byte("s"), "n", "Number", "1e999", uint8(3))
	f.Fuzz(func(t *testing.T, body, state []byte, name, kind, value string, count uint8) {
		m := afresh.Message{Body: body, State: state, Attributes: afresh.Attributes{}}
		for i := range int(count % 16) {
			m.Attributes[name] = afresh.Attribute{Type: kind, Value: value}
			name += strconv.Itoa(i)
		}
		if _, ours := (parcel{string(body), toSQS(m.Attributes)}).decode(); ours && len(state) == 0 {
			t.Skip("no producer's message: afresh wrote it")
		}
		p := pack(m)
		if p.body == "" || !legalText(p.body) || !legalAttributes(fromSQS(p.attributes)) {
			t.Fatalf("SQS would refuse %q with %q", p.body, fromSQS(p.attributes))
		}
		got := p.unpack()
		if !bytes.Equal(got.Body, body) || !bytes.Equal(got.State, state) || !maps.Equal(got.Attributes, m.Attributes) {
			t.Fatalf("%+v came back as %+v", m, got)
		}
	})
}

func FuzzUnpack(f *testing.F) {
	good := pack(afresh.Message{Body: []byte{0}, State: []byte("state"), Attributes: afresh.Attributes{"": {}}})
	whole := string(good.attributes[afresh.StateAttribute].BinaryValue)
	for end := range len(whole) + 1 {
		f.Add(good.body, whole[:end])
	}
	f.Add("not base64", whole)
	f.Add(good.body, whole+"more")
	f.Add(good.body, "\x01\x09\x00\x00\x00")
	f.Fuzz(func(t *testing.T, body, value string) {
		p := parcel{body, toSQS(afresh.Attributes{afresh.StateAttribute: {Type: stateType, Value: value}})}
		m := p.unpack()
		if _, readable := p.decode(); readable || body == "" || value == "" || !legalText(body) {
			return
		}
		if again := pack(m); len(m.State) > 0 || again.body != body || !maps.Equal(fromSQS(again.attributes), fromSQS(p.attributes)) {
			t.Fatalf("the unreadable %q would be sent on as %q with %q", value, again.body, fromSQS(again.attributes))
		}
	})
}
