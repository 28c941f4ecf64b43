// Package names has the rule for the names of users and sandboxes, which are parts of URLs and of paths.
package names

const maxLength = 128

// Rule tells a user what a name may be.
const Rule = "a name has 1 to 128 ASCII letters, digits, dots, hyphens and underscores, and begins with a letter or a digit"

// Valid reports whether name follows the Rule.
func Valid(name string) bool {
	for i, c := range []byte(name) {
		plain := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !plain && (i == 0 || c != '.' && c != '-' && c != '_') {
			return false
		}
	}
	return name != "" && len(name) <= maxLength
}
