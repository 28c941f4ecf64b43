// Package install takes a box's requests to install packages, and decides which of them the set-up
// box may serve. That box has the network and the user's credentials, and the request is untrusted.
// So a request can name only packages of the user's own index, and none of their code runs there.
package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const maxPackages = 1000

// Request is what a command that stands in for pip, uv or npm sends.
type Request struct {
	// Tool is "pip", "uv" or "npm". Words are its arguments, less the subcommand and the files below.
	Tool  string   `json:"tool"`
	Words []string `json:"words"`
	// Requirements and Constraints are the lines of pip's files. The box reads them, so that the host
	// opens no path that a cell chose, and what is checked is what is installed.
	Requirements []string `json:"requirements"`
	Constraints  []string `json:"constraints"`
	// WorksOffline says that the box can do without an index: all is installed, or lies in local files.
	WorksOffline bool `json:"works_offline"`
}

// Plan is a request that has been checked, as the set-up box runs it.
type Plan struct {
	// Argv runs in a folder that holds only Files.
	Argv  []string
	Files map[string]string
}

// Check returns the plan for a request, or says which part of it cannot be served.
func (r *Request) Check() (Plan, error) {
	if len(r.Words)+len(r.Requirements)+len(r.Constraints) > maxPackages {
		return Plan{}, fmt.Errorf("it names more than %d packages", maxPackages)
	}
	switch r.Tool {
	case "pip", "uv":
		return r.planPip()
	case "npm":
		return r.planNpm()
	}
	return Plan{}, errors.New("it is not for pip, uv or npm")
}

// IsForNpm tells the two kinds of index apart.
func (r *Request) IsForNpm() bool { return r.Tool == "npm" }

// options are a tool's switches. Those in passed map to what the set-up box is given.
type options struct {
	passed map[string]string
	// ignored change nothing that matters here. Those of ignoredWithValue take the next word.
	ignored, ignoredWithValue []string
}

// split returns the switches to pass on, and the words that are no options.
func (o options) split(words []string) (switches, operands []string, err error) {
	for i := 0; i < len(words); i++ {
		word := words[i]
		name, _, hasValue := strings.Cut(word, "=")
		switch {
		case !strings.HasPrefix(word, "-"):
			operands = append(operands, word)
		case slices.Contains(o.ignoredWithValue, name):
			if !hasValue {
				i++
			}
		default:
			for _, one := range unbundle(word) {
				if passed, ok := o.passed[one]; ok {
					switches = append(switches, passed)
				} else if !slices.Contains(o.ignored, one) {
					return nil, nil, fmt.Errorf("it has the option %.60q", name)
				}
			}
		}
	}
	slices.Sort(switches)
	return slices.Compact(switches), operands, nil
}

// unbundle turns -qU into -q and -U.
func unbundle(word string) []string {
	if strings.HasPrefix(word, "--") || word == "-" {
		return []string{word}
	}
	var letters []string
	for _, letter := range word[1:] {
		letters = append(letters, "-"+string(letter))
	}
	return letters
}

func notAName(word string) error {
	if word, _, isOption := strings.Cut(word, " "); isOption && strings.HasPrefix(word, "-") {
		return fmt.Errorf("it has the option %.60q", word)
	}
	return fmt.Errorf("%.100q is not a package's name and version", word)
}
