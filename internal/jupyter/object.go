package jupyter

import (
	"maps"
	"slices"
	"strconv"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// object is a JSON object under construction, without its closing brace. Content is built this way and not
// marshalled so that bulk data is copied once and never scanned again, and so that no field can come out
// as null or be left out: either aborts a notebook in nbclient. For a 20 MB display this takes about 11 ms of
// CPU and jsonio.Marshal 130 ms, where the whole benchmark row takes 47 ms.
type object []byte

// newObject returns an empty object with room for size bytes of values.
func newObject(size int) object { return append(make(object, 0, size+128), '{') }

// okReply starts the content of a reply that reports success.
func okReply() object { return newObject(0).text("status", "ok") }

func (o object) key(name string) object {
	if o[len(o)-1] != '{' {
		o = append(o, ',')
	}
	return append(jsonio.AppendString(o, name), ':')
}

func (o object) text(name, value string) object { return jsonio.AppendString(o.key(name), value) }

func (o object) number(name string, value int) object {
	return strconv.AppendInt(o.key(name), int64(value), 10)
}

func (o object) decimal(name string, value float64) object {
	return strconv.AppendFloat(o.key(name), value, 'f', 1, 64)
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
		o = jsonio.AppendString(o, value)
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
