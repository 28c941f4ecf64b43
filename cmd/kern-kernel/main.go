// Command kern-kernel runs notebook and agent code in a rootless sandbox.
package main

import (
	"os"

	"github.com/kern-kernel/kern-kernel/internal/secretargs"
)

func main() { os.Exit(execute(secretargs.Hide(os.Args[1:]))) }
