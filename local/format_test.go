package local

import (
	"bytes"
	"testing"

	"github.com/afresh-retry/afresh"
)

func FuzzHead(f *testing.F) {
	sample := &item{at: 9, indexed: 7}
	sample.Revision, sample.ID, sample.State, sample.Body = 3, "id", []byte("state"), []byte("body")
	sample.Attributes = afresh.Attributes{"a": {Type: "String", Value: "b"}}
	for _, sample.shelf = range []shelf{inHead, underKey, 5} {
		f.Add(appendHead(nil, sample))
	}
	f.Fuzz(func(t *testing.T, head []byte) {
		first, err := readHead("k", head)
		if err != nil {
			return
		}
		written := appendHead(nil, first)
		if second, err := readHead("k", written); err != nil || !bytes.Equal(appendHead(nil, second), written) {
			t.Fatalf("%+v reads back as %+v, %v", first, second, err)
		}
	})
}
