package install

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// npmPackage is a name with a version, a range or a tag. npm reads a "/", a ":" or a leading "."
// in those as a folder, a URL or a repository.
var npmPackage = regexp.MustCompile(`^(@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*(@[\w<>=^~*][\w.<>=^~*|+ -]*)?$`)

var npmArchive = regexp.MustCompile(`(?i)\.(tgz|tar|tar\.gz)$`)

var npmOptions = options{
	passed: map[string]string{
		"-s": "--silent", "--silent": "--silent", "-q": "--quiet", "--quiet": "--quiet", "--legacy-peer-deps": "--legacy-peer-deps",
	},
	ignored: strings.Fields("-g --global -S --save -D --save-dev -E --save-exact -P --save-prod -O --save-optional --no-save -y --yes " +
		"--no-audit --no-fund --no-progress --no-package-lock --ignore-scripts --production --prefer-offline"),
	ignoredWithValue: strings.Fields("--omit --loglevel"),
}

func (r *Request) planNpm() (Plan, error) {
	switches, named, err := npmOptions.split(r.Words)
	if err != nil {
		return Plan{}, err
	}
	for _, word := range named {
		if !npmPackage.MatchString(word) || npmArchive.MatchString(word) {
			return Plan{}, notAName(word)
		}
	}
	if len(named) == 0 {
		return Plan{}, errors.New("it names no package")
	}
	// The command on PATH moves what npm has installed to .deps. A shallow install keeps each package's
	// dependencies below it, so that it can be moved alone.
	argv := strings.Fields("npm --into-deps install --ignore-scripts --git=false --install-links=false --install-strategy=shallow --no-audit --prefix .")
	return Plan{Argv: slices.Concat(argv, switches, named), Files: map[string]string{"package.json": "{}"}}, nil
}
