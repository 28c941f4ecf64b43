package jupyter

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// languageOf falls back on the default, since a kernel with no sandbox may have been given no language.
func languageOf(status cellrunner.Status) *language.Language {
	return cmp.Or(language.Named(status.Language), language.Default())
}

func (k *Kernel) kernelInfo(context.Context, *request) (object, error) {
	status := k.runner.Status()
	version := cmp.Or(k.opts.Version, "unknown")
	lang := languageOf(status)
	banner := fmt.Sprintf("%s in a sandbox (kern-kernel %s)\nType %%kern status to see its limits.\n",
		strings.TrimSpace(lang.Title+" "+status.Version), version)
	links := append(append([]byte{'['}, newObject(0).text("text", lang.Title+" Reference").text("url", lang.Manual).end()...), ']')
	var features []string
	if status.Debugger {
		features = append(features, "debugger")
	}
	return okReply().text("protocol_version", kernelproto.Version).
		text("implementation", "kern-kernel").text("implementation_version", version).
		raw("language_info", lang.Info(status.Version), "{}").text("banner", banner).raw("help_links", links, "[]").
		flag("debugger", status.Debugger).texts("supported_features", features), nil
}

// position is the content of a request about a place in some code.
type position struct {
	Code   string `json:"code"`
	Cursor *int   `json:"cursor_pos"`
	Detail int    `json:"detail_level"`
}

// cursor returns a place within the code, in code points: its end if the client gave none.
func (p position) cursor() int {
	end := utf8.RuneCountInString(p.Code)
	if p.Cursor == nil {
		return end
	}
	return max(0, min(*p.Cursor, end))
}

func (k *Kernel) complete(ctx context.Context, r *request) (object, error) {
	var at position
	if err := decode("content", r.msg.Content, &at); err != nil {
		return nil, err
	}
	found, err := k.runner.Complete(ctx, at.Code, at.cursor())
	return okReply().texts("matches", found.Matches).number("cursor_start", found.Start).
		number("cursor_end", found.End).raw("metadata", found.Metadata, "{}"), err
}

func (k *Kernel) inspect(ctx context.Context, r *request) (object, error) {
	var at position
	if err := decode("content", r.msg.Content, &at); err != nil {
		return nil, err
	}
	data, err := k.runner.Inspect(ctx, at.Code, at.cursor(), at.Detail)
	return okReply().flag("found", len(data) > 0).bundle("data", data).raw("metadata", nil, "{}"), err
}

func (k *Kernel) isComplete(ctx context.Context, r *request) (object, error) {
	var at position
	if err := decode("content", r.msg.Content, &at); err != nil {
		return nil, err
	}
	verdict, err := k.runner.IsComplete(ctx, at.Code)
	if err != nil {
		// A console then sends the code, and the cell's error says what is wrong.
		verdict.Status = "unknown"
	}
	content := newObject(0).text("status", verdict.Status)
	if verdict.Status == "incomplete" {
		content = content.text("indent", verdict.Indent)
	}
	return content, nil
}

func (k *Kernel) history(ctx context.Context, r *request) (object, error) {
	if err := decode("content", r.msg.Content, &struct{}{}); err != nil {
		return nil, err
	}
	entries, err := k.runner.History(ctx, r.msg.Content)
	return okReply().raw("history", entries, "[]"), err
}
