// Package access decides which paths of the host a box may be given, and has the error for a refusal.
package access

import (
	"errors"
	"fmt"
)

// ErrRefused matches the errors that Refusef makes.
var ErrRefused = errors.New("refused setting")

type refusal string

func (e refusal) Error() string      { return string(e) }
func (refusal) Is(target error) bool { return target == ErrRefused }

// Refusef returns the error for a bad or refused setting.
func Refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }
