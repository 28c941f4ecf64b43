package jupyter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// LanguageInfo returns the language_info of a kernel_info_reply, which notebooks also store.
func LanguageInfo(status cellrunner.Status) json.RawMessage {
	info := newObject(256)
	switch status.Language {
	case cellrunner.Node:
		info = info.text("name", "javascript").text("mimetype", "text/javascript").text("file_extension", ".js").
			text("codemirror_mode", "javascript").text("pygments_lexer", "javascript")
	case cellrunner.Bash:
		info = info.text("name", "bash").text("mimetype", "text/x-sh").text("file_extension", ".sh").
			text("codemirror_mode", "shell").text("pygments_lexer", "bash")
	default:
		// Both Python shells take ! and % lines, so editors should too.
		info = info.text("name", "python").text("mimetype", "text/x-python").text("file_extension", ".py").
			begin("codemirror_mode").text("name", "ipython").number("version", 3).end().
			text("pygments_lexer", "ipython3").text("nbconvert_exporter", "python")
	}
	return []byte(info.text("version", status.Version).end())
}

func (k *Kernel) kernelInfo(context.Context, *request) (object, error) {
	status := k.runner.Status()
	version := cmp.Or(k.opts.Version, "unknown")
	name, manual := "Python", "https://docs.python.org/3/"
	switch status.Language {
	case cellrunner.Node:
		name, manual = "Node.js", "https://nodejs.org/api/"
	case cellrunner.Bash:
		name, manual = "Bash", "https://www.gnu.org/software/bash/manual/"
	}
	banner := fmt.Sprintf("%s in a sandbox (kern-kernel %s)\nType %%kern status to see its limits.\n",
		strings.TrimSpace(name+" "+status.Version), version)
	links := append(append([]byte{'['}, newObject(0).text("text", name+" Reference").text("url", manual).end()...), ']')
	return okReply().text("protocol_version", kernelproto.Version).
		text("implementation", "kern-kernel").text("implementation_version", version).
		raw("language_info", LanguageInfo(status), "{}").text("banner", banner).raw("help_links", links, "[]").
		flag("debugger", false).texts("supported_features", nil), nil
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
