// Package users knows who a token belongs to: the server's own token, and a file with a line for each
// user, which can be read again while the server runs.
package users

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/internal/names"
)

// Default is the user of the server's own token.
const Default = "default"

// Caller is the holder of one token.
type Caller struct {
	// Name is the user's. One user may have several tokens.
	Name  string
	Token string
	// Operator says that the token is the server's own, which cannot be revoked.
	Operator bool
	// Valid ends when the token is revoked.
	Valid context.Context

	revoke context.CancelFunc
}

// callers are keyed by a digest, so that the time of a look-up says nothing about a token.
type callers map[[sha256.Size]byte]*Caller

func (all callers) add(c *Caller) { all[sha256.Sum256([]byte(c.Token))] = c }

// Table is safe for concurrent use.
type Table struct {
	token, file string
	reloading   sync.Mutex
	current     atomic.Pointer[callers]
	fileKey     atomic.Pointer[string] // see RouterKey
}

// Open returns the users of the server's own token and of a file. Either may be empty.
func Open(token, file string) (*Table, error) {
	if !isToken(token) {
		return nil, errors.New("the token has a space, a line break or a character outside ASCII, which a header cannot carry")
	}
	t := &Table{token: token, file: file}
	t.current.Store(&callers{})
	if err := t.Reload(); err != nil {
		return nil, err
	}
	if len(*t.current.Load()) == 0 {
		return nil, fmt.Errorf("--tokens %s names no user; write a line NAME TOKEN for each", file)
	}
	return t, nil
}

// Reload reads the file again, and revokes the tokens that have gone or changed hands. After an error
// nothing has changed.
func (t *Table) Reload() error {
	t.reloading.Lock()
	defer t.reloading.Unlock()
	next := callers{}
	if t.token != "" {
		next.add(&Caller{Name: Default, Token: t.token, Operator: true})
	}
	if t.file != "" {
		text, err := os.ReadFile(t.file)
		if err != nil {
			return fmt.Errorf("--tokens cannot be read: %w", err)
		}
		if err := next.parse(string(text)); err != nil {
			return fmt.Errorf("--tokens %s: %w", t.file, err)
		}
	}
	gone := maps.Clone(*t.current.Load())
	for digest, c := range next {
		if old := gone[digest]; old != nil && old.Name == c.Name {
			next[digest] = old
			delete(gone, digest)
		} else {
			c.Valid, c.revoke = context.WithCancel(context.Background())
		}
	}
	t.current.Store(&next)
	t.fileKey.Store(new(next.key()))
	for _, c := range gone {
		c.revoke()
	}
	return nil
}

// parse quotes nothing in its errors, since any word may be a token.
func (all callers) parse(text string) error {
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		words := strings.Fields(line)
		problem := ""
		switch {
		case len(words) == 0 || strings.HasPrefix(words[0], "#"):
			continue
		case len(words) != 2:
			problem = "is not NAME TOKEN; write those two words, and a comment on a line of its own"
		case !names.Valid(words[0]):
			problem = "has a bad name; " + names.Rule
		case !isToken(words[1]):
			problem = "has a token with a character that a header cannot carry; use ASCII"
		case all[sha256.Sum256([]byte(words[1]))] != nil:
			problem = "has a token that an earlier line or --token has too; give each its own"
		}
		if problem != "" {
			return fmt.Errorf("line %d %s", i+1, problem)
		}
		all.add(&Caller{Name: words[0], Token: words[1]})
	}
	return nil
}

func isToken(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// Find returns nil for a token that is nobody's.
func (t *Table) Find(token string) *Caller { return (*t.current.Load())[sha256.Sum256([]byte(token))] }

// BadToken tells a client that Identify found nobody.
const BadToken = "The token is missing or wrong. Send the header 'Authorization: token TOKEN'."

// Identify takes the token from the Authorization header or, as a browser's WebSocket can set no
// header, from the query. It returns nil if that is nobody's.
func (t *Table) Identify(r *http.Request) *Caller {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "token") || strings.EqualFold(scheme, "bearer") {
		if caller := t.Find(strings.TrimSpace(token)); caller != nil {
			return caller
		}
	}
	return t.Find(r.URL.Query().Get("token"))
}

// RouterKey is what a router shows to its workers: the server's own token or, without one, proof that
// it knows every token of the file.
func (t *Table) RouterKey() string { return cmp.Or(t.token, *t.fileKey.Load()) }

// FindRouter returns nil unless the server has no token of its own, and key is its RouterKey.
func (t *Table) FindRouter(key string) *Caller {
	if want := *t.fileKey.Load(); t.token != "" || want == "" || subtle.ConstantTimeCompare([]byte(key), []byte(want)) != 1 {
		return nil
	}
	return &Caller{Name: Default, Token: key, Operator: true, Valid: context.Background()}
}

// key returns "" if the file has no token.
func (all callers) key() string {
	var tokens []string
	for _, c := range all {
		if !c.Operator {
			tokens = append(tokens, c.Token)
		}
	}
	if len(tokens) == 0 {
		return ""
	}
	slices.Sort(tokens)
	return fmt.Sprintf("%x", sha256.Sum256([]byte("kern-router\n"+strings.Join(tokens, "\n"))))
}

// Has reports whether a user has a token.
func (t *Table) Has(name string) bool {
	for _, c := range *t.current.Load() {
		if c.Name == name {
			return true
		}
	}
	return false
}

// Tokens lists every token, for whoever must keep them out of a log.
func (t *Table) Tokens() []string {
	all := *t.current.Load()
	tokens := slices.Grow([]string(nil), len(all))
	for _, c := range all {
		tokens = append(tokens, c.Token)
	}
	return tokens
}
