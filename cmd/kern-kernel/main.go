// Command kern-kernel runs notebook and agent code in a rootless sandbox.
package main

import "os"

func main() { os.Exit(execute(hideSecrets(os.Args[1:]))) }
