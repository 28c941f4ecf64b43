package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/units"
)

// value is a flag that parses into a field.
type value[T comparable] struct {
	field  *T
	kind   string
	parse  func(string) (T, error)
	format func(T) string
	text   string // as it was given, since format may round
}

func (v *value[T]) Type() string { return v.kind }

func (v *value[T]) String() string {
	var zero T
	if v.text != "" || *v.field == zero {
		return v.text
	}
	return v.format(*v.field)
}

func (v *value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.field, v.text = parsed, text
	}
	return err
}

func sizeValue(field *int64) *value[int64] {
	return &value[int64]{field: field, kind: "SIZE", parse: units.ParseSize, format: units.FormatSize}
}

func durationValue(field *time.Duration) *value[time.Duration] {
	return &value[time.Duration]{field: field, kind: "TIME", parse: units.ParseDuration, format: units.FormatDuration}
}

func textValue(field *string, kind string) *value[string] {
	parse := func(text string) (string, error) {
		if text == "" {
			return "", errors.New("it is empty; give a value or leave the flag out")
		}
		return text, nil
	}
	return &value[string]{field: field, kind: kind, parse: parse, format: func(text string) string { return text }}
}

func countValue(field *int, least int) *value[int] {
	parse := func(text string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < least {
			return 0, fmt.Errorf("use a whole number from %d up", least)
		}
		return n, nil
	}
	return &value[int]{field: field, kind: "N", parse: parse, format: strconv.Itoa}
}

func coresValue(field *float64) *value[float64] {
	parse := func(text string) (float64, error) {
		n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || !(n > 0) || math.IsInf(n, 0) {
			return 0, errors.New("use a number of cores above zero, such as 1.5")
		}
		return n, nil
	}
	return &value[float64]{field: field, kind: "CORES", parse: parse, format: func(n float64) string { return fmt.Sprint(n) }}
}

func choiceValue[T ~string](field *T, choices ...string) *value[T] {
	parse := func(text string) (T, error) {
		text = strings.ToLower(strings.TrimSpace(text))
		if !slices.Contains(choices, text) {
			return "", errors.New("use one of " + strings.Join(choices, ", "))
		}
		return T(text), nil
	}
	return &value[T]{field: field, kind: strings.Join(choices, "|"), parse: parse, format: func(t T) string { return string(t) }}
}

// listValue is a flag that may be repeated. Where no item can hold a comma, commas separate items too.
type listValue struct {
	items  *[]string
	kind   string
	commas bool
}

func (v *listValue) Type() string   { return v.kind }
func (v *listValue) String() string { return strings.Join(*v.items, ", ") }

func (v *listValue) Set(text string) error {
	if !v.commas {
		*v.items = append(*v.items, text)
		return nil
	}
	for item := range strings.SplitSeq(text, ",") {
		*v.items = append(*v.items, strings.TrimSpace(item))
	}
	return nil
}
