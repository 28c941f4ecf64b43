package jupyter

import "github.com/kern-kernel/kern-kernel/cellrunner"

// Runner returns the kernel below this one, or nil if there is no sandbox. It is for commands and ports,
// which take no place in the queue. Cells must not be run on it.
func (k *Kernel) Runner() *cellrunner.Kernel {
	below, _ := k.runner.(*cellrunner.Kernel)
	return below
}
