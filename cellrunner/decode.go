package cellrunner

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

const (
	emptyObject = "{}"
	// maxFields bounds the part of a frame that is decoded rather than passed on.
	maxFields = 16 << 20
	// maxForms bounds the MIME types of one bundle.
	maxForms = 1024
	// maxDisplayID bounds the names that a cell's updates are tracked by.
	maxDisplayID = 1024
)

var errMalformed = errors.New("a malformed frame")

// lenient accepts what the JSON writers of Python and Node can produce, such as an escaped lone
// surrogate. Raw bytes that are not UTF-8 are refused before decoding.
var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func unmarshal(data []byte, into any) error {
	if string(data) == emptyObject {
		if _, isText := into.(*string); !isText {
			return nil
		}
	}
	if !utf8.Valid(data) {
		return errMalformed
	}
	return jsonv2.Unmarshal(data, into, lenient)
}

// marshal encodes a request's fields, which are plain values that cannot fail to encode.
func marshal(fields any) []byte {
	data, _ := jsonv2.Marshal(fields, lenient)
	return data
}

func decodeFields(f shimlink.Frame, into any) error {
	if len(f.Parts[0]) > maxFields {
		return errMalformed
	}
	return unmarshal(f.Parts[0], into)
}

// shaped returns valid JSON as it is if it begins with open, and otherwise nil.
func shaped(value json.RawMessage, open byte) json.RawMessage {
	if len(value) > 0 && value[0] == open {
		return value
	}
	return nil
}

func objectOrEmpty(value json.RawMessage) json.RawMessage {
	if shaped(value, '{') == nil {
		return json.RawMessage(emptyObject)
	}
	return value
}

func isJSON(data []byte) bool { return utf8.Valid(data) && jsontext.Value(data).IsValid(lenient) }

func isObject(data []byte) bool { return shaped(data, '{') != nil && isJSON(data) }

// decodeBundle checks a bundle in one pass. Its values stay where they are in data. A form that
// clients would reject, such as HTML that is not a string, is left out.
func decodeBundle(data []byte) (Bundle, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(data), lenient)
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' || !utf8.Valid(data) {
		return nil, errMalformed
	}
	bundle := Bundle{}
	for d.PeekKind() != '}' {
		name, err := d.ReadToken()
		if err != nil || len(bundle) == maxForms {
			return nil, errMalformed
		}
		mime := name.String()
		value, err := d.ReadValue()
		if err != nil {
			return nil, errMalformed
		}
		if value.Kind() == '"' || strings.HasPrefix(mime, "application/") || strings.HasSuffix(mime, "+json") {
			end := int(d.InputOffset())
			bundle[mime] = data[end-len(value) : end : end]
		}
	}
	return bundle, nil
}

// decodeEvent reads a frame that carries output. An exception is cut to errorText bytes.
func decodeEvent(f shimlink.Frame, errorText int) (Event, error) {
	switch f.Type {
	case shimlink.Result, shimlink.Display:
		return decodeDisplay(f)
	case shimlink.CommOut:
		return decodeComm(f)
	case shimlink.Clear:
		var fields struct {
			Wait bool `json:"wait"`
		}
		err := decodeFields(f, &fields)
		return Event{Kind: EventClear, Wait: fields.Wait}, err
	case shimlink.Error:
		var sent exception
		err := unmarshal(f.Parts[0], &sent)
		failure, _ := sent.bounded(errorText)
		return Event{Kind: EventError, Error: failure}, err
	default:
		return Event{}, errMalformed
	}
}

func decodeDisplay(f shimlink.Frame) (Event, error) {
	var fields struct {
		Metadata  json.RawMessage `json:"metadata"`
		DisplayID string          `json:"display_id"`
		Update    bool            `json:"update"`
	}
	if len(f.Parts) < 2 || decodeFields(f, &fields) != nil || fields.Update && fields.DisplayID == "" || len(fields.DisplayID) > maxDisplayID {
		return Event{}, errMalformed
	}
	event := Event{Kind: EventDisplay, Metadata: objectOrEmpty(fields.Metadata), DisplayID: fields.DisplayID, frameSize: f.Size()}
	if f.Type == shimlink.Result {
		event.Kind = EventResult
	} else if fields.Update {
		event.Kind = EventUpdate
	}
	var err error
	if event.Data, err = decodeBundle(f.Parts[1]); err != nil {
		return event, err
	}
	err = addLongForms(event.Data, f.Parts[2:])
	escaped := 0
	for _, value := range event.Data {
		escaped += len(value)
	}
	event.frameSize = max(event.frameSize, escaped)
	return event, err
}

type commFields struct {
	Kind         CommKind `json:"kind"`
	ID           string   `json:"comm_id"`
	TargetName   string   `json:"target_name,omitempty"`
	TargetModule string   `json:"target_module,omitempty"`
}

func (k CommKind) check() error { return oneOf("the comm's kind", k, CommOpen, CommMsg, CommClose) }

func decodeComm(f shimlink.Frame) (Event, error) {
	var fields commFields
	if len(f.Parts) < 3 || decodeFields(f, &fields) != nil || fields.Kind.check() != nil ||
		!isJSON(f.Parts[1]) || !isObject(f.Parts[2]) {
		return Event{}, errMalformed
	}
	return Event{Kind: EventComm, frameSize: f.Size(), Comm: &Comm{
		Kind: fields.Kind, ID: fields.ID, TargetName: fields.TargetName, TargetModule: fields.TargetModule,
		Data: f.Parts[1], Metadata: f.Parts[2], Buffers: f.Parts[3:],
	}}, nil
}
