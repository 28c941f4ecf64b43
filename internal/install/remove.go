package install

import (
	"fmt"
	"io"
	"strings"

	"github.com/kern-kernel/kern-kernel/kernelspec"
)

// Remove removes the kernelspec called name from dirs, or all of ours for "", and tells out of each.
func Remove(dirs []kernelspec.Dir, name string, out io.Writer) error {
	found, places := 0, []string{}
	for _, dir := range dirs {
		n, err := removeSpecs(out, dir, name)
		if err != nil {
			return err
		}
		found, places = found+n, append(places, string(dir))
	}
	if found > 0 {
		return nil
	}
	where := strings.Join(places, " or ")
	if name != "" {
		return fmt.Errorf("no kernelspec called %q is in %s", name, where)
	}
	fmt.Fprintln(out, "Nothing to remove in", where)
	return nil
}

// removeSpecs returns how many kernelspecs it found.
func removeSpecs(out io.Writer, dir kernelspec.Dir, name string) (found int, err error) {
	specs, err := dir.List()
	if err != nil {
		return 0, err
	}
	for _, spec := range specs {
		if name == "" && spec.Owner() == "" || name != "" && !strings.EqualFold(spec.Name, name) {
			continue
		}
		found++
		if spec.Owner() == kernelspec.OwnerWheel && name == "" {
			fmt.Fprintf(out, "Kept %s, which pip installed; `pip uninstall kern-kernel` removes it\n", dir.Path(spec.Name))
			continue
		}
		if err := dir.Remove(spec.Name); err != nil {
			return found, err
		}
		fmt.Fprintln(out, "Removed", dir.Path(spec.Name))
	}
	return found, nil
}
