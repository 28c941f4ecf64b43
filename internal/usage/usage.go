// Package usage marks the errors that a command's --help can put right.
package usage

import "fmt"

// Error is a mistake in a command's flags, arguments or variables.
type Error struct{ error }

// Errorf returns an Error.
func Errorf(format string, args ...any) error { return Error{fmt.Errorf(format, args...)} }
