package sqsqueue

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// The afresh attribute is Binary: a byte of version, a byte for the body's encoding, and then
// the state, the native part and the packed attributes.
const (
	formatVersion = 1
	stateType     = "Binary"
)

// How the body is written.
const (
	bodyPlain = iota
	bodyBase64
	bodyEmpty
)

// noBody stands in for an empty body, which SQS refuses.
const noBody = "(empty)"

// A parcel is a body and attributes as SQS holds them.
type parcel struct {
	body       string
	attributes sqsAttributes
}

// size counts as SQS does.
func (p parcel) size() int {
	n := len(p.body)
	for name, a := range p.attributes {
		n += len(name) + len(aws.ToString(a.DataType)) + len(aws.ToString(a.StringValue)) + len(a.BinaryValue)
	}
	return n
}

// pack makes of any message one that SQS takes and leaves unchanged. What can stay readable does.
func pack(m afresh.Message) parcel {
	p, encoding := parcel{body: string(m.Body), attributes: sqsAttributes{}}, byte(bodyPlain)
	switch {
	case p.body == "":
		p.body, encoding = noBody, bodyEmpty
	case !legalText(p.body):
		p.body, encoding = base64.StdEncoding.EncodeToString(m.Body), bodyBase64
	case len(m.State) == 0 && len(m.Native) == 0 && legalAttributes(m.Attributes):
		return parcel{body: p.body, attributes: toSQS(m.Attributes)}
	}
	packed := afresh.Attributes{}
	for _, name := range slices.Sorted(maps.Keys(m.Attributes)) {
		a := m.Attributes[name]
		if len(p.attributes) < maxAttributes-1 && name != afresh.StateAttribute && legalAttribute(name, a) && !rewritten(a) {
			p.attributes[name] = sqsValue(a)
		} else {
			packed[name] = a
		}
	}
	value := append(make([]byte, 0, len(m.State)+16), formatVersion, encoding)
	value = wire.AppendAttributes(wire.AppendBytes(wire.AppendBytes(value, m.State), m.Native), packed)
	p.attributes[afresh.StateAttribute] = types.MessageAttributeValue{DataType: new(stateType), BinaryValue: value}
	return p
}

// unpack undoes pack. Another producer's message, or one whose afresh attribute is unreadable, comes as it is.
func (p parcel) unpack() afresh.Message {
	if m, ok := p.decode(); ok {
		return m
	}
	return afresh.Message{Body: []byte(p.body), Attributes: fromSQS(p.attributes)}
}

func (p parcel) decode() (m afresh.Message, ok bool) {
	state := p.attributes[afresh.StateAttribute]
	own := state.BinaryValue
	if aws.ToString(state.DataType) != stateType || len(own) < 2 || own[0] != formatVersion {
		return m, false
	}
	r := wire.NewReader(own[2:])
	m.State, m.Native = r.Bytes(), r.Bytes()
	m.Attributes = wire.Attributes[afresh.Attributes](&r)
	if r.Err() != nil || r.More() {
		return m, false
	}
	for name, a := range p.attributes {
		if name == afresh.StateAttribute {
			continue
		}
		if m.Attributes == nil {
			m.Attributes = make(afresh.Attributes, len(p.attributes)-1)
		}
		m.Attributes[name] = attributeOf(a)
	}
	switch own[1] {
	case bodyPlain:
		m.Body = []byte(p.body)
		return m, true
	case bodyBase64:
		var err error
		m.Body, err = base64.StdEncoding.DecodeString(p.body)
		return m, err == nil
	default:
		return m, own[1] == bodyEmpty && p.body == noBody
	}
}
