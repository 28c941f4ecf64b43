package cellrequest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

const commandExample = `{"command": "ls -l"}`

// ParseCommand reads the request for a command. Its errors match cellrunner.ErrInvalid.
func ParseCommand(data []byte) (cellrunner.Command, error) {
	c, err := parseCommand(data)
	if err != nil {
		return c, requestError{err}
	}
	return c, nil
}

func parseCommand(data []byte) (c cellrunner.Command, err error) {
	var argv []*string
	var env map[string]*string
	var seconds float64
	err = decode(data, commandExample, map[string]field{
		"command":    {&c.Command, "a string"},
		"argv":       {&argv, "a list of strings"},
		"cwd":        {&c.Dir, "a path, as a string"},
		"env":        {&env, ""},
		"stdin":      {&c.Stdin, "a string"},
		"timeout_s":  {&seconds, "a number of seconds"},
		"background": {&c.Background, "true or false"},
	})
	switch {
	case err != nil:
		return c, err
	case (c.Command == "") == (len(argv) == 0):
		return c, errors.New(`the request needs one of "command" and "argv"; send one such as ` + commandExample)
	case slices.Contains(argv, nil):
		return c, errors.New(`"argv" holds a null; it must be a list of strings`)
	}
	for _, arg := range argv {
		c.Argv = append(c.Argv, *arg)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if env[name] == nil || strings.Contains(name, "=") {
			return c, errors.New(`"env" must map each name, which has no "=", to a string`)
		}
		c.Env = append(c.Env, name+"="+*env[name])
	}
	c.Timeout, err = Timeout(seconds)
	if err != nil {
		return c, fmt.Errorf(`"timeout_s" %w`, err)
	}
	return c, nil
}

// ParsePort reads the request for a port's URL. Its errors match cellrunner.ErrInvalid.
func ParsePort(data []byte) (int, error) {
	const example = `{"port": 3000}`
	var port uint16
	err := decode(data, example, map[string]field{"port": {&port, "a whole number from 1 to 65535"}})
	if err == nil && port == 0 {
		err = errors.New(`the request needs a "port" from 1 to 65535; send one such as ` + example)
	}
	if err != nil {
		return 0, requestError{err}
	}
	return int(port), nil
}
