package web

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/kern-kernel/kern-kernel/internal/pool"
)

// kernelRequest is how Jupyter's clients ask for a kernel. Only the name is used. They send more, which
// differs from client to client: a gateway has variables and a folder of its own machine, and neither may
// reach the box. So such fields get a warning, and only a setting that would have limited the box is refused.
type kernelRequest struct {
	ID, Name string
	unused   []string
}

func (k *kernelRequest) UnmarshalJSON(data []byte) error {
	var used struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	}
	var fields map[string]any
	if err := json.Unmarshal(data, &used); err != nil {
		return err
	} else if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	k.ID, k.Name = used.ID, used.Name
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		object, isObject := fields[name].(map[string]any)
		if isEmpty := fields[name] == nil || fields[name] == "" || isObject && len(object) == 0; name != "name" && !isEmpty {
			k.unused = append(k.unused, name)
		}
	}
	return nil
}

func (k *kernelRequest) check() error {
	for _, name := range k.unused {
		if name != "env" && slices.Contains(pool.SettingNames(), name) {
			return badRequest("A kernel has the server's settings, and cannot take %q. Create a sandbox instead: PUT /api/sandboxes/NAME.", name)
		}
	}
	return nil
}

func (k *kernelRequest) warnings() (warnings []string) {
	for _, name := range k.unused {
		warnings = append(warnings, fmt.Sprintf("%.40q was ignored. For settings of your own, create a sandbox: PUT /api/sandboxes/NAME.", name))
	}
	return warnings
}
