package install

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

var (
	// requirement has no "/", ":", "@", "$" or "\", and no word that starts with "-" but a hash.
	requirement = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*) *(\[ *(\w[\w.-]*[, ]*)*\])? *` + // name and extras
		`(\(?[<>=!~]=?=? *[\w.*+!][\w.*+!-]*[, ]*\)?)* *` + // versions
		`(;([\w.,<>=!~*+()'" ]|\w-)+)?` + // marker
		`( +--hash[= ]sha(256|384|512):[0-9a-fA-F]+)*$`)
	archive = regexp.MustCompile(`(?i)\.(whl|zip|tar|t[gbxl]z|gz|bz2|xz|lz|lzma|zst|egg)\b *($|[\[;])`)
)

var pipOptions = options{
	passed: map[string]string{
		"-q": "--quiet", "--quiet": "--quiet", "-U": "--upgrade", "--upgrade": "--upgrade", "--no-deps": "--no-deps",
		"--pre": "--pre", "--force-reinstall": "--force-reinstall", "--reinstall": "--force-reinstall",
		"--dry-run": "--dry-run", "--require-hashes": "--require-hashes",
	},
	// A verbose pip would print the addresses that it fetches, with any token in them.
	ignored: strings.Fields("-v --verbose --no-cache-dir --no-cache --no-input --no-color --no-compile --compile --prefer-binary " +
		"--disable-pip-version-check --no-warn-script-location --no-warn-conflicts --no-progress --no-build-isolation"),
	ignoredWithValue: strings.Fields("--progress-bar --root-user-action --only-binary --timeout --default-timeout --retries --upgrade-strategy"),
}

// planPip installs only wheels: a source package is built by running its code.
func (r *Request) planPip() (Plan, error) {
	switches, named, err := pipOptions.split(r.Words)
	if err != nil {
		return Plan{}, err
	}
	named = append(named, r.Requirements...)
	for _, line := range slices.Concat(named, r.Constraints) {
		if !requirement.MatchString(line) || archive.MatchString(line) {
			return Plan{}, notAName(line)
		}
	}
	if len(named) == 0 {
		return Plan{}, errors.New("it names no package")
	}
	plan := Plan{Argv: []string{"pip"}, Files: map[string]string{"requirements.txt": strings.Join(named, "\n")}}
	if r.Tool == "uv" {
		plan.Argv = []string{"uv", "pip"}
	}
	plan.Argv = slices.Concat(plan.Argv, []string{"install", "--only-binary", ":all:", "-r", "requirements.txt"}, switches)
	if len(r.Constraints) > 0 {
		plan.Files["constraints.txt"] = strings.Join(r.Constraints, "\n")
		plan.Argv = append(plan.Argv, "-c", "constraints.txt")
	}
	return plan, nil
}
