package jupyter

import (
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// object is a JSON object under construction, without its closing brace. Content is built this way and not
// marshalled so that bulk data is copied once and never scanned again, and so that no field can come out
// as null or be left out: either aborts a notebook in nbclient.
type object []byte

// newObject returns an empty object with room for size bytes of values.
func newObject(size int) object { return append(make(object, 0, size+128), '{') }

// okReply starts the content of a reply that reports success.
func okReply() object { return newObject(0).text("status", "ok") }

func (o object) key(name string) object {
	if o[len(o)-1] != '{' {
		o = append(o, ',')
	}
	return append(quote(o, name), ':')
}

func (o object) text(name, value string) object { return quote(o.key(name), value) }

func (o object) number(name string, value int) object {
	return strconv.AppendInt(o.key(name), int64(value), 10)
}

func (o object) flag(name string, value bool) object { return strconv.AppendBool(o.key(name), value) }

// raw adds a value that is JSON already, or fallback if there is none.
func (o object) raw(name string, value []byte, fallback string) object {
	if len(value) == 0 || string(value) == "null" {
		return append(o.key(name), fallback...)
	}
	return append(o.key(name), value...)
}

func (o object) texts(name string, values []string) object {
	o = append(o.key(name), '[')
	for i, value := range values {
		if i > 0 {
			o = append(o, ',')
		}
		o = quote(o, value)
	}
	return append(o, ']')
}

// begin opens a nested object, which lasts until the next end.
func (o object) begin(name string) object { return append(o.key(name), '{') }

func (o object) end() object { return append(o, '}') }

func (o object) bundle(name string, b cellrunner.Bundle) object {
	o = o.begin(name)
	for _, mime := range slices.Sorted(maps.Keys(b)) {
		o = o.raw(mime, b[mime], "null")
	}
	return o.end()
}

func (o object) failure(e *cellrunner.CellError) object {
	return o.text("ename", e.Name).text("evalue", e.Value).texts("traceback", e.Traceback)
}

func quote[Text string | []byte](o object, text Text) object {
	o, _ = jsontext.AppendQuote(o, text) // the error only reports that invalid UTF-8 was replaced
	return o
}
