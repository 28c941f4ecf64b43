package interp

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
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
	if !utf8.Valid(data) {
		return errMalformed
	}
	return jsonv2.Unmarshal(data, into, lenient)
}

// marshal encodes a request's fields, which are plain values that cannot fail to encode.
func marshal(fields any) []byte {
	data, _ := jsonio.Marshal(fields)
	return data
}

func decodeFields(fields []byte, into any) error {
	if len(fields) > maxFields {
		return errMalformed
	} else if string(fields) == emptyObject { // as most are
		return nil
	}
	return unmarshal(fields, into)
}

// FormText returns one form of a bundle as text: a string's content, or else the JSON itself.
func FormText(form json.RawMessage) string {
	if len(form) > 0 && form[0] == '"' {
		if text, err := jsontext.AppendUnquote(nil, form); err == nil {
			return string(text)
		}
	}
	var text string
	if unmarshal(form, &text) != nil {
		return string(form)
	}
	return text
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

// decodeOutput reads a frame that carries output. An exception is cut to errorText bytes.
func decodeOutput(f shimlink.Frame, errorText int) (Output, error) {
	switch f.Type {
	case shimlink.Result, shimlink.Display:
		return decodeDisplay(f)
	case shimlink.CommOut:
		return decodeComm(f)
	case shimlink.Clear:
		var fields struct {
			Wait bool `json:"wait"`
		}
		err := decodeFields(f.Parts[0], &fields)
		return Output{Kind: Clear, Wait: fields.Wait}, err
	case shimlink.Error:
		var sent rawException
		err := unmarshal(f.Parts[0], &sent)
		failure, _ := sent.bounded(errorText)
		return Output{Kind: Error, Error: failure}, err
	default:
		return Output{}, errMalformed
	}
}

func decodeDisplay(f shimlink.Frame) (Output, error) {
	var fields struct {
		Metadata  json.RawMessage `json:"metadata"`
		DisplayID string          `json:"display_id"`
		Update    bool            `json:"update"`
	}
	if len(f.Parts) < 2 || decodeFields(f.Parts[0], &fields) != nil || fields.Update && fields.DisplayID == "" || len(fields.DisplayID) > maxDisplayID {
		return Output{}, errMalformed
	}
	output := Output{Kind: Display, Metadata: objectOrEmpty(fields.Metadata), DisplayID: fields.DisplayID, Held: f.Size()}
	if f.Type == shimlink.Result {
		output.Kind = Value
	} else if fields.Update {
		output.Kind = Update
	}
	var err error
	output.Data, err = decodeBundle(f.Parts[1])
	if err != nil {
		return output, err
	}
	err = addLongForms(output.Data, f.Parts[2:])
	escaped := 0
	for _, value := range output.Data {
		escaped += len(value)
	}
	output.Held = max(output.Held, escaped)
	return output, err
}

func decodeComm(f shimlink.Frame) (Output, error) {
	var comm Comm
	if len(f.Parts) < 3 || decodeFields(f.Parts[0], &comm) != nil || !slices.Contains([]string{"open", "msg", "close"}, comm.Kind) ||
		!isJSON(f.Parts[1]) || !isObject(f.Parts[2]) {
		return Output{}, errMalformed
	}
	comm.Data, comm.Metadata, comm.Buffers = f.Parts[1], f.Parts[2], f.Parts[3:]
	return Output{Kind: CommOut, Held: f.Size(), Comm: &comm}, nil
}
