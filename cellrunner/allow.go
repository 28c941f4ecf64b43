package cellrunner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

// This file has "%kern allow" and "%kern trust". The host reads them from the text that the client
// sent, and asks through Cell.Input itself: no frame from the box takes part.

// maxAsks is how often a question is put to someone whose answers are none of the choices.
const maxAsks = 3

const (
	answerOnce   = "once"
	answerAlways = "always"
	answerYes    = "yes"
	answerNo     = "no"
)

// allow asks for a grant, and returns what to print.
func (sb *Sandbox) allow(ctx context.Context, c *call, wanted grant.Grant) (string, error) {
	g, store := &sb.grants, sb.cfg.GrantStore
	wanted = wanted.From(sb.cfg.GrantDir)
	if store == nil { // the error must not tell a guest which of the host's files and variables exist
		if g.covers(wanted) {
			return "Already allowed: " + wanted.String() + ".", nil
		}
		g.refused(wanted)
		return "", invalidf("%s was not allowed, since cells cannot ask for grants here. %s", wanted, g.advice(wanted))
	}
	r, err := g.resolve(wanted)
	if err != nil {
		return "", err
	}
	g.applyStored(ctx) // a terminal may have recorded it meanwhile
	if g.has(r) || !r.IsPath() && g.covers(r.Grant) {
		return "Already allowed: cells may " + r.lets() + ".", nil
	}
	answer, err := c.choose(ctx, "kern-kernel: let cells "+r.lets()+"?\nType once (for this kernel), always (for this project) or no: ",
		answerOnce, answerAlways, answerNo)
	switch {
	case err != nil:
		return "", err
	case answer == "":
		g.refused(r.Grant)
		return "", invalidf("%s was not allowed, since nobody answered. To allow it, run this in a terminal:\ncd %s && %s",
			r, grant.Quote(sb.cfg.GrantDir), r.Command())
	case answer == answerNo:
		return "", invalidf("%s was not allowed", r)
	}
	r.stored = true
	if err := g.apply(ctx, r); err != nil {
		return "", err
	}
	said := "Cells may now " + r.lets() + "." + sb.needsRestart(r.Kind)
	if err := store.Add(StoredGrant{r.String(), r.path.Path}, answer == answerAlways); err != nil {
		return fmt.Sprintf("%s That lasts only until a restart, since it could not be recorded: %v", said, err), nil
	}
	if answer == answerAlways {
		said += "\nTo take that back, run `" + strings.Replace(r.Command(), "allow", "allow --revoke", 1) + "` in this folder."
	}
	return said, nil
}

// needsRestart returns a sentence, with a space before it, on what a grant cannot change in a running
// interpreter, or "".
func (sb *Sandbox) needsRestart(kind grant.Kind) string {
	shim := language.Named(string(sb.cfg.Language)).Shim
	switch {
	case sb.cfg.Ephemeral || shim == nil:
	case kind == grant.Settings:
		return " Start-up files run before the next cell. Options that are read only at the start need `%kern restart`."
	case kind == grant.GPU:
		return " A library that has already looked for a GPU needs `%kern restart`."
	case kind == grant.Memory && shim.SizesHeap:
		return " The interpreter's heap keeps its size until `%kern restart`."
	case kind == grant.Memory:
		return " A library that has already read the limit, as DuckDB does when it connects, keeps the old one."
	}
	return ""
}

// trust asks whether to trust the project's file, and returns what to print.
func (sb *Sandbox) trust(ctx context.Context, c *call) (string, error) {
	if sb.cfg.GrantStore == nil {
		return "", invalidf("this sandbox takes grants only from the flags that it was started with, and does not read %s", grant.ProjectFile)
	}
	description, approve, err := sb.cfg.GrantStore.Review()
	if err != nil {
		return "", invalid(err)
	}
	said := "Already trusted: " + description
	if approve != nil {
		answer, err := c.choose(ctx, "kern-kernel: "+description+"\nTrust it until it changes? Type yes or no: ",
			answerYes, answerNo, answerAlways)
		switch {
		case err != nil:
			return "", err
		case answer == "":
			return "", invalidf("%s was not trusted, since nobody answered. Read it, and then run this in a terminal:\ncd %s && kern-kernel trust",
				grant.ProjectFile, grant.Quote(sb.cfg.GrantDir))
		case answer == answerNo:
			return "", invalidf("%s was not trusted", grant.ProjectFile)
		}
		said, err = approve()
		if err != nil {
			return "", invalid(err)
		}
	}
	c.warn(sb.grants.applyStored(ctx))
	return said, nil
}

// choose asks the person behind the cell for one of choices. An empty line is "no". It returns "" if
// nobody can answer.
func (c *call) choose(ctx context.Context, question string, choices ...string) (answer string, err error) {
	if c.cell.Input == nil {
		return "", nil
	}
	c.out.flush()
	err = c.waitFor(ctx, func(ctx context.Context) error {
		for range maxAsks {
			typed, err := c.cell.Input(ctx, Prompt{Text: question})
			if err != nil {
				return ctx.Err()
			}
			typed = strings.ToLower(strings.Trim(typed, " \t\r\n\"'`."))
			if at := slices.IndexFunc(choices, func(choice string) bool { return typed == choice || typed == choice[:1] }); at >= 0 {
				answer = choices[at]
				return nil
			} else if typed == "" {
				break
			}
		}
		answer = answerNo
		return nil
	})
	return answer, err
}
